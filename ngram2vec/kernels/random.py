"""Counter-based random numbers: each is a function of a seed and an index, independent of threads and chunks."""

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import mix_bits, shift_right
from ngram2vec.runtime import Array

FLOAT_BITS = 53
GOLDEN_RATIO, MULTIPLIER, SALT = 0x1E3779B97F4A7C15, 0x5851F42D4C957F2D, 0x2545F4914F6CDD1D


@helper
def generate_bits(seed: int, index: int) -> int:
    """Return 64 random bits. With a stream number as `index`, the result can seed an independent stream."""
    return mix_bits(mix_bits(mix_bits(seed ^ SALT, GOLDEN_RATIO) ^ index, MULTIPLIER) ^ SALT, GOLDEN_RATIO)


@helper
def sample_uniform(seed: int, index: int) -> float:
    """Return a uniform sample from [0, 1)."""
    return shift_right(generate_bits(seed, index), 64 - FLOAT_BITS) / 2.0**FLOAT_BITS


@kernel
def sample_integers(seed: int, first_index: int, bound: int, samples: Array) -> None:
    """Set samples[i] to a uniform integer in [0, bound), determined by `seed` and first_index + i."""
    for index in range(len(samples)):
        samples[index] = int(sample_uniform(seed, first_index + index) * bound)
