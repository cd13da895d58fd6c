"""Blocks of consecutive vectors, which are stored, loaded and searched together, and row-wise operations on them."""

from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core import csr
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, StoredArray, load_array

type RowMatrix = Any  # a NumPy array or a SciPy CSR array, with a vector in each row

BLOCK_ELEMENTS = 1 << 20
ELEMENT_BYTES = 16  # working memory per element while it is read, scaled and stored
STORE_MEMORY_FRACTION = 0.2  # of the available memory; add_context_vectors has three stores at once


class VectorBlock(NamedTuple):
    """The vectors with ids `start:stop`, in memory or in a spill file."""

    start: int
    norms: Array
    stored: StoredArray | StoredCsrBlock
    dim: int
    is_transposed: bool = False

    @classmethod
    def from_array(cls, start: int, rows: Array, store: Store) -> VectorBlock:
        is_transposed = not rows.flags.c_contiguous and rows.flags.f_contiguous  # avoids copying SVD output
        return cls(
            start, compute_norms(rows), store.put(rows.T if is_transposed else rows)[0], rows.shape[1], is_transposed
        )

    @property
    def stop(self) -> int:
        return self.start + len(self.norms)

    def load(self) -> RowMatrix:
        if isinstance(self.stored, StoredCsrBlock):
            block = self.stored.load()
            sizes = np.zeros(len(self.norms), np.int64)
            sizes[block.rows - self.start] = block.sizes
            values = block.values.astype(np.float32, copy=False)
            return csr.to_csr(block._replace(sizes=sizes, values=values), self.dim)
        return load_array(self.stored).T if self.is_transposed else load_array(self.stored)


def compute_block_elements(resources: Resources) -> int:
    return resources.get_task_size(ELEMENT_BYTES, BLOCK_ELEMENTS)


def create_vector_store(resources: Resources) -> Store:
    return resources.create_local_store(STORE_MEMORY_FRACTION)


def compute_norms(rows: RowMatrix) -> Array:
    with np.errstate(over="ignore"):
        return np.sqrt(np.einsum("ij,ij->i", rows, rows) if isinstance(rows, np.ndarray) else (rows * rows).sum(axis=1))


def compute_reciprocals(norms: Array) -> Array:
    """Return `1 / norms`, with 0 where a norm is 0."""
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)


def normalize_rows(rows: RowMatrix) -> RowMatrix:
    """Return an L2-normalized copy of `rows`. Zero rows are unchanged."""
    scaled = rows * compute_reciprocals(compute_norms(rows))[:, None]
    return scaled if isinstance(scaled, np.ndarray) else scaled.tocsr()


def compute_signed_sums(rows: RowMatrix, signs: Array, sizes: Array) -> RowMatrix:
    """Return the sum of `signs[i] * rows[i]` over each group of consecutive rows; `sizes` has the group sizes."""
    if isinstance(rows, np.ndarray):
        return np.add.reduceat(rows * signs[:, None], csr.compute_offsets(sizes)[:-1])
    return csr.to_csr(CsrBlock(np.arange(len(sizes)), sizes, np.arange(len(signs)), signs), len(signs)) @ rows
