"""Mean centring of dense vectors, weighted by word frequency."""

import numpy as np

from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import Vectors, build_dense_vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.runtime import Array

SLICE_ELEMENTS = 1 << 19  # constant, so that the summation order of the mean is independent of the memory budget
MEAN_FRACTION = 0.99  # below 1, so that identical vectors are not centred to zero


def get_frequencies(words: Vocab, label_count: int) -> Array:
    """Return the frequencies of `label_count` labels, of which `words` are the first.

    A label with a zero or missing count gets the smallest positive count, or 1 if there is none.
    """
    word_counts = np.ones(1) if words.counts is None or not words.counts.any() else words.counts.astype(np.float64)
    frequencies = np.full(label_count, word_counts[word_counts > 0].min())
    frequencies[: len(word_counts)] = np.maximum(word_counts, frequencies[0])
    return frequencies


def centre_vectors(vectors: Vectors, frequencies: Array) -> Vectors:
    """L2-normalize `vectors`, subtract MEAN_FRACTION times their mean weighted by `frequencies`, and normalize again.

    Zero vectors are unchanged.
    """
    resources = vectors.resources.account_allocated(vectors.nbytes)
    weights, slice_rows = np.where(vectors.norms > 0, frequencies, 0), max(1, SLICE_ELEMENTS // vectors.vector_size)
    weights = (weights / max(weights.sum(), np.finfo(float).tiny)).astype(np.float32)

    def compute_partial_mean(start: int) -> Array:
        return np.einsum(
            "i,ij->j",
            weights[start : start + slice_rows],
            normalize_rows(vectors.get_row_range(start, start + slice_rows)),
        )

    mean = (
        MEAN_FRACTION * np.sum(resources.threads.run(compute_partial_mean, range(0, len(vectors), slice_rows)), axis=0)
    ).astype(np.float32)

    def compute_rows(start: int, stop: int) -> Array:
        block = normalize_rows(vectors.get_row_range(start, stop))
        np.subtract(block, mean, out=block, where=vectors.norms[start:stop, None] > 0)
        return normalize_rows(block)

    centred = build_dense_vectors(vectors.vocab, vectors.vector_size, compute_rows, resources)
    centred.resources = vectors.resources
    return centred
