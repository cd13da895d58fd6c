"""Search for the occurrences of a phrase, optionally near another, and systematic sampling of the matches."""

import functools
from collections.abc import Sequence

import numpy as np

from ngram2vec.analysis.evidence.options import ExampleOptions
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.extractor import ContextExtractor, TokenChunk, count_line_ends
from ngram2vec.kernels.windows import LINE_END
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

type Phrase = Sequence[Sequence[str]]  # The accepted tokens at each position.

# Whenever the sample exceeds both MIN_SAMPLE_SIZE and SAMPLES_PER_EXAMPLE * top, the sampling stride doubles.
MIN_SAMPLE_SIZE, SAMPLES_PER_EXAMPLE = 1 << 16, 16


def sample_passage_ranges(
    corpus: Corpus, phrases: Sequence[Phrase], options: ExampleOptions, resources: Resources
) -> tuple[Array, int]:
    """Return the token ranges of `options.top` evenly spaced passages, and the number of matches.

    A row has the first and last token index of a passage, and then those of its match.
    `phrases` holds the query, followed by the phrase that must occur near it, if any.
    """
    vocab = Vocab.from_words(dict.fromkeys(token for phrase in phrases for tokens in phrase for token in tokens))
    patterns = [list(map(vocab.get_indices, phrase)) for phrase in phrases]
    margin = options.width + options.win + sum(map(len, patterns))
    extractor = ContextExtractor.from_corpus(corpus, vocab, Contexts(win=margin), resources)
    samples, stride, total, offset = [np.empty((0, 4), np.int64)], 1, 0, 0
    find_ranges = functools.partial(_find_passage_ranges, patterns, options)
    for ranges, token_count in resources.threads.map(find_ranges, extractor.iter_chunks(resources)):
        samples.append(ranges[-total % stride :: stride] + offset)
        total, offset = total + len(ranges), offset + token_count
        while stride < _compute_stride(total, options.top):
            samples, stride = [np.concatenate(samples)[::2]], 2 * stride
    return np.concatenate(samples)[_select_ranks(total, options.top) // stride], total


def sample_word_ranges(
    corpus: Corpus, vocab: Vocab, options: ExampleOptions, resources: Resources
) -> tuple[Array, Array]:
    """Return the ranges that `sample_passage_ranges` gives for each word of `vocab`, from one pass, and their word ids.

    `vocab.counts` must be the counts of `corpus`. The ranges are in corpus order.
    """
    assert vocab.counts is not None
    word_ranks = [_select_ranks(int(count), options.top) for count in vocab.counts]
    word_ids = np.repeat(np.arange(len(vocab)), list(map(len, word_ranks)))
    ranks, ranges = np.concatenate(word_ranks), np.empty((len(word_ids), 4), np.int64)
    extractor, offset = ContextExtractor.from_corpus(corpus, vocab, Contexts(win=options.width + 1), resources), 0
    for chunk in extractor.iter_chunks(resources):
        tokens = chunk.tokens
        counts = np.bincount(tokens - LINE_END, minlength=len(vocab) - LINE_END)[-LINE_END:]
        # `ranks` are relative to this chunk, so those of earlier chunks are negative.
        selected = np.flatnonzero((ranks >= 0) & (ranks < counts[word_ids]))
        positions = np.flatnonzero(np.isin(tokens, word_ids[selected]))
        positions = positions[np.argsort(tokens[positions], kind="stable")]
        firsts = positions[np.searchsorted(tokens[positions], word_ids[selected]) + ranks[selected]] + chunk.start
        ranges[selected] = _build_ranges(firsts, firsts, [], options, chunk) + offset
        ranks, offset = ranks - counts[word_ids], offset + len(tokens) - count_line_ends(tokens)
    order = np.argsort(ranges[:, 2])
    return ranges[order], word_ids[order]


def _compute_stride(match_count: int, top: int) -> int:
    """Return the least power of 2 with which a systematic sample of `match_count` matches is within the size limit."""
    return 1 << (max(match_count - 1, 0) // max(MIN_SAMPLE_SIZE, SAMPLES_PER_EXAMPLE * top)).bit_length()


def _select_ranks(match_count: int, top: int) -> Array:
    """Return the ranks of up to `top` evenly spaced matches. They are multiples of the stride."""
    stride = _compute_stride(match_count, top)
    size = -(-match_count // stride)
    count = min(top, size)
    return (2 * np.arange(count) + 1) * size // max(2 * count, 1) * stride


def _find_passage_ranges(patterns: list[list[Array]], options: ExampleOptions, chunk: TokenChunk) -> tuple[Array, int]:
    """Return the passage ranges, relative to the first token of `chunk`, and the token count of `chunk`."""
    ids, token_count = chunk.ngram_ids[:, 0], len(chunk.tokens) - count_line_ends(chunk.tokens)
    firsts = _find_match_starts(patterns[0], ids)
    firsts = firsts[(firsts >= chunk.start) & (firsts < chunk.stop)]
    return _build_ranges(firsts, firsts + len(patterns[0]) - 1, patterns[1:], options, chunk), token_count


def _build_ranges(
    firsts: Array, lasts: Array, near_patterns: list[list[Array]], options: ExampleOptions, chunk: TokenChunk
) -> Array:
    """Return the range of each match from `firsts` to `lasts` of `chunk.ngram_ids` that has `near_patterns` nearby."""
    ids = chunk.ngram_ids[:, 0]
    line_ends = np.flatnonzero(ids == LINE_END)
    lines = np.searchsorted(line_ends, firsts)
    line_firsts, line_lasts = line_ends[lines - 1] + 1, line_ends[lines] - 1
    is_kept, match_bounds = np.ones(len(firsts), bool), (firsts, lasts)
    for pattern in near_patterns:
        near_starts = np.concatenate([[-len(ids)], _find_match_starts(pattern, ids), [2 * len(ids)]])
        before, after = (
            near_starts[np.searchsorted(near_starts, firsts - len(pattern), "right") - 1],
            near_starts[np.searchsorted(near_starts, lasts + 1)],
        )
        is_before = before >= np.maximum(firsts - options.win - len(pattern) + 1, line_firsts)
        is_after = after <= np.minimum(lasts + options.win, line_lasts)
        is_kept = is_before | is_after
        firsts, lasts = np.where(is_before, before, firsts), np.where(is_after, after + len(pattern) - 1, lasts)
    firsts, lasts = np.maximum(firsts - options.width, line_firsts), np.minimum(lasts + options.width, line_lasts)
    ranges = np.stack([firsts, lasts, *match_bounds])
    offsets = chunk.start + lines - np.searchsorted(line_ends, chunk.start)
    return (ranges - offsets).T[is_kept]


def _find_match_starts(pattern: list[Array], ids: Array) -> Array:
    """Return the indices in `ids` at which `pattern`, the accepted ids for each position, starts."""
    starts = np.flatnonzero(np.isin(ids, pattern[0], kind="sort"))  # For a few ids, "sort" compares directly.
    for offset, accepted_ids in enumerate(pattern[1:], 1):  # `ids` ends with LINE_END, which stops every match.
        starts = starts[np.isin(ids[starts + offset], accepted_ids, kind="sort")]
    return starts
