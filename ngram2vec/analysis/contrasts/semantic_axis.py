"""A direction between two lists of words, and the cosines of words with it in a model and its replicates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngram2vec.analysis import patterns, query_cleaning
from ngram2vec.core.lookup import WILDCARD
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import NGRAM_SEPARATOR
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.report import log

type Pole = list[list[str]]  # For each entry of a list, the labels that it denotes.

MIN_AXIS_NORM = 1e-5  # A shorter difference between the poles is rounding error.


class SemanticAxis(NamedTuple):
    positive: Pole
    negative: Pole

    @classmethod
    def from_words(cls, positive: Sequence[str], negative: Sequence[str], vectors: Vectors) -> SemanticAxis:
        if vectors.is_sparse:
            raise UsageError("an axis requires dense vectors, but these are sparse")
        poles = [
            [list(vectors.vocab.take(ids)) for ids in find_model_matches(words, vectors, option) if len(ids)]
            for words, option in ((positive, "positive"), (negative, "negative"))
        ]
        axis = cls(*([list(labels) for labels in dict.fromkeys(map(tuple, pole))] for pole in poles))
        if np.isnan(axis.compute_direction(vectors)).any():
            raise DataError("\0--positive and \0--negative have the same mean vector, so they define no axis")
        return axis

    def compute_direction(self, vectors: Vectors) -> Array:
        """Return the normalized difference between the poles' mean unit vectors, or NaN if `vectors` lacks a pole."""
        means = []
        for pole in self:
            entries = [ids[ids >= 0] for ids in map(vectors.get_indices, pole) if ids.max() >= 0]
            rows = [normalize_rows(vectors.get_rows(ids)).mean(axis=0) for ids in entries]
            means.append(np.mean(rows, axis=0) if rows else np.full(vectors.vector_size, np.nan))
        norm = np.linalg.norm(difference := means[0] - means[1])
        return np.asarray(difference / (norm if norm > MIN_AXIS_NORM else np.nan), np.float32)

    def score_words(self, vectors: Vectors, spaces: Sequence[Vectors] = ()) -> Array:
        """Return a row per word of `vectors`: its cosine with the axis there, and then in each of `spaces`, or NaN."""
        scores = np.full((len(vectors), 1 + len(spaces)), np.nan, np.float32)
        for column in range(scores.shape[1]):
            space = spaces[column - 1] if column else vectors
            direction, ids = self.compute_direction(space), vectors.vocab.table.find(space.vocab.spans)
            for block in space.blocks:
                block_ids = ids[block.start : block.stop]
                cosines = np.einsum("ij,j->i", block.load(), direction) / block.norms
                scores[block_ids[block_ids >= 0], column] = cosines[block_ids >= 0]
        return scores


def find_model_matches(words: Sequence[str], vectors: Vectors, option: str) -> list[Array]:
    """Return the ids that each of `words` denotes. Report those that `vectors` lacks, and raise if it lacks all."""
    if not words:
        raise UsageError(f"\0--{option} requires at least one word")
    matches = []
    for word in words:
        labels = [word]
        if WILDCARD in word:
            cleaner = vectors.clean
            pattern = cleaner.clean_patterns(labels)[0] if isinstance(cleaner, query_cleaning.QueryCleaner) else word
            forms = dict.fromkeys(pattern.replace(" ", separator) for separator in ("_", NGRAM_SEPARATOR))
            ids = vectors.get_indices(patterns.expand_in_vocab(forms, vectors.vocab))
        else:
            ids = vectors.resolve_indices(labels)
        matches.append(ids[ids >= 0])
    missing = ", ".join(repr(word) for word, ids in zip(words, matches, strict=True) if not len(ids))
    if not any(map(len, matches)):
        raise DataError(f"the model has no word of \0--{option}: {missing}")
    if missing:
        log.warning(f"the model lacks {missing}" + ("" if option == "words" else f", of the {option} list"))
    return matches
