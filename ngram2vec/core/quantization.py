"""Storage of vectors as int8 values with one float32 scale per row."""

import numpy as np

from ngram2vec.jit.primitives import SIMD_WIDTH
from ngram2vec.kernels import quantized
from ngram2vec.kernels.quantized import QuantizedMatrix
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import allocate_aligned_zeros

SCALE_BYTES, ROW_ALIGNMENT_BYTES = 4, 2 * SIMD_WIDTH


def get_padded_dim(dim: int, multiple: int = SIMD_WIDTH) -> int:
    """Round `dim` up to a multiple of `multiple`. Kernels require rows zero-padded to whole SIMD vectors."""
    return -(-dim // multiple) * multiple


def estimate_quantized_bytes(row_count: int, dim: int) -> int:
    return row_count * (get_padded_dim(dim, ROW_ALIGNMENT_BYTES) + SCALE_BYTES)


def allocate_quantized(row_count: int, dim: int) -> QuantizedMatrix:
    return QuantizedMatrix(
        allocate_aligned_zeros((row_count, get_padded_dim(dim, ROW_ALIGNMENT_BYTES)), np.int8),
        np.zeros(row_count, np.float32),
    )


def store_rows(matrix: QuantizedMatrix, start: int, rows: Array) -> None:
    """Quantize `rows` into `matrix`, beginning at row `start`."""
    indices = slice(start, start + len(rows))
    quantized.quantize_rows(
        np.ascontiguousarray(rows, np.float32), QuantizedMatrix(matrix.values[indices], matrix.scales[indices])
    )
