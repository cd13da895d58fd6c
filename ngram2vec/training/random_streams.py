"""Random number streams for training, each determined by the seed, a stream id and indices such as the epoch."""

from enum import IntEnum

import numpy as np

from ngram2vec.runtime import Array

BATCH_ROWS = 4096


class RandomStream(IntEnum):
    """Stream ids. Changing a value changes the results of runs that resume from stored checkpoints."""

    INITIALIZATION = 0  # initial word and context vectors
    DATA = 1  # SGNS: pair sampling. GloVe: assignment of entries to buckets.
    SAMPLING = 2  # SGNS: negative samples. GloVe: permutation within a bucket.
    BATCH_ORDER = 3
    PSEUDOCOUNTS = 4


def create_generator(seed: int, stream: RandomStream, *indices: int) -> np.random.Generator:
    return np.random.default_rng([seed, int(stream), *indices])


def derive_kernel_seed(seed: int, stream: RandomStream, *indices: int) -> int:
    return int(create_generator(seed, stream, *indices).integers(2**63))


def initialize_vectors(vectors: Array, seed: int, axis: int) -> None:
    """Fill `vectors` uniformly from [-0.5 / dim, 0.5 / dim), as in word2vec. `axis` is 0 (words) or 1 (contexts)."""
    generator = create_generator(seed, RandomStream.INITIALIZATION, axis)
    for start in range(0, len(vectors), BATCH_ROWS):
        rows = vectors[start : start + BATCH_ROWS]
        rows[:] = (generator.random(rows.shape, np.float32) - 0.5) / rows.shape[1]
