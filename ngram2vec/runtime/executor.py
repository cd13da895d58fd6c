"""Task execution on a thread pool.

Thread pools are per-process singletons. No result object references one, so results can be pickled and used after a
fork.
"""

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

THREAD_NAME_PREFIX = "ngram2vec-task"
BACKGROUND_THREAD_NAME = "ngram2vec-background"


class ThreadPool:
    """A pool of `thread_count` threads, which start on first use."""

    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count
        self._pool = ThreadPoolExecutor(thread_count, THREAD_NAME_PREFIX)

    def map[Item, Result](self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `task(item)` for each item in order, submitting at most `thread_count + 1` tasks in advance."""
        return self._iter_results(task, items, max_pending=self._thread_count + 1)

    def run[Item, Result](self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Return all results in order. Unlike in `map`, a slow task does not delay the submission of later ones."""
        return list(self._iter_results(task, items, max_pending=sys.maxsize))

    def _iter_results[Item, Result](
        self, task: Callable[[Item], Result], items: Iterable[Item], max_pending: int
    ) -> Iterator[Result]:
        is_nested = threading.current_thread().name.startswith(
            THREAD_NAME_PREFIX
        )  # A nested call runs inline, because waiting for its own pool would deadlock.
        if self._thread_count == 1 or is_nested:
            yield from map(task, items)
        else:
            yield from iter_ordered_results((_submit_task(self._pool, task, item) for item in items), max_pending)


class BackgroundQueue:
    """Runs jobs in submission order on one thread. After a job fails, the later jobs are skipped."""

    def __init__(self) -> None:
        self._executor: ThreadPoolExecutor | None = None
        self._last_future: Future[None] | None = None

    def submit(self, job: Callable[[], None]) -> None:
        """Queue `job`. Raise the error of an earlier job if the queue has already stopped."""
        if self._last_future and self._last_future.done():
            self.wait()
        self._executor = self._executor or ThreadPoolExecutor(1, BACKGROUND_THREAD_NAME)
        self._last_future = _submit_task(self._executor, functools.partial(_run_after, self._last_future), job)

    def wait(self) -> None:
        """Wait for all jobs and stop the thread. Raise the error of the first job that failed."""
        if self._executor:
            self._executor.shutdown()
        future, self._executor, self._last_future = self._last_future, None, None
        if future:
            future.result()


def _run_after(previous: Future[None] | None, job: Callable[[], None]) -> None:
    if previous:
        previous.result()  # It is already done, so this only propagates its error.
    job()


def _submit_task[Item, Result](pool: ThreadPoolExecutor, task: Callable[[Item], Result], item: Item) -> Future[Result]:
    try:
        return pool.submit(task, item)
    except RuntimeError as error:  # A thread stack could not be allocated, e.g. under `ulimit -v`.
        raise OSError(f"{error}; lower --jobs") from None


@functools.cache
def get_thread_pool(thread_count: int) -> ThreadPool:
    return ThreadPool(thread_count)


os.register_at_fork(after_in_child=get_thread_pool.cache_clear)  # A forked child inherits no threads.


def iter_ordered_results[Result](
    futures: Iterable[Future[Result]], max_pending: int, wait: Callable[[Future[Result]], Result] = Future.result
) -> Iterator[Result]:
    """Yield results in order, consuming `futures` at most `max_pending` in advance. Cancel pending futures on exit."""
    pending: deque[Future[Result]] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) > max_pending:
                yield wait(pending.popleft())
        while pending:
            yield wait(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


def batch_by_size[Item](items: Iterable[Item], get_size: Callable[[Item], int], min_size: int) -> Iterator[list[Item]]:
    """Yield lists of consecutive `items`. Each list ends as soon as its total `get_size` reaches `min_size`."""
    batch: list[Item] = []
    batch_size = 0
    for item in items:
        batch.append(item)
        batch_size += get_size(item)
        if batch_size >= min_size:
            yield batch
            batch, batch_size = [], 0
    if batch:
        yield batch
