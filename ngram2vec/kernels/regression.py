"""The regression of each word's occurrence vectors on controls and groups, with a sign-flip test by sampling unit.

A unit group with the weight w and the mean vector y gives the row sqrt(w) * [y, 1, controls, group indicators].
Gram-Schmidt turns the controls into an orthonormal basis Q, and what remains of the indicators into a basis U. With
the residuals E of y on Q, unit u has the score S_u = U_u' E_u, and the groups explain the sum of squares |sum S_u|^2.

Flip p gives unit u the sign H[p, bucket of u] of a Hadamard matrix. These flips form a group, and one Walsh-Hadamard
transform evaluates all of them, at a cost that does not depend on the number of units.
"""

import math
from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import SIMD_WIDTH, load_simd, store_simd
from ngram2vec.kernels.change import (
    STATISTIC_COUNT,
    OccurrenceWindows,
    PermutationScores,
    PermutationTable,
    UnitGroupRows,
    sum_by_unit_group,
)
from ngram2vec.kernels.tiled_rows import axpby, compute_dot, zero_rows
from ngram2vec.runtime import Array

MIN_NORM_FRACTION = 1e-5  # A column that keeps less of its squared norm is a combination of the earlier columns.
MIN_UNIT_NORM = 1e-8  # A unit with a smaller |U_u|^2 is fitted exactly by the controls.
MIN_SIGNAL_FRACTION = 0.05  # With less of the signal in pairs of different units, one unit decides the comparison.
MIN_NULL_MEAN = 1e-8  # Smaller scores are rounding error from identical contexts.


class SparseDesign(NamedTuple):
    """Unit group s has values[s, i] in the design column columns[s, i]. The group indicators follow the controls."""

    columns: Array
    values: Array
    levels: Array  # The category of each unit group in the control that is absorbed by centring, without columns.
    control_count: int
    column_count: int


class RegressionBuffers(NamedTuple):
    """Scratch space. A row of `matrix` has the vector, the intercept and the design columns, in that order."""

    matrix: Array
    projections: Array  # For each design column, the product of its basis vector with `matrix`; then a temporary row.
    column_norms: Array
    level_sums: Array  # One row like those of `matrix` for each level that the word has.
    level_indices: Array  # The row of `level_sums` for each level; -1 between words.
    level_products: Array  # One number per level; 0 between units.
    row_buckets: Array
    row_scales: Array
    bucket_sums: Array


@helper
def _fill_matrix(rows: UnitGroupRows, count: int, design: SparseDesign, buffers: RegressionBuffers) -> None:
    """Write the weighted rows to `buffers.matrix`, and the squared norm of each design column to `column_norms`."""
    matrix, dim = buffers.matrix, rows.vectors.shape[1] - STATISTIC_COUNT
    zero_rows(matrix, 0, count)
    for column in range(design.column_count):
        buffers.column_norms[column] = 0
    for row in range(count):
        root_weight, unit_group = math.sqrt(rows.vectors[row, dim]), rows.unit_groups[row]
        scale = 1 / root_weight
        for column in range(dim + 1):
            matrix[row, column] = rows.vectors[row, column] * scale
        for entry in range(design.columns.shape[1]):
            column, value = design.columns[unit_group, entry], root_weight * design.values[unit_group, entry]
            matrix[row, dim + 1 + column] += value
            buffers.column_norms[column] += value * value


@helper
def _absorb_levels(rows: UnitGroupRows, count: int, design: SparseDesign, buffers: RegressionBuffers) -> None:
    """Centre the rows within each level, and normalize the intercept column within each level."""
    matrix, sums, indices = buffers.matrix, buffers.level_sums, buffers.level_indices
    intercept, level_count = rows.vectors.shape[1] - STATISTIC_COUNT, 0
    for row in range(count):
        level = design.levels[rows.unit_groups[row]]
        if indices[level] < 0:
            zero_rows(sums, level_count, level_count + 1)
            indices[level], level_count = level_count, level_count + 1
        axpby(sums, indices[level], 1, matrix, row, matrix[row, intercept])
    for row in range(count):
        index, value = indices[design.levels[rows.unit_groups[row]]], matrix[row, intercept]
        axpby(matrix, row, 1, sums, index, -value / sums[index, intercept])
        matrix[row, intercept] = value / math.sqrt(sums[index, intercept])
    for row in range(count):
        indices[design.levels[rows.unit_groups[row]]] = -1


