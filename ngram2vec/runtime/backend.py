"""The interface between the stages and the hardware. The package `backends` implements it for CPU, CUDA and Dask.

A backend is a lightweight view of one `Resources`, created by `resources.backend`. The defaults here run tasks in
this process; subclasses provide the linear algebra.
"""

import abc
import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from numpy.typing import DTypeLike

from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.store import Store, StoredArray
lazy from ngram2vec.runtime.resources import Resources

# Called as `multiply(vector_block, product)`. It overwrites only the rows of `product` where the matrix has entries.
type Product = Callable[[Any, Any], None]
type RowRanges = list[tuple[int, int]]  # The consecutive (start, stop) ranges of rows that form one block.


class RowSolver(abc.ABC):
    """The operations of the weighted fit on the rows of one sparse matrix of targets; see `kernels.als`.

    Dense arguments are arrays of the backend. `rows` is float32, with a row for each row in `ranges` and the padded
    width of `fixed`.
    """

    @abc.abstractmethod
    def allocate_quantized(self, row_count: int, dim: int) -> Any:
        """Return a `QuantizedMatrix` of zeros, padded as the other methods require of `fixed`."""

    @abc.abstractmethod
    def store_quantized(self, matrix: Any, start: int, rows: Any) -> None:
        """Quantize the unpadded `rows` into `matrix`, beginning at row `start`."""

    @abc.abstractmethod
    def multiply_rows(self, ranges: RowRanges, fixed: Any, rows: Any) -> None:
        """Set the zeroed `rows` to `targets[ranges, :n] @ fixed`, where n is the number of rows of `fixed`."""

    @abc.abstractmethod
    def solve_rows(
        self, ranges: RowRanges, fixed: Any, backgrounds: tuple[Any, Any], relaxation: float, rows: Any
    ) -> None:
        """Move `rows` toward their optimum. `backgrounds` has the weights of `rows` and of all columns."""


class Backend(abc.ABC):
    xp: Any  # The array module of dense arrays.
    vector_block_size: int  # The number of columns in the dense operand of a `Product`.
    uses_host_memory = True  # Whether dense arrays count against the memory budget.
    is_distributed = False  # Whether tasks run in other processes, which share only a file system with this one.
    max_task_count = 128  # The number of tasks into which a matrix is split, if memory allows.
    ranges_per_block = 1  # The number of cache-sized row ranges in a block of the weighted fit.

    def __init__(self, resources: Resources) -> None:
        self.resources = resources

    def check_available(self) -> None:  # noqa: B027
        """Raise `Error` if a required library or device is missing."""

    # Execution. Functions, arguments and results must be picklable, and large results must be in a store.

    def call[Result](self, stage: Callable[..., Result], *arguments: object) -> Result:
        """Return `stage(*arguments, resources)`, with the resources of the process that runs it."""
        return stage(*arguments, self.resources)

    def map[Item, Result](self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `task(item)` for each item in order. Each task uses one thread."""
        return self.resources.threads.map(task, items)

    def map_stage[Item, Result](self, stage: Callable[..., Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `call(stage, item)` for each item in order."""
        return (self.call(stage, item) for item in items)

    def partition_input[Input](self, whole: Input, split: Callable[[int], list[Input]]) -> list[Input]:
        """Return the items for `map_stage`: `[whole]` in this process, or else `split(worker_count)`."""
        return [whole]

    def resolve_path(self, path: PathLike) -> PathLike:
        """Return the path by which a stage can open `path`."""
        return path

    def create_store(self) -> Store:
        """Return a store that every task can read."""
        return self.resources.create_local_store()

    # Linear algebra. A sliced array has the shape (slice_count, ..., ...), with one part of each vector per slice.

    def translate_errors(self) -> contextlib.AbstractContextManager[None]:
        """Return a context manager that converts the array module's exceptions to `Error`."""
        return contextlib.nullcontext()

    @abc.abstractmethod
    def allocate_zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Any: ...

    @abc.abstractmethod
    def to_host(self, array: Any) -> Array: ...

    @abc.abstractmethod
    def check_dense_memory(self, size: int, purpose: str, is_reserved: bool) -> int:
        """Return the bytes available to dense arrays, or raise if `size` bytes do not fit.

        `is_reserved` states that the caller accounts for `size` in the host's budget.
        """

    @abc.abstractmethod
    def count_slices(self, length: int) -> int:
        """Return the number of slices for vectors of `length` elements."""

    @abc.abstractmethod
    def multiply_slices(self, left: Any, right: Any) -> Any:
        """Return `left[i] @ right[i]` for each slice i, or `left[i] @ right` if `right` is 2-D."""

    @abc.abstractmethod
    def subtract_projection(self, basis: Any, start: int, stop: int, block: Any, partitions: list[slice]) -> Array:
        """Subtract from the sliced `block` its projection on `basis[:, start:stop]`, and return float64 coefficients.

        `partitions` assigns the slices to threads.
        """

    @abc.abstractmethod
    def build_products(self, matrices: list[Any], dense_bytes: int) -> list[Product]:
        """Return a `Product` for each list of `StoredCsrBlock`, leaving memory for `dense_bytes` of dense arrays."""

    # The weighted fit. A block is a dense array of this backend, or a `StoredArray` of one.

    @abc.abstractmethod
    def build_row_solver(self, targets: Any) -> RowSolver:
        """Return the solver for the `RowIndex` of a matrix of packed targets."""

    @abc.abstractmethod
    def map_blocks[Item, Result](self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `task(item)` for each item in order, where each task computes with one block."""

    @abc.abstractmethod
    def upload_block(self, compute_rows: Callable[[int], Array], indices: range) -> Any:
        """Return the block that stacks the host arrays `compute_rows(i)` for up to `ranges_per_block` indices."""

    @abc.abstractmethod
    def retain_block(self, block: Any, store: Store) -> Any:
        """Return `block` in the form in which it is kept between passes. A host array goes into `store`."""

    @abc.abstractmethod
    def download_rows(self, block: Any, store: Store) -> list[StoredArray]:
        """Put `block` in `store`, and return each row as an array of the shape (1, n)."""
