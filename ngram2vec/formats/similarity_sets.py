"""Reader of word similarity test sets: two words and a score per row, possibly among other columns."""

import functools
import re
from typing import NamedTuple

from ngram2vec.formats import tables
from ngram2vec.formats.tables import NUMBER, ColumnSelection, TableRow, TextTable
from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log

FIELD_COUNT = 3
COMMENT = re.compile(r'"?#(?!\d)')  # A label such as #1 is a document id, not a comment.
WORD_HEADING = re.compile(r"(word|term|concept|w)[ _.]?[12ab]", re.IGNORECASE)
SCORE_HEADING = re.compile(
    r"simlex.*|sim|similarity|relatedness|score|rating|gold|value|(.*[\W_])?(mean|average|avg)([\W_].*)?", re.IGNORECASE
)
ID_HEADING = re.compile(r"|#|id|index|no\.?|nr\.?|pair([ _]?id)?|unnamed: 0", re.IGNORECASE)
DISPERSION_HEADING = re.compile(r"(sd|std|stdev|var|variance)\b.*", re.IGNORECASE)
TAG_HEADING = re.compile(r"pos[ _]?[12]?", re.IGNORECASE)
PART_OF_SPEECH = re.compile(r"[nvajr]|adj|adv|(noun|verb|adjective|adverb)s?", re.IGNORECASE)


class Judgement(NamedTuple):
    first: str
    second: str
    score: float


class SimilaritySet(NamedTuple):
    judgements: list[Judgement]
    columns: list[str]  # The selected columns, formatted for display.


def read_similarities(path: PathLike, columns: ColumnSelection | None = None) -> SimilaritySet:
    table = _read_table(path, columns)
    first, second, score = table.resolve_columns(columns, [FIELD_COUNT]) if columns else _infer_columns(table)
    for row in table.rows:
        is_too_long = len(row.cells) > table.column_count and not columns
        if is_too_long or not (row.get_cell(first) and row.get_cell(second) and NUMBER.fullmatch(row.get_cell(score))):
            table.raise_at_row(row, f"two words and a score in columns {first + 1}, {second + 1} and {score + 1}")
    titles = [table.format_column(column) for column in (first, second, score)]
    if table.column_count > FIELD_COUNT:
        log.info(f"{table.name}: the words are columns {titles[0]} and {titles[1]}, and the score is {titles[2]}")
    judgements = [
        Judgement(row.cells[first], row.cells[second], float(row.cells[score].replace(",", "."))) for row in table.rows
    ]
    return SimilaritySet(judgements, titles)


def _read_table(path: PathLike, columns: ColumnSelection | None) -> TextTable:
    name, lines = inputs.get_display_name(path), tables.read_lines(path)
    data_lines = {number: line for number, line in lines.items() if not COMMENT.match(line.lstrip())}
    if not data_lines:
        raise DataError(f"{name}: the test set is empty")
    separator = tables.detect_separator(list(data_lines.values()), FIELD_COUNT) or tables.SPACE_SEPARATOR
    rows = tables.split_rows(data_lines, separator, FIELD_COUNT)
    is_header = functools.partial(_is_header, rows[-1], columns)
    table = tables.build_table(name, rows, is_header)
    if not table.headings and (comments := [number for number in lines if number < rows[0].line_number]):
        (comment_row,) = tables.split_rows({0: lines[comments[-1]].replace("#", "", 1)}, separator, FIELD_COUNT)
        if (
            len(comment_row.cells) == table.column_count
            and (is_header(comment_row) or table.column_count > FIELD_COUNT)
            and not _has_number(comment_row)
        ):
            return table._replace(headings=comment_row.cells)
    return table


def _has_number(row: TableRow) -> bool:
    return any(map(NUMBER.fullmatch, row.cells))


def _is_header(last_row: TableRow, columns: ColumnSelection | None, row: TableRow) -> bool:
    """Return whether `row` is a header. A lack of numbers is not sufficient: it may be a pair with a bad score."""
    if len(row.cells) < FIELD_COUNT:
        return False
    if tables.has_column_names(row, columns):
        return True
    if sum(bool(WORD_HEADING.fullmatch(cell)) for cell in row.cells) == 2:
        return len(row.cells) > FIELD_COUNT or not _has_number(row)  # Annotator columns may have numeric headings.
    numeric_column_cells = [
        row.get_cell(column) for column, cell in enumerate(last_row.cells) if NUMBER.fullmatch(cell)
    ]
    headings = [cell for cell in numeric_column_cells if cell and not NUMBER.fullmatch(cell)]
    is_score_named = any(map(SCORE_HEADING.fullmatch, headings))
    is_shifted = len(row.cells) < len(last_row.cells) and SCORE_HEADING.fullmatch(row.cells[-1])
    return is_score_named or bool(is_shifted) or (len(set(headings)) > 1 and not _has_number(row))


def _infer_columns(table: TextTable) -> list[int]:
    nonempty = table.find_nonempty_columns()
    words = table.find_columns(WORD_HEADING)
    if len(words) != 2:
        words = _infer_word_columns(table, nonempty)
    scores = [column for column in table.find_columns(SCORE_HEADING) if column not in words]
    if len(nonempty) <= FIELD_COUNT and not scores:
        scores = [column for column in range(max(table.column_count, FIELD_COUNT)) if column not in words][-1:]
    if len(scores) != 1:
        excluded = words + table.find_columns(DISPERSION_HEADING) + _find_id_columns(table)
        scores = [column for column in scores or nonempty if column not in excluded and table.is_numeric(column)]
    if len(words) != 2 or len(scores) != 1:
        ambiguous = "the words" if len(words) != 2 else "the score"
        remedy = "specify both words and the score, as in \0--columns 1,2,3"
        raise DataError(f"{table.name}: cannot infer which of {table.format_columns()} contain {ambiguous}; {remedy}")
    return words + scores


def _find_id_columns(table: TextTable) -> list[int]:
    if table.headings:
        return table.find_columns(ID_HEADING)
    return [0] if table.has_row_numbers(0) else []


def _infer_word_columns(table: TextTable, nonempty: list[int]) -> list[int]:
    if len(nonempty) <= FIELD_COUNT:
        candidates = [column for column in nonempty if column not in table.find_columns(SCORE_HEADING)]
        return candidates[:2] if len(candidates) >= 2 else [0, 1]
    texts = [
        column for column in nonempty if not table.is_numeric(column) and column not in table.find_columns(TAG_HEADING)
    ]
    untagged = [column for column in texts if not all(map(PART_OF_SPEECH.fullmatch, table.get_values(column)))]
    texts = untagged if len(texts) > 2 and len(untagged) >= 2 else texts
    # Text columns after the score are annotations, such as the relation in SimVerb-3500.
    precedes_numbers = (
        len(texts) > 2 and texts[1] == texts[0] + 1 and any(map(table.is_numeric, range(texts[1] + 1, texts[2])))
    )
    return texts[:2] if precedes_numbers else texts
