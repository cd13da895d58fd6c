"""Search for pairs of words that share a stem and differ in an affix. It uses only spelling, in any script."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.kernels.text import PADDING_BYTES, Spans
from ngram2vec.runtime import Array

MAX_AFFIX_LENGTH = 4  # characters
MIN_STEM_BYTES = 3  # three Latin letters, two Cyrillic letters or one Han character
# Each pair includes one of its stem's most frequent words (an anchor), so run time is linear in the vocabulary size.
MAX_ANCHORS_PER_STEM = 8
MAX_PAIRS_PER_WORD = (MAX_AFFIX_LENGTH + 1) * MAX_ANCHORS_PER_STEM  # for suffixes, and again for prefixes
NON_WORD_BYTES = b"0123456789#@/:.,"  # bytes that mark ids, codes, n-grams and URLs


class AffixPairs(NamedTuple):
    """Pairs of word indices, each with the id of its rule.

    A rule is an ordered pair of affixes, such as (`ed`, `ing`). The word in `firsts` has the rule's first affix.
    """

    firsts: Array
    seconds: Array
    rules: Array  # consecutive ids from 0

    def take(self, indices: Array) -> AffixPairs:
        return AffixPairs(*(array[indices] for array in self))


class AffixSplits(NamedTuple):
    """Splits of words into a stem and an affix, as parallel arrays of ids."""

    words: Array
    stems: Array
    affixes: Array
    boundary_characters: Array  # the character of the affix that is adjacent to the stem


def is_word(labels: Spans) -> Array:
    """Return a mask of the `labels` that contain none of NON_WORD_BYTES."""
    packed, is_non_word_byte = strings.pack_spans(labels), np.zeros(256, bool)
    is_non_word_byte[list(NON_WORD_BYTES)] = True
    non_word_offsets = np.flatnonzero(is_non_word_byte[packed.data[:-PADDING_BYTES]])
    return np.searchsorted(non_word_offsets, packed.starts) == np.searchsorted(non_word_offsets, packed.ends)


def find_affix_pairs(words: Spans, are_prefixes: bool) -> AffixPairs:
    """Return the pairs of `words` that differ in a suffix, or in a prefix if `are_prefixes`.

    `words` must be sorted by descending frequency. Two words are paired only at their longest common stem.
    """
    stems, affixes, boundaries = strings.StringTable(len(words.starts)), strings.StringTable(), strings.StringTable()
    parts = [
        AffixSplits(ids.astype(np.int32), stems.add(stem), affixes.add(affix), boundaries.add(boundary))
        for ids, stem, affix, boundary in _iter_splits(strings.pack_spans(words), are_prefixes)
    ]
    splits = AffixSplits(*map(np.concatenate, zip(*parts, strict=True)))
    shared = np.flatnonzero(np.bincount(splits.stems)[splits.stems] > 1)
    order = shared[np.argsort(splits.stems[shared].astype(np.int64) * len(words.starts) + splits.words[shared])]
    splits = AffixSplits(*(array[order] for array in splits))
    stem_starts = np.flatnonzero(np.diff(splits.stems, prepend=-1))
    ranks = np.arange(len(order)) - np.repeat(stem_starts, np.diff(stem_starts, append=len(order)))
    pair_arrays = []
    for anchor_rank in range(MAX_ANCHORS_PER_STEM):
        partners = np.flatnonzero(ranks > anchor_rank)
        pairs = np.stack([partners, partners - ranks[partners] + anchor_rank]).astype(np.int32)
        pairs = pairs[:, splits.boundary_characters[pairs[0]] != splits.boundary_characters[pairs[1]]]
        pair_arrays.append(np.where(splits.affixes[pairs[0]] < splits.affixes[pairs[1]], pairs, pairs[::-1]))
    firsts, seconds = np.concatenate(pair_arrays, axis=1)
    keys = splits.affixes[firsts].astype(np.int64) * len(affixes) + splits.affixes[seconds]
    return AffixPairs(
        splits.words[firsts], splits.words[seconds], np.unique(keys, return_inverse=True)[1].astype(np.int32)
    )


def _iter_splits(words: Spans, are_prefixes: bool) -> Iterator[tuple[Array, Spans, Spans, Spans]]:
    """Yield (word ids, stems, affixes, boundary characters) for each affix length up to MAX_AFFIX_LENGTH.

    A stem must have at least half of the word's characters, and at least MIN_STEM_BYTES bytes.
    """
    data = words.data
    # The byte offset of each character. UTF-8 continuation bytes match 0b10xxxxxx.
    offsets = np.append(np.flatnonzero((data[:-PADDING_BYTES] & 0xC0) != 0x80), len(data) - PADDING_BYTES)
    firsts, stops = np.searchsorted(offsets, words.starts), np.searchsorted(offsets, words.ends)
    for length in range(MAX_AFFIX_LENGTH + 1):
        ids = np.flatnonzero(stops - firsts >= 2 * length)
        starts, ends, boundary_length = words.starts[ids], words.ends[ids], min(length, 1)
        if are_prefixes:
            cuts, limits = offsets[firsts[ids] + length], offsets[firsts[ids] + length - boundary_length]
            stem, affix, boundary = Spans(data, cuts, ends), Spans(data, starts, cuts), Spans(data, limits, cuts)
        else:
            cuts, limits = offsets[stops[ids] - length], offsets[stops[ids] - length + boundary_length]
            stem, affix, boundary = Spans(data, starts, cuts), Spans(data, cuts, ends), Spans(data, cuts, limits)
        is_valid = stem.ends - stem.starts >= MIN_STEM_BYTES
        yield (
            ids[is_valid],
            strings.select_spans(stem, is_valid),
            strings.select_spans(affix, is_valid),
            strings.select_spans(boundary, is_valid),
        )
