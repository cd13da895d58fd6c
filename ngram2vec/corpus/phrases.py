"""Replacement of multi-word phrases with single tokens, such as human_rights."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.corpus import overlapping_chunks
from ngram2vec.corpus.overlapping_chunks import OverlappingChunk
from ngram2vec.formats.lines import split_tokens
from ngram2vec.kernels import phrases, text
from ngram2vec.runtime import Array
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.resources import Resources

MAX_PHRASE_BYTES = 500  # must be well below overlapping_chunks.OVERLAP_BYTES
# An en space, which stands in clean text where punctuation or a number was removed. The scanner converts it to three
# spaces, so it is an ordinary separator for everything but phrases.
BREAK_SEPARATOR = "\u2002".encode()
SCANNED_BREAK = b" " * len(BREAK_SEPARATOR)
BREAK_TOKEN = ","  # in a listed phrase, stands for its own punctuation, and lets it span breaks in clean text
FILTER_SIZE = 1 << 21


class BigramIndex:
    """A set of pairs of word ids, which is searched for in sequences of word ids."""

    def __init__(self, first_ids: Array, second_ids: Array) -> None:
        self._keys, self._indices = np.unique(self._build_keys(first_ids, second_ids), return_index=True)
        self._filter = np.zeros(FILTER_SIZE, bool)
        self._filter[self._hash_pairs(first_ids, second_ids)] = True

    def prefilter_pairs(self, ids: Array) -> Array:
        """Return whether each `ids[i : i + 2]` may be in the set. There are false positives, but no false negatives."""
        return self._filter.take(self._hash_pairs(ids[:-1], ids[1:]))

    def find_occurrences(self, ids: Array) -> tuple[Array, Array]:
        """Return each position i at which `ids[i : i + 2]` is in the set, and the first index of that pair in it."""
        starts = np.flatnonzero(self.prefilter_pairs(ids))
        keys = self._build_keys(ids[starts], ids[starts + 1])
        ranks = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        is_found = self._keys[ranks] == keys
        return starts[is_found], self._indices[ranks[is_found]]

    @staticmethod
    def _build_keys(first_ids: Array, second_ids: Array) -> Array:
        return (first_ids.astype(np.int64) << 32) | second_ids

    @staticmethod
    def _hash_pairs(first_ids: Array, second_ids: Array) -> Array:
        return (first_ids * 1_000_003 + second_ids) & (FILTER_SIZE - 1)


@dataclass(frozen=True, eq=False)
class PhraseJoiner:
    """Joins the phrases in `ngrams`. Of two overlapping matches, the longer has priority, then the first listed."""

    ngrams: Vocab
    keeps_breaks: bool = False  # if true, the output retains the phrase breaks, as SCANNED_BREAK

    def iter_blocks(self, sources: Iterable[Source], is_clean: bool, resources: Resources) -> Iterator[bytes]:
        """Yield the text with its phrases joined. If `is_clean`, no phrase spans a BREAK_SEPARATOR."""
        marker = BREAK_TOKEN + NGRAM_SEPARATOR
        labels = [
            label.replace(NGRAM_SEPARATOR + marker, NGRAM_SEPARATOR) if is_clean else label for label in self.ngrams
        ]
        ngrams = Vocab.from_words(dict.fromkeys(labels))
        spans_breaks = np.zeros(len(ngrams), bool)
        spans_breaks[ngrams.get_indices(new for new, old in zip(labels, self.ngrams, strict=True) if new != old)] = True
        words, orders = strings.StringTable(), ngrams.orders
        ids, offsets = words.add(ngrams.split_tokens()), (np.cumsum(orders) - orders)[orders > 1]
        prefixes = BigramIndex(ids[offsets], ids[offsets + 1])
        join = functools.partial(
            self._join_phrases, words, prefixes, ngrams.table, spans_breaks, np.unique(orders).tolist(), is_clean
        )
        return overlapping_chunks.scan_chunks(sources, join, resources)

    def _join_phrases(
        self,
        words: strings.StringTable,
        prefixes: BigramIndex,
        table: strings.StringTable,
        spans_breaks: Array,
        phrase_lengths: list[int],
        is_clean: bool,
        chunk: OverlappingChunk,
    ) -> bytes:
        tokens, line_starts = split_tokens(chunk.data, chunk.size)
        count, ids = len(tokens.starts), words.find(tokens)
        priorities, lengths = np.zeros(count, np.int64), np.zeros(count, np.int32)
        can_continue, follows_break = np.append(ids >= 0, False), mark_span_starts(tokens, line_starts, is_clean)
        can_continue[line_starts] = False
        starts, _ = prefixes.find_occurrences(ids)
        for length in range(2, max(phrase_lengths, default=0) + 1):
            starts = starts[can_continue[starts + length - 1]]
            if length in phrase_lengths:
                ranks = table.find(build_ngrams(tokens, starts, length))
                matches, ranks = starts[ranks >= 0], ranks[ranks >= 0]
                is_valid = spans_breaks[ranks] | ~follows_break[matches[:, None] + np.arange(1, length)].any(axis=1)
                matches, ranks = matches[is_valid], ranks[is_valid]
                priorities[matches], lengths[matches] = length * len(table) - ranks.astype(np.int64), length
        phrases.join_best_matches(tokens, priorities, lengths, max(phrase_lengths, default=0))
        joined = chunk.data[chunk.start : chunk.stop].tobytes().replace(bytes([phrases.DELETED]), b"")
        return joined.replace(SCANNED_BREAK, b" ") if is_clean and not self.keeps_breaks else joined


def mark_span_starts(tokens: text.Spans, line_starts: Array, is_clean: bool) -> Array:
    """Return whether a line start or, if `is_clean`, a phrase break precedes each token and the end of the text."""
    is_start = np.zeros(len(tokens.starts) + 1, bool)
    if is_clean:
        is_start[1:] = tokens.data.take(tokens.ends + 1) == text.SPACE
    is_start[line_starts] = True
    return is_start


def build_ngrams(tokens: text.Spans, starts: Array, length: int) -> text.Spans:
    """Return the n-gram labels of `length` tokens that begin at the token indices `starts`."""
    packed = strings.pack_spans(
        strings.select_spans(tokens, (starts[:, None] + np.arange(length)).ravel()), NGRAM_SEPARATOR.encode()
    )
    return text.Spans(packed.data, packed.starts[::length].copy(), packed.ends[length - 1 :: length].copy())
