"""The keyness of words: the log ratio of their frequencies in a group and in the rest, with its interval and test."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from ngram2vec.analysis.change.inference import NORMAL_QUANTILE
from ngram2vec.analysis.contrasts import statistics
from ngram2vec.analysis.contrasts.statistics import ContrastTest
from ngram2vec.analysis.evidence.association import compute_log_likelihood
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

MILLION = 1e6
ZERO_COUNT = 0.5  # In a log ratio, a frequency of 0 is replaced by this many occurrences in the whole corpus.


def estimate_keyness(
    blocks: Iterable[csr_array], token_counts: Array, test: ContrastTest, resources: Resources
) -> dict[str, Array]:
    """Return the numeric columns of the table, each of shape (words, groups), for consecutive `blocks` of counts."""
    permuted_sizes = test.sum_permuted_groups(csr_array(token_counts[None]), resources)[:, 0]
    sizes = statistics.sum_groups(token_counts[None], test.unit_groups)[0]
    total, weights = float(sizes.sum()), token_counts[None].astype(np.float64)
    size_squares = statistics.sum_groups(np.square(weights), test.unit_groups)

    def estimate_block(matrix: csr_array) -> dict[str, Array]:
        counts = statistics.sum_groups(matrix, test.unit_groups)
        totals = counts.sum(axis=1, keepdims=True)
        rates, rest_rates = counts / sizes, (totals - counts) / (total - sizes)
        log_ratios = np.log2(np.maximum(rates, ZERO_COUNT / total) / np.maximum(rest_rates, ZERO_COUNT / total))
        capped = cap_largest_counts(matrix, token_counts)
        capped_counts = statistics.sum_groups(capped, test.unit_groups)
        capped_totals = capped_counts.sum(axis=1, keepdims=True)
        unit_counts = statistics.sum_groups(capped > 0, test.unit_groups)
        p, critical_values = np.empty((2, *counts.shape))
        for group, rounded_sums in enumerate(test.sum_permuted_groups(capped, resources)):
            size, rest_size = permuted_sizes[group], total - permuted_sizes[group]
            sums = np.maximum(rounded_sums, 0)  # Above 2**24, rounding can make the last sum negative.
            rest_sums = np.maximum(capped_totals.astype(np.float32) - sums, 0)
            scores = (np.sqrt(sums / size) - np.sqrt(rest_sums / rest_size)) / np.sqrt(1 / size + 1 / rest_size)
            support = np.where(scores[:, 0] > 0, unit_counts[:, group], unit_counts.sum(axis=1) - unit_counts[:, group])
            p[:, group], critical_values[:, group] = test.evaluate_statistics(scores, group, support)
        # Permutations pool the dispersion of both sides, so a side that varies more gets the margin of its own units.
        squares, products = (
            statistics.sum_groups(capped * factor, test.unit_groups) for factor in (capped.astype(float), weights)
        )
        moments = capped_counts, sizes[None], squares, products, size_squares
        rest_moments = [moment.sum(axis=1, keepdims=True) - moment for moment in moments]
        margins = _compute_margins(critical_values, moments), _compute_margins(critical_values, rest_moments)
        capped_rates = capped_counts / sizes, (capped_totals - capped_counts) / (total - sizes)
        # The interval spans those of the capped and the actual counts.
        low = np.minimum(_solve_lower_bound(*capped_rates, *margins), _solve_lower_bound(rates, rest_rates, *margins))
        high = -np.minimum(
            _solve_lower_bound(*capped_rates[::-1], *margins[::-1]),
            _solve_lower_bound(rest_rates, rates, *margins[::-1]),
        )
        word_totals = totals[:, 0].astype(np.float64)
        log_likelihoods = [
            compute_log_likelihood(column, size, word_totals, total)
            for column, size in zip(counts.T, sizes, strict=True)
        ]
        return {
            "count": counts,
            "per_million": MILLION * rates,
            "log_ratio": np.where(totals > 0, log_ratios, np.nan),
            "low": np.where(totals > 0, np.minimum(low, log_ratios), np.nan),
            "high": np.where(totals > 0, np.maximum(high, log_ratios), np.nan),
            "p": np.where(totals > 0, p, np.nan),
            "log_likelihood": np.stack(log_likelihoods, axis=1),
        }

    parts = list(resources.threads.map(estimate_block, blocks))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    log_likelihoods = columns.pop("log_likelihood")
    return columns | {"q": statistics.compute_q_values(columns["p"]), "log_likelihood": log_likelihoods}


def cap_largest_counts(matrix: csr_array, token_counts: Array) -> csr_array:
    """Lower each row's largest count to its second largest, or to its expectation from the others if that is higher.

    The cap does not depend on the groups, so a permutation test of the result is exact.
    """
    sizes = np.diff(matrix.indptr)
    starts, sizes, counts = matrix.indptr[:-1][sizes > 0], sizes[sizes > 0], matrix.data.copy()
    largest = np.maximum.reduceat(counts, starts)
    candidates = np.flatnonzero(counts == np.repeat(largest, sizes))
    positions = candidates[np.searchsorted(candidates, starts)]
    counts[positions] = 0
    unit_sizes = token_counts[matrix.indices[positions]]
    expected = np.ceil(np.add.reduceat(counts, starts) * (unit_sizes / (token_counts.sum() - unit_sizes)))
    counts[positions] = np.minimum(largest, np.maximum(np.maximum.reduceat(counts, starts), expected))
    return csr_array((counts, matrix.indices, matrix.indptr), shape=matrix.shape)


def _compute_margins(critical_values: Array, moments: Sequence[Array]) -> Array:
    """Return the squared 95% margin of the square root of a frequency: by permutation, or from `moments` if larger."""
    counts, sizes = moments[:2]
    root_variances = statistics.compute_ratio_variances(moments) * sizes / (4 * np.maximum(counts, 1))
    return np.maximum(np.square(critical_values) / sizes, NORMAL_QUANTILE**2 * root_variances)


def _solve_lower_bound(rates: Array, rest_rates: Array, margins: Array, rest_margins: Array) -> Array:
    """Return `log2(θ²)` for the least θ with `(√rates - θ √rest_rates)² <= margins + θ² rest_margins` (Fieller).

    `rest_rates` is raised to `rest_margins`, because the square root understates the variance of a count near 0.
    """
    rest_rates = np.maximum(rest_rates, rest_margins)
    discriminants = np.maximum(rates * rest_margins + rest_rates * margins - margins * rest_margins, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        roots = (rates - margins) / (np.sqrt(rates * rest_rates) + np.sqrt(discriminants))
        return np.where(rates > margins, 2 * np.log2(roots), -np.inf)


def estimate_frequency_intervals(counts: Array, token_counts: Array, test: ContrastTest) -> dict[str, Array]:
    """Return the 95% bounds of each group's frequency, on the square root scale and with at least Poisson variance."""
    weights = np.broadcast_to(token_counts, counts.shape)
    errors, quantiles = statistics.compute_jackknife_errors(counts, weights, test.unit_groups)
    sizes = statistics.sum_groups(token_counts[None], test.unit_groups)
    roots = np.sqrt(statistics.sum_groups(counts, test.unit_groups) / sizes)
    margins = quantiles * np.maximum(errors / np.where(roots > 0, roots, 1), sizes**-0.5) / 2
    high = np.where(roots > 0, np.square(roots + margins), np.square(quantiles) / sizes)
    return {"per_million_low": MILLION * np.square(np.maximum(roots - margins, 0)), "per_million_high": MILLION * high}
