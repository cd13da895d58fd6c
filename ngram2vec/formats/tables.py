"""Parser of small delimited tables, such as test sets and word lists, as published or exported by spreadsheets.

One separator is detected per file, and an empty cell keeps its column position.
"""

import csv
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from ngram2vec.formats import dialects
from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import DataError, UsageError

MAX_FILE_BYTES = 1 << 26
MAX_TITLE_ROWS = 3
SPACE_SEPARATOR = " "  # This separator matches any run of spaces and tabs.
SEPARATORS = "\t", ";", ",", ":", SPACE_SEPARATOR
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?")
# Unicode spaces, directional marks and the BOM are stripped from both ends of a cell.
INVISIBLE_CHARACTERS = (
    " \t\xa0\u061c\u2002\u2003\u2009\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u202f\u2060\u3000\ufeff"
)
EXCEL_SEPARATOR_LINE = re.compile(r"sep=.")

ColumnSelection = str | Sequence[str | int]


class TableRow(NamedTuple):
    line_number: int
    cells: list[str]  # Trailing empty cells are removed.

    def get_cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class TextTable(NamedTuple):
    name: str
    headings: list[str]  # Empty if the table has no header.
    rows: list[TableRow]

    @property
    def column_count(self) -> int:
        """The cell count of the header or the first row, whichever is larger. Longer rows are malformed."""
        return max(len(self.headings), len(self.rows[0].cells))

    def get_values(self, column: int) -> list[str]:
        return [cell for row in self.rows if (cell := row.get_cell(column))]

    def find_nonempty_columns(self) -> list[int]:
        return [column for column in range(self.column_count) if any(row.get_cell(column) for row in self.rows)]

    def is_numeric(self, column: int) -> bool:
        """Return whether at least half the values are numbers, so that one bad cell does not affect inference."""
        values = self.get_values(column)
        return 2 * sum(bool(NUMBER.fullmatch(value)) for value in values) >= len(values) > 0

    def has_row_numbers(self, column: int) -> bool:
        values = self.get_values(column)
        return all(map(str.isdecimal, values)) and len(set(values)) == len(self.rows)

    def find_columns(self, pattern: re.Pattern[str]) -> list[int]:
        return [column for column, heading in enumerate(self.headings) if pattern.fullmatch(heading)]

    def format_column(self, column: int) -> str:
        heading = self.headings[column] if column < len(self.headings) else ""
        return f"{column + 1} ({heading:.40})" if heading else str(column + 1)

    def resolve_columns(self, columns: ColumnSelection, allowed_counts: Sequence[int]) -> list[int]:
        """Return the 0-based indices of `columns`, which are given by heading or by 1-based number."""
        names = parse_column_names(columns)
        if len(names) not in allowed_counts:
            raise UsageError(f"\0--columns must name {' or '.join(map(str, allowed_counts))} columns, not {len(names)}")
        headings, indices = [heading.casefold() for heading in self.headings], []
        for name in names:
            if name.isdecimal() and 1 <= int(name) <= max(len(row.cells) for row in self.rows):
                indices.append(int(name) - 1)
            elif headings.count(name.casefold()) == 1:
                indices.append(headings.index(name.casefold()))
            else:
                raise DataError(
                    f"{self.name} has no unique column {name!r} for \0--columns; it has {self.format_columns()}"
                )
        return indices

    def format_columns(self) -> str:
        """List the first 40 columns by heading, or by their first cell if the table has no header."""
        labels = self.headings or self.rows[0].cells
        return ", ".join(f"{column + 1} ({cell:.20})" for column, cell in enumerate(labels[:40]) if cell)

    def raise_at_row(self, row: TableRow, expected: str) -> NoReturn:
        remedy = "; if it is a header, prefix it with #" if row is self.rows[0] and not self.headings else ""
        raise DataError(
            f"{self.name}:{row.line_number}: expected {expected}, found {' '.join(row.cells)!r:.80}{remedy}"
        )


def parse_column_names(columns: ColumnSelection | None) -> list[str]:
    names = columns.split(",") if isinstance(columns, str) else columns or ()
    return [str(name).strip() for name in names]


