"""The semantic change statistic of each word, under the observed group labels and under each permutation.

`kernels.occurrences` defines the vector of an occurrence. A unit group (the text of one sampling unit within one group)
with m occurrences gives the row x = w * (mean - overall mean), where w = m^OCCURRENCE_EXPONENT. `_compute_score`
combines the rows; docs/change.md describes the statistic. All matrices have the width of the context vectors, which is
any multiple of TILE_WIDTH.
"""

import math
from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import SIMD_WIDTH, SimdVector, load_simd, prefetch, store_simd
from ngram2vec.kernels.occurrences import prefetch_contexts, write_occurrence_vector
from ngram2vec.kernels.quantized import EPSILON
from ngram2vec.kernels.tiled_rows import TILE_WIDTH, axpby, compute_dot, zero_rows
from ngram2vec.runtime import Array

# The last elements of a row hold w, w^2 and |x|^2, so that they are summed with it. They are 0 in a context vector.
STATISTIC_COUNT = 3
# Occurrences in one text are correlated. With a smaller exponent, a change in frequency alone would shift the mean.
OCCURRENCE_EXPONENT = 0.5
# A smaller pair weight, relative to the sum of squared weights, is rounding error from a group with a single row.
MIN_PAIR_WEIGHT_FRACTION = 1e-4


class PermutationTable(NamedTuple):
    """Under permutation p, unit group s has the group labels[starts[s] + p]. starts[s] is -1 if s is excluded."""

    labels: Array
    starts: Array
    units: Array  # The sampling unit of each unit group.
    group_count: int


class OccurrenceWindows(NamedTuple):
    """Word i has the occurrences order[starts[i] : starts[i + 1]], which are sorted by unit group."""

    starts: Array
    order: Array
    unit_groups: Array  # The unit group of each occurrence.
    windows: Array  # The context ids of each occurrence, as written by `occurrences.copy_window_ids`.


class UnitGroupRows(NamedTuple):
    """Buffers for the rows of one word: `vectors[i]` belongs to unit group `unit_groups[i]`."""

    vectors: Array
    unit_groups: Array
    scratch: Array  # One temporary row.


class PermutationScores(NamedTuple):
    scores: Array  # The standardized change of each word under each permutation.
    scales: Array  # The scale of each word under the observed labels; 0 if the groups cannot be compared.
    slopes: Array  # The variance of each word's estimate per unit of true change.


@helper
def _get_statistic_columns(matrix: Array) -> tuple[int, int, int]:
    """Return the columns of w, w^2 and |x|^2."""
    return matrix.shape[1] - 3, matrix.shape[1] - 2, matrix.shape[1] - 1


@helper
def sum_by_unit_group(
    occurrences: OccurrenceWindows,
    word: int,
    weights: Array,
    contexts: Array,
    table: PermutationTable,
    rows: UnitGroupRows,
) -> int:
    """Write w * mean and w to `rows` for each unit group in which `word` occurs, and return the row count."""
    count, vectors, order = 0, rows.vectors, occurrences.order
    weight_column, _, _ = _get_statistic_columns(vectors)
    for position in range(occurrences.starts[word], occurrences.starts[word + 1]):
        prefetch_contexts(occurrences.windows[order[min(position + 1, len(order) - 1)]], contexts)
        window, unit_group = occurrences.windows[order[position]], occurrences.unit_groups[order[position]]
        if table.starts[unit_group] >= 0 and write_occurrence_vector(window, weights, contexts, rows.scratch, 0):
            if count == 0 or rows.unit_groups[count - 1] != unit_group:
                zero_rows(vectors, count, count + 1)
                rows.unit_groups[count], count = unit_group, count + 1
            axpby(vectors, count - 1, 1, rows.scratch, 0, 1)
            vectors[count - 1, weight_column] += 1
    for row in range(count):
        axpby(vectors, row, vectors[row, weight_column] ** (OCCURRENCE_EXPONENT - 1), vectors, row, 0)
    return count


@helper
def _center_rows(rows: UnitGroupRows, count: int) -> float:
    """Subtract w times the overall mean from each row and set its statistics. Return the sum of w."""
    vectors, total = rows.vectors, rows.scratch
    weight_column, square_column, norm_column = _get_statistic_columns(vectors)
    zero_rows(total, 0, 1)
    for row in range(count):
        axpby(total, 0, 1, vectors, row, 1)
    for row in range(count):
        weight = vectors[row, weight_column]
        axpby(vectors, row, 1, total, 0, -weight / total[0, weight_column])
        vectors[row, weight_column] = 0
        vectors[row, norm_column] = compute_dot(vectors, row, vectors, row)
        vectors[row, weight_column], vectors[row, square_column] = weight, weight * weight
    return float(total[0, weight_column])


@helper
def _sum_by_group(
    rows: UnitGroupRows, count: int, table: PermutationTable, first: int, batch_size: int, sums: Array
) -> None:
    """Set sums[p * group_count + g] to the sum of the rows in group g under permutation first + p.

    One tile of columns is summed at a time, so that the working set of `sums` does not grow with the width.
    """
    width, vectors = sums.shape[1], rows.vectors
    zero_rows(sums, 0, batch_size * table.group_count)
    for tile in range(0, width, TILE_WIDTH):
        for row in range(count):
            label_start, source = table.starts[rows.unit_groups[row]] + first, row * width + tile
            prefetch(table.labels, table.starts[rows.unit_groups[min(row + SIMD_WIDTH, count - 1)]] + first)
            # The four SIMD vectors of the tile stay in registers for all permutations.
            x0, x1 = load_simd(vectors, source), load_simd(vectors, source + SIMD_WIDTH)
            x2, x3 = load_simd(vectors, source + 2 * SIMD_WIDTH), load_simd(vectors, source + 3 * SIMD_WIDTH)
            for permutation in range(batch_size):
                start = (permutation * table.group_count + table.labels[label_start + permutation]) * width + tile
                _accumulate_simd(sums, start, x0)
                _accumulate_simd(sums, start + SIMD_WIDTH, x1)
                _accumulate_simd(sums, start + 2 * SIMD_WIDTH, x2)
                _accumulate_simd(sums, start + 3 * SIMD_WIDTH, x3)


