"""Row-wise comparison of two dense spaces by label: the rotation between them, and the cosine of each label."""

from collections.abc import Callable, Iterator

import numpy as np

from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import Vectors, build_dense_vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import limit_blas_threads
from ngram2vec.runtime.resources import Resources

# Both are constant, so that rounding is independent of the memory budget.
BATCH_ELEMENTS, ROTATION_ROWS = 1 << 19, 512


def gather_unit_rows(vectors: Vectors, ids: Array) -> Array:
    """Return the L2-normalized rows `ids`, with a zero row for each id of -1."""
    rows = np.zeros((len(ids), vectors.vector_size), np.float32)
    rows[ids >= 0] = normalize_rows(vectors.get_rows(ids[ids >= 0]))
    return rows


def _iter_row_pairs(source: Vectors, target: Vectors) -> Iterator[tuple[Array, Array]]:
    """Yield batches of the unit rows of `source`, with those of the same labels in `target`."""
    ids = target.vocab.table.find(source.vocab.spans)
    batch_size = max(1, BATCH_ELEMENTS // max(source.vector_size, target.vector_size))
    for start in range(0, len(ids), batch_size):
        batch = ids[start : start + batch_size]
        yield normalize_rows(source.get_row_range(start, start + len(batch))), gather_unit_rows(target, batch)


def compute_cosines(source: Vectors, target: Vectors) -> Array:
    """Return the cosine of each row of `source` with that of its label in `target`, or NaN if that is absent or 0."""
    pairs = _iter_row_pairs(source, target)
    return np.concatenate([np.where(other.any(axis=1), (rows * other).sum(axis=1), np.nan) for rows, other in pairs])


def build_rotated_vectors(
    vocab: Vocab, get_rows: Callable[[int, int], Array], rotation: Array, resources: Resources
) -> Vectors:
    """Return the vectors whose rows `start:stop` are `get_rows(start, stop) @ rotation`."""

    def compute_rows(start: int, stop: int) -> Array:
        offsets = range(start - start % ROTATION_ROWS, stop, ROTATION_ROWS)
        parts = [get_rows(offset, min(offset + ROTATION_ROWS, len(vocab))) @ rotation for offset in offsets]
        return np.concatenate(parts)[start - offsets[0] : stop - offsets[0]]

    with limit_blas_threads(1):
        return build_dense_vectors(vocab, rotation.shape[1], compute_rows, resources)


def compute_rotation(source: Vectors, target: Vectors) -> Array:
    """Return the semi-orthogonal R for which the unit rows of `source @ R` are nearest to `target`."""
    products = (rows.T.astype(np.float64) @ other for rows, other in _iter_row_pairs(source, target))
    left, _, right = np.linalg.svd(sum(products), full_matrices=False)
    rotation: Array = (left @ right).astype(np.float32)
    return rotation
