"""The counts of words outside the vocabulary with contexts inside it, which an update adds when such a word joins.

They are CSR blocks of integer window weights. A column is a vocabulary id. A row is the 63-bit hash of a word, so no
table of all words is needed, and the order of the rows is independent of the text.
"""

import functools
from collections.abc import Iterable, Iterator

import numpy as np

from ngram2vec.core import csr, merge
from ngram2vec.core.csr import CooEntries, StoredCsrBlock
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.extractor import ContextExtractor, TokenChunk
from ngram2vec.formats.lines import Lines
from ngram2vec.kernels import rare_pairs as kernels
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.kernels.windows import UNKNOWN
from ngram2vec.runtime import Array
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, concatenate_arrays

MAX_HASH = 2**63 - 1
STORE_MEMORY_FRACTION = 0.02


def is_supported(extractor: ContextExtractor) -> bool:
    """Return whether the pairs are symmetric, and independent of the vocabulary and of the length of a line."""
    options = extractor.options
    return extractor.has_unigram_window and not (options.dirty or options.is_stochastic or options.win == "line")


def iter_counted_chunks(
    extractor: ContextExtractor, runs: list[StoredCsrBlock], store: Store, resources: Resources
) -> Iterator[TokenChunk]:
    """Yield the chunks of `extractor`, and append the counts of their unknown words to `runs`."""
    pending_hashes: list[Array] = []  # of the unknown tokens that were read, and are in no chunk yet
    weights = extractor.tables.weights[0, 0, extractor.options.window :]
    max_rows = max(1, resources.get_task_size(csr.ENTRY_BYTES, csr.TASK_NNZ) // (2 * len(weights)))

    def encode_lines(lines: Lines) -> tuple[Array, Array]:
        stream, hashes = extractor.encode_lines(lines), np.empty(len(lines.tokens.starts), np.int64)
        return stream, hashes[: kernels.hash_unknown_tokens(stream[0], lines.tokens, hashes)].copy()

    def iter_streams() -> Iterator[Array]:
        for stream, hashes in extractor.corpus.scan_chunks(encode_lines, resources):
            pending_hashes.append(hashes)
            yield stream

    def attach_hashes(chunk: TokenChunk) -> tuple[TokenChunk, Array]:
        hashes, count = np.concatenate(pending_hashes), np.count_nonzero(chunk.tokens == UNKNOWN)
        pending_hashes[:] = [hashes[count:]]
        return chunk, hashes[:count]

    def count_chunk(item: tuple[TokenChunk, Array]) -> tuple[TokenChunk, list[StoredCsrBlock]]:
        chunk, hashes = item
        position, chunk_runs = chunk.start, []
        for start in range(0, len(hashes), max_rows):
            rows = hashes[start : start + max_rows]
            sizes, capacity = np.empty(len(rows), np.int64), 2 * len(weights) * len(rows)
            block = CsrBlock(rows, sizes, np.empty(capacity, np.int32), np.empty(capacity, np.int64))
            position, nnz = kernels.list_unknown_contexts(chunk.ngram_ids.ravel(), position, weights, block)
            chunk_runs.append(csr.store_block(CsrBlock(rows, sizes, block.columns[:nnz], block.values[:nnz]), store))
        return chunk, chunk_runs

    chunks = extractor.iter_chunks(resources, iter_streams())
    for chunk, chunk_runs in resources.threads.map(count_chunk, map(attach_hashes, chunks)):
        runs += chunk_runs
        yield chunk


def merge_runs(runs: list[StoredCsrBlock], column_count: int, resources: Resources) -> list[StoredCsrBlock]:
    """Return the sum of `runs`, whose rows are in any order, as blocks with sorted rows and columns."""
    resources = resources.reserve(0, f"{column_count:,} contexts", merge.COLUMN_BYTES * column_count)
    total_nnz = sum(run.nnz + len(run.rows) for run in runs)
    task_nnz, store = csr.compute_task_nnz(resources, total_nnz), resources.create_local_store(STORE_MEMORY_FRACTION)

    def sort_batch(batch: list[StoredCsrBlock]) -> StoredCsrBlock:
        block = CsrBlock(*map(concatenate_arrays, zip(*batch, strict=True)))  # the values keep their narrow dtype
        return csr.store_block(csr.sort_rows(block), store)

    batches = batch_by_size(runs, lambda run: run.nnz + len(run.rows), task_nnz)
    sorted_runs = list(resources.threads.map(sort_batch, batches))
    runs.clear()
    count = total_nnz // task_nnz + 1  # hashes are uniform, so equal ranges have about equal sizes
    partitions = merge.partition_runs(sorted_runs, [MAX_HASH * index // count for index in range(count + 1)])
    task = functools.partial(merge.sum_partition, column_count, None, 1, task_nnz, store)
    return list(resources.threads.map(task, partitions))


def split_joined_words(
    blocks: Iterable[StoredCsrBlock], old: Vocab, new: Vocab, resources: Resources
) -> tuple[list[StoredCsrBlock], list[StoredCsrBlock]]:
    """Convert `blocks` from the ids of `old` to those of its superset `new`, and split them into two lists of runs.

    The first has the symmetric counts of the words that are in `new`. The second has the rows of all other words.
    """
    new_ids, hashes = new.table.find(old.spans), np.empty(len(new), np.int64)
    kernels.hash_unknown_tokens(np.full(len(new), UNKNOWN, np.int32), new.spans, hashes)
    order, store = np.argsort(hashes), resources.create_local_store(STORE_MEMORY_FRACTION)
    hashes = hashes[order]

    def split_block(stored: StoredCsrBlock) -> tuple[list[StoredCsrBlock], StoredCsrBlock]:
        block = stored.load()
        block = block._replace(columns=new_ids[block.columns])
        indices = np.searchsorted(hashes, block.rows).clip(max=len(hashes) - 1)
        is_joined = hashes[indices] == block.rows
        rows, columns, values = csr.to_coo(
            _select_rows(block._replace(rows=order[indices].astype(np.int32)), is_joined)
        )
        joined = csr.from_coo([CooEntries(rows, columns, values), CooEntries(columns, rows, values)])
        joined_runs = [csr.store_block(joined, store)] if len(rows) else []
        return joined_runs, csr.store_block(_select_rows(block, ~is_joined), store)

    results = list(resources.threads.map(split_block, blocks))
    return [run for joined, _ in results for run in joined], [rest for _, rest in results]


def _select_rows(block: CsrBlock, mask: Array) -> CsrBlock:
    entries = np.repeat(mask, block.sizes)
    return CsrBlock(block.rows[mask], block.sizes[mask], block.columns[entries], block.values[entries])
