"""Construction, storage and conversion of CSR row blocks. A sparse matrix is a list of such blocks."""

import functools
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from ngram2vec.kernels import csr as kernels
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.kernels.hash_table import add_at
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, StoredArray, concatenate_arrays, load_array

ENTRY_BYTES = 64  # working memory per entry of a task: inputs, outputs and temporaries
TASK_NNZ = 1 << 19


class CooEntries(NamedTuple):
    """Matrix entries in coordinate format, in any order. If `values` is None, every value is 1."""

    rows: Array
    columns: Array
    values: Array | None = None


class StoredCsrBlock(NamedTuple):
    """A `CsrBlock` whose arrays are in memory or in spill files."""

    rows: StoredArray
    sizes: StoredArray
    columns: StoredArray
    values: StoredArray

    @property
    def nnz(self) -> int:
        return len(self.columns)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the values that `load` returns."""
        return self.values.dtype if self.values.dtype.kind == "f" else np.dtype(np.int64)

    def load(self) -> CsrBlock:
        rows, sizes, columns, values = map(load_array, self)
        return CsrBlock(rows, sizes, columns, values.astype(self.dtype, copy=False))

    def get_slice(self, rows: slice, entries: slice) -> StoredCsrBlock:
        return StoredCsrBlock(self.rows[rows], self.sizes[rows], self.columns[entries], self.values[entries])


def store_block(block: CsrBlock, store: Store) -> StoredCsrBlock:
    """Put `block` in `store`, with non-negative integer values narrowed to the smallest sufficient dtype."""
    values = block.values
    if values.dtype.kind == "i" and values.min(initial=0) >= 0 and (max_value := values.max(initial=0)) < 2**32:
        block = block._replace(values=values.astype(np.min_scalar_type(max_value)))
    return StoredCsrBlock(*store.put(*block))


def concatenate_blocks(blocks: Sequence[StoredCsrBlock]) -> CsrBlock:
    rows, sizes, columns, values = zip(*blocks, strict=True)
    return CsrBlock(
        concatenate_arrays(rows),
        concatenate_arrays(sizes),
        concatenate_arrays(columns),
        concatenate_arrays(values, get_value_dtype(blocks)),
    )


def get_value_dtype(blocks: Sequence[StoredCsrBlock]) -> np.dtype[Any]:
    return np.result_type(*{block.dtype for block in blocks}) if blocks else np.dtype(np.float32)


def compute_offsets(sizes: Array) -> Array:
    """Return the int64 prefix sums of `sizes`, with a leading 0, as in a CSR `indptr`."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def partition_by_size(sizes: Array, max_size: int) -> list[tuple[int, int]]:
    """Partition the items into consecutive (start, stop) ranges with a total size of about `max_size`.

    A range exceeds `max_size` by less than its last item. An item larger than `max_size` has a range of its own.
    """
    starts = compute_offsets(sizes)
    oversized = np.flatnonzero(sizes > max_size)
    boundaries = np.searchsorted(starts, np.arange(0, starts[-1], max_size))
    return list(pairwise(sorted({0, len(sizes), *boundaries.tolist(), *oversized.tolist()})))


