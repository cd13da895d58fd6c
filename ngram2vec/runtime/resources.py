"""The threads, memory budget and spill directory of a job, and the accounting of reserved memory."""

import contextlib
import copy
import functools
import math
import numbers
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self, cast

from ngram2vec.runtime import PathLike, executor, machine
from ngram2vec.runtime.backend import Backend
from ngram2vec.runtime.errors import BudgetError, UsageError, check_choice, validate_integer
from ngram2vec.runtime.executor import ThreadPool
from ngram2vec.runtime.store import Store

MB = 10**6
GB = 10**9
PROGRAM_BYTES = 230 * MB  # The interpreter, its libraries and the JIT compiler that a first run loads.
MIN_WORKSPACE_BYTES = 64 * MB
THREAD_BYTES = 16 * MB
MAX_JOBS = 4096
# Available memory is split equally among running tasks, the block being assembled, an input and an output store.
MEMORY_PARTITIONS = 4
QUEUED_TASKS = 2  # In addition to the running tasks, one is being prepared and one result is being consumed.
CHUNKS_PER_BLOCK, CHUNKS_PER_STORE = 16, 64  # Block and store capacities, as multiples of `max_chunk_size`.
# Backends depend on the layers above this one, so they are registered by name and imported on first use.
DEVICE_BACKENDS = {"cpu": "ngram2vec.backends.cpu:CpuBackend", "cuda": "ngram2vec.backends.cuda:CudaBackend"}


class Reservation(NamedTuple):
    purpose: str
    size: int
    is_elastic: bool  # Whether `size` can grow with the budget, as the in-memory part of a store does.


