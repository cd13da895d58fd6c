"""Printing of user text, escaped so that terminals, pandas and spreadsheets do not interpret it."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ngram2vec.formats import tsv
from ngram2vec.runtime.report import escape_control_characters

SIGNIFICANT_DIGITS = 4
ROWS_PER_BATCH = 1 << 10


def print_text(text: str) -> None:
    print(escape_control_characters(text) if sys.stdout.isatty() else text)


def print_rows(rows: Iterable[Sequence[str]]) -> None:
    """Print `rows` as TSV and flush."""
    if sys.stdout.isatty():
        print("".join(escape_control_characters("\t".join(row)) + "\n" for row in rows), end="", flush=True)
    else:
        print(tsv.format_rows(rows), end="", flush=True)


def print_table(rows: Sequence[Mapping[str, Any]], headings: Sequence[str] = ()) -> None:
    """Print `rows` as TSV with their keys as the header, or only `headings` if there are no rows.

    None becomes an empty cell, and the items of a list are joined with spaces.
    """
    print_rows([list(rows[0] if rows else headings)])
    for start in range(0, len(rows), ROWS_PER_BATCH):
        print_rows(list(map(_format_cell, row.values())) for row in rows[start : start + ROWS_PER_BATCH])


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 10**SIGNIFICANT_DIGITS else f"{value:.{SIGNIFICANT_DIGITS}g}"
    return "" if value is None else " ".join(value) if isinstance(value, list) else str(value)
