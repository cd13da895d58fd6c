"""Format labels and numbers as lines of text, and locate the colons of the sparse format."""

from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.kernels.numbers import write_integer, write_number
from ngram2vec.kernels.text import LF, SPACE, Spans, append_span, prefetch_span
from ngram2vec.runtime import Array

COLON = ord(":")


class OutputColumn(NamedTuple):
    """A dictionary-encoded column: the field of line i is span `ids[i]` of `texts`."""

    texts: Spans
    ids: Array


@kernel
def count_column_bytes(column: OutputColumn) -> int:
    """Return the total size in bytes of the fields of `column`, without separators."""
    size = 0
    for text_id in column.ids:
        size += column.texts.ends[text_id] - column.texts.starts[text_id]
    return size


@helper
def _append_field(text: Array, position: int, column: OutputColumn, line: int) -> int:
    prefetch_span(column.texts, column.ids, line)
    text[position] = SPACE
    return append_span(text, position + 1, column.texts, column.ids[line])


@kernel
def join_columns(first: OutputColumn, second: OutputColumn, third: OutputColumn, column_count: int, text: Array) -> int:
    """Write the first `column_count` columns to `text` as space-separated lines. Return the size in bytes."""
    position = 0
    for line in range(len(first.ids)):
        prefetch_span(first.texts, first.ids, line)
        position = append_span(text, position, first.texts, first.ids[line])
        if column_count > 1:
            position = _append_field(text, position, second, line)
        if column_count > 2:
            position = _append_field(text, position, third, line)
        text[position] = LF
        position += 1
    return position


@kernel
def format_rows(labels: Spans, row_starts: Array, is_sparse: bool, columns: Array, values: Array, text: Array) -> int:
    """Write a line for each label to `text`, and return the size in bytes.

    Row i has values[row_starts[i] : row_starts[i + 1]]. The format is `label value ...`, or `label column:value ...` if
    `is_sparse`; `columns` is read only in that case.
    """
    position = 0
    for row in range(len(labels.starts)):
        position = append_span(text, position, labels, row)
        for entry in range(row_starts[row], row_starts[row + 1]):
            text[position] = SPACE
            position += 1
            if is_sparse:
                position = write_integer(text, position, columns[entry])
                text[position] = COLON
                position += 1
            position = write_number(text, position, values, entry)
        text[position] = LF
        position += 1
    return position


@kernel
def find_colons(spans: Spans, colons: Array) -> None:
    """Set colons[i] to the position of the first colon in span i, or to the end of the span if it has none."""
    for index in range(len(colons)):
        position = spans.starts[index]
        while position < spans.ends[index] and spans.data[position] != COLON:
            position += 1
        colons[index] = position