@helper
def _orthogonalize(buffers: RegressionBuffers, count: int, offset: int, index: int) -> bool:
    """Normalize design column `index` and project it out of the others. Zero it and return False if it is dependent."""
    matrix, projections, column = buffers.matrix, buffers.projections, offset + index
    zero_rows(projections, index, index + 1)
    if buffers.column_norms[index] == 0:
        return False
    for row in range(count):
        axpby(projections, index, 1, matrix, row, matrix[row, column])
    is_independent = bool(projections[index, column] > MIN_NORM_FRACTION * buffers.column_norms[index])
    scale = 1 / math.sqrt(projections[index, column]) if is_independent else 0.0
    axpby(projections, index, scale, projections, index, 0)
    for row in range(count):
        value = matrix[row, column] * scale
        axpby(matrix, row, 1, projections, index, -value)
        matrix[row, column] = value
    return is_independent


@helper
def _fit_regression(
    rows: UnitGroupRows, count: int, design: SparseDesign, buffers: RegressionBuffers
) -> tuple[int, float]:
    """Leave E in `rows.vectors`, and the residuals of the full model, Q and U in `buffers.matrix`.

    Return the rank of U, and the squared norm of the group indicators after the controls.
    """
    matrix, dim = buffers.matrix, rows.vectors.shape[1] - STATISTIC_COUNT
    _fill_matrix(rows, count, design, buffers)
    _absorb_levels(rows, count, design, buffers)
    for index in range(design.control_count):
        _orthogonalize(buffers, count, dim + 1, index)
    zero_rows(rows.vectors, 0, count)
    rank, indicator_norm = 0, 0.0
    for row in range(count):
        for column in range(dim):
            rows.vectors[row, column] = matrix[row, column]
        for column in range(dim + 1 + design.control_count, dim + 1 + design.column_count):
            indicator_norm += matrix[row, column] * matrix[row, column]
    for index in range(design.control_count, design.column_count):
        rank += _orthogonalize(buffers, count, dim + 1, index)
    return rank, indicator_norm


@helper
def _measure_unit(
    rows: UnitGroupRows, start: int, stop: int, design: SparseDesign, buffers: RegressionBuffers
) -> tuple[float, float, float, float]:
    """Return |U_u|^2, |Q_u' U_u|^2, |U_u' U_u|^2 and the product of fit and residual, for the rows start:stop."""
    matrix, products, temporary = buffers.matrix, buffers.projections, design.column_count
    intercept = rows.vectors.shape[1] - STATISTIC_COUNT
    first_group = intercept + 1 + design.control_count
    norm = control_overlap = group_overlap = influence = 0.0
    for index in range(design.control_count, design.column_count):
        column = intercept + 1 + index
        if products[index, column] == 0:
            continue
        zero_rows(products, temporary, temporary + 1)
        for row in range(start, stop):
            axpby(products, temporary, 1, matrix, row, matrix[row, column])
            buffers.level_products[design.levels[rows.unit_groups[row]]] += matrix[row, intercept] * matrix[row, column]
        for row in range(start, stop):
            level = design.levels[rows.unit_groups[row]]
            control_overlap += buffers.level_products[level] ** 2
            buffers.level_products[level] = 0
        norm += products[temporary, column]
        products[temporary, intercept] = 0
        for other in range(intercept + 1, first_group):
            control_overlap += products[temporary, other] ** 2
            products[temporary, other] = 0
        for other in range(first_group, intercept + 1 + design.column_count):
            group_overlap += products[temporary, other] ** 2
            products[temporary, other] = 0
        influence += compute_dot(products, temporary, products, index)
    return norm, control_overlap, group_overlap, influence