def compute_task_nnz(resources: Resources, total_nnz: int = 0) -> int:
    """Return the number of entries per task for a matrix with `total_nnz` entries.

    TASK_NNZ entries fit in the CPU cache, but the number of tasks is capped because every block is sliced for every
    task.
    """
    return resources.get_task_size(ENTRY_BYTES, max(TASK_NNZ, total_nnz // resources.backend.max_task_count))


def group_by_key(keys: Array, *arrays: Array) -> tuple[Array, Array, list[Array]]:
    """Sort `arrays` by `keys` (stable counting sort). Return the distinct keys, their counts and the sorted arrays."""
    first = int(keys.min()) if len(keys) else 0
    sizes = np.zeros(int(keys.max(initial=first)) + 1 - first, np.int64)
    kernels.count_keys(keys, first, sizes)
    grouped = [np.empty_like(array) for array in arrays]
    for array, target in zip(arrays, grouped, strict=True):
        kernels.scatter_by_key(keys, first, compute_offsets(sizes), array, target)
    present_keys = np.flatnonzero(sizes)
    return (present_keys + first).astype(np.int32), sizes[present_keys], grouped


def from_coo(batch: Sequence[CooEntries]) -> CsrBlock:
    """Group the entries of `batch` by row, preserving their order and any duplicates."""
    rows = concatenate_arrays([entries.rows for entries in batch])
    columns = concatenate_arrays([entries.columns for entries in batch])
    if values := [entries.values for entries in batch if entries.values is not None]:
        rows, sizes, grouped = group_by_key(rows, columns, concatenate_arrays(values))
        return CsrBlock(rows, sizes, *grouped)
    rows, sizes, grouped = group_by_key(rows, columns)
    return CsrBlock(rows, sizes, grouped[0], np.broadcast_to(np.int64(1), len(columns)))


def to_coo(block: CsrBlock) -> CooEntries:
    return CooEntries(np.repeat(block.rows, block.sizes), block.columns, block.values)


def sort_rows(block: CsrBlock) -> CsrBlock:
    """Return a copy of `block` with its rows stably sorted by row id."""
    order = np.argsort(block.rows, kind="stable")
    starts, sizes = compute_offsets(block.sizes)[order], block.sizes[order]
    columns, values = (np.empty(sizes.sum(), array.dtype) for array in block[2:])
    kernels.copy_ranges(block.columns, starts, sizes, columns)
    kernels.copy_ranges(np.ascontiguousarray(block.values), starts, sizes, values)  # values may be a broadcast 1
    return CsrBlock(block.rows[order], sizes, columns, values)


def select_positive(block: CsrBlock) -> CsrBlock:
    positive = CsrBlock(*(array.copy() for array in block))
    nnz = kernels.filter_positive(positive)
    mask = positive.sizes > 0
    return CsrBlock(positive.rows[mask], positive.sizes[mask], positive.columns[:nnz], positive.values[:nnz])


def split_block(block: StoredCsrBlock, max_nnz: int, extra_nnz: Array | int = 0) -> Iterator[StoredCsrBlock]:
    """Yield slices of `block` with about `max_nnz` entries, counting `extra_nnz` more for each row."""
    sizes = load_array(block.sizes)
    starts = compute_offsets(sizes)
    for first, stop in partition_by_size(sizes + extra_nnz, max_nnz):
        yield block.get_slice(slice(first, stop), slice(starts[first], starts[stop]))


class RowIndex(NamedTuple):
    """Random access to the rows of a matrix whose blocks are in row order."""

    blocks: Sequence[StoredCsrBlock]
    indptr: Array  # the offset of each row among all entries of the matrix
    block_offsets: Array

    @classmethod
    def from_blocks(cls, blocks: Sequence[StoredCsrBlock], row_count: int) -> RowIndex:
        indptr = compute_offsets(count_row_nnz(blocks, row_count))
        return cls(blocks, indptr, compute_offsets(np.array([block.nnz for block in blocks])))

    def slice_entries(self, start: int, stop: int) -> list[StoredCsrBlock]:
        """Return the columns and values of rows `start:stop`, as slices of the blocks."""
        first, last = self.indptr[[start, stop]].tolist()
        low = min(int(np.searchsorted(self.block_offsets, first, side="right")), len(self.blocks)) - 1
        high = max(int(np.searchsorted(self.block_offsets, last)), low + 1)
        return [
            block.get_slice(slice(0), slice(max(first - offset, 0), last - offset))
            for block, offset in zip(self.blocks[low:high], self.block_offsets[low:high].tolist(), strict=True)
        ]

    def load_rows(self, start: int, stop: int) -> CsrBlock:
        """Load rows `start:stop`, including the empty ones."""
        parts = self.slice_entries(start, stop)
        combined = parts[0].load() if len(parts) == 1 else concatenate_blocks(parts)
        sizes = np.diff(self.indptr[start : stop + 1])
        return combined._replace(rows=np.arange(start, stop, dtype=np.int32), sizes=sizes)


def count_resident_bytes(blocks: Sequence[StoredCsrBlock]) -> int:
    return sum(array.nbytes for block in blocks for array in block if isinstance(array, np.ndarray))


def to_csr(block: CsrBlock, column_count: int) -> csr_array:
    """Return a SciPy array with one row per element of `block.sizes`; `block.rows` is ignored."""
    starts = compute_offsets(block.sizes)
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    return csr_array((block.values, block.columns, starts), shape=(len(block.sizes), column_count))


def from_csr(matrix: csr_array, rows: Array) -> CsrBlock:
    """Return the nonempty rows of `matrix` as a block, where row i has the id `rows[i]`."""
    sizes = np.diff(matrix.indptr).astype(np.int64)
    mask = sizes > 0
    return CsrBlock(rows[mask].astype(np.int32), sizes[mask], matrix.indices.astype(np.int32, copy=False), matrix.data)


def transform_blocks(
    blocks: Sequence[StoredCsrBlock], transform: Callable[[CsrBlock], CsrBlock], resources: Resources
) -> list[StoredCsrBlock]:
    """Apply `transform` to `blocks` in parallel, and store the nonempty results."""
    task = functools.partial(_transform_block, transform, resources.create_store())
    return [block for block in resources.backend.map(task, blocks) if block.nnz]


def _transform_block(transform: Callable[[CsrBlock], CsrBlock], store: Store, block: StoredCsrBlock) -> StoredCsrBlock:
    return store_block(transform(block.load()), store)


def count_row_nnz(blocks: Sequence[StoredCsrBlock], row_count: int) -> Array:
    sizes = np.zeros(row_count, np.int64)
    for block in blocks:
        add_at(sizes, load_array(block.rows), load_array(block.sizes))
    return sizes


def compute_marginals(
    blocks: Sequence[StoredCsrBlock],
    shape: tuple[int, int],
    transform: Callable[[CsrBlock], CsrBlock] | None,
    resources: Resources,
    is_symmetric: bool = False,
) -> tuple[Array, Array]:
    """Return float64 row and column sums after `transform`. They do not depend on the block boundaries.

    Every sum is accumulated in index order, so the column sums of a symmetric matrix equal its row sums bit for bit.
    """
    if not is_symmetric:
        return resources.backend.call(_sum_marginals, blocks, shape, transform)
    sums = np.zeros(max(shape))
    for rows, row_sums in resources.backend.map(functools.partial(_sum_rows, transform), blocks):
        sums[rows] = row_sums
    return sums[: shape[0]], sums[: shape[1]]


def _sum_rows(transform: Callable[[CsrBlock], CsrBlock] | None, stored: StoredCsrBlock) -> tuple[Array, Array]:
    block = transform(stored.load()) if transform else stored.load()
    kernels.sum_row_values(block, sums := np.empty(len(block.rows)))
    return block.rows, sums


def _sum_marginals(
    blocks: Sequence[StoredCsrBlock],
    shape: tuple[int, int],
    transform: Callable[[CsrBlock], CsrBlock] | None,
    resources: Resources,
) -> tuple[Array, Array]:
    row_sums, column_sums = np.zeros(shape[0]), np.zeros(shape[1])
    for block in resources.threads.map(lambda stored: transform(stored.load()) if transform else stored.load(), blocks):
        kernels.add_marginals(block, row_sums, column_sums)
    return row_sums, column_sums


def has_symmetric_values(blocks: Sequence[StoredCsrBlock], resources: Resources) -> bool:
    """Return whether the matrix equals its transpose, by a 64-bit hash that needs one pass and no transposition."""
    return sum(resources.backend.map(_hash_asymmetry, blocks)) % 2**64 == 0


def _hash_asymmetry(stored: StoredCsrBlock) -> int:
    block = stored.load()
    return kernels.hash_asymmetry(block._replace(values=block.values.astype(np.float64, copy=False).view(np.int64)))
