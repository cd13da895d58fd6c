"""The CUDA backend: CuPy arrays, and the product of a sparse matrix and a dense vector block."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ngram2vec.backends import cuda_kernels
from ngram2vec.backends.cuda_kernels import RowSegments
from ngram2vec.backends.cuda_row_solver import CudaRowSolver
from ngram2vec.core import csr
from ngram2vec.core.csr import RowIndex, StoredCsrBlock
from ngram2vec.runtime import Array
from ngram2vec.runtime.backend import Backend, Product, RowSolver
from ngram2vec.runtime.errors import Error, import_extra
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.store import Store, StoredArray

GPU_MEMORY_FACTOR = 2  # GPU bytes required per byte of dense arrays; the remainder is for temporaries and matrices.
GPU_MEMORY_REMEDY = "free GPU memory, select another GPU with CUDA_VISIBLE_DEVICES, or use \0--device cpu"
TARGETS_MEMORY_FRACTION = 0.25  # Fraction of the free GPU memory, for the targets and again for their transpose.
UPLOAD_NNZ = 1 << 25
ENTRY_BYTES, ROW_BYTES = 16, 32  # GPU bytes per entry and per row, including the amortized segment arrays.


class CudaBackend(Backend):
    vector_block_size = 16
    uses_host_memory = False
    ranges_per_block = 32

    @functools.cached_property
    def xp(self) -> Any:
        return import_extra("cupy", "\0--device cuda", "run `pip install cupy-cuda12x`")

    def check_available(self) -> None:
        runtime = self.xp.cuda.runtime
        try:
            device_count, cause = runtime.getDeviceCount(), "none is visible"
        except RuntimeError as error:  # CuPy also raises CUDARuntimeError if the driver is missing.
            device_count, cause = 0, str(error)
        if not device_count:
            raise Error(f"\0--device cuda found CuPy but no CUDA GPU ({cause}); use \0--device cpu")
        try:  # CuPy loads NVRTC and cuBLAS lazily, and its wheels do not include them.
            with self.translate_errors():
                matrix = self.allocate_zeros((2, 2), np.float32)
                matrix += 1  # CuPy compiles elementwise operations with NVRTC.
                self.to_host(matrix @ matrix)
        except Error:
            raise
        except Exception as error:  # Each library raises its own exception types.
            remedy = "install the CUDA toolkit's NVRTC and cuBLAS, or use \0--device cpu"
            remedy = GPU_MEMORY_REMEDY if re.search("out of memory|ALLOC_FAILED", str(error)) else remedy
            raise Error(f"CuPy cannot compute on the GPU ({error}); {remedy}") from None

    def allocate_zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        return self.xp.zeros(shape, dtype)

    def to_host(self, array: Any) -> Array:
        return np.asarray(self.xp.asnumpy(array))

    def multiply_slices(self, left: Any, right: Any) -> Any:
        """Multiply in 2-D, because CuPy copies the operands of a 3-D product."""
        return (left[0] @ (right[0] if right.ndim == 3 else right))[None]

    def _get_free_bytes(self) -> int:
        pool = self.xp.get_default_memory_pool()
        pool.free_all_blocks()
        free_bytes = int(self.xp.cuda.runtime.memGetInfo()[0])
        limit = int(pool.get_limit())  # This is CUPY_GPU_MEMORY_LIMIT, or 0 if that is unset.
        return min(free_bytes, limit - int(pool.used_bytes())) if limit else free_bytes

    def check_dense_memory(self, size: int, purpose: str, is_reserved: bool) -> int:
        if (free_bytes := self._get_free_bytes()) < GPU_MEMORY_FACTOR * size:
            sizes = f"{free_bytes / 1e9:.2g} GB free, {GPU_MEMORY_FACTOR * size / 1e9:.2g} GB required"
            raise Error(f"insufficient GPU memory for {purpose}: {sizes}; {GPU_MEMORY_REMEDY}")
        return free_bytes // GPU_MEMORY_FACTOR

    @contextlib.contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except self.xp.cuda.memory.OutOfMemoryError:  # This MemoryError would be reported as a host error.
            raise Error(f"the GPU ran out of memory; {GPU_MEMORY_REMEDY}") from None

    def count_slices(self, length: int) -> int:
        return 1

    def subtract_projection(self, basis: Any, start: int, stop: int, block: Any, partitions: list[slice]) -> Array:
        vectors, target = basis[0, start:stop], block[0]
        factors = vectors @ target
        target -= vectors.T @ factors
        return self.to_host(factors).astype(np.float64)

    def build_products(self, matrices: list[list[StoredCsrBlock]], dense_bytes: int) -> list[Product]:
        """Give dense arrays priority, because a matrix can be streamed. The upload buffer counts as one more matrix."""
        free_bytes = self._get_free_bytes()
        matrix_bytes = min(max(free_bytes - GPU_MEMORY_FACTOR * dense_bytes, 0), free_bytes // 2) // (len(matrices) + 1)
        upload_nnz = min(matrix_bytes // (2 * ENTRY_BYTES), self.resources.get_block_size(ENTRY_BYTES, UPLOAD_NNZ))
        return [CudaProduct.from_blocks(matrix, self, matrix_bytes, upload_nnz) for matrix in matrices]

    def build_row_solver(self, targets: RowIndex) -> RowSolver:
        return CudaRowSolver(self, targets, int(TARGETS_MEMORY_FRACTION * self._get_free_bytes()))

    def map_blocks[Item, Result](self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Run the tasks in this thread, because one block occupies the whole GPU."""
        return map(task, items)

    def upload_block(self, compute_rows: Callable[[int], Array], indices: range) -> Any:
        parts = self.resources.threads.run(lambda index: self.xp.asarray(compute_rows(index)), indices)
        return self.xp.concatenate(parts)

    def retain_block(self, block: Any, store: Store) -> Any:
        return block.copy()  # `block` may be a view of a padded array.

    def download_rows(self, block: Any, store: Store) -> list[StoredArray]:
        step = -(-len(block) // self.ranges_per_block)  # Each part then takes the host memory of one row range.
        parts = self.resources.threads.run(
            lambda first: store.put(self.to_host(block[first : first + step]))[0], range(0, len(block), step)
        )
        return [part[row : row + 1] for part in parts for row in range(len(part))]


@dataclass(frozen=True)
class CudaProduct:
    """A `Product` that keeps `resident` batches in GPU memory and uploads `streamed` batches on every call."""

    backend: CudaBackend
    resident: list[tuple[RowSegments, RowSegments]]
    streamed: list[list[StoredCsrBlock]]

    @classmethod
    def from_blocks(
        cls, matrix: list[StoredCsrBlock], backend: CudaBackend, available_bytes: int, upload_nnz: int
    ) -> CudaProduct:
        """Upload up to `available_bytes` of `matrix`, in batches of about `upload_nnz` entries."""
        product = cls(backend, [], [])
        for batch in batch_by_size(matrix, lambda block: block.nnz, upload_nnz):
            available_bytes -= sum(ENTRY_BYTES * block.nnz + ROW_BYTES * len(block.rows) for block in batch)
            if available_bytes >= 0:
                product.resident.append(product._upload_batch(batch))
            else:
                product.streamed.append(batch)
        return product

    def __call__(self, vector_block: Any, product: Any) -> None:
        for passes in self.resident:
            self._multiply_batch(passes, vector_block, product)
        for batch in self.streamed:
            self._multiply_batch(self._upload_batch(batch), vector_block, product)

    def _upload_batch(self, batch: list[StoredCsrBlock]) -> tuple[RowSegments, RowSegments]:
        block = csr.concatenate_blocks(batch)
        starts, row_pass = cuda_kernels.split_rows(block.rows, block.sizes)
        segment_pass, upload = (starts, row_pass.columns, block.columns, block.values), self.backend.xp.asarray
        return RowSegments(*map(upload, segment_pass)), RowSegments(*map(upload, row_pass))

    def _multiply_batch(self, passes: tuple[RowSegments, RowSegments], vector_block: Any, product: Any) -> None:
        xp, width = self.backend.xp, vector_block.shape[1]
        sums = xp.empty((len(passes[0].targets), width), vector_block.dtype)
        cuda_kernels.sum_segments(xp, passes[0], vector_block, sums)
        cuda_kernels.sum_segments(xp, passes[1], sums, product)
