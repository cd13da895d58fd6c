"""Kernels for CSR row blocks: counting sort, row summation with a sparse accumulator, and elementwise operations."""

from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import find_lowest_bit, match_range, mix_bits, prefetch
from ngram2vec.kernels.random import GOLDEN_RATIO, MULTIPLIER, SALT
from ngram2vec.runtime import Array

MAX_CACHED_COLUMNS = 1 << 17
PREFETCH_ENTRIES = 32  # The prefetch distance, in entries.
FANOUT_BITS = 6
FANOUT = 1 << FANOUT_BITS  # The number of flags that `match_range` tests in one call.


class CsrBlock(NamedTuple):
    """A row block of a sparse matrix. `rows` is ascending, and row `rows[i]` has the next `sizes[i]` entries."""

    rows: Array  # int32
    sizes: Array  # int64
    columns: Array  # int32
    values: Array


class SparseAccumulator(NamedTuple):
    """A dense row with three levels of occupancy flags, which yield its nonzeros in order without hashing or sorting.

    A flag is one byte. A group is FANOUT columns, and a region is FANOUT groups.
    """

    sums: Array
    column_flags: Array
    group_flags: Array
    region_flags: Array


@helper
def prefetch_column(row: SparseAccumulator, column: int) -> None:
    """Prefetch the elements that `add_entry` updates for `column`, if `row` is too wide for the CPU cache."""
    if len(row.sums) > MAX_CACHED_COLUMNS:
        prefetch(row.sums, column)
        prefetch(row.column_flags, column)


@helper
def add_entry(row: SparseAccumulator, column: int, value: float) -> None:
    row.sums[column] += value
    row.column_flags[column] = row.group_flags[column >> FANOUT_BITS] = row.region_flags[
        column >> (2 * FANOUT_BITS)
    ] = 1


@helper
def flush_row(row: SparseAccumulator, block: CsrBlock, entry: int) -> int:
    """Move the sums of `row` to `block` in column order, starting at index `entry`. Return the end index."""
    for first_region in range(0, len(row.region_flags), FANOUT):
        regions = match_range(row.region_flags, first_region, 1, 1)
        while regions:
            region = first_region + find_lowest_bit(regions)
            regions &= regions - 1
            groups = match_range(row.group_flags, region * FANOUT, 1, 1)
            row.region_flags[region] = 0
            while groups:
                group = region * FANOUT + find_lowest_bit(groups)
                groups &= groups - 1
                columns = match_range(row.column_flags, group * FANOUT, 1, 1)
                row.group_flags[group] = 0
                while columns:
                    column = group * FANOUT + find_lowest_bit(columns)
                    columns &= columns - 1
                    block.columns[entry], block.values[entry] = column, row.sums[column]
                    row.sums[column] = row.column_flags[column] = 0
                    entry += 1
    return entry


@kernel
def sum_rows(parts: CsrBlock, order: Array, starts: Array, row: SparseAccumulator, sums: CsrBlock) -> tuple[int, int]:
    """Sum the rows of `parts` that have the same row id into `sums`. Return the row count and nnz of `sums`.

    `order` is the argsort of parts.rows, and starts[i] is the index of the first entry of part i. The accumulator `row`
    must be zero on entry, and is zero on return.
    """
    row_count = nnz = 0
    for index, part in enumerate(order):
        for entry in range(starts[part], starts[part] + parts.sizes[part]):
            prefetch_column(row, parts.columns[min(entry + PREFETCH_ENTRIES, len(parts.columns) - 1)])
            add_entry(row, parts.columns[entry], parts.values[entry])
        if index + 1 == len(order) or parts.rows[order[index + 1]] != parts.rows[part]:
            end = flush_row(row, sums, nnz)
            sums.rows[row_count], sums.sizes[row_count] = parts.rows[part], end - nnz
            row_count, nnz = row_count + int(end > nnz), end
    return row_count, nnz


@kernel
def count_keys(keys: Array, first_key: int, sizes: Array) -> None:
    """Add the number of occurrences of each key to sizes[key - first_key]: the histogram pass of a counting sort."""
    for key in keys:
        sizes[key - first_key] += 1


@kernel
def scatter_by_key(keys: Array, first_key: int, cursors: Array, items: Array, sorted_items: Array) -> None:
    """Copy `items` to `sorted_items` in stable order of `keys`: the scatter pass of a counting sort.

    cursors[key - first_key] is the start offset of that key on entry, and its end offset on return.
    """
    for index, key in enumerate(keys):
        sorted_items[cursors[key - first_key]] = items[index]
        cursors[key - first_key] += 1


@kernel
def copy_ranges(items: Array, starts: Array, sizes: Array, copies: Array) -> None:
    """Concatenate the slices items[starts[i] : starts[i] + sizes[i]] into `copies`."""
    position = 0
    for index in range(len(starts)):
        source, target = items[starts[index] : starts[index] + sizes[index]], copies[position:]
        for offset in range(len(source)):
            target[offset] = source[offset]
        position += len(source)


@kernel
def add_marginals(block: CsrBlock, row_sums: Array, column_sums: Array) -> None:
    """Add each entry (i, j) of `block` to row_sums[i] and column_sums[j]."""
    entry = 0
    for index, row in enumerate(block.rows):
        total = 0.0
        for _ in range(block.sizes[index]):
            total += block.values[entry]
            column_sums[block.columns[entry]] += block.values[entry]
            entry += 1
        row_sums[row] += total


@kernel
def sum_row_values(block: CsrBlock, sums: Array) -> None:
    """Set sums[i] to the sum of the values of row block.rows[i], added in column order."""
    entry = 0
    for index in range(len(block.rows)):
        total = 0.0
        for _ in range(block.sizes[index]):
            total += block.values[entry]
            entry += 1
        sums[index] = total


@kernel
def hash_asymmetry(block: CsrBlock) -> int:
    """Return the sum of sign(j - i) * hash(min(i, j), max(i, j), value) over the entries (i, j), modulo 2^64.

    The terms of (i, j) and (j, i) cancel if their values are equal. block.values must be int64.
    """
    entry = total = 0
    for index, row in enumerate(block.rows):
        for _ in range(block.sizes[index]):
            column = block.columns[entry]
            key = mix_bits((min(row, column) << 32 | max(row, column)) ^ SALT, GOLDEN_RATIO)
            total += mix_bits(key ^ block.values[entry], MULTIPLIER) * (int(column > row) - int(column < row))
            entry += 1
    return total


@kernel
def scale_entries(block: CsrBlock, row_factors: Array, column_factors: Array, scaled: Array) -> None:
    """Set scaled[k] = block.values[k] * row_factors[i] * column_factors[j] for each entry k, at row i and column j."""
    entry = 0
    for index, row in enumerate(block.rows):
        for _ in range(block.sizes[index]):
            scaled[entry] = block.values[entry] * (row_factors[row] * column_factors[block.columns[entry]])
            entry += 1


@kernel
def filter_positive(block: CsrBlock) -> int:
    """Compact the positive entries of `block` in place, update block.sizes, and return the new nnz."""
    entry = nnz = 0
    for index in range(len(block.rows)):
        row_start = nnz
        for _ in range(block.sizes[index]):
            block.columns[nnz], block.values[nnz] = block.columns[entry], block.values[entry]
            nnz += int(block.values[entry] > 0)
            entry += 1
        block.sizes[index] = nnz - row_start
    return nnz
