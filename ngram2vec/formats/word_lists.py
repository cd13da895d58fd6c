"""Reader of word and phrase lists: one entry per line, possibly among other columns."""

import re

from ngram2vec.formats import tables, tsv
from ngram2vec.formats.tables import NUMBER, ColumnSelection, TableRow
from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log

WORD_HEADING = re.compile(r"(word|target|term|lemma|token|phrase)s?", re.IGNORECASE)


def read_words(path: PathLike, columns: ColumnSelection | None = None) -> list[str]:
    name = inputs.get_display_name(path)
    lines = {number: line for number, line in tables.read_lines(path).items() if not line.startswith("# ")}
    if not lines:
        raise DataError(f"{name}: the file contains no words")

    def is_header(row: TableRow) -> bool:
        has_word_heading = len(row.cells) > 1 and any(map(WORD_HEADING.fullmatch, row.cells))
        return tables.has_column_names(row, columns) or (has_word_heading and not any(map(NUMBER.fullmatch, row.cells)))

    table = tables.build_table(name, tables.split_rows(lines, _detect_separator(list(lines.values())), 1), is_header)
    text_columns = [column for column in table.find_nonempty_columns() if not table.is_numeric(column)]
    (column, *_) = (
        table.resolve_columns(columns, [1]) if columns else table.find_columns(WORD_HEADING) + text_columns + [0]
    )
    if table.column_count > 1:
        log.info(f"{name}: the words are column {table.format_column(column)}")
    for row in table.rows:
        if not row.get_cell(column):
            table.raise_at_row(row, f"a word in column {column + 1}")
    return [re.sub("[ \t\n]+", " ", tsv.unescape_formula(word)) for word in table.get_values(column)]


def _detect_separator(lines: list[str]) -> str:
    """Detect the separator. A space counts only if every line after the first has the form `word number`."""
    if separator := tables.detect_separator(lines, 2, candidates="\t;,"):
        return separator
    has_scores = all(len(fields := line.split()) == 2 and NUMBER.fullmatch(fields[1]) for line in lines[1:])
    return tables.SPACE_SEPARATOR if has_scores and len(lines) > 1 else "\t"
