"""Task transport on Dask: the client connection, and the entry point that runs a task on a worker.

Connecting, scheduler requests and waiting for workers all have timeouts, with errors that name the cause.
"""

import contextlib
import functools
import json
import logging
import os
import pickle
import pkgutil
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple, Self

lazy from distributed import get_worker

import ngram2vec
from ngram2vec.backends.cpu import CpuBackend
from ngram2vec.runtime import machine
from ngram2vec.runtime.errors import Error, UsageError, import_extra
from ngram2vec.runtime.executor import iter_ordered_results
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import MIN_WORKSPACE_BYTES, PROGRAM_BYTES, Resources
from ngram2vec.runtime.store import SharedStore, Store

CONNECT_TIMEOUT_SECONDS = 5
REQUEST_TIMEOUT_SECONDS = 120  # A responsive scheduler answers a small request much sooner.
WORKER_TIMEOUT_SECONDS = 600  # A batch system can take minutes to start a worker.
POLL_INTERVAL_SECONDS = 2.0
PENDING_TASKS_PER_THREAD = 8
MAX_MEMORY_FRACTION = 0.75  # Dask pauses a worker at 80% of its memory limit.


def import_dask() -> Any:
    return import_extra("distributed", "\0--scheduler", "run `pip install distributed`")


