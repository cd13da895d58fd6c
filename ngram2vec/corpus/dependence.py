"""Tests for dependence between texts, on their hashed word counts, and the segmentation of a dependent sequence.

Each test sums the cosines of some pairs of residual vectors. Between independent texts a cosine has a mean near 0 and
the variance of `estimate_cosine_variance`, which gives the sum a z-score.
"""

import numpy as np

from ngram2vec.runtime import Array

MIN_Z_SCORE = 4.0  # the threshold above which documents are treated as dependent
MIN_VARIANCE_INFLATION = 0.1  # a field with a design effect below 1.1 is ignored, even if significant
STOP_Z_SCORE = 1.0  # below MIN_Z_SCORE: an extra merge loses little power, but a missing one biases p-values
MAX_LAGS = 1, 4, 16
MERGE_FRACTION = 0.1  # the fraction of adjacent pairs that is considered in each iteration
EPSILON = 1e-12


def sum_rows(matrix: Array, labels: Array) -> Array:
    """Return the sum of the rows of `matrix` for each label from 0 to the largest."""
    sums = np.zeros((labels.max() + 1, matrix.shape[1]), matrix.dtype)
    np.add.at(sums, labels, matrix)
    return sums


def normalize_rows_in_place(matrix: Array) -> Array:
    matrix /= np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), EPSILON)
    return matrix


def compute_residuals(counts: Array, strata: Array) -> Array:
    """Return the L2-normalized Pearson residuals of each row of `counts` against the frequencies of its stratum."""
    residuals = counts.astype(np.float32)
    totals = sum_rows(residuals, strata)
    expected = (totals / np.maximum(totals.sum(axis=1, keepdims=True), 1))[strata]
    expected *= residuals.sum(axis=1, keepdims=True)
    residuals -= expected
    residuals /= np.sqrt(np.maximum(expected, EPSILON, out=expected), out=expected)
    normalize_rows_in_place(residuals)
    residuals -= (sum_rows(residuals, strata) / np.maximum(np.bincount(strata), 1).astype(np.float32)[:, None])[strata]
    return normalize_rows_in_place(residuals)


def estimate_cosine_variance(residuals: Array) -> float:
    """Return the mean squared cosine of two different rows."""
    row_count = len(residuals)
    squares = np.square(residuals.T @ residuals, dtype=np.float64).sum() - np.count_nonzero(residuals.any(axis=1))
    return max(float(squares) / max(row_count * (row_count - 1), 1), 1 / residuals.shape[1])


def compute_centring_bias(strata: Array) -> Array:
    """Return, for each row, minus its expected cosine with another row of its stratum, which centring causes."""
    return 1 / np.maximum(np.bincount(strata)[strata] - 1, 1)


def has_cluster_effect(residuals: Array, strata: Array, values: Array) -> bool:
    """Return whether rows with the same value are more similar than other rows of their stratum."""
    clusters = np.unique(values.astype(np.int64) * (strata.max() + 1) + strata, return_inverse=True)[1]
    peer_counts = np.bincount(clusters)[clusters] - 1
    total = np.square(sum_rows(residuals, clusters)).sum(dtype=float) - np.square(residuals).sum(dtype=float)
    total += peer_counts @ compute_centring_bias(strata)
    deviation = np.sqrt(2 * peer_counts.sum() * estimate_cosine_variance(residuals))
    return bool(peer_counts.any() and total > max(MIN_Z_SCORE * deviation, MIN_VARIANCE_INFLATION * len(values)))


def compute_serial_z_score(residuals: Array, strata: Array) -> float:
    """Return the largest z-score of the cosines between rows of one stratum that are up to `MAX_LAGS` apart."""
    variance, bias = estimate_cosine_variance(residuals), compute_centring_bias(strata)
    total, pair_count, z_scores = 0.0, 0, []
    for lag in range(1, MAX_LAGS[-1] + 1):
        is_pair = strata[lag:] == strata[:-lag]
        total += (np.vecdot(residuals[lag:], residuals[:-lag]) + bias[lag:])[is_pair].sum()
        pair_count += int(is_pair.sum())
        if lag in MAX_LAGS:
            z_scores.append(total / np.sqrt(variance * max(pair_count, 1)))
    return float(max(z_scores))


def merge_segments(counts: Array, strata: Array, min_block_count: int) -> Array:
    """Return a block index for each row of `counts`, which are consecutive segments of text.

    Adjacent blocks of one stratum are merged, lowest cost first, until neighbouring blocks are no more similar than
    distant ones. For blocks of m and n tokens the cost is `sqrt(m * n / (m + n)) * (1 - cosine)`, so boundaries remain
    where the vocabulary changes most, as between two books. No stratum is reduced below `min_block_count` blocks.
    """
    blocks = np.arange(len(counts))
    while compute_serial_z_score(residuals := compute_residuals(counts, strata), strata) > STOP_Z_SCORE:
        sizes = counts.sum(axis=1)
        weights = sizes[1:] / (sizes[1:] + sizes[:-1]) * sizes[:-1]
        costs = np.sqrt(weights) * (1 - np.vecdot(residuals[1:], residuals[:-1]))
        surplus = np.bincount(strata) - min_block_count
        pairs = np.flatnonzero((strata[1:] == strata[:-1]) & (surplus[strata[1:]] > 0))
        if not len(pairs):
            break
        is_start = np.ones(len(counts) + 1, bool)
        for pair in pairs[np.argsort(costs[pairs], kind="stable")][: int(MERGE_FRACTION * len(pairs)) + 1]:
            if is_start[pair] and is_start[pair + 2] and surplus[strata[pair]] > 0:
                is_start[pair + 1] = False
                surplus[strata[pair]] -= 1
        starts = np.flatnonzero(is_start[:-1])
        counts, strata, blocks = np.add.reduceat(counts, starts), strata[starts], (np.cumsum(is_start) - 1)[blocks]
    return blocks