def read_lines(path: PathLike) -> dict[int, str]:
    """Return the lines by 1-based line number, omitting those that contain only separators."""
    name = inputs.get_display_name(path)
    with inputs.to_utf8_stream(inputs.open_input(path), name) as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise DataError(f"{name} is larger than the limit of {MAX_FILE_BYTES:,} bytes for a test set or a list")
    lines = {}
    for number, raw in enumerate(data.splitlines(), 1):
        try:
            line = raw.replace(b"\0", b"\xff").decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise DataError(f"{name}:{number}: a NUL or a byte that is not UTF-8; save the file as UTF-8") from None
        if line.strip(INVISIBLE_CHARACTERS + ',;"') and not EXCEL_SEPARATOR_LINE.fullmatch(line):
            lines[number] = line
    return lines


def detect_separator(lines: Sequence[str], min_columns: int, candidates: Sequence[str] = SEPARATORS) -> str | None:
    """Return the best of `candidates` that splits at least half the sampled lines into >= `min_columns` cells.

    A space is used only if no other candidate qualifies, because cells may contain spaces.
    """
    sample = "".join(f"{line}\n" for line in lines[:: len(lines) // dialects.SAMPLE_ROWS + 1]).encode()
    ranked = dialects.rank_dialects(sample, "".join(candidates), min_columns)
    separators = [chr(rows.syntax.separator) for rows in ranked if dialects.score_dialect(rows, min_columns).is_table]
    return min(separators, key=lambda separator: separator == SPACE_SEPARATOR, default=None)


def split_rows(lines: dict[int, str], separator: str, min_columns: int) -> list[TableRow]:
    texts = [line.replace("\t", " ").strip(" ") if separator == SPACE_SEPARATOR else line for line in lines.values()]
    reader = csv.reader((f"{text}\n" for text in texts), delimiter=separator, skipinitialspace=True, strict=True)
    by_last_line = {}
    try:
        for cells in reader:
            by_last_line[reader.line_num] = cells
    except csv.Error:
        by_last_line.clear()
    parsed, numbers = list(by_last_line.values()), list(lines)
    has_multiline_cell = len(parsed) != len(texts) and separator not in ",;"
    if (
        not parsed
        or has_multiline_cell
        or (separator == "\t" and any("\t" in cell for cells in parsed for cell in cells))
    ):
        # With tab or space separators, a quote that is not closed within its cell is a literal character.
        parsed = [re.split(" +", text) if separator == SPACE_SEPARATOR else text.split(separator) for text in texts]
    else:
        numbers = [numbers[last - 1] for last in by_last_line]
    if separator == "\t":
        parsed = _normalize_tabs(parsed, min_columns)
    rows = [
        TableRow(number, [cell.strip(INVISIBLE_CHARACTERS) for cell in cells])
        for number, cells in zip(numbers, parsed, strict=True)
    ]
    for row in rows:
        while row.cells and not row.cells[-1]:
            row.cells.pop()
    return rows


def _normalize_tabs(rows: list[list[str]], min_columns: int) -> list[list[str]]:
    """Repair rows in which spaces replace tabs, or in which repeated tabs align the cells."""
    rows = [cells if len(cells) >= min_columns else " ".join(cells).split() for cells in rows]
    nonempty = [[cell for cell in cells if cell.strip(INVISIBLE_CHARACTERS)] for cells in rows]
    return nonempty if all(len(cells) == min_columns for cells in nonempty) else rows


def build_table(name: str, rows: list[TableRow], is_header: Callable[[TableRow], bool]) -> TextTable:
    """Build a table whose header, if any, satisfies `is_header` and follows at most MAX_TITLE_ROWS title rows."""
    candidates = rows[:-1][: MAX_TITLE_ROWS + 1]
    index = next((index for index, row in enumerate(candidates) if is_header(row)), None)
    if index is None:
        return TextTable(name, [], rows)
    table = TextTable(name, rows[index].cells, rows[index + 1 :])
    # R omits the heading of the row names.
    has_row_names = len(table.rows[0].cells) == len(table.headings) + 1 and table.has_row_numbers(0)
    return table._replace(headings=["", *table.headings]) if has_row_names else table


def has_column_names(row: TableRow, columns: ColumnSelection | None) -> bool:
    """Return whether `columns` names at least one heading and `row` contains all that it names."""
    names = {name.casefold() for name in parse_column_names(columns) if not name.isdecimal()}
    return bool(names) and names <= {cell.casefold() for cell in row.cells}
