"""The word or context factors of the weighted fit, stored in row blocks, and their least-squares update."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core import csr
from ngram2vec.core.csr import RowIndex, StoredCsrBlock
from ngram2vec.kernels.quantized import QuantizedMatrix
from ngram2vec.runtime import Array
from ngram2vec.runtime.backend import RowRanges, RowSolver
from ngram2vec.runtime.report import Progress
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, concatenate_arrays, load_array

# The limits of a row range. A block is one range on the CPU, and several on a GPU. Boundaries depend only on the matrix
# and blocks are summed in order, so jobs and budget do not affect results.
BLOCK_NNZ, BLOCK_ROWS = 1 << 19, 1 << 11
BLOCK_COPIES = 10  # temporary arrays of the size of a block, on a GPU
STORE_MEMORY_FRACTION = 0.2  # of the available memory; up to three stores exist at the same time
WHITENING_RIDGE = 1e-4  # relative to the diagonal of a Gram matrix, which is accumulated in float32
EIGENVALUE_CUTOFF = 1e-10  # relative to the largest eigenvalue of a Gram matrix


class GramFactor(NamedTuple):
    """A square root of a Gram matrix, `gram = matrix @ matrix.T`, and its pseudoinverse."""

    matrix: Array
    inverse: Array

    @classmethod
    def from_gram(cls, gram: Array) -> GramFactor:
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        is_used = eigenvalues > EIGENVALUE_CUTOFF * eigenvalues[-1]
        scales = np.sqrt(np.where(is_used, eigenvalues, 0))
        return cls(eigenvectors * scales, (eigenvectors / np.where(is_used, scales, np.inf)).T)

    @staticmethod
    def compute_whitening(gram: Array) -> Array:
        """Return W such that `W.T @ gram @ W` is the identity. A small ridge makes a singular `gram` definite."""
        ridge = np.diag(WHITENING_RIDGE * gram.diagonal() + np.finfo(np.float32).tiny)
        return np.linalg.inv(np.linalg.cholesky(gram + ridge)).T


class BlockSpan(NamedTuple):
    """The position of one block in a `FactorMatrix`."""

    block_index: int
    range_indices: range
    ranges: RowRanges

    @property
    def rows(self) -> slice:
        return slice(self.ranges[0][0], self.ranges[-1][1])

    @property
    def row_count(self) -> int:
        return self.ranges[-1][1] - self.ranges[0][0]


@dataclass(frozen=True)
class FactorMatrix:
    """A dense matrix X with a row for each row of `targets`. `from_targets` leaves it without values.

    `blocks` and `background_weights` are arrays of the backend. Matrices of dim x dim are host arrays.
    """

    targets: RowIndex
    solver: RowSolver
    background_weights: Any
    row_ranges: RowRanges
    blocks: list[Any]
    gram: Array  # X.T @ diag(background_weights) @ X

    @classmethod
    def from_targets(
        cls, targets: list[StoredCsrBlock], background_weights: Array, resources: Resources
    ) -> FactorMatrix:
        index, backend = RowIndex.from_blocks(targets, len(background_weights)), resources.backend
        solver, weights = backend.build_row_solver(index), backend.xp.asarray(background_weights)
        return cls(index, solver, weights, _partition_rows(index.indptr), [], np.empty((0, 0)))

    @property
    def row_count(self) -> int:
        return len(self.background_weights)

    @functools.cached_property
    def gram_factor(self) -> GramFactor:
        return GramFactor.from_gram(self.gram)

    def select_leading_rows(self, row_count: int) -> FactorMatrix:
        """Return a matrix without values for the first `row_count` rows of the targets."""
        ranges = _partition_rows(self.targets.indptr[: row_count + 1])
        return FactorMatrix(
            self.targets, self.solver, self.background_weights[:row_count], ranges, [], np.empty((0, 0))
        )

    def replace_rows(self, compute_rows: Callable[[int], Array], resources: Resources) -> FactorMatrix:
        """Return the matrix whose row range i is the host array `compute_rows(i)`."""
        backend = resources.backend
        return self._replace_blocks(lambda span: backend.upload_block(compute_rows, span.range_indices), resources)

    def replace_columns(self, vectors: list[StoredArray], resources: Resources) -> FactorMatrix:
        """Return the matrix whose columns are `vectors`."""
        # Each row block reads a slice of every vector, so the vectors are cached locally.
        vectors = resources.threads.run(resources.create_local_store(STORE_MEMORY_FRACTION).cache_array, vectors)

        def gather_rows(index: int) -> Array:
            start, stop = self.row_ranges[index]
            columns = concatenate_arrays([vector[start:stop] for vector in vectors], np.float32)
            return columns.reshape(len(vectors), -1).T

        return self.replace_rows(gather_rows, resources)

    def extend_rows(self, leading: FactorMatrix, transform: Array, resources: Resources) -> FactorMatrix:
        """Return the matrix whose first rows are `leading @ transform`, and whose other rows are zero."""
        quantized, dim = leading.quantize_product(transform, resources), transform.shape[1]

        def build_rows(span: BlockSpan) -> Any:
            values = quantized.values[span.rows, :dim] * quantized.scales[span.rows, None]
            rows = resources.backend.allocate_zeros((span.row_count, dim), np.float32)
            rows[: len(values)] = values
            return rows

        return self._replace_blocks(build_rows, resources)

    def quantize_product(self, transform: Array, resources: Resources) -> QuantizedMatrix:
        """Return `self @ transform` at one byte per element."""
        quantized: QuantizedMatrix = self.solver.allocate_quantized(self.row_count, transform.shape[1])
        transform = resources.backend.xp.asarray(transform.astype(np.float32))

        def quantize_block(span: BlockSpan) -> None:
            self.solver.store_quantized(quantized, span.rows.start, self._load_block(span) @ transform)

        list(resources.backend.map_blocks(quantize_block, self._list_spans(resources)))
        return quantized

    def multiply_targets(self, other: FactorMatrix, transform: Array, resources: Resources) -> FactorMatrix:
        """Return `targets[:, :n] @ diag(other.background_weights) @ other @ transform`, for n rows of `other`."""
        fixed = other.quantize_product(transform, resources)
        fixed = fixed._replace(scales=fixed.scales * other.background_weights)

        def multiply_block(span: BlockSpan) -> Any:
            rows = resources.backend.allocate_zeros((span.row_count, fixed.values.shape[1]), np.float32)
            self.solver.multiply_rows(span.ranges, fixed, rows)
            return rows[:, : transform.shape[1]]

        return self._replace_blocks(multiply_block, resources)

    def solve_least_squares(
        self, other: FactorMatrix, core: Array, resources: Resources, relaxation: float = 1
    ) -> FactorMatrix:
        """Return the factors after one least-squares update with `other` fixed, its step multiplied by `relaxation`.

        The current model is `self @ core @ other.T`. The updated one is `result @ other.gram_factor.inverse @ other.T`.
        """
        fixed, dim = other.quantize_product(other.gram_factor.inverse.T, resources), len(core)
        backend = resources.backend
        transform = backend.xp.asarray((core @ other.gram_factor.matrix).astype(np.float32))

        def solve_block(span: BlockSpan) -> Any:
            rows = backend.allocate_zeros((span.row_count, fixed.values.shape[1]), np.float32)
            backend.xp.matmul(self._load_block(span), transform, out=rows[:, :dim])
            backgrounds = self.background_weights[span.rows], other.background_weights
            self.solver.solve_rows(span.ranges, fixed, backgrounds, relaxation, rows)
            return rows[:, :dim]

        return self._replace_blocks(solve_block, resources)

    def rotate_columns(self, rotation: Array, resources: Resources) -> list[list[StoredArray]]:
        """Return each column of `whitened rows @ rotation` on the host, as a list with one slice per block."""
        backend, store = resources.backend, resources.create_local_store(STORE_MEMORY_FRACTION)
        transform = backend.xp.asarray((self.gram_factor.inverse.T @ rotation).T.astype(np.float32))
        slices = backend.map_blocks(
            lambda block: backend.download_rows(transform @ load_array(block).T, store), self.blocks
        )
        return [list(column) for column in zip(*slices, strict=True)]

    def _list_spans(self, resources: Resources) -> list[BlockSpan]:
        step, indices = resources.backend.ranges_per_block, range(len(self.row_ranges))
        return [
            BlockSpan(first // step, indices[first : first + step], self.row_ranges[first : first + step])
            for first in indices[::step]
        ]

    def _load_block(self, span: BlockSpan) -> Any:
        return load_array(self.blocks[span.block_index])

    def _replace_blocks(self, compute_block: Callable[[BlockSpan], Any], resources: Resources) -> FactorMatrix:
        backend, store = resources.backend, resources.create_local_store(STORE_MEMORY_FRACTION)

        def build_block(span: BlockSpan) -> tuple[Any, Array]:
            rows = compute_block(span)
            weighted = rows * backend.xp.sqrt(self.background_weights[span.rows, None])
            return backend.retain_block(rows, store), backend.to_host(weighted.T @ weighted)

        blocks, gram, spans = [], np.empty(0), self._list_spans(resources)
        with Progress("fitting", len(spans), "blocks") as progress:
            for block, block_gram in backend.map_blocks(build_block, spans):
                blocks.append(block)
                gram = np.add(gram, block_gram, out=gram) if gram.size else block_gram.astype(np.float64)
                progress.advance(1)
        return replace(self, blocks=blocks, gram=gram)


def check_device_memory(shape: tuple[int, int], dim: int, resources: Resources) -> None:
    """Raise if the backend has its own memory, and the factors of a fit in `dim` dimensions do not fit in it."""
    backend, dim = resources.backend, min(dim, *shape)
    block_rows = min(BLOCK_ROWS * backend.ranges_per_block, max(shape))
    # An update holds both factors, the new one and the fixed one as int8.
    size = dim * (np.dtype(np.float32).itemsize * (sum(shape) + max(shape) + BLOCK_COPIES * block_rows) + max(shape))
    backend.check_dense_memory(size, f"a weighted fit of {shape[0]:,} by {shape[1]:,}", is_reserved=True)


def _partition_rows(indptr: Array) -> RowRanges:
    return csr.partition_by_size(np.diff(indptr) + BLOCK_NNZ // BLOCK_ROWS, BLOCK_NNZ)
