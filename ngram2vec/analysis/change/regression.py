"""The sign flips and the buffers of the regression that `change` runs for each word under --control or --model."""

from typing import NamedTuple

import numpy as np

from ngram2vec.analysis.change import controls, inference
from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.occurrences import ContextSpace
from ngram2vec.kernels.change import (
    STATISTIC_COUNT,
    OccurrenceWindows,
    PermutationScores,
    PermutationTable,
    UnitGroupRows,
)
from ngram2vec.kernels.regression import RegressionBuffers, SparseDesign, regress_words
from ngram2vec.kernels.tiled_rows import compute_padded_width
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import allocate_aligned_zeros


class Regression(NamedTuple):
    design: SparseDesign
    table: PermutationTable
    buckets: Array  # The columns of the Hadamard matrix, in the order in which a word's units take them.

    @classmethod
    def from_unit_groups(cls, unit_groups: UnitGroups, permutation_count: int, seed: int) -> Regression:
        """Use at least `permutation_count` flips: their number, with the observed signs, is a power of 2."""
        # The first buckets are linearly independent, so a word with few units gets every combination of signs.
        first_buckets = np.append(0, 1 << np.arange(permutation_count.bit_length()))
        other_buckets = np.setdiff1d(np.arange(2 * first_buckets[-1]), first_buckets)
        buckets = np.append(first_buckets, np.random.default_rng(seed).permutation(other_buckets))
        starts = np.minimum(unit_groups.groups, 0, dtype=np.int64)
        table = PermutationTable(np.empty(0, np.uint8), starts, unit_groups.units, len(unit_groups.names))
        return cls(controls.build_design(unit_groups), table, buckets)

    @property
    def nbytes(self) -> int:
        return (
            self.design.columns.nbytes
            + self.design.values.nbytes
            + self.design.levels.nbytes
            + self.table.starts.nbytes
        )

    def count_buffer_bytes(self, row_count: int, width: int) -> int:
        """Return the size of the buffers for a word with `row_count` occurrences and vectors of `width` columns."""
        row_count, level_count = min(row_count, len(self.design.levels)), int(self.design.levels.max()) + 1
        matrix_rows = row_count + min(row_count, level_count) + self.design.column_count + 1
        matrix_bytes = 4 * matrix_rows * self._compute_matrix_width(width)
        return matrix_bytes + 4 * (row_count + len(self.buckets)) * width + 24 * row_count + 12 * level_count

    def _compute_matrix_width(self, width: int) -> int:
        return compute_padded_width(width - STATISTIC_COUNT + 1 + self.design.column_count)

    def allocate_buffers(self, row_count: int, width: int) -> RegressionBuffers:
        level_count, column_count = int(self.design.levels.max()) + 1, self.design.column_count
        matrix, projections, level_sums = (
            allocate_aligned_zeros((count, self._compute_matrix_width(width)), np.float32)
            for count in (row_count, column_count + 1, min(row_count, level_count))
        )
        return RegressionBuffers(
            matrix=matrix,
            projections=projections,
            column_norms=np.empty(column_count),
            level_sums=level_sums,
            level_indices=np.full(level_count, -1, np.int32),
            level_products=np.zeros(level_count),
            row_buckets=np.empty(row_count, np.int64),
            row_scales=np.empty(row_count),
            bucket_sums=allocate_aligned_zeros((len(self.buckets), width), np.float32),
        )

    def compute_estimates(self, windows: OccurrenceWindows, space: ContextSpace) -> Array:
        """Return one row of `inference.COLUMNS` for each word of `windows`."""
        word_count, width = len(windows.starts) - 1, space.vectors.shape[1]
        row_count = min(int(np.diff(windows.starts).max()), len(self.design.levels))
        vectors, scratch = (allocate_aligned_zeros((count, width), np.float32) for count in (row_count, 1))
        rows = UnitGroupRows(vectors, np.empty(row_count, np.int64), scratch)
        scores = PermutationScores(np.empty((word_count, len(self.buckets)), np.float32), *np.empty((2, word_count)))
        buffers, unit_counts = self.allocate_buffers(row_count, width), np.empty(word_count, np.int64)
        regress_words(
            windows,
            space.weights,
            space.vectors,
            self.table,
            self.buckets,
            self.design,
            rows,
            buffers,
            scores,
            unit_counts,
        )
        # The observed signs and their negation give the same statistic.
        return inference.compute_estimates(scores, 2 * 0.5**unit_counts)
