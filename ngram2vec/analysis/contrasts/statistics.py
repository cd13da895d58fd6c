"""Inference on ratios of sums over unit groups, such as occurrences per token or score per occurrence.

A matrix has one row per word and one column per unit group. Tests use the permutations of `analysis.change`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array
lazy from scipy.special import stdtrit

from ngram2vec.analysis.change import inference, permutations
from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.contrasts.options import ContrastOptions
from ngram2vec.core.intervals import CONFIDENCE_LEVEL
from ngram2vec.kernels.change import PermutationScores
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

TILE_WIDTH = 256  # The maximum number of permutations per sparse product.
INDICATOR_BYTES = 6  # Per unit group and permutation of a tile: a label, a comparison and a float32.
SUM_BYTES, SCORE_BYTES = 4, 64  # Per row and permutation: for each group, and for the group that is being tested.


class ContrastTest(NamedTuple):
    """Permutation tests of each group against the rest."""

    unit_groups: UnitGroups
    labels: Array  # labels[starts[s]] has the group of unit group s under the observed and each permuted assignment.
    starts: Array
    min_p: list[float]  # For each group.

    @classmethod
    def from_groups(cls, unit_groups: UnitGroups, options: ContrastOptions, resources: Resources) -> ContrastTest:
        table = permutations.sample_permutations(unit_groups, options.permutations, options.seed, resources)
        contrasts = map(unit_groups.pool_other_groups, range(len(unit_groups.names)))
        labels = sliding_window_view(table.labels, options.permutations + 1)
        return cls(unit_groups, labels, table.starts, list(map(permutations.compute_min_p, contrasts)))

    @property
    def nbytes(self) -> int:
        return sum(self.labels.shape) + self.starts.nbytes  # The rows of `labels` overlap.

    @property
    def row_bytes(self) -> int:
        return self.labels.shape[1] * (SUM_BYTES * len(self.min_p) + SCORE_BYTES)

    def sum_permuted_groups(self, matrix: csr_array, resources: Resources) -> Array:
        """Return the row sums of `matrix`, indexed by group, row and assignment. Assignment 0 is the observed one."""
        columns = np.flatnonzero((np.bincount(matrix.indices, minlength=len(self.starts)) > 0) & (self.starts >= 0))
        matrix = matrix[:, columns]
        totals = matrix.sum(axis=1)[:, None]
        # The products dominate the time of `keywords`, and take half as long in 16 bits.
        dtype = np.uint16 if matrix.dtype.kind == "i" and totals.max(initial=0) < 1 << 16 else np.float32
        matrix = matrix.astype(dtype)
        sums = np.empty((len(self.min_p), matrix.shape[0], self.labels.shape[1]), np.float32)
        width = resources.get_task_size(INDICATOR_BYTES * max(len(columns), 1), TILE_WIDTH)
        for start in range(0, sums.shape[2], width):
            tile = slice(start, start + width)
            labels = self.labels[self.starts[columns], tile]
            for group, group_sums in enumerate(sums[:-1]):
                group_sums[:, tile] = matrix @ (labels == group).astype(dtype)
        sums[-1] = totals - sums[:-1].sum(axis=0, dtype=np.float64)
        return sums

    def evaluate_statistics(
        self, statistics: Array, group: int, unit_counts: Array, min_tail_p: Array | float = 0
    ) -> tuple[Array, Array]:
        """Return each row's two-sided p-value, and the magnitude that 5% of its permuted `statistics` reach.

        `unit_counts` has the number of unit groups that support each row's difference, in `group` if the statistic is
        positive and otherwise in the rest. An extrapolated p-value is at least the probability of drawing those,
        and at least `min_tail_p`, but at most the counted p-value.
        """
        squares = np.square(statistics)
        squares[:, 1:].sort()
        critical_values = np.sqrt(squares[:, -int(squares.shape[1] * (1 - CONFIDENCE_LEVEL))])
        squares /= np.maximum(squares.mean(axis=1, keepdims=True), np.finfo(np.float32).tiny)
        scores = PermutationScores(squares, np.ones(len(squares)), np.zeros(len(squares)))
        estimates = dict(zip(inference.COLUMNS, inference.compute_estimates(scores, self.min_p[group]).T, strict=True))
        total, size = self.unit_groups.sizes.sum(), self.unit_groups.sizes[group]
        draws = np.arange(total)
        group_floor, rest_floor = (
            np.append(1, np.cumprod(np.maximum(side - draws, 0) / (total - draws)))[unit_counts]
            for side in (size, total - size)
        )
        floor = np.maximum(np.where(statistics[:, 0] > 0, group_floor, rest_floor), min_tail_p)
        floor = np.minimum(floor, np.mean(squares >= squares[:, :1], axis=1))
        return np.maximum(estimates["p"], floor * estimates[inference.EXTRAPOLATED_COLUMN]), critical_values


def sum_groups(matrix: csr_array | Array, unit_groups: UnitGroups) -> Array:
    """Return the sums of each row of `matrix` over the unit groups of each group."""
    included = np.flatnonzero(unit_groups.groups >= 0)
    shape = len(unit_groups.groups), len(unit_groups.names)
    indicators = csr_array((np.ones(len(included), np.int64), (included, unit_groups.groups[included])), shape=shape)
    sums = matrix @ indicators
    return sums if isinstance(sums, np.ndarray) else np.asarray(sums.toarray())


def compute_ratio_variances(moments: Sequence[Array]) -> Array:
    """Return the linearized variance of `Σy / Σn` over units, from `moments`: Σy, Σn, Σy², Σyn and Σn²."""
    sums, sizes, squares, products, size_squares = moments
    sizes = np.maximum(sizes, 1).astype(np.float64)
    ratios = sums / sizes
    return np.maximum(squares - 2 * ratios * products + ratios**2 * size_squares, 0) / sizes**2


def compute_jackknife_errors(values: Array, weights: Array, unit_groups: UnitGroups) -> tuple[Array, Array]:
    """Return the delete-one-unit standard error of `Σ values / Σ weights` in each group, and Student's quantile.

    The degrees of freedom are Kish's effective number of units, minus 1. Both are NaN with fewer than two units.
    """
    errors, quantiles = np.full((2, len(values), len(unit_groups.names)), np.nan)
    for group in range(len(unit_groups.names)):
        group_values, group_weights = (array[:, unit_groups.groups == group] for array in (values, weights))
        rows = np.flatnonzero(np.count_nonzero(group_weights, axis=1) > 1)
        group_values, group_weights = group_values[rows], group_weights[rows].astype(np.float64)
        totals, unit_counts = group_weights.sum(axis=1, keepdims=True), np.count_nonzero(group_weights, axis=1)
        ratios = group_values.sum(axis=1, keepdims=True) / totals
        deviations = (group_values - ratios * group_weights) / (totals - group_weights)
        errors[rows, group] = np.sqrt(np.square(deviations).sum(axis=1) * (unit_counts - 1) / unit_counts)
        effective_counts = 1 / np.square(group_weights / totals).sum(axis=1)
        quantiles[rows, group] = stdtrit(np.maximum(effective_counts - 1, 1), (1 + CONFIDENCE_LEVEL) / 2)
    return errors, quantiles


def compute_q_values(p: Array) -> Array:
    """Adjust `p`, of shape (rows, groups), over all its entries. Two groups share one test, so they have equal q."""
    if p.shape[1] == 2:
        return np.repeat(inference.compute_q_values(p.max(axis=1))[:, None], 2, axis=1)
    return inference.compute_q_values(p.ravel()).reshape(p.shape)
