"""The CPU backend: NumPy arrays, and compiled kernels on the local thread pool."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from ngram2vec.jit.primitives import SIMD_WIDTH
from ngram2vec.runtime import Array
from ngram2vec.runtime.backend import Backend, Product, RowRanges, RowSolver
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, StoredArray
lazy from ngram2vec.core import csr, quantization
lazy from ngram2vec.core.csr import RowIndex, StoredCsrBlock
lazy from ngram2vec.kernels import als, products
lazy from ngram2vec.kernels.quantized import QuantizedMatrix
lazy from ngram2vec.runtime.blas import allocate_aligned_zeros

TASKS_PER_THREAD = 8
MIN_TASK_NNZ = 1 << 15  # Below this, the scheduling overhead of a task exceeds its work.
SLICE_LENGTH = 512  # Keeps one slice of a vector block in the L1 cache.
DENSE_MEMORY_FRACTION = 0.75  # Fraction of the available memory; the remainder is for row blocks and results.


class CpuBackend(Backend):
    xp = np
    vector_block_size = SIMD_WIDTH

    def allocate_zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return allocate_aligned_zeros(shape, dtype)

    def to_host(self, array: Array) -> Array:
        return np.asarray(array)

    def check_dense_memory(self, size: int, purpose: str, is_reserved: bool) -> int:
        if not is_reserved:
            self.resources.check_memory(size, purpose)
        return int(self.resources.available_bytes * DENSE_MEMORY_FRACTION)

    def count_slices(self, length: int) -> int:
        return -(-length // SLICE_LENGTH)

    def multiply_slices(self, left: Array, right: Array) -> Array:
        return np.asarray(left @ right)

    def subtract_projection(self, basis: Array, start: int, stop: int, block: Array, partitions: list[slice]) -> Array:
        def project_partition(partition: slice) -> Array:
            parts = np.empty((partition.stop - partition.start, stop - start, SIMD_WIDTH), block.dtype)
            products.project_vector_block(basis[partition], start, block[partition], parts)
            return parts

        threads = self.resources.threads
        coefficients: Array = np.concatenate(threads.run(project_partition, partitions)).sum(0, np.float64)
        factors = np.pad(-coefficients, ((0, (start - stop) % products.UNROLL), (0, 0))).astype(block.dtype)
        threads.run(lambda part: products.add_to_vector_block(basis[part], start, factors, block[part]), partitions)
        return coefficients

    def build_products(self, matrices: list[list[StoredCsrBlock]], dense_bytes: int) -> list[Product]:
        return [build_cpu_product(matrix, self.resources) for matrix in matrices]

    def build_row_solver(self, targets: RowIndex) -> RowSolver:
        return CpuRowSolver(targets)

    def map_blocks[Item, Result](self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self.resources.threads.map(task, items)

    def upload_block(self, compute_rows: Callable[[int], Array], indices: range) -> Array:
        (index,) = indices
        return compute_rows(index)

    def retain_block(self, block: Array, store: Store) -> StoredArray:
        return store.put(block)[0]

    def download_rows(self, block: Array, store: Store) -> list[StoredArray]:
        (stored,) = store.put(block)
        return [stored[row : row + 1] for row in range(len(stored))]


class CpuRowSolver(RowSolver):
    def __init__(self, targets: RowIndex) -> None:
        self._targets = targets

    def allocate_quantized(self, row_count: int, dim: int) -> QuantizedMatrix:
        return quantization.allocate_quantized(row_count, dim)

    def store_quantized(self, matrix: QuantizedMatrix, start: int, rows: Array) -> None:
        quantization.store_rows(matrix, start, rows)

    def multiply_rows(self, ranges: RowRanges, fixed: QuantizedMatrix, rows: Array) -> None:
        (row_range,) = ranges
        als.multiply_rows(fixed, self._targets.load_rows(*row_range), rows, np.empty(als.UNROLL, np.float32))

    def solve_rows(
        self,
        ranges: RowRanges,
        fixed: QuantizedMatrix,
        backgrounds: tuple[Array, Array],
        relaxation: float,
        rows: Array,
    ) -> None:
        (row_range,) = ranges
        _, sizes, columns, values = self._targets.load_rows(*row_range)
        problem = als.LeastSquaresBlock(sizes, columns, values, values.view(np.int32), *backgrounds)
        scratch, buffers = (allocate_aligned_zeros((2, rows.shape[1]), dtype) for dtype in (np.float32, np.int16))
        vectors = (als.Int16Vector(buffer, buffer.view(np.int32), np.zeros(1, np.float32)) for buffer in buffers)
        als.solve_rows(fixed, problem, float(relaxation), rows, scratch, *vectors)


def build_cpu_product(matrix: list[StoredCsrBlock], resources: Resources) -> Product:
    """Return a `Product` for `matrix`. Row blocks that are on disk are reread on every call."""
    task_nnz = sum(block.nnz for block in matrix) // (TASKS_PER_THREAD * resources.jobs) + MIN_TASK_NNZ
    parts = (part for block in matrix for part in csr.split_block(block, task_nnz))
    tasks = list(batch_by_size(parts, lambda part: part.nnz, task_nnz - task_nnz // TASKS_PER_THREAD))

    def compute_product(vector_block: Array, product: Array) -> None:
        def multiply_blocks(blocks: list[StoredCsrBlock]) -> None:
            for block in blocks:
                products.multiply_vector_block(block.load(), vector_block, product)

        resources.threads.run(multiply_blocks, tasks)

    return compute_product
