"""Detection of the separator and quoting of delimited text, for corpora, test sets, word lists and vector tables."""

import re
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.kernels import records
from ngram2vec.kernels.records import BACKSLASH, NO_BYTE, QUOTE, CsvSyntax
from ngram2vec.kernels.text import CR, LF, SPACE, TAB
from ngram2vec.runtime import Array

SAMPLE_ROWS = 1000
EXCEL_HINT = re.compile(rb'"?sep=(.)"?[,;\t]*\r?\n')
ROW_END = re.compile(rb"\r?\n|\r")
SPACE_RUN = re.compile(rb"[ \t]+")
OUTER_SPACE = re.compile(rb"^ | (?=\r?$)", re.MULTILINE)


class CsvRows(NamedTuple):
    """The complete rows at the start of a buffer."""

    data: Array
    syntax: CsvSyntax
    starts: Array
    ends: Array
    cell_counts: Array
    has_stray_quote: bool  # refers to the first row that could not be parsed

    @classmethod
    def from_buffer(cls, data: Array, size: int, syntax: CsvSyntax) -> CsvRows:
        bounds, cell_counts = np.empty(size + 1, np.int32), np.empty(size, np.int32)
        count, stray_quote = records.find_rows(data, size, syntax, bounds[1:], cell_counts)
        bounds[0] = 0
        return cls(data, syntax, bounds[:count], bounds[1 : count + 1], cell_counts[:count], stray_quote >= 0)

    @classmethod
    def from_head(cls, head: bytes, separator: int, quote: int = QUOTE, escape: int = NO_BYTE) -> CsvRows:
        """Parse the start of a file. A space as `separator` stands for any run of spaces and tabs."""
        head = OUTER_SPACE.sub(b"", SPACE_RUN.sub(b" ", head)) if separator == SPACE else head
        row_end = CR if (first_end := ROW_END.search(head)) and first_end[0] == b"\r" else LF
        return cls.from_buffer(strings.pad_bytes(head).copy(), len(head), CsvSyntax(separator, quote, escape, row_end))

    @property
    def size(self) -> int:
        return int(self.ends[-1]) if len(self.ends) else 0

    @property
    def error_message(self) -> str:
        """The reason why the row after the last complete one is invalid, assuming end of input."""
        if self.has_stray_quote:
            return 'text follows a closing quote; within a quoted cell, write each " twice'
        return "a quote in this row is not closed; the file may be truncated"

    def get_text(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.ends[row]].tobytes()

    def get_cells(self, row: int) -> list[str]:
        """Return the cells of `row` without their outer quotes and whitespace."""
        separator = re.escape(chr(self.syntax.separator))
        escape = r"\\.|" if self.syntax.escape != NO_BYTE else ""
        quoted = rf'"((?:{escape}""|[^"\\]++|\\)*+)"' if self.syntax.quote != NO_BYTE else "(?!)()"
        text = chr(self.syntax.separator) + self.get_text(row).decode(errors="replace").rstrip("\r\n")
        cells = re.findall(rf"{separator}(?:{quoted}|([^{separator}]*))", text, re.DOTALL)
        return [(quoted_cell.replace('""', '"') or plain_cell).strip() for quoted_cell, plain_cell in cells]


class DialectScore(NamedTuple):
    """The plausibility of a `CsvSyntax`. Scores compare lexicographically, so fields are in priority order."""

    is_table: bool  # whether at least half of the rows have enough cells
    is_well_formed: bool
    consistency: float  # the fraction of rows that have the most common cell count, rounded
    has_regular_first_row: bool


def rank_dialects(head: bytes, separators: str, min_columns: int = 2) -> list[CsvRows]:
    """Return `head` parsed with each of `separators`, the most plausible first, and in the given order if equal.

    Excel's `sep=` line overrides `separators`. With tabs or spaces, quotes that are not well formed are literal.
    """
    hint, candidates = EXCEL_HINT.match(head), []
    escapes = (NO_BYTE, BACKSLASH) if b'\\"' in head else (NO_BYTE,)  # R's write.table escapes quotes with a backslash
    for separator in hint[1] if hint else separators.encode():
        variants = [CsvRows.from_head(head, separator, QUOTE, escape) for escape in escapes]
        best = max(variants, key=lambda rows: score_dialect(rows, min_columns))
        if separator in (TAB, SPACE) and best.has_stray_quote:
            best = CsvRows.from_head(head, separator, NO_BYTE)
        candidates.append(best)
    return sorted(candidates, key=lambda rows: score_dialect(rows, min_columns), reverse=True)


def score_dialect(rows: CsvRows, min_columns: int = 2) -> DialectScore:
    cell_counts = rows.cell_counts[rows.ends - rows.starts > len("\r\n")][:SAMPLE_ROWS]
    is_wide = cell_counts >= min_columns
    if not is_wide.any():
        return DialectScore(False, not rows.has_stray_quote, 0.0, False)
    mode = int(np.bincount(cell_counts[is_wide]).argmax())
    is_modal = cell_counts == mode
    is_modal[0] |= is_wide[0] and cell_counts[0] == mode - 1  # R omits the header cell of the row names
    is_table = 2 * int(is_wide.sum()) >= len(is_wide)
    return DialectScore(is_table, not rows.has_stray_quote, round(float(is_modal.mean()), 1), bool(is_modal[0]))
