"""The --clean pipeline, from sources of raw text to blocks of space-separated tokens."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus import overlapping_chunks
from ngram2vec.corpus.cleaning import gutenberg, hyphens, words
from ngram2vec.corpus.cleaning.characters import CHARACTER_TABLE
from ngram2vec.corpus.cleaning.segmenters import PROCESS_BYTES, SegmenterPool
from ngram2vec.corpus.overlapping_chunks import OverlappingChunk
from ngram2vec.corpus.phrases import BREAK_SEPARATOR
from ngram2vec.kernels import wrapping
from ngram2vec.kernels.characters import PHRASE_BREAK
from ngram2vec.kernels.text import LF
from ngram2vec.kernels.wrapping import BreakCounts, LineFeatures
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import MEMORY_PARTITIONS, Resources

UNWRAP_OVERLAP_BYTES = wrapping.SAMPLE_BYTES + 1024
OVERLAP_BYTES = UNWRAP_OVERLAP_BYTES + gutenberg.MAX_SECTION_BYTES
BREAK = bytes([PHRASE_BREAK])


class _CleanChunk(NamedTuple):
    text: bytes
    pending_newlines: int  # those that unwrapping removed from the last, unterminated line
    join_count: int
    boilerplate_line_count: int


def clean_blocks(
    sources: Iterable[Source],
    numbers: str,
    is_segmented: bool,
    resources: Resources,
    vocab: Vocab | None = None,
    *,
    unwrap: str = "auto",
    mark_breaks: bool = False,
    warn: Callable[[str], None] = log.warning,
) -> Iterator[bytes]:
    """Yield the clean text, with as many lines as the raw text, so that line numbers stay valid.

    Hyphens at line ends are resolved from `vocab` if it is given, and otherwise from the surrounding text. With
    `mark_breaks`, BREAK_SEPARATOR separates words between which something was removed. After the last block, `warn`
    receives a message if lines were dropped, and one if `unwrap` is "auto" and lines were joined.
    """
    join_count = boilerplate_line_count = 0

    def count_changes(chunk: _CleanChunk) -> _CleanChunk:
        nonlocal join_count, boilerplate_line_count
        join_count += chunk.join_count
        boilerplate_line_count += chunk.boilerplate_line_count
        return chunk

    max_processes = max(1, min(resources.jobs, resources.available_bytes // MEMORY_PARTITIONS // PROCESS_BYTES))
    with SegmenterPool(max_processes) as segmenters:
        clean = functools.partial(_clean_chunk, numbers, unwrap, mark_breaks, None if is_segmented else segmenters)
        chunks = overlapping_chunks.scan_chunks(sources, clean, resources, OVERLAP_BYTES)
        blocks, gap = _concatenate_chunks(map(count_changes, chunks)), BREAK if mark_breaks else b" "
        if vocab is None:
            blocks = hyphens.resolve_with_text(blocks, resources, gap)
        else:
            blocks = hyphens.resolve_with_vocab(blocks, vocab, gap)
        yield from (block.replace(BREAK, BREAK_SEPARATOR) for block in blocks) if mark_breaks else blocks
    if boilerplate_line_count:
        warn(f"dropped {boilerplate_line_count:,} lines of Project Gutenberg's header and licence")
    if join_count and unwrap == "auto":
        warn(f"joined hard-wrapped lines at {join_count:,} line ends; --unwrap no keeps them apart")


def _clean_chunk(
    numbers: str, unwrap: str, mark_breaks: bool, segmenters: SegmenterPool | None, chunk: OverlappingChunk
) -> _CleanChunk:
    chunk, boilerplate_line_count = gutenberg.erase_boilerplate(chunk)
    data, start, stop, size, document_ends = chunk.trim_overlap(UNWRAP_OVERLAP_BYTES)
    words.register_new_characters(data, size)
    join_count = 0
    if unwrap != "no":
        features = np.zeros((len(LineFeatures._fields), np.count_nonzero(data[:size] == LF)), np.int32)
        line_count = wrapping.measure_lines(data, size, CHARACTER_TABLE, document_ends, LineFeatures(*features))
        lines = LineFeatures(*features[:, :line_count])
        counts = BreakCounts(*np.zeros((len(BreakCounts._fields), line_count), np.int32))
        join_count = wrapping.join_wrapped_lines(data, CHARACTER_TABLE, lines, counts, start, stop, unwrap == "yes")
    text, pending_newlines = words.tokenize_text(data[start:], stop - start, numbers, segmenters, mark_breaks)
    return _CleanChunk(text, pending_newlines, join_count, boilerplate_line_count)


def _concatenate_chunks(chunks: Iterable[_CleanChunk]) -> Iterator[bytes]:
    """Yield the text of consecutive `chunks`, between which a line may continue.

    Pending newlines are emitted at the next line end.
    """
    separator, pending_newlines = b"", 0  # `separator` is empty at the start of a line
    for chunk in chunks:
        text = chunk.text.strip(BREAK)
        if pending_newlines and b"\n" in text:
            text, pending_newlines = text.replace(b"\n", b"\n" * (1 + pending_newlines), 1), 0
        pending_newlines += chunk.pending_newlines
        if separator and chunk.text.startswith(BREAK):
            separator = BREAK
        if text:
            yield from [separator, text] if separator and text[0] != LF else [text]
            separator = b"" if text[-1] == LF else BREAK if chunk.text.endswith(BREAK) else b" "
