"""Reading queries from an interactive prompt or a pipe."""

import contextlib
import itertools
import sys
import termios
from collections.abc import Iterator
from typing import Any

from ngram2vec.runtime import interrupts

EXIT_COMMAND = "EXIT"


def iter_query_batches(is_prompt: bool) -> Iterator[list[str]]:
    """Yield the queries available so far, so that they are searched in batches without waiting for more input."""
    if is_prompt:
        batches: Iterator[list[str]] = ([line] for line in itertools.takewhile(_is_query, _iter_prompt_lines()))
    else:
        batches = _iter_pipe_batches()  # In a pipe, EXIT_COMMAND is an ordinary query.
    for lines in batches:
        yield [query for line in lines if (query := line.strip(" \t\r\n").replace("\t", " "))]


def _is_query(line: str) -> bool:
    return line.strip() != EXIT_COMMAND


def _iter_pipe_batches() -> Iterator[list[str]]:
    pipe: Any = sys.stdin.buffer
    while block := pipe.read1(1 << 16):
        complete_lines = block if block.endswith(b"\n") else block + pipe.readline()
        yield [line.decode("utf-8-sig", "replace") for line in complete_lines.splitlines()]


def _iter_prompt_lines() -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (enables history and line editing in `input`)

    terminal_attributes = termios.tcgetattr(sys.stdin)
    interrupts.cleanup_callbacks.add(lambda: termios.tcsetattr(sys.stdin, termios.TCSANOW, terminal_attributes))
    with contextlib.suppress(EOFError):
        while True:
            if not sys.stdout.isatty():
                print("> ", end="", file=sys.stderr, flush=True)
            yield input("> " if sys.stdout.isatty() else "")
