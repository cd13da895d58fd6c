"""Storage and dense linear algebra for the orthonormal Lanczos basis.

Vectors are split into fixed-length slices. Each thread runs single-threaded BLAS on its partition of the slices, and
the results are summed in slice order. A GPU uses a single slice.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources


class OrthonormalBasis:
    """Basis vectors on a device. Blocks come from `allocate_block`; coefficients are float64 host arrays."""

    def __init__(self, length: int, capacity: int, dtype: DTypeLike, resources: Resources) -> None:
        self.length = length
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self._backend = backend = resources.backend
        self.width = backend.vector_block_size
        slice_count = backend.count_slices(length)
        self._slice_shape = slice_count, -(-length // (slice_count * self.width)) * self.width
        self._vectors = backend.allocate_zeros((slice_count, capacity, self._slice_shape[1]), dtype)
        bounds = np.linspace(0, slice_count, min(slice_count, resources.jobs) + 1).astype(int)
        self._partitions = [slice(start, stop) for start, stop in pairwise(bounds)]

    def allocate_block(self) -> Any:
        """Return a zero block of `width` columns. Rows beyond `length` are padding and must remain zero."""
        return self._backend.allocate_zeros((self._slice_shape[0] * self._slice_shape[1], self.width), self.dtype)

    def read_block(self, start: int, block: Any) -> None:
        vectors, target = self._vectors[:, start : start + self.width], self._split_slices(block)

        def read_partition(partition: slice) -> None:
            target[partition, :, : vectors.shape[1]] = vectors[partition].swapaxes(1, 2)

        self._map_partitions(read_partition)

    def write_block(self, start: int, block: Any) -> None:
        def write_partition(partition: slice) -> None:
            self._vectors[partition, start : start + self.width] = self._split_slices(block)[partition].swapaxes(1, 2)

        self._map_partitions(write_partition)

    def orthogonalize_block(self, block: Any, start: int, stop: int) -> Array:
        """Subtract from `block` its projection on basis vectors `start:stop`, and return the coefficients."""
        if start == stop:
            return np.zeros((0, self.width))
        sliced = self._split_slices(block)
        return self._backend.subtract_projection(self._vectors, start, stop, sliced, self._partitions)

    def compute_gram(self, block: Any) -> Array:
        sliced = self._split_slices(block)
        parts = self._map_partitions(
            lambda partition: self._backend.multiply_slices(sliced[partition].swapaxes(1, 2), sliced[partition])
        )
        return np.concatenate([self._backend.to_host(part) for part in parts]).sum(0, np.float64)

    def transform_block(self, block: Any, transform: Array) -> None:
        sliced, factors = self._split_slices(block), self._to_device(transform)

        def transform_partition(partition: slice) -> None:
            sliced[partition] = self._backend.multiply_slices(sliced[partition], factors)

        self._map_partitions(transform_partition)

    def randomize_columns(self, block: Any, columns: Array, generator: np.random.Generator) -> None:
        """Fill `columns` with uniform noise, generated on the host so that it is identical on every device."""
        samples = generator.random((self.length, len(columns)), np.float32) - np.float32(0.5)
        samples *= np.float32((12 / self.length) ** 0.5)  # the expected norm of each column is 1
        block[: self.length, self._backend.xp.asarray(columns)] = self._to_device(samples)

    def rotate_vectors(self, rotation: Array, tail_count: int, start: int = 0) -> None:
        """Replace the vectors from index `start` by `vectors @ rotation`, followed by the next `tail_count` vectors."""
        (old_count, new_count), factors = rotation.shape, self._to_device(rotation.T)

        def rotate_partition(partition: slice) -> None:
            for vectors in self._vectors[partition, start:]:
                vectors[:new_count] = factors @ vectors[:old_count]
                vectors[new_count : new_count + tail_count] = vectors[old_count : old_count + tail_count].copy()

        self._map_partitions(rotate_partition)

    def _split_slices(self, block: Any) -> Any:
        return block.reshape(*self._slice_shape, self.width)

    def _to_device(self, array: Array) -> Any:
        return self._backend.xp.asarray(np.ascontiguousarray(array, self.dtype))

    def _map_partitions(self, task: Callable[[slice], Any]) -> list[Any]:
        if len(self._partitions) == 1:
            return [task(self._partitions[0])]
        return self._backend.resources.threads.run(task, self._partitions)