@helper
def _assign_buckets(
    rows: UnitGroupRows, count: int, units: Array, buckets: Array, design: SparseDesign, buffers: RegressionBuffers
) -> tuple[int, float, float]:
    """Give each row the bucket of its unit, and the scale that restores the variance which the controls have fitted.

    Return the number of informative units, the sum of their scaled |U_u' U_u|^2, and that of their squared influence.
    """
    start = unit_count = 0
    overlap_sum = influence_sum = 0.0
    for stop in range(1, count + 1):
        if stop < count and units[rows.unit_groups[stop]] == units[rows.unit_groups[start]]:
            continue
        norm, control_overlap, group_overlap, influence = _measure_unit(rows, start, stop, design, buffers)
        factor = norm / max(norm - control_overlap, MIN_NORM_FRACTION * norm) if norm > MIN_UNIT_NORM else 0.0
        for row in range(start, stop):
            buffers.row_buckets[row], buffers.row_scales[row] = buckets[unit_count % len(buckets)], math.sqrt(factor)
        overlap_sum, influence_sum = overlap_sum + factor * group_overlap, influence_sum + factor * influence**2
        start, unit_count = stop, unit_count + (factor > 0)
    return unit_count, overlap_sum, influence_sum


@helper
def _apply_hadamard(matrix: Array) -> None:
    """Multiply `matrix` in place by the Hadamard matrix of Sylvester. Its row count is a power of 2."""
    stride, size = matrix.shape[1], len(matrix) * matrix.shape[1]
    while stride < size:
        for start in range(0, size, 2 * stride):
            for index in range(start, start + stride, SIMD_WIDTH):
                left, right = load_simd(matrix, index), load_simd(matrix, index + stride)
                store_simd(matrix, index, left + right)
                store_simd(matrix, index + stride, left - right)
        stride *= 2


@helper
def _sum_flipped_squares(
    rows: UnitGroupRows, count: int, design: SparseDesign, buffers: RegressionBuffers, squares: Array
) -> float:
    """Set squares[p] to the sum of squares of the scaled scores under flip p. Return that of the observed scores."""
    sums, dim, observed = buffers.bucket_sums, rows.vectors.shape[1] - STATISTIC_COUNT, 0.0
    for flip in range(len(sums)):
        squares[flip] = 0
    for index in range(design.control_count, design.column_count):
        if buffers.projections[index, dim + 1 + index] == 0:
            continue
        zero_rows(sums, 0, len(sums))
        for row in range(count):
            scale = buffers.row_scales[row] * buffers.matrix[row, dim + 1 + index]
            axpby(sums, buffers.row_buckets[row], 1, rows.vectors, row, scale)
        _apply_hadamard(sums)
        for flip in range(len(sums)):
            squares[flip] += compute_dot(sums, flip, sums, flip)
        for column in range(dim):
            observed += buffers.projections[index, column] ** 2
    return observed


@kernel
def regress_words(
    occurrences: OccurrenceWindows,
    weights: Array,
    contexts: Array,
    table: PermutationTable,
    buckets: Array,
    design: SparseDesign,
    rows: UnitGroupRows,
    buffers: RegressionBuffers,
    output: PermutationScores,
    unit_counts: Array,
) -> None:
    """Fill `output` with the statistics of each word of `occurrences`, and `unit_counts` with its informative units.

    Score 0 is the observed one, and the others come from the flips. The k-th informative unit of a word has the bucket
    buckets[k % len(buckets)]. `table` supplies the units and the excluded unit groups; its labels are not read.
    """
    for word in range(len(output.scores)):
        count = sum_by_unit_group(occurrences, word, weights, contexts, table, rows)
        rank, indicator_norm = _fit_regression(rows, count, design, buffers)
        unit_counts[word], overlap, influence = _assign_buckets(rows, count, table.units, buckets, design, buffers)
        scores, null_mean = output.scores[word], 0.0
        observed = _sum_flipped_squares(rows, count, design, buffers, scores)
        for score in scores:
            null_mean += score / len(scores)
        scores[0], output.scales[word], output.slopes[word] = observed, 0, 0
        signal_fraction = 1 - overlap / max(rank, 1)
        if signal_fraction > MIN_SIGNAL_FRACTION and null_mean > MIN_NULL_MEAN:
            for flip in range(len(scores)):
                scores[flip] /= null_mean
            output.scales[word] = null_mean / (indicator_norm * signal_fraction)
            output.slopes[word] = 4 * influence / (max(observed, MIN_NULL_MEAN) * indicator_norm * signal_fraction**2)
