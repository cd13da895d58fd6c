"""A random sample of each word's occurrences, with the context window and the unit group of each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.occurrences import ContextSpace, extract_windows
from ngram2vec.core import csr, merge
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.extractor import TokenChunk
from ngram2vec.kernels.change import OccurrenceWindows
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.kernels.hash_table import count_ids
from ngram2vec.kernels.random import sample_integers
from ngram2vec.runtime import Array
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import concatenate_arrays, load_array

MAX_OCCURRENCES = 10_000  # The expected sample size of a more frequent word. Sampling ignores the groups.
RANDOM_KEY_RANGE = 1 << 30
TASK_POSITIONS, TASK_OCCURRENCES = 1 << 20, 1 << 16
POSITION_BYTES, ENTRY_BYTES = 64, 16  # Working memory per token position, and per entry of its window.
WORD_OVERHEAD_OCCURRENCES = 64  # The fixed cost of a word in a task, mostly its scores, measured in occurrences.
# A partition has a slice of every run, and a small budget makes both numerous. This many slices take about 10 MB.
MAX_RUN_SLICES = 1 << 14


class OccurrenceSample(NamedTuple):
    """Sorted runs with a row per word and an entry per occurrence: `columns` is its window, `values` its unit group."""

    runs: list[StoredCsrBlock]
    counts: Array  # The occurrences of each word in each group, before sampling.

    @property
    def nbytes(self) -> int:
        return csr.count_resident_bytes(self.runs)

    def partition_words(self, word_ids: Array, task_size: int) -> Iterator[list[StoredCsrBlock]]:
        """Yield the blocks that contain `word_ids`, in partitions of about `task_size` occurrences."""
        sizes = np.zeros(len(self.counts), np.int64)
        sizes[word_ids] = csr.count_row_nnz(self.runs, len(sizes))[word_ids] + WORD_OVERHEAD_OCCURRENCES
        boundaries = [start for start, _ in csr.partition_by_size(sizes, task_size)]
        if len(word_ids) < len(boundaries) * len(self.runs):  # Isolate a few words, so that no other word is read.
            boundaries = np.union1d(word_ids, word_ids + 1).tolist()
        boundaries.append(len(sizes))
        batch_size = max(MAX_RUN_SLICES // max(len(self.runs), 1), 1)
        for start in range(0, len(boundaries) - 1, batch_size):
            for blocks in merge.partition_runs(list(self.runs), boundaries[start : start + batch_size + 1]):
                if any(sizes[load_array(block.rows)].any() for block in blocks):
                    yield blocks


def sample_occurrences(
    corpus: Corpus,
    space: ContextSpace,
    word_mask: Array,
    unit_groups: UnitGroups,
    line_unit_groups: Array,
    seed: int,
    resources: Resources,
) -> OccurrenceSample:
    vocab = space.vocab
    assert vocab.counts is not None
    probabilities = np.minimum(MAX_OCCURRENCES / vocab.counts, 1)
    thresholds = np.where(word_mask, probabilities * RANDOM_KEY_RANGE, 0).astype(np.int32)
    entry_count, store = len(space.weights), resources.create_store()
    counts = np.zeros((len(vocab), len(unit_groups.names)), np.int64)

    def sample_chunk(offset: int, chunk: TokenChunk) -> tuple[Array, Array, Array, Array]:
        tokens = chunk.tokens
        sample_integers(seed, offset, RANDOM_KEY_RANGE, random_keys := np.empty(len(tokens), np.int32))
        unit_group_ids = chunk.expand_line_values(line_unit_groups)
        positions = np.flatnonzero((tokens >= 0) & (unit_groups.groups[unit_group_ids] >= 0))
        word_ids, unit_group_ids = tokens[positions], unit_group_ids[positions]
        sampled = np.flatnonzero(random_keys[positions] < thresholds[word_ids])
        windows = extract_windows(chunk, positions[sampled], space.window_options.window)
        count_keys = word_ids.astype(np.int64) * counts.shape[1] + unit_groups.groups[unit_group_ids]
        return count_keys, word_ids[sampled], windows, unit_group_ids[sampled]

    def build_run(batch: list[tuple[int, TokenChunk]]) -> tuple[Array, StoredCsrBlock]:
        samples = (sample_chunk(*item) for item in batch)
        count_keys, word_ids, windows, unit_group_ids = map(concatenate_arrays, zip(*samples, strict=True))
        rows, sizes, (order,) = csr.group_by_key(word_ids, np.arange(len(word_ids)))
        block = CsrBlock(rows, sizes, windows.take(order, axis=0), unit_group_ids[order])
        return count_keys, csr.store_block(block, store)

    task_size, runs = resources.get_task_size(POSITION_BYTES + ENTRY_BYTES * entry_count, TASK_POSITIONS), []
    chunks = _enumerate_chunks(space.iter_chunks(corpus, resources), task_size)
    batches = batch_by_size(chunks, lambda item: item[1].stop - item[1].start, task_size)
    for count_keys, run in resources.threads.map(build_run, batches):
        count_ids(counts.ravel(), count_keys)
        runs += [run] if run.nnz else []
    return OccurrenceSample(runs, counts)


def _enumerate_chunks(chunks: Iterator[TokenChunk], max_size: int) -> Iterator[tuple[int, TokenChunk]]:
    """Split `chunks` to `max_size` and yield each with its offset in the corpus, which determines its random keys."""
    offset = 0
    for part in (part for chunk in chunks for part in chunk.split(max_size)):
        yield offset, part
        offset += part.stop - part.start


def sort_occurrences(
    blocks: list[StoredCsrBlock], word_mask: Array, unit_group_count: int
) -> tuple[Array, OccurrenceWindows]:
    """Return the ids of the words of `blocks` in `word_mask`, and their occurrences sorted by word and unit group."""
    block = csr.concatenate_blocks(blocks)
    word_ids = np.repeat(block.rows, block.sizes)
    kept = np.flatnonzero(word_mask[word_ids])
    order = kept[np.argsort(word_ids[kept].astype(np.int64) * unit_group_count + block.values[kept], kind="stable")]
    starts = np.flatnonzero(np.diff(word_ids[order], prepend=-1))
    return word_ids[order[starts]], OccurrenceWindows(np.append(starts, len(order)), order, block.values, block.columns)


def select_occurrences(
    word_ids: Array, windows: OccurrenceWindows, word_mask: Array, unit_groups: UnitGroups
) -> tuple[Array, OccurrenceWindows]:
    """Restrict a result of `sort_occurrences` to the words in `word_mask`, and to the included unit groups."""
    is_kept = np.repeat(word_mask[word_ids], np.diff(windows.starts))
    is_kept &= (unit_groups.groups >= 0).take(windows.unit_groups.take(windows.order))
    kept = np.flatnonzero(is_kept)
    starts = np.searchsorted(kept, windows.starts)
    return word_ids[np.diff(starts) > 0], windows._replace(starts=np.unique(starts), order=windows.order.take(kept))
