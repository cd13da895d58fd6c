"""Retrieval of the original text of token ranges.

Cleaning keeps each paragraph on its line, and within it changes only punctuation, whitespace and hyphens. A position is
therefore identified in both the raw and the cleaned text by its line and its offset, which is the number of
non-separator bytes of cleaned text that precede it in that line.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.formats import scanner
from ngram2vec.formats.lines import RAW, Lines
from ngram2vec.kernels.characters import HYPHEN_SPACE
from ngram2vec.kernels.text import LF
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.corpus.cleaning import words

MAX_WORD_BYTES = 1 << 12  # The size of the read-ahead.
# A shorter distance is measured word by word, from a cache, because each call of the tokenizer has a fixed cost.
MIN_SKIP_BYTES, WORD_BATCH_BYTES, CACHED_WORD_COUNT = 1 << 9, 1 << 6, 1 << 16
SEPARATORS = b" \t\n"
CLEAN_SEPARATORS = SEPARATORS + b"-" + bytes([HYPHEN_SPACE])
# Matches after whitespace outside a tag, and before a Thai, Burmese, Khmer, kana or Han character.
SPLIT_POINT = re.compile(rb"(?<=\s)(?!/>)|(?=\xe0[\xb8-\xbb]|\xe1[\x80-\x82\x9e\x9f]|[\xe3-\xe9])")
PLAIN_WORD = re.compile(rb"([A-Za-z]{1,30})[.,;:]?\s*")  # Cleaning keeps exactly its letters.


class TextRange(NamedTuple):
    """A range of offsets, in non-separator bytes, within one line of the cleaned text."""

    line: int
    start: int
    stop: int


def read_passages(corpus: Corpus, ranges: Array, resources: Resources) -> list[tuple[int, str]]:
    """Return the line index and the single-spaced raw text of each inclusive token range."""
    token_indices, inverse = np.unique(ranges, return_inverse=True)
    locations = list(_locate_tokens(token_indices, corpus, resources))
    targets = [locations[first]._replace(stop=locations[last].stop) for first, last in inverse.reshape(-1, 2).tolist()]
    cursor = RawTextCursor(corpus, resources)
    passages = {target: cursor.read_passage(target) for target in sorted(set(targets))}
    return [passages[target] for target in targets]


def _locate_tokens(token_indices: Array, corpus: Corpus, resources: Resources) -> Iterator[TextRange]:
    """Yield the range of each of the ascending `token_indices`."""
    separators = _get_separators(corpus)
    first_token = first_line = carried_offset = 0
    for lines in corpus.scan_chunks(lambda lines: lines, resources):
        count, offset, line, position = len(lines.tokens.starts), carried_offset, 0, 0
        chunk_indices = token_indices[slice(*np.searchsorted(token_indices, (first_token, first_token + count)))]
        for token in [*(chunk_indices - first_token).tolist(), count]:
            start, stop = _get_token_span(token, lines)
            if (new_line := int(np.searchsorted(lines.line_starts[:-1], token, "right")) - 1) != line:
                offset, line, position = 0, new_line, _get_token_span(lines.line_starts[new_line], lines)[0]
            offset += _count_non_separator_bytes(lines.text[position:start].tobytes(), separators)
            position = start
            if token < count:
                size = _count_non_separator_bytes(lines.text[start:stop].tobytes(), separators)
                yield TextRange(first_line + line, offset, offset + size)
        first_token, first_line, carried_offset = first_token + count, first_line + lines.newline_count, offset
        if first_token > token_indices[-1]:
            return


def _get_separators(corpus: Corpus) -> bytes:
    """Return the bytes that offsets do not count. Joining a phrase replaces a space with an underscore."""
    return (CLEAN_SEPARATORS if corpus.options.clean else SEPARATORS) + (b"_" if corpus.phrases else b"")


def _get_token_span(index: int, lines: Lines) -> tuple[int, int]:
    """Return the byte range of token `index`, or an empty range at the end of `lines` if it is past the last token."""
    is_in_range = index < len(lines.tokens.starts)
    return (lines.tokens.starts[index], lines.tokens.ends[index]) if is_in_range else (lines.size, lines.size)


def _count_non_separator_bytes(text: bytes, separators: bytes) -> int:
    return len(text.translate(None, separators))


class RawTextCursor:
    """A forward-only cursor over the raw text of a corpus."""

    def __init__(self, corpus: Corpus, resources: Resources) -> None:
        self._options, self._separators = corpus.options, _get_separators(corpus)
        self._measure_word = functools.lru_cache(CACHED_WORD_COUNT)(self._measure_text)
        self._chunks = scanner.scan_sources(corpus.reader.iter_sources(resources), RAW, lambda lines: lines, resources)
        self._text, self._position = b"", 0
        self._raw_line = 0  # The line of `_position` in the raw text.
        self._clean_line = self._offset = 0  # The line and the offset of `_position` in the cleaned text.

    def read_passage(self, target: TextRange) -> tuple[int, str]:
        """Return the raw line on which `target` starts, and its text."""
        if target.line != self._clean_line:
            self._seek_line(target.line)
        while (limit := target.start - self._offset) > MIN_SKIP_BYTES:
            text = self._peek_text(0, min(limit // 2, scanner.CHUNK_BYTES))
            if not text or (byte_count := self._measure_text(text)) >= limit:
                break
            self._skip_text(text, byte_count)
        skipped, passage, skipped_count, offset = [], [], 0, self._offset
        for word in self._iter_words():
            byte_count = self._measure_word(word)
            if offset + byte_count <= target.start:
                skipped.append(word)
                skipped_count += byte_count
            elif offset < target.stop:
                passage.append(word)
            if (offset := offset + byte_count) >= target.stop:
                break
        self._skip_text(b"".join(skipped), skipped_count)
        return self._raw_line, " ".join(b"".join(passage).decode().split())

    def _skip_text(self, text: bytes, byte_count: int) -> None:
        self._position, self._offset = self._position + len(text), self._offset + byte_count
        self._raw_line += text.count(LF)

    def _seek_line(self, line: int) -> None:
        self._clean_line, self._offset = line, 0
        while self._raw_line < line:
            if start := self._text.find(LF, self._position) + 1:
                self._position, self._raw_line = start, self._raw_line + 1
                continue
            while self._raw_line + (chunk := next(self._chunks)).newline_count < line:
                self._raw_line += chunk.newline_count
            self._text, self._position = chunk.text.tobytes(), 0

    def _iter_words(self) -> Iterator[bytes]:
        """Yield the text after the cursor, split at each `SPLIT_POINT`."""
        skipped_bytes = 0
        while text := self._peek_text(skipped_bytes, WORD_BATCH_BYTES):
            yield from filter(None, SPLIT_POINT.split(text))
            skipped_bytes += len(text)

    def _peek_text(self, skipped_bytes: int, size: int) -> bytes:
        """Return the text that starts `skipped_bytes` after the cursor, up to the first split point after `size`."""
        while (
            len(self._text) < self._position + skipped_bytes + size + MAX_WORD_BYTES
            and (chunk := next(self._chunks, None)) is not None
        ):
            self._text, self._position = self._text[self._position :] + chunk.text.tobytes(), 0
        start = self._position + skipped_bytes
        match = SPLIT_POINT.search(self._text, start + size)
        return self._text[start : match.start() if match else None]

    def _measure_text(self, raw: bytes) -> int:
        """Return the number of non-separator bytes that `raw` has after cleaning."""
        if not self._options.clean:
            return _count_non_separator_bytes(raw, self._separators)
        if plain_word := PLAIN_WORD.fullmatch(raw):
            return len(plain_word[1])
        data = strings.copy_with_padding(np.frombuffer(raw, np.uint8))
        if not raw.isascii():
            words.register_new_characters(data, len(raw))
        cleaned = words.tokenize_text(data, len(raw), self._options.numbers, None)[0]
        return _count_non_separator_bytes(cleaned, self._separators)
