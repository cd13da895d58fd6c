"""The solver's view of a matrix: products with A and A^T, without empty rows or columns, scaled for float32."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core import csr
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.runtime import Array
from ngram2vec.runtime.backend import Backend, Product
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array

# For norms in this range, the squared eigenvalues of the Gram matrix fit in float32. Scaling by 2^k is exact.
MIN_NORM, TARGET_NORM, MAX_NORM = 1e-2, 100, 1e7


class CompactAxis(NamedTuple):
    """The `indices` of the nonempty rows or columns on an axis of size `length`."""

    indices: Array
    length: int

    def expand_vector(self, vector: Array) -> Array:
        expanded = np.zeros(self.length, vector.dtype)
        expanded[self.indices if len(self.indices) < self.length else slice(None)] = vector
        return expanded


class CompactMatrix(NamedTuple):
    """A matrix restricted to its nonempty rows and columns, and divided by `scale`."""

    blocks: list[StoredCsrBlock]
    rows: CompactAxis
    columns: CompactAxis
    scale: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.indices), len(self.columns.indices)


def compact_matrix(weights: LabelledMatrix, resources: Resources) -> CompactMatrix:
    marginals = csr.compute_marginals(weights.blocks, weights.shape, _take_absolute_values, resources)
    rows, columns = (CompactAxis(np.flatnonzero(marginal), len(marginal)) for marginal in marginals)
    norm_bound = np.sqrt(marginals[0].max()) * np.sqrt(marginals[1].max())  # an upper bound on the spectral norm
    scale = 1.0 if MIN_NORM < norm_bound < MAX_NORM else float(2.0 ** np.round(np.log2(norm_bound / TARGET_NORM)))
    matrix = CompactMatrix(weights.blocks, rows, columns, scale)
    if matrix.shape == weights.shape and scale == 1 and weights.blocks[0].values.dtype.kind == "f":
        return matrix
    new_rows, new_columns = resources.create_store().put(
        *(np.cumsum(marginal > 0, dtype=np.int32) - 1 for marginal in marginals)
    )
    renumber = functools.partial(_renumber_block, new_rows, new_columns, scale)
    return matrix._replace(blocks=csr.transform_blocks(weights.blocks, renumber, resources))


def _take_absolute_values(block: CsrBlock) -> CsrBlock:
    return block._replace(values=np.abs(block.values))


def _renumber_block(rows: StoredArray, columns: StoredArray, scale: float, block: CsrBlock) -> CsrBlock:
    return CsrBlock(load_array(rows)[block.rows], block.sizes, load_array(columns)[block.columns], block.values / scale)


class MatrixOperator(NamedTuple):
    shape: tuple[int, int]
    forward: Product
    backward: Product
    backend: Backend

    @property
    def is_wide(self) -> bool:
        return self.shape[1] > self.shape[0]

    def matmat(self, block: Any) -> Any:
        self.forward(block, product := self._allocate_block(self.shape[0], block.dtype))
        return product

    def rmatmat(self, block: Any) -> Any:
        self.backward(block, product := self._allocate_block(self.shape[1], block.dtype))
        return product

    def build_gram_product(self, dtype: Any) -> Callable[[Any, Any], None]:
        """Return a function that writes G @ block to `product`, where G is the smaller of A A^T and A^T A."""
        first, second = (self.backward, self.forward) if self.is_wide else (self.forward, self.backward)
        intermediate = self._allocate_block(max(self.shape), dtype)

        def apply_gram(block: Any, product: Any) -> None:
            first(block, intermediate)
            second(intermediate, product)

        return apply_gram

    def _allocate_block(self, length: int, dtype: Any) -> Any:
        return self.backend.allocate_zeros((length, self.backend.vector_block_size), dtype)
