"""Phrase detection: the n-grams of 2 to MAX_PHRASE_WORDS words whose normalized PMI reaches a threshold.

The first pass counts words and bigrams. The second counts only the longer n-grams that contain a seed: a bigram that
is a phrase itself, or that accounts for most occurrences of one of its words. It also counts their extensions by one
word, which show whether an n-gram is a fragment of a longer expression.
"""

import copy
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.corpus import overlapping_chunks
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.phrases import MAX_PHRASE_BYTES, BigramIndex, build_ngrams, mark_span_starts
from ngram2vec.counting import vocabulary
from ngram2vec.counting.counters import LabelRun, ThreadLocalCounters
from ngram2vec.counting.options import PhraseOptions, VocabOptions
from ngram2vec.formats.lines import Lines, split_tokens
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

MAX_PHRASE_WORDS = 5
MAX_BIGRAM_CHARACTERS = 100
MIN_SEED_FRACTION = 0.5  # of the occurrences of the rarer word
MAX_NESTED_FRACTION = 0.8  # of the occurrences of a phrase that lie within one longer expression
MAX_CONTENT_WORD_FRACTION = 0.005  # of the tokens; more frequent words are treated as function words
LETTER = re.compile(r"[^\W\d_]")


class ScoredPhrase(NamedTuple):
    words: tuple[str, ...]
    frequency: int
    score: float


class ScoredPhrases(list[ScoredPhrase]):
    def to_rows(self) -> list[tuple[str, int, float]]:
        return [(" ".join(words), frequency, score) for words, frequency, score in self]


class _Seeds(NamedTuple):
    words: Vocab  # the words that a phrase may contain
    is_content_word: Array
    frequent_bigrams: BigramIndex
    bigrams: BigramIndex
    max_edge_counts: Array  # for each seed, the highest count of the first or last word of a phrase that contains it


@dataclass(frozen=True)
class _CorpusWithBreaks(Corpus):
    """A clean corpus in which each phrase break starts a new line, so that no n-gram spans one."""

    def scan_chunks[Result](self, function: Callable[[Lines], Result], resources: Resources) -> Iterator[Result]:
        def split_at_breaks(lines: Lines) -> Result:
            is_start = mark_span_starts(lines.tokens, lines.line_starts[:1], True)
            spans = copy.copy(lines)
            inner_starts = np.flatnonzero(is_start[1:]) + 1
            spans.line_starts = np.sort(np.concatenate([lines.line_starts, inner_starts]), kind="stable")
            spans.newline_count = len(spans.line_starts) - 2
            return function(spans)

        return super().scan_chunks(split_at_breaks, resources)


def find_phrases(corpus: Corpus, options: PhraseOptions, resources: Resources) -> ScoredPhrases:
    """Return the phrases in descending order of score. Each of their words contains a letter.

    The score of two parts a and b is their normalized PMI (Bouma 2009), ln(p(a, b) / (p(a) p(b))) / -ln p(a, b): 1 if
    they only occur together, and 0 if they are independent. An n-gram has the lowest score of its splits into two.
    """
    corpus = _prepare_corpus(corpus, resources)
    vocab_options = VocabOptions(ngram=2, min_count=options.min_count, max_length=MAX_BIGRAM_CHARACTERS)
    split_corpus = _CorpusWithBreaks(**vars(corpus)) if corpus.options.clean else corpus
    vocab, _ = vocabulary.count_frequent_ngrams(split_corpus, vocab_options, resources)
    assert vocab.coverage
    token_count = vocab.coverage.token_count
    words, bigrams = vocab.take(np.flatnonzero(vocab.orders == 1)), vocab.take(np.flatnonzero(vocab.orders == 2))
    words = words.take(np.flatnonzero([bool(LETTER.search(word)) for word in words]))
    word_ids = words.table.find(bigrams.split_tokens()).reshape(-1, 2)
    has_letters = np.flatnonzero((word_ids >= 0).all(axis=1))
    bigrams, word_ids = bigrams.take(has_letters), word_ids[has_letters]
    assert words.counts is not None and bigrams.counts is not None
    word_counts = words.counts[word_ids]
    scores = _compute_npmi(bigrams.counts, word_counts[:, 0], word_counts[:, 1], token_count)
    is_seed = (scores >= options.threshold) | (bigrams.counts >= MIN_SEED_FRACTION * word_counts.min(axis=1))
    # A phrase is no more frequent than its seed, so its score is at most ln p(edge word) / ln p(seed).
    max_edge_counts = token_count * (bigrams.counts[is_seed] / token_count) ** options.threshold
    is_content_word = words.counts <= MAX_CONTENT_WORD_FRACTION * token_count
    seeds = _Seeds(words, is_content_word, BigramIndex(*word_ids.T), BigramIndex(*word_ids[is_seed].T), max_edge_counts)
    phrases = _select_phrases(bigrams, scores, options.threshold)
    long_phrases: list[ScoredPhrase] = []
    extensions: list[tuple[tuple[str, ...], int]] = []
    for ngrams in _count_long_ngrams(corpus, seeds, vocab_options, resources):
        for order in range(3, MAX_PHRASE_WORDS + 1):
            group = ngrams.take(np.flatnonzero(ngrams.orders == order))
            long_phrases += _select_phrases(group, _score_ngrams(group, order, vocab, token_count), options.threshold)
        extensions += _list_extensions(ngrams.take(np.flatnonzero(ngrams.orders > 3)), seeds)
    phrases += _remove_fragments(long_phrases, extensions)
    phrases = _remove_fragments(phrases, _iter_parts(phrases))
    return ScoredPhrases(sorted(phrases, key=lambda phrase: (-phrase.score, -phrase.frequency, phrase.words)))