@dataclass(init=False)
class Resources:
    """Limits on the threads, memory and temporary storage of a job. Counts do not depend on them.

    Every stage accepts an instance as `resources`. It holds no threads, so it can be pickled and used after a fork.

    Parameters
    ----------
    jobs : int, optional
        Number of threads. None and -1 mean all available CPUs, -2 all but one, and so on.
    memory_size : float or str, optional
        Memory budget, as a number of GB or a string such as "500M" or "2GiB". The default is half of the memory
        that the machine, cgroups, SLURM and `ulimit` allow.
    tmp_dir : str or path-like, optional
        Directory for spill files. The default is $TMPDIR, or else a disk-backed system temporary directory.
    device : {"cpu", "cuda"}, default "cpu"
        The device for the SVD, the weighted fit and searches. `"cuda"` requires CuPy.
    max_chunk_size : int, optional
        Limit on the number of items in a task; the limits of blocks and stores are proportional to it. Tests use
        small values, so that small inputs cross chunk boundaries and spill. Unlimited by default.

    Attributes
    ----------
    jobs : int
        Number of threads, reduced if the requested number does not fit in the budget.
    budget : int
        Memory budget in bytes.
    tmp_dir : str
        Directory for spill files.
    device : str
        The selected device.

    Raises
    ------
    UsageError
        If `jobs`, `memory_size` or `device` is invalid, or `tmp_dir` is not a writable directory.
    BudgetError
        If `memory_size` is below the minimum for any job, about 0.3 GB.
    Error
        If `device` is `"cuda"`, and CuPy or a usable GPU is missing.

    Examples
    --------
    >>> resources = ngram2vec.Resources(jobs=2, memory_size="500M")
    >>> resources.budget
    500000000
    >>> ngram2vec.embed("corpus.txt", dim=8, resources=resources).vector_size
    8
    """

    jobs: int
    budget: int
    tmp_dir: str
    device: str
    max_chunk_size: int
    reservations: tuple[Reservation, ...] = ()
    backend_factory: Callable[[Resources], Backend] | None = None  # If set, it overrides the backend of `device`.

    def __init__(
        self,
        jobs: int | None = None,
        memory_size: float | str | None = None,
        tmp_dir: PathLike | None = None,
        *,
        device: str = "cpu",
        max_chunk_size: int = sys.maxsize,
    ) -> None:
        jobs = _resolve_jobs(jobs)
        min_budget = PROGRAM_BYTES + MIN_WORKSPACE_BYTES
        self.budget = (
            max(machine.get_memory_limit() // 2, min_budget) if memory_size is None else _parse_memory_size(memory_size)
        )
        self.tmp_dir = os.fspath(tmp_dir or machine.find_spill_directory())
        if tmp_dir and not (os.path.isdir(tmp_dir) and os.access(tmp_dir, os.W_OK)):
            raise UsageError(f"\0--tmp_dir {self.tmp_dir} is not a writable directory")
        self.max_chunk_size = max_chunk_size
        self.check_memory(0, "any job")
        self.jobs = min(jobs, self.available_bytes // THREAD_BYTES, machine.get_thread_limit())
        self._set_device(device)

    @property
    def threads(self) -> ThreadPool:
        return executor.get_thread_pool(self.jobs)

    @property
    def backend(self) -> Backend:
        return (self.backend_factory or _import_backend(self.device))(self)

    def with_device(self, device: str | None) -> Resources:
        """Return these resources with `device` selected. None keeps the current device."""
        if device is None or device == self.device:
            return self
        result = copy.copy(self)
        result._set_device(device)
        return result

    def _set_device(self, device: str) -> None:
        check_choice("\0--device", device, DEVICE_BACKENDS)
        self.device = device
        self.backend.check_available()

    def copy_without_cluster(self) -> Resources:
        """Return a plain `Resources` without the cluster connection, which a result can retain."""
        result = Resources.__new__(Resources)
        result.jobs, result.budget, result.tmp_dir = self.jobs, self.budget, self.tmp_dir
        result.device, result.max_chunk_size, result.reservations = self.device, self.max_chunk_size, self.reservations
        return result

    @property
    def available_bytes(self) -> int:
        return max(
            self.budget - PROGRAM_BYTES - sum(reservation.size for reservation in self.reservations),
            MIN_WORKSPACE_BYTES,
        )

    def check_memory(self, size: int, purpose: str) -> None:
        """Raise `InsufficientMemoryError` unless `size` bytes fit in addition to the existing reservations."""
        required_bytes = sum(reservation.size for reservation in self.reservations) + size + MIN_WORKSPACE_BYTES
        if (
            self.budget < PROGRAM_BYTES + MIN_WORKSPACE_BYTES + size
            or size + MIN_WORKSPACE_BYTES > self.available_bytes
        ):
            has_elastic = any(reservation.is_elastic for reservation in self.reservations)
            # Elastic reservations take at most half of the budget, so twice the requirement is sufficient.
            raise InsufficientMemoryError(self.budget, purpose, 2 * required_bytes if has_elastic else required_bytes)

    def reserve(self, size: int, purpose: str, per_thread: int = 0) -> Resources:
        """Return a copy with `size` bytes reserved, plus `per_thread` bytes per thread. `jobs` is reduced to fit."""
        self.check_memory(size + per_thread, purpose)
        remaining = self._add_reservation(Reservation(purpose, size, is_elastic=False))
        remaining.jobs = min(self.jobs, remaining.available_bytes // THREAD_BYTES)
        if not per_thread:
            return remaining
        thread_budget = min(remaining.available_bytes // 2, remaining.available_bytes - MIN_WORKSPACE_BYTES)
        remaining.jobs = max(1, min(remaining.jobs, thread_budget // per_thread))
        return remaining._add_reservation(Reservation(purpose, remaining.jobs * per_thread, is_elastic=True))

    def account_allocated(self, size: int) -> Resources:
        """Return a copy with `size` allocated bytes subtracted from the budget. Unlike `reserve`, this never raises."""
        return self._add_reservation(Reservation("loaded data", size, is_elastic=True))

    def _add_reservation(self, reservation: Reservation) -> Resources:
        remaining = copy.copy(self)
        remaining.reservations = (*self.reservations, reservation)
        return remaining

    def get_task_size(self, item_bytes: int, max_size: int) -> int:
        """Return the number of items per task, at most `max_size`, such that all pending tasks fit in one partition."""
        task_bytes = self.available_bytes // MEMORY_PARTITIONS // (self.jobs + QUEUED_TASKS)
        return max(1, min(max_size, self.max_chunk_size, task_bytes // item_bytes))

    def get_block_size(self, item_bytes: int, max_size: int) -> int:
        """Return the number of items per block, at most `max_size`, such that the block fits in one partition."""
        block_bytes = self.available_bytes // MEMORY_PARTITIONS
        return max(1, min(max_size, self.max_chunk_size * CHUNKS_PER_BLOCK, block_bytes // item_bytes))

    def create_store(self) -> Store:
        """Return a store that every task can read, including tasks on cluster workers."""
        return self.backend.create_store()

    def create_local_store(self, fraction: float = 1 / MEMORY_PARTITIONS) -> Store:
        """Return a store that keeps up to `fraction` of the available memory resident and spills the remainder."""
        return Store(min(int(self.available_bytes * fraction), self.max_chunk_size * CHUNKS_PER_STORE), self.tmp_dir)


class InsufficientMemoryError(BudgetError):
    """The budget is too small for `purpose`. `required_bytes` is a sufficient budget, excluding `PROGRAM_BYTES`."""

    def __init__(self, budget: int, purpose: str, required_bytes: int) -> None:
        required_gb = math.ceil((PROGRAM_BYTES + required_bytes) / GB * 10) / 10
        cause = f"a memory budget of {budget / GB:.3g} GB is insufficient for {purpose}"
        super().__init__(f"{cause}; use \0--memory_size {required_gb:g}")
        self.budget, self.purpose, self.required_bytes = budget, purpose, required_bytes

    def __reduce__(self) -> tuple[type[Self], tuple[int, str, int]]:
        return type(self), (self.budget, self.purpose, self.required_bytes)


@contextlib.contextmanager
def extend_memory_estimate(estimate_job_bytes: Callable[[], int]) -> Iterator[None]:
    """Raise the estimate of any `InsufficientMemoryError` in the block so that it covers the later steps too.

    `estimate_job_bytes` returns the requirement of the whole job. It is called only if the error occurs.
    """
    try:
        yield
    except InsufficientMemoryError as error:
        required_bytes = max(error.required_bytes, estimate_job_bytes() + MIN_WORKSPACE_BYTES)
        raise InsufficientMemoryError(error.budget, error.purpose, required_bytes) from None


@functools.cache
def _import_backend(device: str) -> type[Backend]:
    return cast(type[Backend], pkgutil.resolve_name(DEVICE_BACKENDS[device]))


def _resolve_jobs(jobs: int | None) -> int:
    """Return the number of threads. A negative `jobs` counts back from the number of CPUs, as in scikit-learn."""
    jobs = -1 if jobs is None else jobs
    if isinstance(jobs, numbers.Integral) and jobs < 0:
        return max(1, machine.get_cpu_limit() + 1 + int(jobs))
    return validate_integer("jobs", jobs, 1, MAX_JOBS)


def _parse_memory_size(size: float | str) -> int:
    text = str(size).strip().lower()
    match = re.fullmatch(r"(?P<number>\d+\.?\d*|\.\d+)(?: ?(?P<prefix>[kmgt])(?P<binary>i)?b?)?", text)
    if not match:
        raise UsageError(f"\0--memory_size must be a number of GB or a size such as 500M, not {size!r}")
    base = 1024 if match["binary"] else 1000
    power = "kmgt".index(match["prefix"] or "g") + 1
    return int(float(match["number"]) * base**power)
