"""Summation of sorted runs from threads, spill files, shards and cluster workers into one sparse matrix.

Values are always added in the order of the runs, so floating-point sums do not depend on how work is partitioned.
"""

import functools
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core import csr
from ngram2vec.core.csr import CooEntries, StoredCsrBlock
from ngram2vec.kernels import csr as kernels
from ngram2vec.kernels.csr import FANOUT, CsrBlock, SparseAccumulator
from ngram2vec.runtime import Array
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.report import Progress
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, StoredArray, load_array

COLUMN_BYTES = 40  # per column and thread: one accumulator slot and one entry of the longest output row
ROW_BYTES = 24  # per row: its nnz, offset and new id
PENDING_ENTRY_BYTES, ROW_OVERHEAD_NNZ = 6, 3  # an entry stores only its column; a row costs as much as 3 entries
MAX_PENDING_NNZ = 1 << 25

_thread_local = threading.local()


class IdMapping(NamedTuple):
    """The new id of each row and column. Several columns may map to the same id."""

    rows: Array
    columns: Array


def get_accumulator(column_count: int, dtype: np.dtype[Any]) -> SparseAccumulator:
    """Return this thread's cached accumulator, valid until its next call. The caller must drain it after use."""
    accumulator: SparseAccumulator | None = getattr(_thread_local, "accumulator", None)
    if accumulator is None or not column_count <= len(accumulator.sums) <= 2 * column_count:
        region_count = math.ceil(column_count / FANOUT**2)
        flag_counts = region_count * FANOUT**2, region_count * FANOUT, math.ceil(region_count / FANOUT) * FANOUT
        flags = (np.zeros(size, np.uint8) for size in flag_counts)
        accumulator = _thread_local.accumulator = SparseAccumulator(np.zeros(column_count, np.int64), *flags)
    return accumulator._replace(sums=accumulator.sums.view(dtype)[:column_count])


def merge_runs(
    runs: list[StoredCsrBlock],
    shape: tuple[int, int],
    resources: Resources,
    id_mapping: IdMapping | None = None,
    transform: Callable[[CsrBlock], CsrBlock] | None = None,
    divisor: int = 1,
    store: Store | None = None,
) -> list[StoredCsrBlock]:
    """Return the sum of `runs` divided by `divisor`, as blocks in row order with sorted columns.

    `runs` is emptied so that each run is freed once it is consumed. If `id_mapping` is given, `transform` is applied
    to the runs before their ids are mapped; otherwise `transform` is ignored.
    """
    resources = resources.reserve(ROW_BYTES * shape[0], f"{shape[0]:,} by {shape[1]:,} counts", COLUMN_BYTES * shape[1])
    task_nnz = csr.compute_task_nnz(resources, sum(run.nnz for run in runs))
    store = store or resources.create_store()
    columns = None
    if id_mapping:
        rows, columns = store.put(*id_mapping)
        batches = batch_by_size(_drain_list(runs), lambda run: run.nnz, task_nnz)
        runs = list(
            resources.backend.map(functools.partial(_remap_rows, rows, transform, resources.create_store()), batches)
        )
    sizes = csr.count_row_nnz(runs, shape[0])
    partitions = partition_runs(runs, [first for first, _ in csr.partition_by_size(sizes, task_nnz)] + [shape[0]])
    task = functools.partial(sum_partition, shape[1], columns, divisor, task_nnz, store)
    merged = []
    with Progress("merging", len(partitions), "blocks") as progress:
        for block in resources.backend.map(task, _drain_list(partitions)):
            merged.append(block)
            progress.advance(1)
    return merged


def _drain_list(items: list[Any]) -> Iterator[Any]:
    items.reverse()
    while items:
        yield items.pop()


def _remap_rows(
    new_rows: StoredArray, transform: Callable[[CsrBlock], CsrBlock] | None, store: Store, batch: list[StoredCsrBlock]
) -> StoredCsrBlock:
    block = batch[0].load() if len(batch) == 1 else csr.concatenate_blocks(batch)
    block = transform(block) if transform else block
    block = block._replace(rows=load_array(new_rows)[block.rows])
    return csr.store_block(csr.sort_rows(block), store)