def _prepare_corpus(corpus: Corpus, resources: Resources) -> Corpus:
    """Return `corpus`, ready for two passes, and with phrase breaks if it is cleaned."""
    joiner = corpus.phrases and replace(corpus.phrases, keeps_breaks=True)
    corpus = replace(Corpus.of(corpus, phrases=True), phrases=joiner).make_rereadable(resources)
    return corpus if resources.backend.is_distributed else corpus.cache_clean_text(resources)


def _compute_npmi(counts: Array, left_counts: Array, right_counts: Array, token_count: int) -> Array:
    probabilities = counts / token_count
    return np.log(probabilities / ((left_counts / token_count) * (right_counts / token_count))) / -np.log(probabilities)


def _select_phrases(ngrams: Vocab, scores: Array, threshold: float) -> list[ScoredPhrase]:
    ids = np.flatnonzero(scores >= threshold)
    assert ngrams.counts is not None
    rows = zip(ngrams.take(ids), ngrams.counts[ids].tolist(), scores[ids].tolist(), strict=True)
    return [ScoredPhrase(tuple(label.split(NGRAM_SEPARATOR)), count, score) for label, count, score in rows]


def _count_long_ngrams(corpus: Corpus, seeds: _Seeds, options: VocabOptions, resources: Resources) -> Iterator[Vocab]:
    """Yield, in several parts, the n-grams of three or more words that contain a seed and reach `options.min_count`."""
    count_partition = functools.partial(_count_partition_ngrams, seeds)
    backend = resources.backend
    partitions = backend.map_stage(count_partition, backend.partition_input(corpus, corpus.split_partitions))
    runs = [run for partition_runs in partitions for run in partition_runs]
    for ngrams, _ in vocabulary.iter_frequent_partitions(runs, options, resources) if runs else ():
        yield ngrams


def _count_partition_ngrams(seeds: _Seeds, corpus: Corpus, resources: Resources) -> list[LabelRun]:
    counters, table, word_counts = ThreadLocalCounters(True, resources), seeds.words.table, seeds.words.counts
    assert word_counts is not None
    is_content_word = seeds.is_content_word

    def count_chunk(chunk: overlapping_chunks.OverlappingChunk) -> None:
        tokens, line_starts = split_tokens(chunk.data, chunk.size)
        ids = table.find(tokens)
        # can_join[i + MAX_PHRASE_WORDS] is whether a phrase may contain tokens i - 1 and i.
        can_join = ~mark_span_starts(tokens, line_starts, corpus.options.clean)
        can_join[1:-1] &= (ids[:-1] >= 0) & (ids[1:] >= 0) & seeds.frequent_bigrams.prefilter_pairs(ids)
        can_join = np.pad(can_join, MAX_PHRASE_WORDS)
        positions, seed_ids = seeds.bigrams.find_occurrences(ids)
        is_extensible = can_join[positions + MAX_PHRASE_WORDS] | can_join[positions + 2 + MAX_PHRASE_WORDS]
        positions, seed_ids = positions[is_extensible], seed_ids[is_extensible]
        max_counts = seeds.max_edge_counts[seed_ids]

        def find_edges(first_offset: int, step: int) -> Iterator[Array]:
            """Yield whether a phrase may end 0, 1, ... words beyond each seed, in the direction of `step`."""
            is_reachable = can_join[positions + 1 + MAX_PHRASE_WORDS]
            for offset in range(first_offset, first_offset + step * (MAX_PHRASE_WORDS - 1), step):
                yield is_reachable & (word_counts[ids.take(positions + offset, mode="clip")] <= max_counts)
                is_reachable = is_reachable & can_join[positions + offset + first_offset + MAX_PHRASE_WORDS]

        left_edges, right_edges = list(find_edges(0, -1)), list(find_edges(1, 1))
        candidates = np.empty(0, np.int64)
        for order in range(3, MAX_PHRASE_WORDS + 2):
            before, after = candidates - 1, candidates + order - 1  # the words beside the previous order's candidates
            extends_left = can_join[candidates + MAX_PHRASE_WORDS] & is_content_word[ids.take(before, mode="clip")]
            extends_right = can_join[after + MAX_PHRASE_WORDS] & is_content_word[ids.take(after, mode="clip")]
            extensions = before[extends_left], candidates[extends_right]
            splits = range(order - 1) if order <= MAX_PHRASE_WORDS else ()
            groups = [positions[left_edges[left] & right_edges[order - 2 - left]] - left for left in splits]
            candidates = np.concatenate([candidates[:0], *groups])
            is_start = np.zeros(len(ids), bool)
            is_start[np.concatenate([candidates, *extensions])] = True
            starts = np.flatnonzero(is_start)
            offsets = tokens.starts[starts]
            is_counted = (offsets >= chunk.start) & (offsets < chunk.stop)
            is_counted &= tokens.ends[starts + order - 1] - offsets <= MAX_PHRASE_BYTES
            counters.add(build_ngrams(tokens, starts[is_counted], order))

    for _ in overlapping_chunks.scan_chunks(corpus.iter_sources(resources), count_chunk, resources):
        pass
    return counters.collect_runs()


