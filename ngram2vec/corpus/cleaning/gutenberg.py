"""Removal of the header and licence that Project Gutenberg adds to each book.

Only whole lines are erased, and only between two known phrases in the same document. Text that precedes or follows a
book in the same file is therefore kept.
"""

import bisect
import re
from collections.abc import Iterator

import numpy as np

from ngram2vec.corpus.overlapping_chunks import OverlappingChunk
from ngram2vec.kernels.text import LF, SPACE

MAX_SECTION_BYTES = 26 * 1024  # the licence has about 19 kB
MAX_HEADER_BYTES, MAX_LICENCE_BYTES, MAX_CLOSING_BYTES = 4096, 24 * 1024, 400
KEYWORD = b"PROJECT GUTENBERG"
MARKER = re.compile(rb"(?m)^ {0,8}\*\*\* ?(START|END) OF TH(?:E|IS) PROJECT GUTENBERG[^*]{0,400}\*\*\* {0,8}$")
HEADER_START = re.compile(rb"(?im)^ {0,8}(?:The )?Project Gutenberg(?:'s|\xe2\x80\x99s| E-?(?:book|text))")
CLOSING_LINE = re.compile(rb"(?im)^ {0,8}End of (?:the |this )?Project Gutenberg")
LICENCE_END = re.compile(rb"(?m)hear\s+about\s+new\s+eBooks\. {0,8}$")


def erase_boilerplate(chunk: OverlappingChunk) -> tuple[OverlappingChunk, int]:
    """Overwrite headers and licences with spaces, in place. The outer MAX_SECTION_BYTES of the overlap may be missed.

    Return the chunk with a document end at each erased section, so that no line is joined across it, and the number of
    erased lines that end in `chunk.data[chunk.start : chunk.stop]`.
    """
    text = chunk.data[: chunk.size].tobytes()
    if b"*" not in text or KEYWORD not in text:
        return chunk, 0
    is_erased, section_starts = np.zeros(len(chunk.data), bool), []
    for start, stop in _iter_sections(text, [0, *chunk.document_ends.tolist(), chunk.size]):
        is_erased[start : stop + 1] = True
        section_starts.append(start)
    is_line_end = chunk.data == LF
    chunk.data[is_erased & ~is_line_end] = SPACE
    document_ends = np.union1d(chunk.document_ends, section_starts).astype(np.int64)
    line_count = np.count_nonzero((is_erased & is_line_end)[chunk.start : chunk.stop])
    return chunk._replace(document_ends=document_ends), int(line_count)


def _iter_sections(text: bytes, document_bounds: list[int]) -> Iterator[tuple[int, int]]:
    """Yield the offset of each header or licence, and that of its last line feed."""
    previous_stop = 0
    for marker in MARKER.finditer(text):
        start, stop = marker.span()
        document = bisect.bisect_right(document_bounds, start)
        document_start, document_end = document_bounds[document - 1 : document + 1]
        if stop > document_end:
            continue
        opening, max_bytes = (
            (HEADER_START, MAX_HEADER_BYTES) if marker[1] == b"START" else (CLOSING_LINE, MAX_CLOSING_BYTES)
        )
        if first_line := opening.search(text, max(start - max_bytes, document_start, previous_stop), start):
            start = first_line.start()
        if marker[1] == b"END":
            last_line = LICENCE_END.search(text, stop, min(stop + MAX_LICENCE_BYTES, document_end))
            if last_line and text.startswith(b"\n", last_line.end()) and not MARKER.search(text, stop, last_line.end()):
                stop = last_line.end()
        yield start, stop
        previous_stop = stop