def partition_runs(runs: list[StoredCsrBlock], row_boundaries: list[int]) -> list[list[StoredCsrBlock]]:
    """Return the slices of `runs` between consecutive `row_boundaries`, omitting empty partitions.

    `runs` is emptied. Columns and values are not loaded.
    """
    partitions: list[list[StoredCsrBlock]] = [[] for _ in row_boundaries[1:]]
    for run in _drain_list(runs):
        rows = np.searchsorted(load_array(run.rows), row_boundaries).tolist()
        offsets = csr.compute_offsets(load_array(run.sizes))[rows].tolist()
        for index in np.flatnonzero(np.diff(offsets)).tolist():
            partitions[index].append(run.get_slice(slice(*rows[index : index + 2]), slice(*offsets[index : index + 2])))
    return [parts for parts in partitions if parts]


def sum_partition(
    column_count: int,
    new_columns: StoredArray | None,
    divisor: int,
    task_nnz: int,
    store: Store,
    parts: list[StoredCsrBlock],
) -> StoredCsrBlock:
    """Return the sum of `parts` divided by `divisor`, with the columns mapped by `new_columns` unless it is None."""
    total: list[StoredCsrBlock] = []
    # There are several batches only if a single row exceeds the task size.
    for batch in batch_by_size(parts, lambda part: part.nnz, 2 * task_nnz):
        entries = csr.concatenate_blocks(total + batch)
        if new_columns is not None:
            unmapped = entries.columns[total[0].nnz if total else 0 :]
            unmapped[:] = load_array(new_columns).take(unmapped)
        total = [StoredCsrBlock(*_sum_duplicates(entries, column_count))]
    result = total[0].load()
    return csr.store_block(result._replace(values=result.values / divisor) if divisor != 1 else result, store)


def _sum_duplicates(parts: CsrBlock, column_count: int) -> CsrBlock:
    order = np.argsort(parts.rows, kind="stable")
    sums = CsrBlock(*map(np.empty_like, parts))
    accumulator = get_accumulator(column_count, parts.values.dtype)
    row_count, nnz = kernels.sum_rows(parts, order, csr.compute_offsets(parts.sizes), accumulator, sums)
    return CsrBlock(sums.rows[:row_count], sums.sizes[:row_count], sums.columns[:nnz], sums.values[:nnz])


def build_runs(entries: Iterable[CooEntries], resources: Resources) -> list[StoredCsrBlock]:
    """Convert `entries`, in any order, to runs for `merge_runs`.

    Entries without values are summed early, because integer addition is exact in any order. Entries with values are
    left unsummed, in the last runs.
    """
    store = resources.create_store()
    summed_runs: list[StoredCsrBlock] = []
    weighted_runs: list[StoredCsrBlock] = []
    pending_runs: list[StoredCsrBlock] = []
    shape = (0, 0)

    def sort_batch(batch: list[CooEntries]) -> tuple[list[StoredCsrBlock], list[StoredCsrBlock], tuple[int, int]]:
        unweighted = [part for part in batch if part.values is None]
        weighted = [part for part in batch if part.values is not None]
        return (
            [StoredCsrBlock(*csr.from_coo(unweighted))] if unweighted else [],
            [csr.store_block(csr.from_coo(weighted), store)] if weighted else [],
            (max(int(part.rows.max()) for part in batch) + 1, max(int(part.columns.max()) for part in batch) + 1),
        )

    task_nnz = resources.get_task_size(csr.ENTRY_BYTES, 2 * csr.TASK_NNZ)
    max_pending_nnz = resources.get_block_size(PENDING_ENTRY_BYTES, MAX_PENDING_NNZ)
    batches = batch_by_size((part for part in entries if len(part.rows)), lambda part: len(part.rows), task_nnz)
    for unweighted, weighted, batch_shape in resources.threads.map(sort_batch, batches):
        pending_runs += unweighted
        weighted_runs += weighted
        shape = max(shape[0], batch_shape[0]), max(shape[1], batch_shape[1])
        if sum(run.nnz + ROW_OVERHEAD_NNZ * len(run.rows) for run in pending_runs) >= max_pending_nnz:
            summed_runs += merge_runs(pending_runs, shape, resources, store=store)
    return summed_runs + pending_runs + weighted_runs


def transpose_blocks(
    blocks: list[StoredCsrBlock], shape: tuple[int, int], resources: Resources, store: Store
) -> list[StoredCsrBlock]:
    return merge_runs(csr.transform_blocks(blocks, _transpose_block, resources), shape[::-1], resources, store=store)


def _transpose_block(block: CsrBlock) -> CsrBlock:
    rows, columns, values = csr.to_coo(block)
    return csr.from_coo([CooEntries(columns, rows, values)])
