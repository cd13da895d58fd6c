"""Word segmentation of Chinese, Japanese and Thai with ICU's dictionaries.

icu4py holds the GIL, so each thread delegates to a subprocess. This file is also the script of that subprocess, and
therefore must not import ngram2vec.
"""

import os
import queue
import re
import struct
import subprocess
import sys
from typing import IO, Self

lazy from icu4py.breakers import WordBreaker

LENGTH_PREFIX = struct.Struct("<Q")
LINE_BATCH = re.compile(r"(?s:.{0,2000})[^\n]*\n")  # about 2,000 characters, so that the words stay in the CPU cache
PROCESS_BYTES = 50 * 10**6


class SegmenterPool:
    """Subprocesses that start on demand and exit when their stdin closes, so that none outlives a killed parent."""

    def __init__(self, max_processes: int = 1) -> None:
        self._idle: queue.LifoQueue[subprocess.Popen[bytes] | None] = queue.LifoQueue()
        self._processes: list[subprocess.Popen[bytes]] = []
        for _ in range(max_processes):
            self._idle.put(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def segment(self, lines: bytes) -> bytes:
        """Return `lines` with spaces inserted between words."""
        process = self._idle.get()
        try:
            process = process or self._start_process()
            assert process.stdin and process.stdout
            _send_message(process.stdin, lines)
            response = _receive_message(process.stdout)
        except BrokenPipeError:
            response = None
        finally:
            self._idle.put(process)
        if response is None:
            raise OSError(
                "the segmenter process exited; if memory is sufficient, run `pip install --force-reinstall icu4py`"
            )
        return response

    def _start_process(self) -> subprocess.Popen[bytes]:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        pipes = subprocess.PIPE
        process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=pipes, stdout=pipes, stderr=subprocess.DEVNULL, env=environment
        )
        self._processes.append(process)
        return process


def _send_message(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(LENGTH_PREFIX.pack(len(message)) + message)
    pipe.flush()


def _receive_message(pipe: IO[bytes]) -> bytes | None:
    """Return the next length-prefixed message, or None at end of file."""
    header = pipe.read(LENGTH_PREFIX.size)
    if len(header) < LENGTH_PREFIX.size:
        return None
    (size,) = LENGTH_PREFIX.unpack(header)
    message = pipe.read(size)
    return message if len(message) == size else None


def _serve_requests() -> None:
    while lines := _receive_message(sys.stdin.buffer):
        words = b"".join(" ".join(WordBreaker(batch, "und")).encode() for batch in LINE_BATCH.findall(lines.decode()))
        _send_message(sys.stdout.buffer, words.replace(b" \n", b"\n").replace(b"\n ", b"\n"))


if __name__ == "__main__":
    _serve_requests()
