"""Adapters between iterators of byte blocks and readable binary streams."""

import io
from collections.abc import Iterator
from typing import Any


def to_stream(blocks: Iterator[Any], name: str) -> io.BufferedReader:
    return io.BufferedReader(_BlockReader(blocks, name), 1 << 16)


class _BlockReader(io.RawIOBase):
    def __init__(self, blocks: Iterator[Any], name: str) -> None:
        self.name = name
        self._blocks = filter(len, blocks)
        self._remainder = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        remainder = self._remainder or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(remainder))
        buffer[:size], self._remainder = remainder[:size], remainder[size:]
        return size


def prepend_bytes(prefix: bytes, file: io.BufferedReader, name: str) -> io.BufferedReader:
    """Return a stream that yields `prefix` followed by the unread remainder of `file`."""
    return to_stream(_iter_blocks(file, prefix), name)


def _iter_blocks(file: io.BufferedReader, prefix: bytes) -> Iterator[bytes]:
    with file:
        yield prefix
        while block := file.read1(1 << 20):
            yield block
