"""Row-wise co-occurrence counting of one corpus block, without materializing pairs.

The positions of the block are sorted by word. The contexts of each word are then summed in a dense accumulator, which
is read out in column order. All sums are integers, so results can be merged in any order.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ngram2vec.core import csr, merge
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.extractor import ContextExtractor, TokenChunk
from ngram2vec.kernels import windows
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, load_array

TASKS_PER_THREAD = 16


class SortedCorpusBlock(NamedTuple):
    """A corpus block in which each partition (one per thread) has its positions sorted by word."""

    ngram_ids: Array
    occurrences: Array
    word_starts: Array  # `word_starts[partition, word]` is an offset into `occurrences`


class CountingTask(NamedTuple):
    words: slice
    partitions: slice


def count_block(
    block: list[TokenChunk], extractor: ContextExtractor, store: Store, resources: Resources
) -> list[StoredCsrBlock]:
    """Return the counts of `block` as disjoint runs in row order. The list `block` is cleared to release its memory."""
    max_length = max(chunk.max_line_length for chunk in block)
    ngram_ids, occurrences, word_starts = _sort_by_word(block, extractor, resources)
    column_count = len(extractor.column_labels.starts)
    scratch_size = extractor.get_max_contexts(max_length) + windows.BATCH_SIZE
    frequencies = np.diff(word_starts).sum(axis=0)
    work = frequencies * (extractor.get_max_window_contexts(max_length) + extractor.character_ngram_counts)
    max_nnz = np.minimum(work, column_count)

    def run_task(task: CountingTask) -> StoredCsrBlock:
        words = (np.flatnonzero(frequencies[task.words]) + task.words.start).astype(np.int32)
        counts = CsrBlock(words, np.empty(len(words), np.int64), *_allocate_entries(max_nnz[task.words].sum()))
        accumulator, starts = merge.get_accumulator(column_count + 1, counts.values.dtype), word_starts[task.partitions]
        if extractor.has_unigram_window:
            weights = extractor.tables.weights[0, 0, extractor.options.window :]
            nnz = windows.count_unigram_contexts(ngram_ids.ravel(), weights, occurrences, starts, accumulator, counts)
        else:
            scratch = _allocate_entries(scratch_size)
            nnz = windows.count_contexts(
                ngram_ids, extractor.tables, occurrences, starts, accumulator, *scratch, counts
            )
        is_nonempty = counts.sizes > 0
        result = CsrBlock(words[is_nonempty], counts.sizes[is_nonempty], counts.columns[:nnz], counts.values[:nnz])
        return csr.store_block(result, store)

    def sum_parts(parts: list[StoredCsrBlock]) -> StoredCsrBlock:
        task_nnz = csr.compute_task_nnz(resources)
        return parts[0] if len(parts) == 1 else merge.sum_partition(column_count, None, 1, task_nnz, store, parts)

    tasks = _iter_tasks(work, max_nnz, len(word_starts), resources)
    runs = [run for run in resources.threads.run(run_task, tasks) if run.nnz]
    # Sum the parts of each dominant word here, so that the runs of a block are disjoint and need no merge.
    groups = groupby(runs, lambda run: int(load_array(run.rows[:1])[0]))
    return resources.threads.run(sum_parts, (list(parts) for _, parts in groups))


def renumber_by_marginals(block: list[TokenChunk], extractor: ContextExtractor, resources: Resources) -> Spans:
    """Renumber the words of `block` by descending number of contexts, and return their labels in the new order.

    If `block` is the whole corpus and every pair has weight 1, these are the final ids of the rows and columns.
    """

    def count_partition(partition: int) -> Array:
        totals = np.zeros(len(extractor.vocab), np.int64)
        for chunk in block[partition :: resources.jobs]:
            ids = chunk.ngram_ids.ravel()
            windows.count_window_contexts(ids, chunk.start, chunk.stop, extractor.options.window, totals)
        return totals

    marginals = np.sum(resources.threads.run(count_partition, range(resources.jobs)), axis=0)
    ranked, new_ids = Vocab.from_counts(extractor.vocab.spans, marginals)  # an omitted word gets -1, which is UNKNOWN
    resources.threads.run(lambda chunk: windows.renumber_ids(chunk.ngram_ids.ravel(), new_ids), block)
    return ranked.spans


def _allocate_entries(nnz: int) -> tuple[Array, Array]:
    return np.empty(nnz, np.int32), np.empty(nnz, np.int64)


def _iter_tasks(work: Array, max_nnz: Array, partition_count: int, resources: Resources) -> Iterator[CountingTask]:
    """Yield ranges of words whose total `max_nnz` and total `work` are both bounded."""
    max_cost, thread_work = 2 * csr.compute_task_nnz(resources), int(work.sum()) // resources.jobs + 1
    costs = np.maximum(max_nnz, work * min(1, TASKS_PER_THREAD * max_cost / thread_work)).astype(np.int64)
    for start, stop in csr.partition_by_size(costs, max_cost):
        if stop == start + 1 and work[start] > thread_work // 2:  # split a dominant word by partition
            yield from (CountingTask(slice(start, stop), slice(index, index + 1)) for index in range(partition_count))
        else:
            yield CountingTask(slice(start, stop), slice(None))


def _sort_by_word(block: list[TokenChunk], extractor: ContextExtractor, resources: Resources) -> SortedCorpusBlock:
    offsets = csr.compute_offsets(np.array([len(chunk.ngram_ids) for chunk in block]))
    ranges = offsets[:-1, None] + np.array([(chunk.start, chunk.stop) for chunk in block])
    ngram_ids = np.empty((offsets[-1], block[0].ngram_ids.shape[1]), np.int32)
    partitions = csr.partition_by_size(np.diff(offsets), len(ngram_ids) // resources.jobs + 1)
    order = extractor.options.ngram_word
    word_starts = np.zeros((len(partitions), len(extractor.vocab) + 1), np.int32)
    occurrences = np.zeros(len(ngram_ids) * order, np.int32)

    def sort_partition(partition: int) -> None:
        start, stop = partitions[partition]
        np.concatenate([chunk.ngram_ids for chunk in block[start:stop]], out=ngram_ids[offsets[start] : offsets[stop]])
        cursors = word_starts[partition]
        windows.count_occurrences(ngram_ids, ranges[start:stop], order, cursors)
        cursors[:] = csr.compute_offsets(cursors[:-1]) + offsets[start] * order
        windows.sort_occurrences(ngram_ids, ranges[start:stop], order, cursors.copy(), occurrences)

    resources.threads.run(sort_partition, range(len(partitions)))
    block.clear()
    return SortedCorpusBlock(ngram_ids, occurrences, word_starts)
