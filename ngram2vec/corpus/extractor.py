"""Extraction of word-context pairs from a corpus.

A stream is an int32 array whose first row holds token ids and `LINE_END` markers; an optional second row holds random
keys. Streams are converted to `TokenChunk`s, which the kernels in `kernels.windows` read.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.csr import CooEntries
from ngram2vec.core.vocab import NGRAM_SEPARATOR, LabelSizes, Vocab
from ngram2vec.corpus.context_tables import build_context_tables, compute_keep_probabilities
from ngram2vec.corpus.contexts import MAX_LINE_TOKENS, Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.formats.lines import Lines
from ngram2vec.kernels import windows
from ngram2vec.kernels.text import Spans
from ngram2vec.kernels.windows import LINE_END, UNKNOWN, ContextRules
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

COLUMN_BYTES = 40  # per column: the label span, the keep probability and the totals


class TokenChunk(NamedTuple):
    """Positions `start` to `stop` of `ngram_ids`, with enough overlap on each side for their windows."""

    ngram_ids: Array
    start: int
    stop: int
    first_line: int  # the 0-based corpus line index at `start`
    max_line_length: int = 0  # in tokens; computed only for --win line

    @property
    def tokens(self) -> Array:
        """The unigram ids from `start` to `stop`, including `LINE_END` markers."""
        return self.ngram_ids[self.start : self.stop, 0]

    def expand_line_values(self, values: Array) -> Array:
        """Return the entry of `values` for the line of each position. `values` has `line_count + 1` entries."""
        lengths = compute_line_lengths(self.tokens)
        return np.repeat(values[self.first_line : self.first_line + len(lengths)], lengths)

    def split(self, size: int) -> Iterator[TokenChunk]:
        line = self.first_line
        for start in range(self.start, self.stop, size):
            stop = min(start + size, self.stop)
            yield self._replace(start=start, stop=stop, first_line=line)
            line += count_line_ends(self.ngram_ids[start:stop, 0])


@dataclass(frozen=True, eq=False)
class ContextExtractor:
    """Extracts the pairs of `corpus` that `vocab` and `options` define. This base class uses sliding windows."""

    corpus: Corpus
    vocab: Vocab
    options: Contexts
    tables: ContextRules
    column_labels: Spans  # one label per column id that `tables` can produce
    keep_probabilities: Array | None  # the subsampling probability of each vocabulary entry
    lexicon: strings.StringTable  # `vocab`, followed by the tokens that occur only within its n-grams

    has_vocab_rows = True  # whether row ids are vocabulary ids
    has_windows = True  # if False, the window kernels do not apply, and only `extract_pairs` yields the pairs

    @classmethod
    def from_corpus(cls, corpus: Corpus, vocab: Vocab, options: Contexts, resources: Resources) -> ContextExtractor:
        tables, labels = build_context_tables(options, vocab, resources)
        probabilities = compute_keep_probabilities(vocab, options.sub) if options.sub else None
        lexicon = vocab.table if options.order == 1 else _build_lexicon(vocab)
        return cls(corpus, vocab, options, tables, labels, probabilities, lexicon)

    @classmethod
    def check_corpus(cls, corpus: Corpus) -> None:
        """Raise UsageError if this extractor does not support `corpus`. Does not read the corpus."""

    @classmethod
    def estimate_label_sizes(
        cls, corpus: Corpus, vocab_sizes: LabelSizes, resources: Resources
    ) -> tuple[LabelSizes, LabelSizes]:
        """Return upper bounds on the sizes of the row labels and the column labels."""
        return vocab_sizes, vocab_sizes

    def split_corpus(self, count: int) -> list[Corpus]:
        """Split the corpus into about `count` partitions for cluster workers."""
        return self.corpus.split_partitions(count)

    @property
    def nbytes(self) -> int:
        label_bytes = 0 if self.column_labels is self.vocab.spans else len(self.column_labels.data)
        return (
            self.vocab.nbytes
            + COLUMN_BYTES * len(self.column_labels.starts)
            + label_bytes
            + self.tables.character_columns.nbytes
        )

    @property
    def is_symmetric(self) -> bool:
        """Whether columns have the ids of rows, and every pair (i, j) has a reverse pair (j, i) of equal weight."""
        options = self.options
        is_one_sided = options.position or options.chars or options.dynamic_win
        return self.has_windows and options.ngram_word == options.ngram_context and not is_one_sided

    @property
    def has_unigram_window(self) -> bool:
        """Whether the pairs are those of a fixed window of untagged unigrams, so that `ngram_ids` has one column."""
        return self.is_symmetric and self.options.order == 1

    @property
    def has_weights(self) -> bool:
        return bool(self.options.weighted_sub and self.options.sub) or self.options.weight_scale > 1

    @property
    def ids_per_position(self) -> int:
        """The column count of `ngram_ids`: one per n-gram order, plus one for a dynamic window size."""
        return self.options.order + 1 if self.options.dynamic_win else self.options.order

    @functools.cached_property
    def character_ngram_counts(self) -> Array:
        """The number of character n-grams of each word, or `[0]` without --chars."""
        return np.diff(self.tables.character_starts) if self.tables.has_characters else np.zeros(1, np.int64)

    @functools.cached_property
    def _max_character_ngrams(self) -> int:
        return int(self.character_ngram_counts.max())

    def get_row_labels(self, rows: Array) -> Spans:
        return strings.select_spans(self.vocab.spans, rows)

    def get_row_keep_probabilities(self, row_count: int) -> Array:
        """Return the probability that subsampling keeps the word of each row."""
        return np.ones(row_count) if self.keep_probabilities is None else self.keep_probabilities

    def get_column_keep_probabilities(self) -> Array:
        """Return the probability that subsampling keeps the context of each column; 1 for character n-grams."""
        probabilities = np.ones(len(self.column_labels.starts))
        if self.keep_probabilities is not None:
            probabilities[: len(self.keep_probabilities) * self.tables.tag_count] = np.repeat(
                self.keep_probabilities, self.tables.tag_count
            )
        return probabilities

    def get_max_window_contexts(self, max_line_length: int) -> int:
        """Return the maximum number of contexts in the window of one word."""
        positions = max_line_length if self.options.win == "line" else 2 * self.options.window + 1
        return self.options.ngram_context * positions

    def get_max_contexts(self, max_line_length: int) -> int:
        """Return the context buffer size: window contexts, character n-grams and one scratch slot for the kernel."""
        return self.get_max_window_contexts(max_line_length) + self._max_character_ngrams + 1

    def get_max_pairs(self, max_line_length: int) -> int:
        """Return the maximum number of pairs at one position."""
        return self.get_max_contexts(max_line_length) * self.options.ngram_word

    def extract_pairs(self, chunk: TokenChunk) -> CooEntries:
        rows, columns = np.empty((2, self.get_max_pairs(chunk.max_line_length) * (chunk.stop - chunk.start)), np.int32)
        weights = np.empty(self.get_max_contexts(chunk.max_line_length), np.int64)
        count = windows.list_pairs(chunk.ngram_ids, chunk.start, chunk.stop, self.tables, rows, columns, weights)
        return CooEntries(rows[:count], columns[:count])

    def iter_streams(self, resources: Resources) -> Iterator[Array]:
        """Yield the corpus as streams with a single row."""
        return self.corpus.scan_chunks(self.encode_lines, resources)

    def iter_chunks(self, resources: Resources, streams: Iterable[Array] | None = None) -> Iterator[TokenChunk]:
        """Yield the chunks of the corpus, or of cached `streams` if they are given."""
        streams, offset = self.iter_streams(resources) if streams is None else streams, self.corpus.offset
        if self.options.is_stochastic or self.options.dirty:
            streams = resources.threads.map(self._sample_stream, _enumerate_streams(streams, offset.token_count))
        chunks = _iter_overlapping(streams, self.options.window + self.options.order, offset.line_count)
        return resources.threads.map(self._fill_ngram_ids, chunks)

    def encode_lines(self, lines: Lines) -> Array:
        stream = np.empty((1, len(lines.tokens.starts) + lines.newline_count), np.int32)
        windows.mark_line_ends(self.lexicon.find(lines.tokens), lines.line_starts, stream[0])
        return stream

    def _sample_stream(self, indexed_stream: tuple[Array, int]) -> Array:
        """Add a row of random keys to a stream. With --dirty, also remove unknown and subsampled tokens."""
        stream, first_token = indexed_stream
        stream = np.concatenate([stream, stream])
        ids, random_keys = stream
        windows.generate_random_keys(ids, self.options.seed, first_token, random_keys)
        if not self.options.dirty:
            return stream
        ids[ids >= len(self.vocab)] = UNKNOWN
        if self.options.has_random_subsampling and self.keep_probabilities is not None:
            windows.subsample_ngrams(ids[:, None], 0, self.keep_probabilities, random_keys)
        return stream.take(np.flatnonzero(ids != UNKNOWN), axis=1)

    def _fill_ngram_ids(self, chunk: TokenChunk) -> TokenChunk:
        options, ids, random_keys = self.options, chunk.ngram_ids[0], chunk.ngram_ids[-1]
        ngram_ids = np.empty((len(ids), self.ids_per_position), np.int32)
        ngram_ids[:, 0] = np.where(ids < len(self.vocab), ids, UNKNOWN) if len(self.lexicon) > len(self.vocab) else ids
        if options.order > 1:
            self._find_ngrams(ids, ngram_ids)
        if options.has_random_subsampling and self.keep_probabilities is not None:
            first_column = 1 if options.dirty else 0  # with --dirty, `_sample_stream` has subsampled the unigrams
            for column in range(first_column, options.order):
                windows.subsample_ngrams(ngram_ids, column, self.keep_probabilities, random_keys)
        if options.dynamic_win:
            windows.sample_window_sizes(ngram_ids, options.window, random_keys)
        max_line_length = _measure_longest_line(ids, chunk.first_line, self.corpus.name) if options.win == "line" else 0
        return chunk._replace(ngram_ids=ngram_ids, max_line_length=max_line_length)

    def _find_ngrams(self, stream: Array, ngram_ids: Array) -> None:
        joined = strings.pack_spans(
            strings.select_spans(self.lexicon.labels, np.maximum(stream, 0)), NGRAM_SEPARATOR.encode()
        )
        ngrams, positions = strings.allocate_spans(joined.data, len(stream) + 1), np.empty(len(stream) + 1, np.int64)
        for column in range(1, self.options.order):
            count = windows.find_known_ngrams(stream, joined, column + 1, ngrams, positions)
            ngram_ids[:, column] = np.minimum(stream, UNKNOWN)  # preserves LINE_END, which is less than UNKNOWN
            ngram_ids[:, column][positions[:count]] = self.lexicon.find(strings.select_spans(ngrams, slice(count)))


def _build_lexicon(vocab: Vocab) -> strings.StringTable:
    """Return the table of `vocab`, extended with any n-gram tokens that truncation or editing removed from it."""
    tokens = vocab.split_tokens()
    is_missing = vocab.table.find(tokens) < 0
    if not is_missing.any():
        return vocab.table
    return strings.StringTable.from_spans(
        strings.concatenate_spans([vocab.spans, strings.select_spans(tokens, is_missing)])
    )


def count_line_ends(stream: Array) -> int:
    return int(np.count_nonzero(stream == LINE_END))


def compute_line_lengths(stream: Array) -> Array:
    """Return the length of each line including its `LINE_END`. The last line is unterminated and may be empty."""
    return np.diff(np.flatnonzero(stream == LINE_END) + 1, prepend=0, append=len(stream))


def _enumerate_streams(streams: Iterable[Array], first_token: int) -> Iterator[tuple[Array, int]]:
    for stream in streams:
        yield stream, first_token
        first_token += stream.shape[1] - count_line_ends(stream[0])


def _iter_overlapping(streams: Iterable[Array], overlap: int, line: int) -> Iterator[TokenChunk]:
    """Yield `streams` as chunks with up to `overlap` positions of context on each side.

    The last `overlap` positions of an unterminated line are deferred to the next chunk, which also repeats the
    positions that precede them.
    """
    pending: list[Array] = []
    start = 1
    for stream in streams:
        sentinel = np.full((len(stream), 1), LINE_END, np.int32)
        padded = np.concatenate([sentinel, *pending, stream, sentinel], axis=1)
        ids, end = padded[0], padded.shape[1] - 1
        stop = max(start, _find_line_start(ids, end, overlap))
        if stop > start:
            yield TokenChunk(padded, start, stop, line)
        line += count_line_ends(ids[start:stop])
        overlap_start = _find_line_start(ids, stop, overlap)
        pending, start = [padded[:, overlap_start:end]], stop - overlap_start + 1


def _find_line_start(stream: Array, position: int, overlap: int) -> int:
    """Return the start of the line that contains `position`, but no less than `position - overlap`."""
    start = max(position - overlap, 0)
    ends = np.flatnonzero(stream[start:position] == LINE_END)
    return start + (int(ends[-1]) + 1 if len(ends) else 0)


def _measure_longest_line(ids: Array, first_line: int, name: str) -> int:
    lengths = np.diff(np.flatnonzero(ids == LINE_END)) - 1
    if lengths.max() > MAX_LINE_TOKENS:
        line = first_line + 1 + int(np.argmax(lengths > MAX_LINE_TOKENS))
        raise DataError(
            f"{name}:{line}: over {MAX_LINE_TOKENS:,} tokens, the limit of \0--win line; set \0--win to a number"
        )
    return int(lengths.max())
