"""Shrinkage of a corpus's vectors toward pretrained vectors, by weights that are estimated from their agreement.

A word's own vector is taken to have the correlation sqrt(m / (m + k)) with its vector in an unlimited corpus, where m
is its row sum, and its pretrained vector the correlation `agreement`. The cosine between the two is then the product of
these, which determines k and `agreement`. The result is the sum of both vectors, each weighted by its correlation.
"""

from typing import NamedTuple

import numpy as np

from ngram2vec.core import centring, procrustes
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import Vectors, build_dense_vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import limit_blas_threads
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

MIN_SHARED_WORDS = 20
ROTATION_BYTES = 72  # per entry of the rotation: the cross product, its SVD and LAPACK's workspace
NOISE_GRID = np.geomspace(1e-2, 1e2, 81)  # candidates for k, relative to the median row sum


class PriorStrength(NamedTuple):
    agreement: float
    noise: float  # k, the row sum at which half of the variance of a word's own vector is sampling noise

    @classmethod
    def from_cosines(cls, cosines: Array, row_sums: Array) -> PriorStrength:
        """Fit `cosines = agreement * sqrt(row_sums / (row_sums + noise))` by least squares."""

        def fit_agreement(noise: float) -> tuple[float, PriorStrength]:
            correlations = np.sqrt(row_sums / (row_sums + noise))
            agreement = float(np.clip((correlations * cosines).sum() / np.square(correlations).sum(), 0, 1))
            return float(np.square(cosines - agreement * correlations).sum()), cls(agreement, float(noise))

        return min(map(fit_agreement, NOISE_GRID * np.median(row_sums)))[1]


def apply_prior(vectors: Vectors, words: Vocab, prior: Vectors, name: str, resources: Resources) -> Vectors:
    """Return unit vectors for the labels of `vectors`, in the coordinates of `prior`, which is called `name`.

    `words` has the row sums. A label that it lacks gets the smallest.
    """
    if prior.is_sparse:
        raise DataError(f"{name} holds sparse vectors; \0--prior needs dense ones")
    ids = prior.vocab.table.find(vectors.vocab.spans)
    is_shared = (ids >= 0) & (prior.norms[ids] > 0)
    if (shared_count := int(is_shared.sum())) < MIN_SHARED_WORDS:
        cause = f"{name} has only {shared_count} of the {len(vectors):,} words, and \0--prior needs {MIN_SHARED_WORDS}"
        raise DataError(f"{cause}; check that both have the same language, case and tokenization")
    row_sums = centring.get_frequencies(words, len(words) + 1)[words.table.find(vectors.vocab.spans)]
    resources = resources.account_allocated(vectors.nbytes + prior.nbytes)
    resources.check_memory(ROTATION_BYTES * vectors.vector_size * prior.vector_size, "the rotation onto the prior")

    def gather_prior_rows(start: int, stop: int) -> Array:
        return procrustes.gather_unit_rows(prior, ids[start:stop])

    target = build_dense_vectors(vectors.vocab, prior.vector_size, gather_prior_rows, resources)
    target = centring.centre_vectors(target, row_sums)
    resources = resources.account_allocated(target.nbytes)
    vectors = vectors if _is_unit_length(vectors) else centring.centre_vectors(vectors, row_sums)
    with limit_blas_threads(1):
        rotation = procrustes.compute_rotation(vectors, target)
    own = procrustes.build_rotated_vectors(vectors.vocab, vectors.get_row_range, rotation, resources)
    cosines = procrustes.compute_cosines(own, target)
    strength = PriorStrength.from_cosines(cosines[is_shared], row_sums[is_shared])
    own_weights = np.sqrt(row_sums / (row_sums + strength.noise)).astype(np.float32)
    low, high = np.quantile(strength.agreement / (strength.agreement + own_weights[is_shared]), [0.01, 0.99])
    log.info(f"prior: it has {shared_count:,} of {len(vectors):,} words, and {low:.0%} to {high:.0%} of their weight")

    def compute_rows(start: int, stop: int) -> Array:
        rows = own_weights[start:stop, None] * normalize_rows(own.get_row_range(start, stop))
        return normalize_rows(rows + strength.agreement * target.get_row_range(start, stop))

    return build_dense_vectors(vectors.vocab, prior.vector_size, compute_rows, resources.account_allocated(own.nbytes))


def _is_unit_length(vectors: Vectors) -> bool:
    """`Factors.vectors` returns unit vectors exactly if it has centred them."""
    return np.allclose(vectors.norms, 1, atol=1e-4)
