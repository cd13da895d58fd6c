"""The Dask backend, and the `Cluster` resources that select it.

In a sparse product, each worker keeps a partition of the rows, so only vector blocks and products are transferred.
"""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, cast

import numpy as np

from ngram2vec.backends.cpu import CpuBackend, build_cpu_product
from ngram2vec.backends.dask_connection import DaskConnection, import_dask
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.runtime import Array, PathLike, inputs, outputs
from ngram2vec.runtime.backend import Product
from ngram2vec.runtime.blas import allocate_aligned_zeros
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.scratch import create_scratch_directory
from ngram2vec.runtime.store import FileArray, SharedStore, Store, load_array

TASKS_PER_WORKER = 8  # Per worker thread. A task has milliseconds of overhead.
RESIDENT_MEMORY_FRACTION = 0.25  # Fraction of a worker's memory; it also stores a partition of the transpose.
RESIDENT_ENTRY_BYTES = 8


class Cluster(Resources):
    """`Resources` that run tasks on a Dask cluster.

    Use it as a context manager, and pass it as `resources`. Entering the block connects to the scheduler and waits for
    a worker. Results of the stages can be read until the block exits. Every node requires the same ngram2vec version,
    and the same paths for inputs, outputs and `tmp_dir`.

    Parameters
    ----------
    scheduler : str
        Address of the scheduler, such as "tcp://host:8786", or the path of a scheduler file.
    jobs : int, optional
        Number of threads in this process, as in `Resources`.
    memory_size : float or str, optional
        Memory budget of this process and of each worker process, as in `Resources`. A worker uses at most 3/4 of its
        Dask memory limit, and by default half.
    tmp_dir : str or path-like, optional
        Directory on a shared file system for spill files. The default is the current directory.
    **options
        Other keyword arguments of `Resources`.

    Raises
    ------
    UsageError
        If an argument is invalid.
    BudgetError
        If `memory_size` is below the minimum for any job.
    Error
        If `distributed` is not installed. On entering the block, if the scheduler is unreachable, no worker joins
        within 10 minutes, a node has a different ngram2vec version, or a worker cannot access `tmp_dir`.

    Examples
    --------
    >>> with ngram2vec.Cluster("dask.json", tmp_dir="/shared/tmp") as cluster:  # doctest: +SKIP
    ...     vectors = ngram2vec.embed("/shared/corpus.txt", resources=cluster)
    """

    def __init__(
        self,
        scheduler: str,
        jobs: int | None = None,
        memory_size: float | str | None = None,
        tmp_dir: PathLike | None = None,
        **options: Any,
    ) -> None:
        super().__init__(jobs, memory_size, tmp_dir or os.curdir, **options)
        self._scheduler = os.fspath(scheduler)
        self._worker_budget = None if memory_size is None else self.budget
        import_dask()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self.tmp_dir = os.fspath(stack.enter_context(create_scratch_directory(self.tmp_dir)))
            connection = DaskConnection(self._scheduler, self.tmp_dir, self._worker_budget, self.max_chunk_size)
            self.backend_factory = functools.partial(DaskBackend, stack.enter_context(connection))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _set_device(self, device: str) -> None:
        if device != "cpu":
            raise UsageError("\0--scheduler runs on CPUs; omit \0--device")
        super()._set_device(device)


class DaskBackend(CpuBackend):
    """Runs stages, tasks and sparse products on the workers. Dense arrays stay on the client's CPU."""

    is_distributed = True

    def __init__(self, connection: DaskConnection, resources: Resources) -> None:
        super().__init__(resources)
        self._connection, self.max_task_count = connection, TASKS_PER_WORKER * connection.thread_count

    def call[Result](self, stage: Callable[..., Result], *arguments: object) -> Result:
        future = self._connection.submit(functools.partial(stage, *arguments))
        return cast(Result, self._connection.wait_for_result(future))

    def map[Item, Result](self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self.map_stage(functools.partial(_call_without_resources, task), items)

    def map_stage[Item, Result](self, stage: Callable[..., Result], items: Iterable[Item]) -> Iterator[Result]:
        return self._connection.iter_results(self._connection.submit(functools.partial(stage, item)) for item in items)

    def partition_input[Input](self, whole: Input, split: Callable[[int], list[Input]]) -> list[Input]:
        return split(self._connection.thread_count)

    def resolve_path(self, path: PathLike) -> str:
        if outputs.is_stream(path) or (os.path.exists(path) and inputs.is_pipe(path)):
            raise UsageError(f"\0--scheduler needs files that the workers can open, not the pipe {path}")
        return os.path.abspath(path)

    def create_store(self) -> Store:
        return SharedStore(self.resources.tmp_dir)

    def build_products(self, matrices: list[list[StoredCsrBlock]], dense_bytes: int) -> list[Product]:
        return [_build_product(matrix, self._connection, self.create_store()) for matrix in matrices]


def _call_without_resources[Item, Result](task: Callable[[Item], Result], item: Item, _: Resources) -> Result:
    return task(item)


def _build_product(matrix: list[StoredCsrBlock], workers: DaskConnection, store: Store) -> Product:
    """Return a `Product` for `matrix`. If a worker dies, another reloads its partition from the shared files."""
    partition_nnz = math.ceil(sum(block.nnz for block in matrix) / workers.thread_count)
    partitions = list(batch_by_size(matrix, lambda block: block.nnz, partition_nnz))
    row_ranges = [
        slice(int(load_array(partition[0].rows[:1])[0]), int(load_array(partition[-1].rows[-1:])[0]) + 1)
        for partition in partitions
    ]
    partition_futures = [
        workers.submit(functools.partial(_load_partition, partition, rows.start))
        for partition, rows in zip(partitions, row_ranges, strict=True)
    ]

    def compute_product(vector_block: Array, product: Array) -> None:
        (shared_block,) = store.put(vector_block)  # Workers read this file, which bypasses the scheduler.
        assert isinstance(shared_block, FileArray) and isinstance(shared_block.file, str)
        futures = [
            workers.submit(functools.partial(_multiply_partition, shared_block, rows.stop - rows.start), future)
            for future, rows in zip(partition_futures, row_ranges, strict=True)
        ]
        for rows, result in zip(row_ranges, workers.iter_results(futures), strict=True):
            product[rows] = result
        os.unlink(shared_block.file)

    return compute_product


def _load_partition(partition: list[StoredCsrBlock], first_row: int, resources: Resources) -> list[StoredCsrBlock]:
    """Return `partition` with row indices relative to `first_row`, loading as many blocks as fit into memory."""
    available_bytes, blocks = int(resources.available_bytes * RESIDENT_MEMORY_FRACTION), []
    for block in partition:
        available_bytes -= RESIDENT_ENTRY_BYTES * block.nnz
        resident = StoredCsrBlock(*block.load()) if available_bytes >= 0 else block
        blocks.append(resident._replace(rows=load_array(resident.rows) - np.int32(first_row)))
    return blocks


def _multiply_partition(
    shared_block: FileArray, row_count: int, partition: list[StoredCsrBlock], resources: Resources
) -> Array:
    vector_block = allocate_aligned_zeros(shared_block.shape, shared_block.dtype)
    product = allocate_aligned_zeros((row_count, shared_block.shape[1]), shared_block.dtype)
    shared_block.read_into(vector_block)
    build_cpu_product(partition, resources)(vector_block, product)
    return product
