"""The AdaGrad update of GloVe. Threads update the shared parameters without locks (Hogwild)."""

import math
from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import (
    SIMD_WIDTH,
    SimdVector,
    load_simd,
    multiply_add,
    prefetch,
    splat_simd,
    sqrt_simd,
    store_simd,
)
from ngram2vec.kernels.sgns import compute_dot
from ngram2vec.runtime import Array

WEIGHT_EXPONENT = 0.75
MAX_GRADIENT = 100.0


class GloveParameters(NamedTuple):
    """The parameters of the words or the contexts. On axis 1, index 0 is the value and index 1 its AdaGrad sum."""

    vectors: Array  # The shape is (count, 2, width), where width is a multiple of SIMD_WIDTH.
    biases: Array  # The shape is (count, 2).


@helper
def _update_vector(vectors: Array, index: int, value: SimdVector, step: SimdVector) -> None:
    squares = load_simd(vectors, index + vectors.shape[2])
    store_simd(vectors, index, value - step / sqrt_simd(squares))
    store_simd(vectors, index + vectors.shape[2], multiply_add(step, step, squares))


@helper
def _update_bias(biases: Array, row: int, gradient: float) -> None:
    biases[row, 0] -= gradient / math.sqrt(biases[row, 1])
    biases[row, 1] += gradient * gradient


@kernel
def train_entries(
    words: GloveParameters,
    contexts: GloveParameters,
    rows: Array,
    columns: Array,
    counts: Array,
    x_max: float,
    rate: float,
) -> float:
    """Take one AdaGrad step for each COO entry (rows[k], columns[k], counts[k]), and return the total loss.

    For word vector u, context vector v, their biases b and c, and count n:

        loss = min(1, (n / x_max)^0.75) * (u . v + b + c - ln n)^2 / 2

    The weighted error is clipped to MAX_GRADIENT. The learning rate `rate` applies to the vectors only.
    """
    width, loss = words.vectors.shape[2], 0.0
    for entry in range(len(rows)):
        row, column, next_entry = rows[entry], columns[entry], min(entry + 1, len(rows) - 1)
        word_start, context_start = 2 * width * row, 2 * width * column
        weight = min(1.0, (counts[entry] / x_max) ** WEIGHT_EXPONENT)
        error = words.biases[row, 0] + contexts.biases[column, 0] - math.log(counts[entry])
        error += compute_dot(words.vectors, word_start, contexts.vectors, context_start, width)
        loss += weight * error * error / 2
        gradient = max(-MAX_GRADIENT, min(MAX_GRADIENT, weight * error))
        scale = splat_simd(gradient * rate, words.vectors)
        for offset in range(0, width, SIMD_WIDTH):
            for part in (0, 1):
                prefetch(words.vectors, (2 * rows[next_entry] + part) * width + offset)
                prefetch(contexts.vectors, (2 * columns[next_entry] + part) * width + offset)
            word_vector = load_simd(words.vectors, word_start + offset)
            context_vector = load_simd(contexts.vectors, context_start + offset)
            _update_vector(words.vectors, word_start + offset, word_vector, scale * context_vector)
            _update_vector(contexts.vectors, context_start + offset, context_vector, scale * word_vector)
        _update_bias(words.biases, row, gradient)
        _update_bias(contexts.biases, column, gradient)
    return loss
