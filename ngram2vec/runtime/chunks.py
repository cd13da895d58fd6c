"""Splitting of text inputs into segments that threads can scan independently."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.runtime import Array, compression, streams
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import FileArray, FileDescriptor, StoredArray

MAX_READ_AHEAD_BYTES = 1 << 26
BYTE = np.dtype(np.uint8)


class Boundary(NamedTuple):
    """A pattern after which text may be split. `fallback` applies if `max_search_bytes` contain no match."""

    pattern: re.Pattern[bytes]
    max_search_bytes: int
    fallback: Boundary | None = None


@dataclass(frozen=True)
class Source:
    """An input file, or the byte range [`start`, `stop`) of an uncompressed file."""

    name: str
    open: Callable[[], io.BufferedReader]
    start: int = 0
    stop: int | None = None
    document_ends: Array | None = None  # End offset of each document, if the source contains several.

    @classmethod
    def from_blocks(cls, name: str, blocks: Iterable[Any], document_ends: Array | None = None) -> Source:
        return cls(name, lambda: streams.to_stream(iter(blocks), name), document_ends=document_ends)


class Segment(NamedTuple):
    """A contiguous byte range of one source.

    For a seekable file, `parts` may include a `FileArray`, which defers the read to the thread that scans the segment.
    """

    source: Source
    parts: list[StoredArray]
    offset: int  # Byte offset from the start of the source.
    is_last: bool
    is_unterminated: bool = False

    @property
    def is_first(self) -> bool:
        return self.offset == 0

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    def get_document_ends(self) -> Array:
        """Return the end offset, relative to this segment, of each record or file that ends in it."""
        if self.source.document_ends is None:
            return np.array([self.size] if self.is_last else [], np.int64)
        ends = self.source.document_ends - self.offset
        return ends[(ends > 0) & (ends <= self.size)]


def prefetch_sources(sources: list[Source], resources: Resources) -> Iterator[Source]:
    """Yield `sources`, decompressing their first blocks in parallel. A single compressed file is read sequentially."""
    prefetch_bytes = resources.get_task_size(2, MAX_READ_AHEAD_BYTES)  # The factor 2 counts a block and its copy.

    def prefetch_source(source: Source) -> Source:
        if not compression.get_suffix_format(source.name) or source.stop is not None:
            return source
        file = source.open()
        stream = streams.prepend_bytes(file.read(prefetch_bytes), file, source.name)
        return Source(source.name, lambda: stream)

    has_compressed_source = any(compression.get_suffix_format(source.name) for source in sources)
    return (
        resources.threads.map(prefetch_source, sources) if has_compressed_source and len(sources) > 1 else iter(sources)
    )


def iter_segments(sources: Iterable[Source], size: int, boundary: Boundary) -> Iterator[Segment]:
    """Yield segments of about `size` bytes.

    Each segment ends at a `boundary` if one occurs within its search limit. The last segment of a source ends with LF.
    """
    for source in sources:
        with source.open() as file:
            yield from _iter_file_segments(source, file, size, boundary)


def _iter_file_segments(source: Source, file: io.BufferedReader, size: int, boundary: Boundary) -> Iterator[Segment]:
    descriptor, stop = None, 0
    if file.seekable():
        stop = os.fstat(file.fileno()).st_size if source.stop is None else source.stop
        if source.start:
            file.seek(source.start)
        if stop > size:
            descriptor = FileDescriptor(file, source.name)

    def is_at_end() -> bool:
        return not file.peek(1) if source.stop is None else file.tell() >= stop

    offset, is_last = 0, False
    while not is_last:
        parts: list[StoredArray]
        if descriptor and (start := file.tell()) + size < stop:
            parts, text = [FileArray(descriptor, start, BYTE, (size,))], b""
            file.seek(start + size)
        else:
            text = file.read(size if source.stop is None else min(size, stop - file.tell()))
            parts = [np.frombuffer(text, BYTE)]
        if not (is_last := is_at_end()):
            text = read_through_boundary(file, boundary)
            parts.append(np.frombuffer(text, BYTE))
            is_last = is_at_end()
        is_unterminated = is_last and text[-1:] not in (b"", b"\n", b"\r")
        # LF is appended after a final CR too, so that a leading LF in the next file cannot form a CRLF with it.
        if is_last and text and not text.endswith(b"\n"):
            parts.append(np.frombuffer(b"\n", BYTE))
        if text:
            yield Segment(source, parts, offset, is_last, is_unterminated)
        offset += sum(map(len, parts))


def read_through_boundary(file: io.BufferedReader, boundary: Boundary) -> bytes:
    """Read through the next match of `boundary`, never splitting a CRLF."""
    text = bytearray()
    while len(text) <= boundary.max_search_bytes and (lookahead := file.peek(1)):
        overlap = bytes(text[-2:])  # A UTF-8 separator has up to 3 bytes and may span two reads.
        if match := boundary.pattern.search(overlap + lookahead):
            text += file.read(match.end() - len(overlap))
            if text.endswith(b"\r") and file.peek(1).startswith(b"\n"):
                text += file.read(1)
            return bytes(text)
        text += file.read(len(lookahead))
    return bytes(text) + (read_through_boundary(file, boundary.fallback) if boundary.fallback else b"")
