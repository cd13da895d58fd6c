"""Text chunks that overlap their neighbours, for rules that need lookahead or lookbehind."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ngram2vec.formats import scanner
from ngram2vec.formats.lines import RAW
from ngram2vec.kernels.text import PADDING_BYTES, SPACE
from ngram2vec.runtime import Array
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.resources import Resources

OVERLAP_BYTES = 1 << 12


class OverlappingChunk(NamedTuple):
    """The chunk `data[start:stop]` with its overlap. The overlap may begin or end within a UTF-8 sequence."""

    data: Array  # a copy, padded with spaces
    start: int
    stop: int
    size: int
    document_ends: Array

    def trim_overlap(self, overlap_bytes: int) -> OverlappingChunk:
        """Return a view with at most `overlap_bytes` on each side. The rest of the text then serves as padding."""
        offset, size = max(self.start - overlap_bytes, 0), min(self.stop + overlap_bytes, self.size)
        return OverlappingChunk(
            self.data[offset:], self.start - offset, self.stop - offset, size - offset, self.document_ends - offset
        )


class _RawChunk(NamedTuple):
    text: Array
    document_ends: Array

    def get_range(self, start: int, stop: int) -> _RawChunk:
        start, ends = max(start, 0), self.document_ends
        return _RawChunk(self.text[start:stop], ends[(ends > start) & (ends <= stop)] - start)


EMPTY_CHUNK = _RawChunk(np.empty(0, np.uint8), np.empty(0, np.int64))
PADDING_CHUNK = _RawChunk(np.full(2 * PADDING_BYTES, SPACE, np.uint8), EMPTY_CHUNK.document_ends)


def scan_chunks[Result](
    sources: Iterable[Source],
    function: Callable[[OverlappingChunk], Result],
    resources: Resources,
    overlap_bytes: int = OVERLAP_BYTES,
) -> Iterator[Result]:
    """Apply `function` to each overlapping chunk of `sources` in parallel, and yield the results in order."""
    scanned = scanner.scan_sources(
        sources, RAW, lambda lines: _RawChunk(lines.text, lines.get_document_ends()), resources
    )
    chunks = map(_concatenate_chunks, batch_by_size(scanned, lambda chunk: len(chunk.text), overlap_bytes))
    neighbours = pairwise(pairwise(chain([EMPTY_CHUNK], chunks, [EMPTY_CHUNK])))
    return resources.threads.map(
        lambda pairs: function(_add_overlap(*pairs[0], pairs[1][1], overlap_bytes)), neighbours
    )


def _concatenate_chunks(chunks: list[_RawChunk]) -> _RawChunk:
    if len(chunks) == 1:
        return chunks[0]
    offsets = np.cumsum([0, *(len(chunk.text) for chunk in chunks)])
    ends = [chunk.document_ends + offset for chunk, offset in zip(chunks, offsets, strict=False)]
    return _RawChunk(np.concatenate([chunk.text for chunk in chunks]), np.concatenate(ends))


def _add_overlap(previous: _RawChunk, current: _RawChunk, following: _RawChunk, overlap_bytes: int) -> OverlappingChunk:
    previous = previous.get_range(len(previous.text) - overlap_bytes, len(previous.text))
    merged = _concatenate_chunks([previous, current, following.get_range(0, overlap_bytes), PADDING_CHUNK])
    start = len(previous.text)
    return OverlappingChunk(
        merged.text, start, start + len(current.text), len(merged.text) - len(PADDING_CHUNK.text), merged.document_ends
    )
