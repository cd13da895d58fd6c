"""Streaming conversion of vector tables exported by pandas, R or spreadsheets to the word2vec text format."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from ngram2vec.core.vocab import NGRAM_SEPARATOR
from ngram2vec.formats import dialects
from ngram2vec.formats.tables import EXCEL_SEPARATOR_LINE, INVISIBLE_CHARACTERS, NUMBER, SPACE_SEPARATOR
from ngram2vec.formats.word2vec_layout import HEAD_BYTES
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.report import log

SAMPLE_LINES = 20
BLOCK_CHARACTERS = 1 << 20
LABEL_HEADING = re.compile(r"|word|words|token|term|label|index|unnamed: 0", re.IGNORECASE)
SPACE_RUN = re.compile("[ \t]+")
WORD2VEC_HEADER = re.compile(r"[1-9]\d*[ \t]+\d+[ \t]*")


class VectorTableLayout(NamedTuple):
    separator: str
    is_quoted: bool  # If False, quotes are literal characters.
    header_line: int  # The 1-based line number of the header, or 0 if there is no header.
    label_column: int
    excluded_columns: frozenset[int]  # The columns without vector components, including `label_column`.


def detect_table_layout(head: bytes) -> VectorTableLayout | None:
    """Return the table layout of `head`, or None if the word2vec reader should read the file unconverted."""
    lines = [line.decode("utf-8-sig", "replace") for line in head.splitlines()[:SAMPLE_LINES]]
    if len(head) >= HEAD_BYTES and len(lines) > 1:
        lines.pop()  # The last line of `head` may be truncated.
    lines_by_number = {number: line for number, line in enumerate(lines, 1) if _has_cells(line)}
    if not lines_by_number or WORD2VEC_HEADER.fullmatch(next(iter(lines_by_number.values()))):
        return None
    sample = "".join(f"{line}\n" for line in lines_by_number.values()).encode()
    for dialect in dialects.rank_dialects(sample, "\t ;,"):
        separator = chr(dialect.syntax.separator)
        # Vocabularies contain quotes as tokens, so with whitespace, quoting must be evident.
        is_quoted = separator in ";," or all(line.startswith('"') for line in lines_by_number.values())
        is_quoted |= any(re.search(r'(?:^|\t)"[^\t]*""[^\t]*"\t', line) for line in lines_by_number.values())
        try:
            rows = [
                _strip_trailing_cells(cells)
                for cells in _build_csv_reader(iter(lines_by_number.values()), separator, is_quoted)
            ]
        except csv.Error:
            continue
        if layout := _infer_layout(rows, separator, is_quoted, min(lines_by_number)):
            is_plain = separator in (SPACE_SEPARATOR, "\t") and layout == VectorTableLayout(
                separator, False, 0, 0, frozenset([0])
            )
            needs_conversion = any(" " in row[0] or "," in "".join(row[1:]) for row in rows)
            return None if is_plain and not needs_conversion else layout
    return None


def _has_cells(line: str) -> bool:
    return bool(line.strip(INVISIBLE_CHARACTERS + ",;\r\n")) and not EXCEL_SEPARATOR_LINE.fullmatch(line.rstrip())


def _build_csv_reader(lines: Iterator[str], separator: str, is_quoted: bool) -> Iterator[list[str]]:
    return csv.reader(
        lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE, skipinitialspace=True
    )


def _strip_trailing_cells(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _infer_layout(rows: list[list[str]], separator: str, is_quoted: bool, first_line: int) -> VectorTableLayout | None:
    first, body = rows[0], rows[1:] or rows
    column_count = len(body[-1])
    if column_count < 2 or len(first) not in (column_count, column_count - 1):
        return None
    headings = [""] * (column_count - len(first)) + first  # R omits the heading of the row names.
    text_columns = [column for column in range(column_count) if not _is_numeric(body, column)] or [0]
    labelled = [column for column in text_columns if LABEL_HEADING.fullmatch(headings[column])]
    if len(text_columns) > 1 and (len(labelled) != 1 or separator == SPACE_SEPARATOR):
        return None
    (label_column,) = labelled or text_columns
    has_index = (
        0 not in text_columns and all(row[0].isdecimal() for row in body) and LABEL_HEADING.fullmatch(headings[0])
    )
    excluded = {*text_columns, 0} if has_index else set(text_columns)
    columns = [column for column in range(column_count) if column not in excluded]
    titles = [headings[column] for column in columns]
    are_indices = titles in ([str(start + index) for index in range(len(titles))] for start in (0, 1))
    is_header = not any(map(NUMBER.fullmatch, titles)) or (are_indices and bool(labelled))
    if (
        not columns
        or (is_header and len(rows) < 2)
        or (not is_header and (len(first) < column_count or excluded != {0}))
    ):
        return None
    return VectorTableLayout(separator, is_quoted, first_line if is_header else 0, label_column, frozenset(excluded))


def _is_numeric(rows: list[list[str]], column: int) -> bool:
    """Return whether most cells of `column` are numbers, so that a bad cell is reported later with its line."""
    numeric_count = sum(column < len(row) and bool(NUMBER.fullmatch(row[column].strip())) for row in rows)
    return 2 * numeric_count > len(rows)


def convert_to_word2vec(file: io.BufferedReader, layout: VectorTableLayout, name: str) -> Iterator[bytes]:
    """Yield `file` as word2vec text, preserving line numbers and a missing final line ending."""
    header = f", and the header is line {layout.header_line}" if layout.header_line else ""
    log.info(f"{name}: the labels are column {layout.label_column + 1}{header}")
    with io.TextIOWrapper(file, "utf-8-sig", "surrogateescape") as text:
        lines = (_convert_line(line, number, layout, name) for number, line in enumerate(text, 1))
        for batch in batch_by_size(lines, len, BLOCK_CHARACTERS):
            yield "".join(batch).encode(errors="surrogateescape")


def _convert_line(line: str, number: int, layout: VectorTableLayout, name: str) -> str:
    if number == layout.header_line or not _has_cells(line):
        return "\n"
    try:
        cells = _strip_trailing_cells(next(_build_csv_reader(iter([line]), layout.separator, layout.is_quoted)))
    except csv.Error as error:
        raise DataError(f"{name}:{number}: {error}") from None
    label = cells[layout.label_column].strip(" ") if layout.label_column < len(cells) else ""
    for column in sorted(layout.excluded_columns, reverse=True):
        del cells[column : column + 1]
    if not label or "" in cells:
        raise DataError(f"{name}:{number}: a cell is empty")
    numbers = " ".join(cells).replace(",", ".")
    return f"{NGRAM_SEPARATOR.join(SPACE_RUN.split(label))} {numbers}" + ("\n" if line.endswith("\n") else "")
