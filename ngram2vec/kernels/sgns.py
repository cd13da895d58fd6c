"""Skip-gram with negative sampling. As in word2vec, threads update the shared vectors without locks (Hogwild)."""

import math
from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import (
    SIMD_WIDTH,
    load_simd,
    multiply_add,
    prefetch,
    shift_right,
    splat_simd,
    store_simd,
    sum_simd,
)
from ngram2vec.kernels.random import generate_bits
from ngram2vec.runtime import Array

POOL_SIZE, REUSE_COUNT = 16, 8  # The number of active sets of negatives, and of pairs that use each set.
HALF_WORD_BITS = 32  # The high half of a random word selects a context, and the low half decides on its alias.


class NoiseDistribution(NamedTuple):
    """Walker's alias table: sample a context uniformly, keep it with probability threshold / 2^32, or use its alias."""

    table: Array  # A row (threshold, alias) for each context.
    seed: int


@kernel
def build_alias_table(weights: Array, stack: Array, table: Array) -> None:
    """Set table[i] to the (threshold, alias) of context i, for sampling in proportion to `weights`.

    `weights` must have mean 1, and is overwritten. `stack` is scratch space of the same length, which holds the
    contexts with a weight below 1 at its start and the others at its end.
    """
    small_end, large_start = 0, len(weights)
    for context in range(len(weights)):
        table[context, 0], table[context, 1] = 2**32 - 1, context
        if weights[context] < 1:
            stack[small_end], small_end = context, small_end + 1
        else:
            stack[large_start - 1], large_start = context, large_start - 1
    while small_end and large_start < len(weights):
        small, large = stack[small_end - 1], stack[large_start]
        table[small, 0], table[small, 1] = int(weights[small] * 2**32), large
        weights[large] -= 1 - weights[small]
        small_end -= 1
        if weights[large] < 1:
            stack[small_end], small_end, large_start = large, small_end + 1, large_start + 1


@kernel
def sample_negatives(noise: NoiseDistribution, first_pair: int, negatives: Array) -> None:
    """Fill row i of `negatives` with the context ids sampled from `noise` for pair first_pair + i.

    Within each batch of POOL_SIZE * REUSE_COUNT pairs, every POOL_SIZE-th pair gets the same negatives, whose vectors
    then stay in the CPU cache.
    """
    for pair in range(first_pair, first_pair + len(negatives)):
        first_sample = (pair // (POOL_SIZE * REUSE_COUNT) * POOL_SIZE + pair % POOL_SIZE) * negatives.shape[1]
        for column in range(negatives.shape[1]):
            bits = generate_bits(noise.seed, first_sample + column)
            context = (shift_right(bits, HALF_WORD_BITS) * len(noise.table)) >> HALF_WORD_BITS
            is_kept = (bits & ((1 << HALF_WORD_BITS) - 1)) < noise.table[context, 0]
            negatives[pair - first_pair, column] = context if is_kept else noise.table[context, 1]


@helper
def compute_dot(left: Array, left_start: int, right: Array, right_start: int, width: int) -> float:
    total = splat_simd(0.0, left)
    for offset in range(0, width, SIMD_WIDTH):
        total = multiply_add(load_simd(left, left_start + offset), load_simd(right, right_start + offset), total)
    return sum_simd(total)


@kernel
def train_pairs(
    word_vectors: Array,
    context_vectors: Array,
    words: Array,
    contexts: Array,
    is_weighted: bool,
    weights: Array,
    negatives: Array,
    first_rate: float,
    last_rate: float,
    starts: Array,
    steps: Array,
) -> float:
    """Run SGD on each pair (words[i], contexts[i]) with the negative samples negatives[i]. Return the total loss.

    For word vector u, context vector v and negative context vectors n_k:

        loss = -ln sigmoid(u . v) - sum_k ln sigmoid(-u . n_k)

    A pair of weight w takes ceil(w) steps, each scaled by w / ceil(w); w is weights[i] if `is_weighted`, and 1
    otherwise. The learning rate is interpolated linearly from `first_rate` to `last_rate`. The vector width must be a
    multiple of SIMD_WIDTH. `starts` and `steps` are scratch arrays of length negatives.shape[1] + 1.
    """
    width, loss = word_vectors.shape[1], 0.0
    for pair in range(len(words)):
        word, next_pair = words[pair] * width, min(pair + 1, len(words) - 1)
        weight = weights[pair] if is_weighted else 1.0
        step_count = math.ceil(weight)
        rate = (first_rate + (last_rate - first_rate) * pair / len(words)) * weight / step_count
        starts[0] = contexts[pair] * width
        for target in range(1, len(starts)):
            starts[target] = negatives[pair, target - 1] * width
        for _ in range(step_count):
            for target in range(len(starts)):
                steps[target] = compute_dot(word_vectors, word, context_vectors, starts[target], width)
            likelihood = 1.0
            for target in range(len(starts)):
                sign = -1.0 if target else 1.0
                # A negative sample that equals the positive context is skipped.
                sigmoid = 1.0 if target and starts[target] == starts[0] else 1 / (1 + math.exp(-sign * steps[target]))
                steps[target] = sign * (1 - sigmoid) * rate
                likelihood *= sigmoid
            loss -= math.log(max(likelihood, 1e-300)) * weight / step_count
            for offset in range(0, width, SIMD_WIDTH):
                old = new = load_simd(word_vectors, word + offset)
                prefetch(word_vectors, words[next_pair] * width + offset)
                for target in range(len(starts)):
                    next_context = negatives[next_pair, target - 1] if target else contexts[next_pair]
                    prefetch(context_vectors, next_context * width + offset)
                    step = splat_simd(steps[target], steps)
                    context = load_simd(context_vectors, starts[target] + offset)
                    new = multiply_add(step, context, new)
                    store_simd(context_vectors, starts[target] + offset, multiply_add(step, old, context))
                store_simd(word_vectors, word + offset, new)
    return loss