class DaskConnection:
    """A connection to a Dask scheduler, which is open for the duration of a `with` block."""

    thread_count = 0

    def __init__(self, scheduler: str, tmp_dir: str, budget: int | None, max_chunk_size: int) -> None:
        self._scheduler = scheduler
        self._config = WorkerConfig(ngram2vec.__version__, tmp_dir, budget, max_chunk_size)
        self._dask = import_dask()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(_suppress_dask_logs())
            self._client = self._connect_client()
            stack.callback(self._close_client)
            self._wait_for_workers()
            self._check_nodes()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """Return a future for `task(*arguments, resources)`. Arguments may be futures."""
        payload = self._dask.protocol.pickle.dumps(task)
        remote_task = functools.partial(run_task, self._config, payload)
        with warnings.catch_warnings(), self._translate_errors():
            # Tasks include the vocabulary, which can be large.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(remote_task, *arguments, key=f"ngram2vec-{os.urandom(12).hex()}")

    def iter_results(self, futures: Iterable[Any]) -> Iterator[Any]:
        return iter_ordered_results(futures, PENDING_TASKS_PER_THREAD * self.thread_count, self.wait_for_result)

    def wait_for_result(self, future: Any) -> Any:
        timeout = POLL_INTERVAL_SECONDS
        while True:
            try:
                return future.result(timeout=timeout)
            except self._dask.KilledWorker:
                raise Error("a task killed every worker that ran it; check their memory limits and logs") from None
            except (Exception, self._dask.CancelledError) as error:
                if future.status == "error":  # The task itself raised the exception.
                    raise
                if not isinstance(error, TimeoutError):
                    with self._translate_errors():
                        raise
            self._wait_for_workers()
            if future.done():  # The timeout expired while a large result was being transferred.
                timeout *= 2

    def _connect_client(self) -> Any:
        address = self._resolve_address()
        options = {"timeout": CONNECT_TIMEOUT_SECONDS, "set_as_default": False, "name": "ngram2vec"}
        try:
            connect = functools.partial(self._dask.Client, address, **options)
            return _call_with_timeout(3 * CONNECT_TIMEOUT_SECONDS, connect)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise Error(f"cannot reach the scheduler at {address} ({error}); check that it is running") from None

    def _resolve_address(self) -> str:
        if not os.path.isfile(self._scheduler):
            if ":" not in self._scheduler:
                example = "an address like tcp://host:8786"
                raise UsageError(f"\0--scheduler {self._scheduler} is neither a scheduler file nor {example}")
            return self._scheduler
        deadline = time.monotonic() + CONNECT_TIMEOUT_SECONDS  # A starting scheduler may still be writing the file.
        while True:
            try:
                return str(json.loads(Path(self._scheduler).read_bytes())["address"])
            except ValueError, LookupError, TypeError:
                if time.monotonic() > deadline:
                    raise Error(f"{self._scheduler} contains no scheduler address; check the scheduler") from None
                time.sleep(POLL_INTERVAL_SECONDS / 10)

    def _wait_for_workers(self) -> None:
        deadline = time.monotonic() + WORKER_TIMEOUT_SECONDS
        if self._count_worker_threads():
            return
        log.warning(f"{self._scheduler} has no worker; waiting up to {WORKER_TIMEOUT_SECONDS} s for one")
        while not self._count_worker_threads():
            if time.monotonic() > deadline:
                raise Error(
                    f"no worker joined {self._scheduler} in {WORKER_TIMEOUT_SECONDS} s; start one with `dask worker`"
                )
            time.sleep(POLL_INTERVAL_SECONDS / 10)

    def _count_worker_threads(self) -> int:
        return sum(self._send_request(self._client.nthreads).values())

    def _check_nodes(self) -> None:
        """Check the ngram2vec version on every node, and that every worker can access `tmp_dir`.

        The remote calls use only the standard library, because ngram2vec may not be installed on a node.
        """
        request = pkgutil.resolve_name, "ngram2vec:__version__"
        responses = self._send_request(self._client.run, *request, on_error="return")
        versions = {f"the worker {address}": version for address, version in responses.items()}
        try:
            versions["the scheduler"] = self._send_request(self._client.run_on_scheduler, *request)
        except (ImportError, AttributeError) as error:
            versions["the scheduler"] = error
        for node, version in versions.items():
            if version != ngram2vec.__version__:
                raise build_version_error(node, version if isinstance(version, str) else "missing")
        for address, is_accessible in self._send_request(self._client.run, os.path.isdir, self._config.tmp_dir).items():
            if not is_accessible:
                raise build_access_error(address, self._config.tmp_dir)
        self.thread_count = max(1, self._count_worker_threads())

    def _send_request(self, request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        with self._translate_errors():
            return _call_with_timeout(REQUEST_TIMEOUT_SECONDS, functools.partial(request, *arguments, **options))

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Raise `Error` on a lost connection, which Dask reports with many exception types, including `Exception`."""
        try:
            yield
        except (Exception, self._dask.CancelledError) as error:
            is_disconnected = (
                isinstance(error, (OSError, self._dask.CancelledError)) or self._client.status != "running"
            )
            if not is_disconnected:
                raise
            raise Error(
                f"lost the connection to the scheduler at {self._scheduler}; check that it is running"
            ) from None

    def _close_client(self) -> None:
        with contextlib.suppress(OSError):
            _call_with_timeout(CONNECT_TIMEOUT_SECONDS, self._client.close)


def _call_with_timeout[Result](timeout: float, function: Callable[[], Result]) -> Result:
    """Return `function()`, or raise `TimeoutError` after `timeout` seconds.

    Dask's own timeouts do not cover a peer that accepts a connection and never responds.
    """
    future: Future[Result] = Future()

    def call_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=call_function, daemon=True)
    thread.start()
    thread.join(timeout)
    if thread.is_alive():
        raise TimeoutError(f"no response in {timeout:g} s")
    return future.result()


@contextlib.contextmanager
def _suppress_dask_logs() -> Iterator[None]:
    """Suppress the tracebacks that the Dask client logs for failures that are reported as one-line errors."""
    loggers = [logging.getLogger(name) for name in ("distributed.client", "distributed.batched", "tornado.application")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


class WorkerBackend(CpuBackend):
    """The backend of a task on a worker, whose stores are readable by every node."""

    def create_store(self) -> Store:
        return SharedStore(self.resources.tmp_dir)


class WorkerConfig(NamedTuple):
    """The configuration that the client sends with every task."""

    version: str
    tmp_dir: str
    budget: int | None  # Memory budget in bytes per worker process.
    max_chunk_size: int


def run_task(config: WorkerConfig, task: bytes, *arguments: Any) -> Any:
    """Return `task(*arguments, resources)`. `task` arrives pickled, so that Dask does not traverse its arguments."""
    worker = get_worker()
    if ngram2vec.__version__ != config.version:
        raise build_version_error(worker.address, ngram2vec.__version__)
    limit = worker.memory_manager.memory_limit or machine.get_memory_limit()
    budget = min(config.budget, int(limit * MAX_MEMORY_FRACTION)) if config.budget else limit // 2
    task_budget = PROGRAM_BYTES + max(MIN_WORKSPACE_BYTES, (budget - PROGRAM_BYTES) // worker.state.nthreads)
    function: Callable[..., Any] = pickle.loads(task)
    try:
        os.stat(config.tmp_dir)
        resources = Resources(1, tmp_dir=config.tmp_dir, max_chunk_size=config.max_chunk_size)
        resources.budget, resources.backend_factory = task_budget, WorkerBackend
        return function(*arguments, resources)
    except (FileNotFoundError, PermissionError) as error:
        raise build_access_error(worker.address, error.filename) from None


def build_version_error(node: str, version: str) -> Error:
    return Error(
        f"{node} has ngram2vec {version}, but the client has {ngram2vec.__version__}; install the same version"
    )


def build_access_error(worker: str, path: str) -> Error:
    return Error(
        f"the worker {worker} cannot access {path}; inputs, outputs and \0--tmp_dir must be on a shared file system"
    )
