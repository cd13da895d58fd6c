"""The window and the vector of an occurrence of a word.

A window of radius r is a row of 2r token ids, those at the offsets -r..-1 and 1..r. An id is negative where the token
is unknown or lies beyond a line end.
"""

import math

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.kernels.quantized import EPSILON
from ngram2vec.kernels.tiled_rows import axpby, compute_dot, prefetch_row, zero_rows
from ngram2vec.kernels.windows import LINE_END
from ngram2vec.runtime import Array


@kernel
def copy_window_ids(ngram_ids: Array, positions: Array, windows: Array) -> None:
    """Write the window of positions[i] to windows[i]. The first and the last row of `ngram_ids` are LINE_END."""
    radius = windows.shape[1] // 2
    for row, position in enumerate(positions):
        left = right = 0
        for distance in range(1, radius + 1):
            left = left if left == LINE_END else ngram_ids[position - distance, 0]
            right = right if right == LINE_END else ngram_ids[position + distance, 0]
            windows[row, radius - distance], windows[row, radius + distance - 1] = left, right


@helper
def prefetch_contexts(window: Array, contexts: Array) -> None:
    for context in window:
        prefetch_row(contexts, max(context, 0))


@helper
def write_occurrence_vector(window: Array, weights: Array, contexts: Array, target: Array, row: int) -> bool:
    """Set target[row] to sum_j weights[j] * contexts[window[j]], L2-normalized. Return False if that sum is zero."""
    zero_rows(target, row, row + 1)
    for index in range(len(window)):
        if window[index] >= 0:
            axpby(target, row, 1, contexts, window[index], weights[index])
    squared_norm = compute_dot(target, row, target, row)
    axpby(target, row, 1 / math.sqrt(squared_norm) if squared_norm > EPSILON else 0.0, target, row, 0)
    return squared_norm > EPSILON


@kernel
def write_occurrence_vectors(windows: Array, weights: Array, contexts: Array, target: Array) -> None:
    for row in range(len(windows)):
        prefetch_contexts(windows[min(row + 1, len(windows) - 1)], contexts)
        write_occurrence_vector(windows[row], weights, contexts, target, row)
