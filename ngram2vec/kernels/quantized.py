"""Matrices quantized to int8 with a scale for each row, so that four times as many rows fit in the CPU cache."""

from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import (
    SIMD_WIDTH,
    load_int8_simd,
    load_simd,
    multiply_add,
    prefetch,
    splat_simd,
    store_simd,
    sum_simd,
)
from ngram2vec.runtime import Array

MAX_INT8 = 127
CACHE_LINE_BYTES = 64
PREFETCH_ROWS = 8  # The prefetch distance, in rows.
EPSILON = 1e-30


class QuantizedMatrix(NamedTuple):
    """Row j is `scales[j] * values[j]`. Rows of `values` are int8, zero-padded to a multiple of SIMD_WIDTH."""

    values: Array
    scales: Array


@kernel
def quantize_rows(rows: Array, output: QuantizedMatrix) -> None:
    """Quantize each row x of `rows` into `output`: scale = max(|x|) / 127, and values = round(x / scale)."""
    for row in range(len(rows)):
        max_abs = rows.dtype.type(EPSILON)
        for column in range(rows.shape[1]):
            magnitude = abs(rows[row, column])
            max_abs = magnitude if magnitude > max_abs else max_abs
        output.scales[row] = max_abs / MAX_INT8
        inverse = rows.dtype.type(MAX_INT8) / max_abs
        for column in range(rows.shape[1]):
            output.values[row, column] = round(rows[row, column] * inverse)


@helper
def prefetch_row(matrix: QuantizedMatrix, ids: Array, index: int) -> int:
    """Prefetch the values and the scale of row ids[index], or of the last of `ids`. Return that row."""
    row, width = ids[min(index, len(ids) - 1)], matrix.values.shape[1]
    for offset in range(0, width, CACHE_LINE_BYTES):
        prefetch(matrix.values, row * width + offset)
    prefetch(matrix.scales, row)
    return int(row)


@kernel
def compute_pair_dots(matrix: QuantizedMatrix, left: Array, right: Array, dots: Array) -> None:
    """Set dots[i] to the dot product of rows left[i] and right[i] of `matrix`."""
    values, width = matrix.values, matrix.values.shape[1]
    for pair in range(len(dots)):
        prefetch_row(matrix, left, pair + PREFETCH_ROWS)
        prefetch_row(matrix, right, pair + PREFETCH_ROWS)
        total = splat_simd(0.0, dots)
        for offset in range(0, width, SIMD_WIDTH):
            vector = load_int8_simd(values, left[pair] * width + offset)
            total = multiply_add(vector, load_int8_simd(values, right[pair] * width + offset), total)
        dots[pair] = sum_simd(total) * matrix.scales[left[pair]] * matrix.scales[right[pair]]


@kernel
def add_scaled_rows(matrix: QuantizedMatrix, sources: Array, factors: Array, targets: Array, sums: Array) -> None:
    """Add factors[i] times row sources[i] of `matrix` to sums[targets[i]], in index order.

    `sums` is float32, with the padded width of `matrix`.
    """
    values, width = matrix.values, matrix.values.shape[1]
    for index in range(len(factors)):
        prefetch_row(matrix, sources, index + PREFETCH_ROWS)
        factor = splat_simd(factors[index] * matrix.scales[sources[index]], sums)
        source, target = sources[index] * width, targets[index] * width
        for offset in range(0, width, SIMD_WIDTH):
            vector = load_int8_simd(values, source + offset)
            store_simd(sums, target + offset, multiply_add(vector, factor, load_simd(sums, target + offset)))
