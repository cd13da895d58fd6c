"""Reader and writer of the sweep TSV: the settings, then the coverage, scores and intervals per test set."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.formats import tables
from ngram2vec.runtime import Array, PathLike, inputs
from ngram2vec.runtime.errors import DataError

FILE_NAME = "sweep.tsv"
SCORE_HEADING = re.compile(r".*:(spearman|add|mul)")


class SweepTable(NamedTuple):
    settings: dict[str, list[str]]
    scores: dict[str, Array]  # A missing score is NaN.


def format_rows(rows: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    for index, row in enumerate(rows):
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        if index == 0:
            writer.writerow(row)
        writer.writerow(_format_cell(name, value) for name, value in row.items())
        yield text.getvalue().encode(errors="surrogateescape")


def _is_setting(heading: str) -> bool:
    return ":" not in heading  # Result headings have the form `<test set>:<metric>`.


def _format_cell(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}" if _is_setting(name) else f"{value:.4f}"
    return "" if value is None else str(value)


def read_table(path: PathLike) -> SweepTable:
    name, lines = inputs.get_display_name(path), tables.read_lines(path)
    rows = tables.split_rows(lines, tables.detect_separator(list(lines.values()), 2, "\t;,") or "\t", 2)
    headings = rows[0].cells if rows else []
    return build_table(
        ({heading: row.get_cell(index) for index, heading in enumerate(headings)} for row in rows[1:]), name
    )


def build_table(rows: Iterable[dict[str, Any]], source: str) -> SweepTable:
    try:
        texts = [{name: _format_cell(name, value) for name, value in row.items()} for row in rows]
        names = [name for name in (texts[0] if texts else ()) if SCORE_HEADING.fullmatch(name)]
        if not names or not any(map(_is_setting, texts[0])):
            raise ValueError("no score or setting columns")
        scores = {name: np.array([float(row[name].replace(",", ".") or "nan") for row in texts]) for name in names}
        return SweepTable({name: [row[name] for row in texts] for name in filter(_is_setting, texts[0])}, scores)
    except (ValueError, KeyError, AttributeError) as error:
        raise DataError(f"{source}: not a table from `ngram2vec sweep` ({error})") from None
