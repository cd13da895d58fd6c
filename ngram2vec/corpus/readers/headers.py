"""Detection of the header of a delimited corpus, and of files that have a single column."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ngram2vec.corpus import field_types
from ngram2vec.corpus.readers import fields
from ngram2vec.corpus.readers.record_files import InvalidRecordError
from ngram2vec.formats import dialects
from ngram2vec.formats.dialects import EXCEL_HINT, CsvRows
from ngram2vec.formats.tables import MAX_TITLE_ROWS
from ngram2vec.kernels.records import NO_BYTE

SEPARATORS = "\t,;|"
NO_SEPARATOR = 0x1F  # the separator for single-column files; it does not occur in text
MIN_ROWS = MAX_TITLE_ROWS + 2  # title rows, the header and one record
SAMPLE_ROWS = 20
MAX_COLUMN_NAME_LENGTH = 60
IDENTIFIER = re.compile(r"[\w.:#()/-]*|Unnamed: [0-9]+", re.ASCII)
QUALTRICS_ID = '{"ImportId":'  # starts each cell of the third header row


class CsvHeader(NamedTuple):
    column_names: list[str]
    end: int  # the byte offset of the first record
    text: bytes = b""  # the header row, or empty if the columns are numbered
    notice: str | None = None  # describes a guess, or rows that are skipped


def detect_rows(head: bytes, is_tsv: bool, text_field: str | None) -> CsvRows:
    """Return `head` parsed as a table, or as one column if its separators are part of the text."""
    table = dialects.rank_dialects(head, "\t" if is_tsv and b"\t" in head else SEPARATORS)[0]
    one_column = CsvRows.from_head(head, NO_SEPARATOR)
    if one_column.has_stray_quote and is_tsv:
        one_column = CsvRows.from_head(head, NO_SEPARATOR, NO_BYTE)
    sample = _sample_rows(table)
    if EXCEL_HINT.match(head) or not sample:
        return table
    first = next(iter(sample.values()))
    if len(first) > 1:
        # Without a header, prose with commas can resemble a table, but one with ragged rows.
        is_prose = not IDENTIFIER.fullmatch(first[0]) and not dialects.score_dialect(table).is_table
        return one_column if is_prose and not one_column.has_stray_quote else table
    if _has_text_name(first, text_field):
        return one_column
    # The first row is either a title above a table, or the header of the only column.
    row = _find_first_table_row(sample, text_field)
    cells, body = sample[row], [cells for index, cells in sample.items() if index > row]
    is_regular = len(cells) > 1 and 2 * sum(len(other) == len(cells) for other in body) > len(body)
    has_space_after_separator = f"{chr(table.syntax.separator)} ".encode() in table.get_text(row)
    has_names = all(map(IDENTIFIER.fullmatch, cells)) and not has_space_after_separator
    is_titled = _has_text_name(cells, text_field) or has_names or _has_typed_column(cells, body)
    return table if (is_regular and is_titled) or (len(cells) > 1 and one_column.has_stray_quote) else one_column


def detect_header(rows: CsvRows, text_field: str | None, is_required: bool) -> CsvHeader:
    """Return the header, skipping title rows. Unless it `is_required`, it may be absent and the columns numbered."""
    if not (sample := _sample_rows(rows)):
        raise InvalidRecordError(0, "expected a header, found only empty rows")
    row = _find_first_table_row(sample, text_field)
    cells, body = sample[row], [cells for index, cells in sample.items() if index > row]
    notices = [f"the lines above line {row + 1} are skipped as a title"] * (row != next(iter(sample)))
    end, is_numbered = int(rows.ends[row]), bool(text_field and text_field.isdecimal())
    if len(body) > 1 and body[1][0].startswith(QUALTRICS_ID):
        end = int(rows.ends[[index for index in sample if index > row][1]])
        notices.append("the two rows below the header are skipped as Qualtrics' question texts and import ids")
    elif not (is_required or _has_text_name(cells, text_field) or _has_typed_column(cells, body)):
        if is_numbered or _is_record(cells, body):
            notices += ["the first row is read as a record, and the fields are 1, 2 and so on"] * (not is_numbered)
            return CsvHeader(_make_unique_names([""] * len(cells)), int(rows.starts[row]), b"", "; ".join(notices))
        if not all(map(IDENTIFIER.fullmatch, cells)):
            remedy = "to read it as a record, select the text column by number"
            notices.append(f"the first row, {', '.join(cells)!r:.80}, is read as the header; {remedy}")
    if body and all(len(other) == len(cells) + 1 for other in body):
        if not any(other[-1] for other in body):  # every row has a trailing separator
            cells = [*cells, ""]
        elif rows.get_text(row).startswith(b'"') or all(other[0].isdecimal() for other in body):  # R's row names
            cells = ["", *cells]
    return CsvHeader(_make_unique_names(cells), end, rows.get_text(row), "; ".join(notices))


def _sample_rows(rows: CsvRows) -> dict[int, list[str]]:
    """Return the cells of the first non-empty rows, by row index."""
    indices = [row for row in range(min(len(rows.ends), SAMPLE_ROWS)) if not EXCEL_HINT.match(rows.get_text(row))]
    return {row: cells for row in indices if any(cells := rows.get_cells(row))}


def _find_first_table_row(sample: dict[int, list[str]], text_field: str | None) -> int:
    candidates = list(sample)[: MAX_TITLE_ROWS + 1]
    named = (row for row in candidates if _has_text_name(sample[row], text_field))
    filled = (row for row in candidates if any(sample[row][1:]))
    row, named_row = next(filled, candidates[0]), next(named, None)
    # A title may contain the separator, but then has fewer cells than the header.
    is_title = named_row is not None and sum(map(bool, sample[row])) < sum(map(bool, sample[named_row]))
    return named_row if named_row is not None and (named_row < row or is_title) else row


def _has_text_name(cells: Sequence[str], text_field: str | None) -> bool:
    """Return whether `cells` contain the name of the text field. Only pandas' default names may be numbers."""
    if (nonempty := [cell for cell in cells if cell]) == list(map(str, range(len(nonempty)))):
        return True
    names = {fields.DEFAULT_TEXT_FIELD, *([text_field.casefold()] if text_field and not text_field.isdecimal() else [])}
    return not names.isdisjoint(map(str.casefold, cells))


def _has_typed_column(cells: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Return whether a column of numbers, dates or booleans has text in `cells`."""
    return any(
        field_types.infer_type("", column).name != "text" == field_types.infer_type("", [cell]).name
        and cell.lower() not in field_types.MISSING_VALUES
        for cell, column in zip(cells, zip(*body, strict=False), strict=False)
    )


def _is_record(cells: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Return whether a cell is too long for a name, has the type of its column, or recurs in it as a label does."""
    if any(len(cell) > MAX_COLUMN_NAME_LENGTH for cell in cells) or field_types.NUMBER.fullmatch(cells[0]):
        return True
    return any(
        (cell and cell in column) or field_types.infer_type("", [cell]).name != "text"
        for cell, column in zip(cells, zip(*(other for other in body if other != cells), strict=False), strict=False)
    )


def _make_unique_names(cells: list[str]) -> list[str]:
    """Return `cells` as column names, with the 1-based column number appended to an empty or duplicate name."""
    counts = Counter(cells)
    return [
        cell if cell and counts[cell] == 1 else f"{cell}.{number}".removeprefix(".")
        for number, cell in enumerate(cells, 1)
    ]
