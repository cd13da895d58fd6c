"""Command execution: process setup, logging, the summary line, and the mapping of errors to exit statuses."""

import contextlib
import errno
import gc
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import NoReturn

import ngram2vec
from ngram2vec.cli import parsing
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.options import MessageOptions, OptionTable
from ngram2vec.runtime import interrupts
from ngram2vec.runtime.errors import Error, UsageError
from ngram2vec.runtime.report import escape_control_characters, log

BROKEN_PIPE_STATUS = 141


class Command:
    """A command whose `handler` does the work and returns the summary to log.

    The name of the command is the first word of the first pattern in `usage`.
    """

    def __init__(self, usage: str, option_table: OptionTable, handler: Callable[[Arguments], str]) -> None:
        self.usage, self.option_table, self._handler = usage, option_table, handler
        self._patterns = [line.strip() for line in usage.partition("Usage:\n")[2].partition("\n\n")[0].splitlines()]
        self.name = self._patterns[0].removeprefix("ngram2vec ").split()[0]

    def __call__(self) -> NoReturn:
        """Run with `sys.argv` and exit. This is the console script entry point."""
        self.run_process(sys.argv[1:])

    def run_process(self, argv: list[str]) -> NoReturn:
        gc.disable()  # Imports allocate many objects but no garbage. `Arguments.start_job` re-enables collection.
        _reserve_closed_descriptors()
        interrupts.exit_on_signals()
        # Pool threads call BLAS concurrently; `limit_blas_threads` raises the limit where that is faster.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
        status = self.run(argv)
        if _is_instrumented():
            sys.exit(status)
        os._exit(status)  # Do not join threads that are still running after a failure.

    def run(self, argv: list[str]) -> int:
        """Run in the current process and return the exit status."""
        start_time = time.monotonic()
        with _log_to_stderr(self.name):
            try:
                if info_flag := parsing.find_info_flag(self.option_table, argv):
                    print(self.usage.strip() if info_flag == "--help" else f"ngram2vec {ngram2vec.__version__}")
                else:
                    values = parsing.parse_argv(self._patterns, self.option_table, argv)
                    with contextlib.ExitStack() as exit_stack:
                        arguments = Arguments(values, self.option_table, exit_stack)
                        log.setLevel(logging.WARNING if arguments.build_options(MessageOptions).quiet else logging.INFO)
                        summary = self._handler(arguments)
                    sys.stdout.flush()
                    log.info(f"{summary} in {time.monotonic() - start_time:.1f} s")
                sys.stdout.flush()
            except BrokenPipeError:
                return BROKEN_PIPE_STATUS
            except UsageError as error:
                return _report_error(f"{error.format_for_command_line()}; see --help", 2)
            except Error as error:
                return _report_error(error.format_for_command_line(), 1)
            except OSError as error:
                return _report_error(_format_os_error(error), 1)
            except MemoryError:
                return _report_error("the machine ran out of memory; lower --memory_size", 1)
        return 0


def define_command(usage: str, option_table: OptionTable) -> Callable[[Callable[[Arguments], str]], Command]:
    return lambda handler: Command(usage, option_table, handler)


def _format_os_error(error: OSError) -> str:
    if error.errno == errno.EBADF:
        return "standard input or output is closed"
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def _report_error(message: str, status: int) -> int:
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    log.error("error: " + " ".join(message.splitlines()))
    return status


def _reserve_closed_descriptors() -> None:
    """Open /dev/null on each closed standard stream, so that no later file reuses descriptor 0, 1 or 2.

    The access modes of stdin and stdout are reversed, so that reading and writing them still fails with EBADF.
    """
    null_modes = {"stdin": (os.O_WRONLY, "r"), "stdout": (os.O_RDONLY, "w"), "stderr": (os.O_WRONLY, "w")}
    for descriptor, (name, (flags, mode)) in enumerate(null_modes.items()):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, flags), descriptor)
            setattr(sys, name, open(descriptor, mode, closefd=False))  # noqa: SIM115


def _is_instrumented() -> bool:
    """Return whether a profiler or coverage tool is active; these write their results at interpreter shutdown."""
    has_tool = any(map(sys.monitoring.get_tool, (sys.monitoring.PROFILER_ID, sys.monitoring.COVERAGE_ID)))
    return bool(sys.getprofile() or sys.gettrace() or has_tool)


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Escape even if stderr is redirected, because a log file may be displayed on a terminal later.
        return escape_control_characters(super().format(record))


@contextlib.contextmanager
def _log_to_stderr(command_name: str) -> Iterator[None]:
    handler, previous_level = logging.StreamHandler(), log.level
    handler.setFormatter(_EscapingFormatter(f"{command_name}: %(message)s"))
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(previous_level)
