"""Immediate process exit on SIGINT and SIGTERM, even while a compiled kernel is running."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator

SIGNALS = {signal.SIGINT, signal.SIGTERM}

cleanup_callbacks: set[Callable[[], object]] = set()
_handled_signals: set[signal.Signals] = set()
exit_lock = threading.Lock()  # Acquired around critical sections, to defer the exit until they complete.


def exit_on_signals() -> None:
    """Block `SIGNALS` and start a thread that waits for them, runs `cleanup_callbacks` and exits.

    Call this before any other thread starts, so that all threads inherit the signal mask. A Python signal handler would
    run only between bytecodes of the main thread; `sigwait` has no such delay.
    """
    _handled_signals.update(signum for signum in SIGNALS if signal.getsignal(signum) != signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, _handled_signals)
    threading.Thread(target=_wait_for_signal, daemon=True).start()


@contextlib.contextmanager
def use_default_handlers() -> Iterator[None]:
    """Restore `SIG_DFL` around a long library call that holds the GIL and would block the signal thread."""
    handlers = {signum: signal.signal(signum, signal.SIG_DFL) for signum in _handled_signals}
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _handled_signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, _handled_signals)
        for signum, handler in handlers.items():
            signal.signal(signum, handler)


def _wait_for_signal() -> None:
    signum = signal.sigwait(_handled_signals)
    with exit_lock:
        for callback in list(cleanup_callbacks):
            with contextlib.suppress(Exception):
                callback()
        os._exit(128 + signum)
