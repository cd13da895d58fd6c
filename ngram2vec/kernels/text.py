"""Kernels for byte strings in a shared buffer: gathering, copying and splitting into n-grams."""

from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import copy_16_bytes, prefetch
from ngram2vec.runtime import Array

PADDING_BYTES = 64  # Padding follows every text, so that kernels can read and write whole SIMD vectors.
PREFETCH_SPANS = 24  # The prefetch distance, in spans.
MAX_CACHED_BYTES = 1 << 21
TAB, LF, CR, SPACE = 9, 10, 13, 32


class Spans(NamedTuple):
    """Byte strings in one padded buffer. String i is data[starts[i] : ends[i]]."""

    data: Array
    starts: Array
    ends: Array


@kernel
def gather_spans(spans: Spans, indices: Array, shift: int, output: Spans) -> None:
    """Set the bounds of span i of `output` to those of span indices[i] + shift of `spans`. No text is copied."""
    for position, index in enumerate(indices):
        output.starts[position] = spans.starts[index + shift]
        output.ends[position] = spans.ends[index + shift]


@helper
def append_span(target: Array, position: int, spans: Spans, index: int) -> int:
    """Copy span `index` to `target` at `position`, and return the end position. Up to 16 more bytes are overwritten."""
    start, size = spans.starts[index], spans.ends[index] - spans.starts[index]
    copy_16_bytes(target, position, spans.data, start)
    for offset in range(16, size, 16):
        copy_16_bytes(target, position + offset, spans.data, start + offset)
    return int(position + size)


@helper
def prefetch_span(spans: Spans, ids: Array, index: int) -> None:
    """Prefetch the text of span ids[index + PREFETCH_SPANS], if the buffer is too large for the CPU cache."""
    if len(spans.data) > MAX_CACHED_BYTES:
        prefetch(spans.data, spans.starts[ids[min(index + PREFETCH_SPANS, len(ids) - 1)]])


@kernel
def pack_spans(spans: Spans, separator: Array, separator_size: int, packed: Spans) -> None:
    """Concatenate `spans` into packed.data, each followed by a separator, and write their new bounds to `packed`.

    `separator` is a buffer of at least 16 bytes, of which the first separator_size <= 16 are used.
    """
    position = 0
    for index in range(len(spans.starts)):
        prefetch(spans.data, spans.starts[min(index + PREFETCH_SPANS, len(spans.starts) - 1)])
        packed.starts[index] = position
        position = append_span(packed.data, position, spans, index)
        packed.ends[index] = position
        copy_16_bytes(packed.data, position, separator, 0)
        position += separator_size


@kernel
def find_ngrams(joined: Spans, line_starts: Array, order: int, max_length: int, ngrams: Spans) -> int:
    """List the n-grams of `order` tokens and at most `max_length` characters within each line. Return their count.

    `joined` holds the tokens, packed with the n-gram separator, and line i has those from line_starts[i] to
    line_starts[i + 1]. `ngrams` receives bounds in joined.data.
    """
    count = 0
    for line in range(len(line_starts) - 1):
        for first in range(line_starts[line], line_starts[line + 1] - order + 1):
            start, end = joined.starts[first], joined.ends[first + order - 1]
            ngrams.starts[count], ngrams.ends[count] = start, end
            count += int(end - start <= max_length or _count_characters(joined.data, start, end) <= max_length)
    return count


@helper
def is_continuation(byte: int) -> bool:
    """Return whether `byte` is a UTF-8 continuation byte."""
    return (byte & 0xC0) == 0x80


@helper
def _count_characters(data: Array, start: int, end: int) -> int:
    count = 0
    for position in range(start, end):
        count += int(not is_continuation(data[position]))
    return count


@kernel
def find_character_ngrams(
    words: Spans, min_n: int, max_n: int, offsets: Array, store_spans: bool, ngrams: Spans
) -> int:
    """Count the substrings of `min_n` to `max_n` code points in `words`, and return the total.

    The n-grams of word i get the indices from offsets[i] to offsets[i + 1]. Their bounds are written to `ngrams` only
    if `store_spans` is true.
    """
    count = 0
    for word in range(len(words.starts)):
        offsets[word] = count
        for start in range(words.starts[word], words.ends[word]):
            end, length = start, 0
            while not is_continuation(words.data[start]) and end < words.ends[word] and length < max_n:
                end, length = end + 1, length + 1
                while end < words.ends[word] and is_continuation(words.data[end]):
                    end += 1
                if length >= min_n:
                    if store_spans:
                        ngrams.starts[count], ngrams.ends[count] = start, end
                    count += 1
    offsets[len(words.starts)] = count
    return count


@kernel
def split_at_separator(labels: Spans, separator: Array, orders: Array, store_spans: bool, parts: Spans) -> int:
    """Split `labels` at the two-byte `separator`, set orders[i] to the part count of label i, and return the total.

    The bounds of the parts are written to `parts` only if `store_spans` is true.
    """
    count = 0
    for label in range(len(labels.starts)):
        first, start, end = count, labels.starts[label], labels.ends[label]
        for position in range(start, end + 1):
            is_match = (
                position + 1 < end
                and labels.data[position] == separator[0]
                and labels.data[position + 1] == separator[1]
            )
            if is_match or position == end:
                if store_spans:
                    parts.starts[count], parts.ends[count] = start, position
                count, start = count + 1, position + 2
        orders[label] = count - first
    return count
