"""Merging and transposing sparse row blocks."""

import numpy as np
from helpers import any_resources
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec.core import csr, merge
from ngram2vec.core.csr import CooEntries

COLUMN_COUNT = 300_000  # spans more than one group of the accumulator's top-level flags
COLUMNS = [0, 63, 64, 4095, 4096, 262_143, 262_144, COLUMN_COUNT - 1]


def list_entries(blocks):
    return [
        entry for block in blocks for entry in zip(*(array.tolist() for array in csr.to_coo(block.load())), strict=True)
    ]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from(COLUMNS), st.floats(0.001, 1000)), min_size=1), any_resources
)
def test_merge_sums_in_input_order_and_transpose_preserves_values(entries, resources):
    expected = {}
    for row, column, value in entries:
        expected[row, column] = expected.get((row, column), 0) + value
    batches = (CooEntries(np.int32([row]), np.int32([column]), np.array([value])) for row, column, value in entries)
    merged = merge.merge_runs(merge.build_runs(batches, resources), (4, COLUMN_COUNT), resources)
    assert list_entries(merged) == sorted((*key, value) for key, value in expected.items())
    transposed = merge.transpose_blocks(merged, (4, COLUMN_COUNT), resources, resources.create_store())
    assert list_entries(transposed) == sorted((column, row, value) for (row, column), value in expected.items())


def test_offsets_do_not_overflow_32_bits():
    sizes = np.full(5, 2**30, np.int32)
    assert csr.compute_offsets(sizes)[-1] == 5 * 2**30
    assert csr.partition_by_size(sizes, 2**31) == [(0, 2), (2, 4), (4, 5)]


def test_merge_call_count_is_independent_of_shard_count(monkeypatch):
    shapes, original_merge_runs = [], merge.merge_runs
    monkeypatch.setattr(
        merge, "merge_runs", lambda runs, shape, *args: shapes.append(shape) or original_merge_runs(runs, shape, *args)
    )
    shards = (ngram2vec.LabelledMatrix.from_scipy([[1]], [f"w{index}"], ["c"]) for index in range(300))
    assert ngram2vec.merge_counts(shards).nnz == 300
    assert shapes == [(300, 1)] * 2
