"""Initial factors for the weighted fit, from subspace iteration on the leading rows and columns of the targets.

The fit discards the details of its starting point, so an exact SVD is unnecessary. Labels are ordered by frequency, and
the leading block holds most of the information about the top singular subspace (compare Halko, Martinsson and Tropp
2011). Rows and columns have the background weights of the fit. The number of iterations is fixed, so a flat spectrum
takes no longer than any other.
"""

import numpy as np

from ngram2vec.core import csr
from ngram2vec.core.csr import RowIndex
from ngram2vec.factorization.als.factor_matrix import FactorMatrix, GramFactor
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import load_array

ITERATIONS = 3  # each multiplies by the leading block and by its transpose
OVERSAMPLING_FRACTION, MIN_OVERSAMPLING = 0.25, 16
LEADING_NNZ_FRACTION = 0.8  # of all entries, in the leading rows; likewise in the leading columns
MIN_LEADING_NNZ = 1 << 21  # a matrix up to this size is used whole
MIN_ROWS_PER_DIM = 4
# A row is uncovered if it has under MIN_COVERAGE of the entries that it could have in the leading columns. If
# uncovered rows hold over MAX_UNCOVERED_FRACTION of the entries, some cluster has no frequent label, and the whole
# matrix is used.
MIN_COVERAGE, MAX_UNCOVERED_FRACTION = 0.2, 0.005
MIN_RELATIVE_SINGULAR_VALUE = 1e-5  # smaller values are rounding errors
SEED = 2011


def get_subspace_dim(dim: int, shape: tuple[int, int]) -> int:
    return min(dim + max(round(OVERSAMPLING_FRACTION * dim), MIN_OVERSAMPLING), *shape)


def count_nonzero_values(singular_values: Array) -> int:
    return int(np.count_nonzero(singular_values > MIN_RELATIVE_SINGULAR_VALUE * singular_values.max()))


def compute_initial_factors(
    words: FactorMatrix, contexts: FactorMatrix, dim: int, resources: Resources
) -> tuple[FactorMatrix, FactorMatrix]:
    """Return factors such that `words @ contexts.T` approximates the targets, with `dim` columns or the rank.

    The arguments supply only the targets and the background weights.
    """
    shape = words.row_count, contexts.row_count
    subspace_dim = get_subspace_dim(dim, shape)
    row_count, column_count = _select_leading_block(words.targets, contexts.targets, subspace_dim, resources)
    leading_words = words.select_leading_rows(row_count)
    basis = contexts.select_leading_rows(column_count)

    def draw_rows(index: int) -> Array:
        start, stop = basis.row_ranges[index]
        return np.random.default_rng([SEED, index]).random((stop - start, subspace_dim), np.float32) - 0.5

    basis = basis.replace_rows(draw_rows, resources)
    for _ in range(ITERATIONS):
        product = leading_words.multiply_targets(basis, GramFactor.compute_whitening(basis.gram), resources)
        basis = basis.multiply_targets(product, GramFactor.compute_whitening(product.gram), resources)
    del product
    squares, rotation = np.linalg.eigh(basis.gram)  # the squared singular values, in ascending order
    values = np.sqrt(np.maximum(squares, np.finfo(float).tiny))
    to_singular_vectors = (rotation / values)[:, ::-1][:, : min(dim, count_nonzero_values(values))]
    words = words.multiply_targets(basis, to_singular_vectors, resources)
    return words, contexts.extend_rows(basis, to_singular_vectors, resources)


def _select_leading_block(
    rows: RowIndex, columns: RowIndex, subspace_dim: int, resources: Resources
) -> tuple[int, int]:
    shape, nnz = (len(rows.indptr) - 1, len(columns.indptr) - 1), int(rows.indptr[-1])
    leading_nnz = max(LEADING_NNZ_FRACTION * nnz, MIN_LEADING_NNZ)
    row_count, column_count = (
        min(max(int(np.searchsorted(index.indptr, leading_nnz)), MIN_ROWS_PER_DIM * subspace_dim), size)
        for index, size in zip((rows, columns), shape, strict=True)
    )
    uncovered_nnz = max(
        _count_uncovered_entries(rows, column_count, resources), _count_uncovered_entries(columns, row_count, resources)
    )
    return shape if uncovered_nnz > MAX_UNCOVERED_FRACTION * nnz else (row_count, column_count)


def _count_uncovered_entries(index: RowIndex, leading_count: int, resources: Resources) -> int:
    def count_in_block(stored: csr.StoredCsrBlock) -> int:
        """The columns of a row are sorted, so one of them determines whether enough are leading."""
        sizes = load_array(stored.sizes)
        required = np.ceil(MIN_COVERAGE * np.minimum(sizes, leading_count)).astype(np.int64)
        last_required = load_array(stored.columns)[csr.compute_offsets(sizes)[:-1] + required - 1]
        return int(sizes[last_required >= leading_count].sum())

    return sum(resources.threads.run(count_in_block, index.blocks))