@helper
def _accumulate_simd(target: Array, index: int, vector: SimdVector) -> None:
    store_simd(target, index, load_simd(target, index) + vector)


@helper
def _extract_moments(sums: Array, row: int) -> tuple[float, float, float, float]:
    """Return the moments of the group in sums[row], and zero the statistics at the end of that row.

    Over the group's rows, they are S = |sum x|^2, W = sum w, P = W^2 - sum w^2 and L = sum |x|^2.
    """
    weight_column, square_column, norm_column = _get_statistic_columns(sums)
    weight, squared_weights, norms = sums[row, weight_column], sums[row, square_column], sums[row, norm_column]
    sums[row, weight_column] = sums[row, square_column] = sums[row, norm_column] = 0
    pair_weight = weight * weight - squared_weights
    pair_weight = pair_weight if pair_weight > MIN_PAIR_WEIGHT_FRACTION * squared_weights else 0
    return float(compute_dot(sums, row, sums, row)), float(weight), float(pair_weight), float(norms)


@helper
def _compute_score(moments: Array, total_weight: float) -> tuple[float, float]:
    """Return (change / scale, scale) from the moments (S, W, P, L) of each group, with T = `total_weight`.

        change = sum_g (S + W (T - W) (S - L) / P) / sum_g W (T - W)
        scale = sqrt(2 sum_{g < h} L_g L_h + sum_g ((T - W) L)^2 / P) / sum_g W (T - W)

    Quotients with P = 0 are omitted. The scale is proportional to the standard deviation of the change under the null
    hypothesis, and is returned as 0 unless at least two groups have P > 0.
    """
    numerator = variance = norm_sum = denominator = 0.0
    valid_count = 0
    for group in range(len(moments)):
        square, weight, pair_weight, norms = moments[group, 0], moments[group, 1], moments[group, 2], moments[group, 3]
        cross_weight = weight * (total_weight - weight)
        numerator, denominator = numerator + square, denominator + cross_weight
        variance, norm_sum = variance + 2 * norm_sum * norms, norm_sum + norms
        if pair_weight:
            numerator += cross_weight * (square - norms) / pair_weight
            variance += ((total_weight - weight) * norms) ** 2 / pair_weight
            valid_count += 1
    if variance <= EPSILON or denominator <= 0:
        return 0.0, 0.0
    return numerator / math.sqrt(variance), math.sqrt(variance) / denominator if valid_count > 1 else 0.0


@helper
def _estimate_slope(
    rows: UnitGroupRows, count: int, table: PermutationTable, sums: Array, moments: Array, total_weight: float
) -> float:
    """Return the variance of the estimate per unit of true change, from the influence of each sampling unit.

    Each unit group is compared with the leave-one-out mean of its group.
    """
    variance = influence = between = cross_weight = 0.0
    weight_column, _, norm_column = _get_statistic_columns(sums)
    for row in range(count):
        unit_group = rows.unit_groups[row]
        group, vector = table.labels[table.starts[unit_group]], rows.vectors[row]
        square, weight, pair_weight, norms = moments[group, 0], moments[group, 1], moments[group, 2], moments[group, 3]
        if pair_weight:
            rest_weight = weight - vector[weight_column]
            projection = (compute_dot(rows.vectors, row, sums, group) - vector[norm_column]) / rest_weight
            influence += (projection - vector[weight_column] * (square - norms) / pair_weight) * weight / rest_weight
        if row + 1 == count or table.units[rows.unit_groups[row + 1]] != table.units[unit_group]:
            variance, influence = variance + 4 * influence * influence, 0.0
    for group in range(len(moments)):
        between += moments[group, 0] / max(moments[group, 1], 1)
        cross_weight += moments[group, 1] * (total_weight - moments[group, 1])
    return variance * total_weight / max(between * cross_weight, EPSILON)


@kernel
def score_words(
    occurrences: OccurrenceWindows,
    weights: Array,
    contexts: Array,
    table: PermutationTable,
    rows: UnitGroupRows,
    sums: Array,
    moments: Array,
    output: PermutationScores,
) -> None:
    """Fill `output` with the statistics of each word of `occurrences`. Permutation 0 has the observed labels.

    `weights` has one entry per window offset, and `contexts` one row per context id. `rows`, `sums` and `moments` are
    scratch space: `sums` has group_count rows for each permutation of a batch that fits in the CPU cache, and `moments`
    has the shape (group_count, 4).
    """
    batch_size, permutation_count = len(sums) // table.group_count, output.scores.shape[1]
    for word in range(len(output.scores)):
        count = sum_by_unit_group(occurrences, word, weights, contexts, table, rows)
        total_weight = _center_rows(rows, count)
        for first in range(0, permutation_count, batch_size):
            _sum_by_group(rows, count, table, first, min(batch_size, permutation_count - first), sums)
            for permutation in range(first, min(first + batch_size, permutation_count)):
                for group in range(table.group_count):
                    values = _extract_moments(sums, (permutation - first) * table.group_count + group)
                    moments[group, 0], moments[group, 1], moments[group, 2], moments[group, 3] = values
                output.scores[word, permutation], scale = _compute_score(moments, total_weight)
                if permutation == 0:
                    output.scales[word] = scale
                    output.slopes[word] = _estimate_slope(rows, count, table, sums, moments, total_weight)
