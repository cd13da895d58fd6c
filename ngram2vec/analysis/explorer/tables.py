"""The containers of an explorer's data: word ids, and arrays with a row per word."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ngram2vec.runtime import Array

type Table = dict[str, Any]  # Each value is an array or JSON-serializable. The page reads it by its key.

NO_WORD = -1


class LabelIndex:
    """Assigns ids to labels: first to the words of the page, and then to other words that its tables mention."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words, self.ids = words, {word: index for index, word in enumerate(words)}

    def encode_labels(self, labels: Iterable[str]) -> list[int]:
        return [self.ids.setdefault(label, len(self.ids)) for label in labels]

    def encode_rows(self, rows: Sequence[Iterable[str]], width: int) -> Array:
        return pad_rows(list(map(self.encode_labels, rows)), width, NO_WORD, np.int32)


def pad_rows(rows: Sequence[Any], width: int, fill: float = np.nan, dtype: type = np.float32) -> Array:
    """Return `rows`, which have up to `width` values each, as a matrix."""
    matrix: Array = np.full((len(rows), width), fill, dtype)
    for index, row in enumerate(rows):
        matrix[index, : len(row)] = row
    return matrix
