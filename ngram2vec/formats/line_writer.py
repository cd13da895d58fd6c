"""Formatting of text lines with up to three space-separated fields, each a label or a number."""

import numpy as np

from ngram2vec.core import strings
from ngram2vec.kernels import formatting, numbers
from ngram2vec.kernels.formatting import OutputColumn
from ngram2vec.kernels.text import PADDING_BYTES, Spans
from ngram2vec.runtime import Array


def format_numbers(values: Array) -> Spans:
    texts = strings.allocate_spans(
        np.empty(len(values) * numbers.MAX_NUMBER_BYTES + PADDING_BYTES, np.uint8), len(values)
    )
    numbers.format_numbers(values, texts)
    return texts


def build_column(texts: Spans) -> OutputColumn:
    return OutputColumn(texts, np.arange(len(texts.starts), dtype=np.int32))


def join_columns(*columns: OutputColumn) -> Array:
    """Return the lines formed from `columns` as a uint8 array."""
    line_count = len(columns[0].ids)
    text = np.empty(
        sum(formatting.count_column_bytes(column) + line_count for column in columns) + PADDING_BYTES, np.uint8
    )
    first, second, third = (*columns, columns[0], columns[0])[:3]  # The kernel ignores the padding columns.
    return text[: formatting.join_columns(first, second, third, len(columns), text)]
