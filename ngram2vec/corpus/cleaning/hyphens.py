"""Resolution of hyphens at line breaks. The frequencies of the alternative spellings decide whether a hyphen stays."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats.lines import split_tokens
from ngram2vec.kernels.characters import HYPHEN_JOIN, HYPHEN_SPACE
from ngram2vec.kernels.hash_table import FINGERPRINT_COUNT, prefilter_spans
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

SECTION_BYTES = 1 << 23  # spellings are counted per section; fixed, so that results do not depend on the budget
HYPHEN = b"-"
WORD_SEPARATOR = re.compile(b"[ \t\n]")
TO_SPACES = bytes.maketrans(b"\t\n", b"  ")
MAX_WORD_BYTES = 200
# Text with sparser hyphen-space gaps is assumed not to have been wrapped, and is not searched.
MAX_BYTES_PER_GAP = 1 << 16
MAJORITY_RATIO, MIN_FORM_COUNT = 4, 2


class SpellingCounts(NamedTuple):
    """For each break, the frequencies of the closed form, the hyphenated form, and the left and right fragments."""

    closed: Array
    hyphenated: Array
    left: Array
    right: Array


def resolve_with_text(blocks: Iterable[bytes], resources: Resources, gap: bytes) -> Iterator[bytes]:
    """Resolve the hyphen markers in `blocks` from the spellings in each section. Blocks must not split a word.

    `gap` replaces a hyphen and a space that are not within a compound.
    """
    for section in _iter_sections(blocks):
        gap_count = sum(np.count_nonzero(np.frombuffer(block, np.uint8) == HYPHEN_SPACE) for block in section)
        if gap_count * MAX_BYTES_PER_GAP < sum(map(len, section)):
            section = [block.replace(bytes([HYPHEN_SPACE]), gap) for block in section]
        count_forms = functools.partial(_count_forms, resources)
        section = _resolve_marks(section, HYPHEN_SPACE, count_forms, _is_compound, gap)
        yield from _resolve_marks(section, HYPHEN_JOIN, count_forms, _should_keep_hyphen, b"")


def resolve_with_vocab(blocks: Iterable[bytes], vocab: Vocab, gap: bytes) -> Iterator[bytes]:
    """Resolve the hyphen markers in `blocks` from `vocab` alone, independently of the surrounding text.

    `vocab` is in descending order of frequency. Of two known spellings, the earlier one is chosen.
    """

    def rank_forms(forms: Spans, _: list[bytes]) -> Array:
        ids = vocab.table.find(forms)
        return np.where(ids >= 0, MIN_FORM_COUNT + len(vocab) - ids, 0)

    def is_hyphenated(counts: SpellingCounts) -> Array:
        return _should_keep_hyphen(counts, use_majority=False)

    for block in blocks:
        resolved = _resolve_marks([block], HYPHEN_SPACE, rank_forms, _is_compound, gap)
        yield from _resolve_marks(resolved, HYPHEN_JOIN, rank_forms, is_hyphenated, b"")


def _resolve_marks(
    blocks: list[bytes],
    mark: int,
    count_forms: Callable[[Spans, list[bytes]], Array],
    has_hyphen: Callable[[SpellingCounts], Array],
    separator: bytes,
) -> list[bytes]:
    """Replace each `mark` with a hyphen or with `separator`. `count_forms` returns the frequency of each spelling."""
    split_blocks = [block.split(bytes([mark])) if mark in block else [block] for block in blocks]
    if not (breaks := [_get_fragments(before, after) for parts in split_blocks for before, after in pairwise(parts)]):
        return blocks
    forms = [
        form or HYPHEN
        for left, right in breaks
        for form in (left + right, left + HYPHEN + right, left.split(HYPHEN)[-1], right.split(HYPHEN)[0])
    ]
    counts = SpellingCounts(*count_forms(strings.from_bytes(forms), blocks).reshape(len(breaks), -1).T)
    joiners = (HYPHEN if is_hyphenated else separator for is_hyphenated in has_hyphen(counts).tolist())
    return [
        b"".join([first, *(part for segment in rest for part in (next(joiners), segment))])
        for first, *rest in split_blocks
    ]


def _is_compound(counts: SpellingCounts) -> Array:
    """Return whether each gap is within a compound: true for `non- aligned`, false for `pre- and`."""
    return counts.hyphenated >= MIN_FORM_COUNT


def _should_keep_hyphen(counts: SpellingCounts, use_majority: bool = True) -> Array:
    """Return whether each break keeps its hyphen, according to the more frequent spelling.

    On a tie, the hyphen is kept if both fragments are known words or, with `use_majority`, if kept hyphens outnumber
    removed ones by more than `MAJORITY_RATIO` to 1.
    """
    closed, hyphenated, left, right = counts
    are_mostly_kept = use_majority and np.sum(hyphenated > closed) > MAJORITY_RATIO * np.sum(closed > hyphenated)
    return np.where(closed != hyphenated, hyphenated > closed, are_mostly_kept | ((left > 0) & (right > 0)))


def _iter_sections(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Group `blocks` into sections that end at the first word boundary after `SECTION_BYTES` bytes."""
    section: list[bytes] = []
    remaining_bytes = SECTION_BYTES
    for block in blocks:
        while len(block) >= remaining_bytes:
            end = separator.start() if (separator := WORD_SEPARATOR.search(block, remaining_bytes)) else len(block)
            yield [*section, block[:end]]
            section, remaining_bytes, block = [], SECTION_BYTES, block[end:]
        section.append(block)
        remaining_bytes -= len(block)
    yield section


def _get_fragments(before: bytes, after: bytes) -> tuple[bytes, bytes]:
    left, right = (fragment.translate(TO_SPACES) for fragment in (before[-MAX_WORD_BYTES:], after[:MAX_WORD_BYTES]))
    return left.rpartition(b" ")[2], right.partition(b" ")[0]


def _count_forms(resources: Resources, forms: Spans, section: list[bytes]) -> Array:
    table = strings.StringTable()
    ids = table.add(forms)

    def count_block_forms(block: bytes) -> Array:
        tokens, _ = split_tokens(strings.copy_with_padding(np.frombuffer(block, np.uint8)), len(block))
        candidate_count = prefilter_spans(table.labels, tokens, np.zeros(FINGERPRINT_COUNT, np.uint8))
        token_ids = table.find(strings.select_spans(tokens, slice(candidate_count)))
        return np.bincount(token_ids[token_ids >= 0], minlength=len(table))

    return np.sum(resources.threads.run(count_block_forms, section), axis=0)[ids]
