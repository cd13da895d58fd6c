"""Skip-gram with negative sampling (SGNS). Threads update the shared vectors without locks."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ngram2vec.core.csr import CooEntries
from ngram2vec.core.quantization import get_padded_dim
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.kernels import sgns as kernels
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.blas import allocate_aligned_zeros
from ngram2vec.runtime.resources import Resources
from ngram2vec.training import random_streams
from ngram2vec.training.epochs import SGNS_FINGERPRINT, Trained, TrainingSpec, run_epochs, wrap_vectors
from ngram2vec.training.options import SgnsOptions
from ngram2vec.training.pair_source import BATCH_PAIRS, PairSource
from ngram2vec.training.random_streams import RandomStream
from ngram2vec.training.sampled_pairs import build_corpus_pair_source

NOISE_EXPONENT = 0.75
FINAL_RATE_FRACTION = 0.004  # the learning rate decays linearly to this fraction of `rate`
LARGE_CORPUS_PAIRS = 40e6  # per epoch; about 15 million tokens with the defaults of corpus2vectors
MAX_DEFAULT_ITERS = 500
MAX_LOG_LINES = 20  # applies if `iters` is None, which can result in many short epochs
ROW_BYTES = 128  # per row, excluding the vector: the label, the marginal and the noise table entry


def estimate_min_bytes(options: SgnsOptions, word_count: int, context_count: int) -> int:
    row_bytes = 4 * get_padded_dim(options.dim) + ROW_BYTES
    return (word_count + context_count) * row_bytes + _estimate_thread_bytes(options)


def reserve_memory(options: SgnsOptions, word_count: int, context_count: int, resources: Resources) -> Resources:
    size = estimate_min_bytes(options, word_count, context_count) - _estimate_thread_bytes(options)
    return resources.reserve(size, f"{word_count + context_count:,} vectors", _estimate_thread_bytes(options))


def _estimate_thread_bytes(options: SgnsOptions) -> int:
    return BATCH_PAIRS * 4 * options.negative


def compute_default_iters(options: SgnsOptions, pair_count: float) -> int:
    """Return LARGE_CORPUS_ITERS * sqrt(LARGE_CORPUS_PAIRS / pair_count), clipped to a range.

    A small corpus needs more epochs, because after too few updates all vectors are still nearly parallel.
    """
    iters = round(options.LARGE_CORPUS_ITERS * math.sqrt(LARGE_CORPUS_PAIRS / pair_count))
    return min(max(iters, options.LARGE_CORPUS_ITERS), MAX_DEFAULT_ITERS)


def build_noise_table(totals: Array) -> Array:
    """Return the alias table for sampling contexts in proportion to `totals ** NOISE_EXPONENT`."""
    weights = totals.astype(np.float64) ** NOISE_EXPONENT
    table = np.empty((len(weights), 2), np.uint32)
    kernels.build_alias_table(weights / weights.mean(), np.empty(len(weights), np.int64), table)
    return table


def read_corpus(
    extractor: ContextExtractor, options: SgnsOptions, resources: Resources
) -> tuple[PairSource, Resources]:
    """Return the pair source of the corpus, and the resources that remain after `reserve_memory`."""
    resources = resources.reserve(extractor.nbytes, "the vocabulary")
    word_count = int((extractor.vocab.orders <= extractor.options.ngram_word).sum())
    remaining = reserve_memory(options, word_count, len(extractor.vocab), resources)
    source = build_corpus_pair_source(extractor, options.seed, remaining)
    return source, reserve_memory(options, len(source.words), len(source.contexts), resources)


def train_sgns(
    source: PairSource, options: SgnsOptions, checkpoint_prefix: PathLike | None, resources: Resources
) -> Trained:
    """Train on `source`. `resources` must be the result of `reserve_memory`."""
    iters = options.iters or compute_default_iters(options, max(source.total_weight, 1))
    log_interval = 1 if options.iters else -(-iters // MAX_LOG_LINES)
    options = replace(options, iters=iters)
    words, contexts = (
        allocate_aligned_zeros((len(vocab), get_padded_dim(options.dim)), np.float32)
        for vocab in (source.words, source.contexts)
    )
    random_streams.initialize_vectors(words[:, : options.dim], options.seed, 0)
    table = build_noise_table(source.context_totals)

    def compute_rate(epoch: int, pair_index: int) -> float:
        progress = (epoch + min(1, pair_index / source.pair_count)) / iters
        return options.rate * (1 - progress * (1 - FINAL_RATE_FRACTION))

    def train_epoch(epoch: int) -> Iterator[tuple[float, float]]:
        seed = random_streams.derive_kernel_seed(options.seed, RandomStream.SAMPLING, epoch)
        noise = kernels.NoiseDistribution(table, seed)

        def train_batch(task: tuple[int, CooEntries]) -> tuple[float, float]:
            offset, (rows, columns, weights) = task[0] * BATCH_PAIRS, task[1]
            is_weighted, weights = weights is not None, np.empty(0) if weights is None else weights
            negatives = np.empty((len(rows), options.negative), np.int32)
            kernels.sample_negatives(noise, offset, negatives)
            rates = compute_rate(epoch, offset), compute_rate(epoch, offset + len(rows))
            scratch = np.empty(options.negative + 1, np.int64), np.empty(options.negative + 1, np.float32)
            loss = kernels.train_pairs(
                words, contexts, rows, columns, is_weighted, weights, negatives, *rates, *scratch
            )
            return loss, weights.sum() if is_weighted else len(rows)

        return resources.threads.map(train_batch, enumerate(source.iter_batches(epoch)))

    arrays = {"words": words, "contexts": contexts}
    spec = TrainingSpec(
        options, SGNS_FINGERPRINT, arrays, train_epoch, source.pair_count, "pairs", source.digest, log_interval
    )
    losses = run_epochs(spec, checkpoint_prefix, resources)
    word_vectors = wrap_vectors(source.words, words[:, : options.dim], resources)
    context_vectors = wrap_vectors(source.contexts, contexts[:, : options.dim], resources)
    return Trained(word_vectors, context_vectors, losses)
