"""Removal of the noise that a solver leaves in connected components which no retained dimension covers."""

import numpy as np

from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.kernels import components
from ngram2vec.runtime import Array
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, StoredArray, load_array


def find_null_components(
    matrix: list[StoredCsrBlock], shape: tuple[int, int], squared_norms: Array, tolerance: float, resources: Resources
) -> tuple[Array, Array]:
    """Return the rows and columns of the connected components of `matrix` that contain no retained singular vector.

    Each singular vector lies within one component. In a component whose singular values were all truncated, the exact
    vectors are zero and the solver's output is noise. `squared_norms` holds the squared norm of each row of U.
    """
    column_components, row_columns = np.arange(shape[1], dtype=np.int32), np.zeros(shape[0], np.int32)
    for block in matrix:
        components.union_columns(block.load(), column_components, row_columns)
    components.compress_paths(column_components)
    row_components = column_components[row_columns]
    # A component's total equals its number of dimensions, and noise contributes about tolerance^2. The threshold is
    # cumulative, because a singular value common to many components gives each only a small part of a dimension.
    totals = np.bincount(row_components, squared_norms, shape[1])
    candidates = np.flatnonzero(totals < tolerance)
    candidates = candidates[np.argsort(totals[candidates], kind="stable")]
    is_null = np.zeros(shape[1], bool)
    is_null[candidates[np.cumsum(totals[candidates]) < tolerance]] = True
    return np.flatnonzero(is_null[row_components]), np.flatnonzero(is_null[column_components])


def zero_null_vectors(pairs: list[tuple[StoredArray, ...]], rows: Array, columns: Array, store: Store) -> None:
    """Set `rows` of each left vector and `columns` of each right vector in `pairs` to zero."""
    if len(rows):
        log.info(f"{len(rows):,} words get no vector: they share no context with the words that the dimensions cover")
        for index, (left, right) in enumerate(pairs):
            pairs[index] = _zero_entries(left, rows, store), _zero_entries(right, columns, store)


def _zero_entries(stored: StoredArray, indices: Array, store: Store) -> StoredArray:
    vector = load_array(stored)
    vector[indices] = 0
    return stored if vector is stored else store.put(vector)[0]