def _score_ngrams(ngrams: Vocab, order: int, vocab: Vocab, token_count: int) -> Array:
    """Return the lowest normalized PMI of each n-gram's splits, given the words and bigrams in `vocab`.

    A part of three or more words is given the count of its rarest bigram, which can only lower the score.
    """
    assert ngrams.counts is not None and vocab.counts is not None
    tokens, counts = ngrams.split_tokens(), np.append(vocab.counts, token_count)  # the last is for a missing label
    first_words = np.arange(len(tokens.starts)).reshape(-1, order)[:, :-1].ravel()
    word_counts = counts[vocab.table.find(tokens)].reshape(-1, order)
    bigram_counts = counts[vocab.table.find(build_ngrams(tokens, first_words, 2))].reshape(-1, order - 1)

    def estimate_counts(start: int, stop: int) -> Array:
        return word_counts[:, start] if stop - start == 1 else bigram_counts[:, start : stop - 1].min(axis=1)

    parts = ((estimate_counts(0, split), estimate_counts(split, order)) for split in range(1, order))
    return np.min([_compute_npmi(ngrams.counts, left, right, token_count) for left, right in parts], axis=0)


def _list_extensions(ngrams: Vocab, seeds: _Seeds) -> list[tuple[tuple[str, ...], int]]:
    """Return each n-gram without its first word, and without its last, where that is a content word, with its count."""
    assert ngrams.counts is not None
    is_content_word = seeds.is_content_word[seeds.words.table.find(ngrams.split_tokens())]
    ends = np.cumsum(ngrams.orders)
    extensions: list[tuple[tuple[str, ...], int]] = []
    for edges, rest in ((ends - ngrams.orders, slice(1, None)), (ends - 1, slice(-1))):
        ids = np.flatnonzero(is_content_word[edges])
        parts = (tuple(label.split(NGRAM_SEPARATOR)[rest]) for label in ngrams.take(ids))
        extensions.extend(zip(parts, ngrams.counts[ids].tolist(), strict=True))
    return extensions


def _iter_parts(phrases: list[ScoredPhrase]) -> Iterator[tuple[tuple[str, ...], int]]:
    """Yield each shorter run of two or more words in each phrase, with the count of the phrase."""
    for words, frequency, _ in phrases:
        for order in range(2, len(words)):
            yield from ((words[start : start + order], frequency) for start in range(len(words) - order + 1))


def _remove_fragments(phrases: list[ScoredPhrase], nested: Iterable[tuple[tuple[str, ...], int]]) -> list[ScoredPhrase]:
    """Remove each phrase that nearly always occurs within one longer expression, such as `weapons of mass`.

    `nested` pairs the words of an n-gram with its count within such an expression.
    """
    limits = {phrase.words: MAX_NESTED_FRACTION * phrase.frequency for phrase in phrases}
    fragments = {words for words, count in nested if count > limits.get(words, count)}
    return [phrase for phrase in phrases if phrase.words not in fragments]
