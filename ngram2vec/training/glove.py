"""GloVe with AdaGrad over a count matrix of any shape, including the out-of-core shuffle of its entries."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ngram2vec.core import csr
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.quantization import get_padded_dim
from ngram2vec.kernels import glove as kernels
from ngram2vec.kernels.random import sample_integers
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.blas import allocate_aligned_zeros
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, concatenate_arrays, load_array
from ngram2vec.training import random_streams, small_counts
from ngram2vec.training.epochs import GLOVE_FINGERPRINT, Trained, TrainingSpec, run_epochs, wrap_vectors
from ngram2vec.training.options import GloveOptions
from ngram2vec.training.random_streams import RandomStream

BUCKET_NNZ = 1 << 19
BATCH_NNZ = 1 << 15
THREAD_BYTES = 40 * BUCKET_NNZ  # one bucket, its permutation and its permuted copy
# Fractions of the available memory. The shuffled entries get more, because every epoch reads them.
BUCKETS_MEMORY_FRACTION, SHUFFLED_MEMORY_FRACTION = 0.15, 0.3


def estimate_min_bytes(options: GloveOptions, word_count: int, context_count: int) -> int:
    """Return the memory required with one thread. A parameter and its AdaGrad accumulator take 8 bytes."""
    return (word_count + context_count) * 8 * (get_padded_dim(options.dim) + 1) + THREAD_BYTES


def reserve_memory(options: GloveOptions, word_count: int, context_count: int, resources: Resources) -> Resources:
    size = estimate_min_bytes(options, word_count, context_count) - THREAD_BYTES
    return resources.reserve(size, f"{word_count + context_count:,} vectors", THREAD_BYTES)


def shuffle_entries(
    counts: LabelledMatrix, options: GloveOptions, resources: Resources
) -> tuple[list[tuple[StoredArray, ...]], str]:
    """Return shuffled batches of (rows, columns, counts) and their digest. The order depends only on the seed.

    Each entry is assigned to a random bucket, and each bucket is then permuted in memory.
    """
    buckets: list[list[tuple[StoredArray, ...]]] = [[] for _ in range(-(-counts.nnz // BUCKET_NNZ))]
    bucket_store = resources.create_local_store(BUCKETS_MEMORY_FRACTION)
    shuffled_store = resources.create_local_store(SHUFFLED_MEMORY_FRACTION)
    seed = random_streams.derive_kernel_seed(options.seed, RandomStream.DATA)

    def scatter_entries(task: tuple[int, list[StoredCsrBlock]]) -> list[tuple[int, tuple[StoredArray, ...]]]:
        block = csr.concatenate_blocks(task[1])
        sample_integers(seed, task[0], len(buckets), bucket_ids := np.empty(len(block.columns), np.int32))
        values = block.values.astype(np.float32).clip(np.finfo(np.float32).tiny)  # avoids log(0)
        used, sizes, arrays = csr.group_by_key(bucket_ids, np.repeat(block.rows, block.sizes), block.columns, values)
        stored, starts = bucket_store.put(*arrays), csr.compute_offsets(sizes).tolist()
        return [
            (bucket, tuple(array[start:stop] for array in stored))
            for bucket, start, stop in zip(used, starts, starts[1:], strict=False)
        ]

    def shuffle_bucket(bucket: int) -> tuple[tuple[StoredArray, ...], bytes]:
        arrays = [concatenate_arrays(parts) for parts in zip(*buckets[bucket], strict=True)]
        buckets[bucket].clear()
        order = random_streams.create_generator(options.seed, RandomStream.SAMPLING, bucket).permutation(len(arrays[0]))
        digest = hashlib.sha256(b"".join(array.data for array in arrays)).digest()
        return shuffled_store.put(*(array[order] for array in arrays)), digest

    groups = list(batch_by_size(counts.blocks, lambda block: block.nnz, csr.compute_task_nnz(resources, counts.nnz)))
    offsets = csr.compute_offsets(np.array([sum(block.nnz for block in group) for group in groups])).tolist()
    for parts in resources.threads.map(scatter_entries, zip(offsets, groups, strict=False)):
        for bucket, part in parts:
            buckets[bucket].append(part)
    results = resources.threads.run(shuffle_bucket, [index for index, parts in enumerate(buckets) if parts])
    batches = [
        tuple(array[start : start + BATCH_NNZ] for array in arrays)
        for arrays, _ in results
        for start in range(0, len(arrays[0]), BATCH_NNZ)
    ]
    return batches, hashlib.sha256(b"".join(digest for _, digest in results)).hexdigest()


def train_glove(
    counts: LabelledMatrix, options: GloveOptions, checkpoint_prefix: PathLike | None, resources: Resources
) -> Trained:
    resources = reserve_memory(options, *counts.shape, resources)
    if counts.holds != "counts" or not counts.nnz:
        raise UsageError(f"GloVe is trained on counts, not on {counts.describe()}")
    x_max = options.x_max
    if x_max is None:
        seed = random_streams.derive_kernel_seed(options.seed, RandomStream.PSEUDOCOUNTS)
        original_nnz, remaining = counts.nnz, resources.account_allocated(counts.nbytes)
        counts, x_max = small_counts.adapt_to_small_counts(counts, options.LARGE_CORPUS_X_MAX, seed, remaining)
        if added_nnz := counts.nnz - original_nnz:
            log.info(f"the counts are small, so x_max is {x_max:.3g} and {added_nnz:,} pseudocounts are added")
    options = replace(options, iters=options.iters or GloveOptions.iters, x_max=x_max)
    batches, digest = shuffle_entries(counts, options, resources.account_allocated(counts.nbytes))
    words, contexts = (_initialize_parameters(size, axis, options) for axis, size in enumerate(counts.shape))

    def train_batch(index: int) -> tuple[float, float]:
        rows, columns, values = map(load_array, batches[index])
        loss = kernels.train_entries(words, contexts, rows, columns, values, float(x_max), float(options.rate))
        return loss, len(rows)

    def train_epoch(epoch: int) -> Iterator[tuple[float, float]]:
        generator = random_streams.create_generator(options.seed, RandomStream.BATCH_ORDER, epoch)
        return resources.threads.map(train_batch, generator.permutation(len(batches)).tolist())

    arrays = {
        "words": words.vectors,
        "word_biases": words.biases,
        "contexts": contexts.vectors,
        "context_biases": contexts.biases,
    }
    spec = TrainingSpec(options, GLOVE_FINGERPRINT, arrays, train_epoch, counts.nnz, "entries", digest)
    losses = run_epochs(spec, checkpoint_prefix, resources)
    word_vectors = wrap_vectors(counts.words, words.vectors[:, 0, : options.dim], resources)
    context_vectors = wrap_vectors(counts.contexts, contexts.vectors[:, 0, : options.dim], resources)
    return Trained(word_vectors, context_vectors, losses)


def _initialize_parameters(row_count: int, axis: int, options: GloveOptions) -> kernels.GloveParameters:
    vectors = allocate_aligned_zeros((row_count, 2, get_padded_dim(options.dim)), np.float32)
    biases = np.zeros((row_count, 2), np.float32)
    random_streams.initialize_vectors(vectors[:, 0, : options.dim], options.seed, axis)
    vectors[:, 1] = biases[:, 1] = 1  # the AdaGrad accumulators
    return kernels.GloveParameters(vectors, biases)
