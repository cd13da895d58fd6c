"""Arithmetic on the rows of float32 matrices whose width is any multiple of TILE_WIDTH.

Each loop over a tile has a constant trip count, so it is unrolled whatever the width.
"""

from ngram2vec.jit.loader import helper
from ngram2vec.jit.primitives import SIMD_WIDTH, load_simd, multiply_add, prefetch, splat_simd, store_simd, sum_simd
from ngram2vec.runtime import Array

TILE_WIDTH = 4 * SIMD_WIDTH


def compute_padded_width(column_count: int) -> int:
    return -(-column_count // TILE_WIDTH) * TILE_WIDTH


@helper
def compute_dot(left: Array, left_row: int, right: Array, right_row: int) -> float:
    width, total = left.shape[1], splat_simd(0.0, left)
    for tile in range(0, width, TILE_WIDTH):
        left_start, right_start = left_row * width + tile, right_row * width + tile
        for offset in range(0, TILE_WIDTH, SIMD_WIDTH):
            total = multiply_add(load_simd(left, left_start + offset), load_simd(right, right_start + offset), total)
    return sum_simd(total)


@helper
def axpby(target: Array, target_row: int, beta: float, source: Array, source_row: int, alpha: float) -> None:
    """Set target[target_row] = beta * target[target_row] + alpha * source[source_row]."""
    width = target.shape[1]
    for tile in range(0, width, TILE_WIDTH):
        start, source_start = target_row * width + tile, source_row * width + tile
        for offset in range(0, TILE_WIDTH, SIMD_WIDTH):
            scaled = load_simd(target, start + offset) * splat_simd(beta, target)
            vector = multiply_add(load_simd(source, source_start + offset), splat_simd(alpha, target), scaled)
            store_simd(target, start + offset, vector)


@helper
def zero_rows(target: Array, start: int, stop: int) -> None:
    for offset in range(start * target.shape[1], stop * target.shape[1], SIMD_WIDTH):
        store_simd(target, offset, splat_simd(0.0, target))


@helper
def prefetch_row(matrix: Array, row: int) -> None:
    """Prefetch the first tile of matrix[row]. The hardware prefetcher loads the rest of a wider row."""
    for offset in range(0, TILE_WIDTH, SIMD_WIDTH):
        prefetch(matrix, row * matrix.shape[1] + offset)
