"""The weighted least-squares update of ALS, in one pass over the entries of each row.

The fixed factor matrix is whitened, so the optimal row u solves

    (a I + sum_j w_j v_j v_j^T) u = sum_j (a b_j + w_j) t_j v_j

where j runs over the nonzeros of that row only, and v_j is the fixed factor of column j. `LeastSquaresBlock` holds the
targets t and the weights w, a and b. The matrix is near a I except in a few directions, of which the current row is the
main one. Minimizing over the plane of the current row and its residual therefore nearly solves the system.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import (
    SIMD_WIDTH,
    add_byte_products,
    load_int8_simd,
    load_simd,
    multiply_add,
    prefetch,
    splat_simd,
    store_simd,
    sum_simd,
)
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.kernels.quantized import EPSILON, PREFETCH_ROWS, QuantizedMatrix, prefetch_row
from ngram2vec.runtime import Array

UNROLL = 4  # The number of entries that share each load of the input and output vectors.
INT16_NORM = 2**15 - 2  # The L2 norm of an int16 vector. Its dot product with an int8 row must fit in int32.
MIN_SAMPLE_SIZE, MAX_STRIDE = 64, 8
PREFETCH_BYTES = 2048  # Narrow rows take less time each, so more of them must be in flight to hide the latency.
# Each value is a float32 target with a fixed-point weight in its low 16 bits, so one transposition moves both.
WEIGHT_MASK, WEIGHT_SCALE = 0xFFFF, 2.0**-10


class LeastSquaresBlock(NamedTuple):
    """A row block of targets and weights in CSR order. Row i has the next `sizes[i]` entries."""

    sizes: Array
    columns: Array
    targets: Array  # The targets t.
    target_bits: Array  # An int32 view of `targets`, whose low bits are the weights w.
    row_weights: Array  # The factor a of the weight a * b that every entry has, including zeros.
    column_weights: Array  # The factor b of that weight.


class Int16Vector(NamedTuple):
    """The vector `scale[0] * values`. int16 is the type with the fastest dot product against int8 rows."""

    values: Array
    pairs: Array  # An int32 view of `values`.
    scale: Array


@kernel
def find_counts(block: CsrBlock, counts: CsrBlock, values: Array) -> int:
    """Set values[k] to the value of `counts` at the row and column of entry k of `block`.

    Both blocks must be sorted by row and column. Return the number of entries left unmatched, which is 0 only if
    `counts` contains every entry of `block`.
    """
    entry = count_start = count_row = missing_count = 0
    for index, row in enumerate(block.rows):
        while count_row < len(counts.rows) and counts.rows[count_row] < row:
            count_start, count_row = count_start + counts.sizes[count_row], count_row + 1
        has_row = count_row < len(counts.rows) and counts.rows[count_row] == row
        position, count_stop = count_start, count_start + (counts.sizes[count_row] if has_row else 0)
        stop = entry + block.sizes[index]
        while entry < stop and position < count_stop:
            values[entry] = counts.values[position]
            entry, position = entry + int(counts.columns[position] == block.columns[entry]), position + 1
        missing_count, entry = missing_count + stop - entry, stop
    return missing_count


@helper
def _quantize_int16(output: Int16Vector, vector: Array) -> float:
    """Quantize `vector` with the scale |vector| / INT16_NORM, and return its squared norm."""
    squared_norm = _compute_dot(vector, vector)
    output.scale[0] = math.sqrt(squared_norm + EPSILON) / INT16_NORM
    inverse = vector.dtype.type(1 / output.scale[0])
    for index in range(len(vector)):
        output.values[index] = np.int32(np.rint(vector[index] * inverse))
    return squared_norm


@helper
def _get_prefetch_distance(fixed: QuantizedMatrix) -> int:
    return max(PREFETCH_ROWS, PREFETCH_BYTES // fixed.values.shape[1])


@helper
def _get_row_offsets(fixed: QuantizedMatrix, columns: Array, first: int, stop: int) -> tuple[int, int, int, int]:
    """Return the offsets in `fixed` of the UNROLL `columns` from `first`. The last one before `stop` is repeated."""
    width, last = fixed.values.shape[1], stop - 1
    return (
        columns[first] * width,
        columns[min(first + 1, last)] * width,
        columns[min(first + 2, last)] * width,
        columns[min(first + 3, last)] * width,
    )


@helper
def _compute_dots(values: Array, offsets: tuple[int, int, int, int], pairs: Array) -> tuple[float, float, float, float]:
    """Return the dot products of the int16 vector in `pairs` with the four int8 rows at `offsets` in `values`."""
    sum0 = sum1 = sum2 = sum3 = splat_simd(0, pairs)
    for offset in range(0, len(pairs), SIMD_WIDTH):
        vector = load_simd(pairs, offset)
        sum0 = add_byte_products(sum0, values, offsets[0] + 2 * offset, vector)
        sum1 = add_byte_products(sum1, values, offsets[1] + 2 * offset, vector)
        sum2 = add_byte_products(sum2, values, offsets[2] + 2 * offset, vector)
        sum3 = add_byte_products(sum3, values, offsets[3] + 2 * offset, vector)
    return sum_simd(sum0), sum_simd(sum1), sum_simd(sum2), sum_simd(sum3)


@helper
def _add_rows(values: Array, offsets: tuple[int, int, int, int], factors: Array, total: Array) -> None:
    """Add factors[k] times the int8 row at offsets[k] in `values` to `total`, for k = 0..3."""
    factor0, factor1 = splat_simd(factors[0], total), splat_simd(factors[1], total)
    factor2, factor3 = splat_simd(factors[2], total), splat_simd(factors[3], total)
    for offset in range(0, len(total), SIMD_WIDTH):
        vector = multiply_add(load_int8_simd(values, offsets[0] + offset), factor0, load_simd(total, offset))
        vector = multiply_add(load_int8_simd(values, offsets[1] + offset), factor1, vector)
        vector = multiply_add(load_int8_simd(values, offsets[2] + offset), factor2, vector)
        store_simd(total, offset, multiply_add(load_int8_simd(values, offsets[3] + offset), factor3, vector))


@kernel
def multiply_rows(fixed: QuantizedMatrix, block: CsrBlock, rows: Array, factors: Array) -> None:
    """Add `block[:, :n] @ fixed` to `rows`, where n is the number of rows of `fixed`.

    The columns of each row of `block` must be sorted. `factors` is scratch space for UNROLL values.
    """
    row_start, distance = 0, _get_prefetch_distance(fixed)
    for index in range(len(rows)):
        stop, high = row_start, row_start + block.sizes[index]
        while stop < high:  # Binary search for the first column that `fixed` does not have.
            middle = (stop + high) // 2
            if block.columns[middle] < len(fixed.scales):
                stop = middle + 1
            else:
                high = middle
        columns, last, skipped_count = block.columns, stop - 1, row_start + block.sizes[index] - stop
        for first in range(row_start, stop, UNROLL):
            for offset in range(UNROLL):
                entry = min(first + offset, last)
                ahead = first + offset + distance
                prefetch_row(fixed, columns, ahead + skipped_count * int(ahead >= stop))
                factors[offset] = block.values[entry] * fixed.scales[columns[entry]] if first + offset < stop else 0
            _add_rows(fixed.values, _get_row_offsets(fixed, columns, first, stop), factors, rows[index])
        row_start += block.sizes[index]


@helper
def _get_weight(block: LeastSquaresBlock, entry: int) -> float:
    dtype = block.targets.dtype.type
    return dtype(block.target_bits[entry] & WEIGHT_MASK) * dtype(WEIGHT_SCALE)


@helper
def _add_residual(
    fixed: QuantizedMatrix,
    block: LeastSquaresBlock,
    entries: tuple[int, int],
    row_weight: float,
    row: Int16Vector,
    total: Array,
    factors: Array,
) -> float:
    """Add sum_j ((a b_j + w_j) t_j - w_j (v_j . row)) v_j over the range `entries` to `total`.

    Return the curvature sum_j w_j (v_j . row)^2. `factors` is scratch space for UNROLL values.
    """
    dtype, (start, stop), curvature = factors.dtype.type, entries, 0.0
    distance = _get_prefetch_distance(fixed)
    for first in range(start, stop, UNROLL):
        for entry in range(first, first + UNROLL):
            prefetch(block.column_weights, prefetch_row(fixed, block.columns, entry + distance))
        offsets = _get_row_offsets(fixed, block.columns, first, stop)
        dots = _compute_dots(fixed.values, offsets, row.pairs)
        for index in range(UNROLL):
            entry = min(first + index, stop - 1)
            column, weight = block.columns[entry], _get_weight(block, entry)
            scale = fixed.scales[column] if first + index < stop else dtype(0)
            rhs = (row_weight * block.column_weights[column] + weight) * block.targets[entry]
            prediction = dtype(dots[index]) * row.scale[0] * scale
            curvature += weight * prediction * prediction
            factors[index] = (rhs - weight * prediction) * scale
        _add_rows(fixed.values, offsets, factors, total)
    return curvature


@helper
def _estimate_curvatures(
    fixed: QuantizedMatrix, block: LeastSquaresBlock, entries: tuple[int, int], x: Int16Vector, y: Int16Vector
) -> tuple[float, float, float]:
    """Return x^T H x, x^T H y and y^T H y for H = sum_j w_j v_j v_j^T. A long range is sampled with a stride."""
    start, stop = entries
    stride, xx, xy, yy = max(1, min((stop - start) // MIN_SAMPLE_SIZE, MAX_STRIDE)), 0.0, 0.0, 0.0
    for first in range(start, stop, UNROLL * stride):
        for entry in range(first, first + UNROLL if stride > 1 else first):  # A short range is still in the cache.
            prefetch_row(fixed, block.columns, entry + PREFETCH_ROWS * stride)
        offsets = _get_row_offsets(fixed, block.columns, first, stop)
        x_dots, y_dots = _compute_dots(fixed.values, offsets, x.pairs), _compute_dots(fixed.values, offsets, y.pairs)
        for index in range(UNROLL):
            entry = min(first + index, stop - 1)
            scale = float(fixed.scales[block.columns[entry]]) if first + index < stop else 0.0
            weight, x_dot, y_dot = _get_weight(block, entry), x_dots[index] * scale, y_dots[index] * scale
            xx, xy, yy = xx + weight * x_dot * x_dot, xy + weight * x_dot * y_dot, yy + weight * y_dot * y_dot
    x_scale, y_scale = float(x.scale[0]), float(y.scale[0])
    return stride * xx * x_scale * x_scale, stride * xy * x_scale * y_scale, stride * yy * y_scale * y_scale


@helper
def _compute_dot(left: Array, right: Array) -> float:
    total = splat_simd(0.0, left)
    for offset in range(0, len(left), SIMD_WIDTH):
        total = multiply_add(load_simd(left, offset), load_simd(right, offset), total)
    return float(sum_simd(total))


@helper
def _axpby(target: Array, beta: float, source: Array, alpha: float) -> None:
    """Set target = beta * target + alpha * source."""
    for offset in range(0, len(target), SIMD_WIDTH):
        scaled = load_simd(target, offset) * splat_simd(beta, target)
        store_simd(target, offset, multiply_add(load_simd(source, offset), splat_simd(alpha, target), scaled))


@helper
def solve_plane(
    gradient: tuple[Any, Any], diagonal: tuple[Any, Any], exact_xx: Any, sampled: tuple[Any, Any, Any]
) -> tuple[Any, Any]:
    """Solve (diag(`diagonal`) + [[xx, xy], [xy, yy]]) step = `gradient`, in float64 scalars or arrays.

    `sampled` estimates (xx, xy, yy). `exact_xx` replaces its xx, and xy is rescaled so that the matrix stays definite.
    """
    xx, yy = exact_xx + diagonal[0] + EPSILON, sampled[2] + diagonal[1] + EPSILON
    xy = sampled[1] * (exact_xx / (sampled[0] + EPSILON)) ** 0.5
    determinant = xx * yy - xy * xy
    return (yy * gradient[0] - xy * gradient[1]) / determinant, (xx * gradient[1] - xy * gradient[0]) / determinant


@kernel
def solve_rows(
    fixed: QuantizedMatrix,
    block: LeastSquaresBlock,
    relaxation: float,
    rows: Array,
    scratch: Array,
    x: Int16Vector,
    y: Int16Vector,
) -> None:
    """Move each of `rows` by `relaxation` times the step to the minimum in the plane that it spans with its residual.

    rows[i] belongs to row i of `block`, and has the padded width of `fixed`, a multiple of 2 * SIMD_WIDTH. `scratch` is
    two zero-initialized rows of that width, and `x` and `y` are scratch vectors.
    """
    residual, factors, start = scratch[0], scratch[1], 0
    for index in range(len(rows)):
        row, row_weight, entries = rows[index], block.row_weights[index], (start, start + block.sizes[index])
        row_norm2 = _quantize_int16(x, row)
        _axpby(residual, 0, row, -row_weight)
        row_curvature = _add_residual(fixed, block, entries, row_weight, x, residual, factors)
        row_gradient = _compute_dot(residual, row)
        _axpby(residual, 1, row, -row_gradient / (row_norm2 + EPSILON))  # It is now orthogonal to the row.
        residual_norm2 = _quantize_int16(y, residual)
        row_step, residual_step = solve_plane(
            (relaxation * row_gradient, relaxation * residual_norm2),
            (row_weight * row_norm2, row_weight * residual_norm2),
            row_curvature,
            _estimate_curvatures(fixed, block, entries, x, y),
        )
        _axpby(row, 1 + row_step, residual, residual_step)
        start = entries[1]
