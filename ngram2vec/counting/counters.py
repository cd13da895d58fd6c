"""Hash tables that count labels, and the hash-partitioned runs that full tables are flushed to."""

import threading
from typing import NamedTuple

import numpy as np

from ngram2vec.core import csr, strings
from ngram2vec.kernels.hash_table import add_at, count_ids
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, StoredArray

HASH_BITS = 10
INITIAL_CAPACITY, MAX_CAPACITY = 1 << 20, 1 << 22
MAX_FILL_FRACTION = 7 / 8  # of the capacity; above it, the free slots would limit each batch to too few labels
LABEL_TEXT_BYTES = 32  # bytes of label text allowed per slot of a counter
RUNS_BEFORE_GROWTH = 4  # runs per thread before the capacity rises from INITIAL_CAPACITY to the maximum


class LabelCounter:
    """A hash table from labels to int64 counts."""

    def __init__(self, capacity: int = 1024) -> None:
        self.table = strings.StringTable(capacity)
        self._counts = np.zeros(capacity, np.int64)

    @property
    def counts(self) -> Array:
        return self._counts[: len(self.table)]

    def add(self, spans: Spans, amounts: Array | None = None) -> None:
        ids = self.table.add(spans)
        self._counts = strings.grow_array(self._counts, len(self.table))
        if amounts is None:
            count_ids(self._counts, ids)
        else:
            add_at(self._counts, ids, amounts)

    def clear(self) -> None:
        self.counts.fill(0)
        self.table.clear()


class LabelRun(NamedTuple):
    """A flushed counter. Hash partition p starts at label `offsets[p, 0]` and at byte `offsets[p, 1]` of `data`."""

    offsets: Array
    data: StoredArray
    sizes: StoredArray
    counts: StoredArray

    def select_partitions(self, start: int, stop: int) -> LabelRun:
        labels, data = (slice(*self.offsets[[start, stop], column].tolist()) for column in (0, 1))
        return LabelRun(self.offsets[:0], self.data[data], self.sizes[labels], self.counts[labels])


class ThreadLocalCounters:
    """One `LabelCounter` per thread, flushed to a `LabelRun` whenever it is full.

    Page faults on new memory are slow, so counters exceed INITIAL_CAPACITY only after several flushes.
    """

    def __init__(self, preallocate: bool, resources: Resources) -> None:
        self._resources, self._store = resources, resources.create_store()
        self._max_capacity = resources.get_task_size(strings.TABLE_BYTES_PER_LABEL // 2, MAX_CAPACITY)
        self._initial_capacity = min(INITIAL_CAPACITY if preallocate else 1024, self._max_capacity)
        self._counters: dict[int, LabelCounter] = {}
        self._runs: list[LabelRun] = []

    def add(self, spans: Spans, amounts: Array | None = None) -> None:
        if (thread_id := threading.get_ident()) not in self._counters:
            self._counters[thread_id] = LabelCounter(self._initial_capacity)
        counter, offset = self._counters[thread_id], 0
        while offset < len(spans.starts):
            is_long_job = len(self._runs) >= RUNS_BEFORE_GROWTH * self._resources.jobs
            capacity = self._max_capacity if is_long_job else min(INITIAL_CAPACITY, self._max_capacity)
            free_slots = capacity - len(counter.table)
            batch = slice(offset, offset + free_slots)
            counter.add(strings.select_spans(spans, batch), None if amounts is None else amounts[batch])
            offset += free_slots
            text_bytes = counter.table.labels.ends[-1]
            if len(counter.table) > MAX_FILL_FRACTION * capacity or text_bytes > LABEL_TEXT_BYTES * capacity:
                self._runs.append(_build_run(counter, self._store))
                counter.clear()

    def collect_runs(self) -> list[LabelRun]:
        counters = [counter for counter in self._counters.values() if len(counter.table)]
        return self._runs + self._resources.threads.run(lambda counter: _build_run(counter, self._store), counters)


def _build_run(counter: LabelCounter, store: Store) -> LabelRun:
    ids = np.arange(len(counter.table), dtype=np.int32)
    partitions, partition_sizes, (order,) = csr.group_by_key(counter.table.compute_partitions(HASH_BITS), ids)
    packed = strings.pack_spans(strings.select_spans(counter.table.labels, order))
    sizes = np.zeros(1 << HASH_BITS, np.int64)
    sizes[partitions] = partition_sizes
    label_offsets = csr.compute_offsets(sizes)
    offsets = np.stack([label_offsets, np.append(packed.starts, packed.ends[-1])[label_offsets]], axis=1)
    label_sizes = (packed.ends - packed.starts).astype(np.int32)
    return LabelRun(offsets, *store.put(packed.data, label_sizes, counter.counts[order]))
