"""TSV formatting that escapes cells so that pandas and spreadsheets read them as literal text."""

import re
from collections.abc import Iterable, Sequence

# Spreadsheets evaluate a cell that starts with =, or that starts with +, - or @ and contains a call or reference.
FORMULA = re.compile(r"=.|[-+@].*[(|!]", re.DOTALL)
NEEDS_QUOTES = re.compile('^"|[\t\r\n]')


def format_rows(rows: Iterable[Sequence[str]]) -> str:
    return "".join("\t".join(map(_escape_cell, row)) + "\n" for row in rows)


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `_escape_cell` prefixes to a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def _escape_cell(text: str) -> str:
    if text[:1].isalnum() and text.isprintable():
        return text
    if FORMULA.match(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if NEEDS_QUOTES.search(text) else text
