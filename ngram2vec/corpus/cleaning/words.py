"""Normalization and tokenization of one buffer of raw text."""

from collections.abc import Callable, Sequence

import numpy as np

from ngram2vec.core import strings
from ngram2vec.corpus.cleaning import characters
from ngram2vec.corpus.cleaning.characters import CHARACTER_TABLE
from ngram2vec.corpus.cleaning.segmenters import SegmenterPool
from ngram2vec.corpus.options import NUMBER_MODES
from ngram2vec.corpus.phrases import BREAK_TOKEN
from ngram2vec.kernels import words
from ngram2vec.kernels.characters import HYPHEN_SPACE, IS_UNSPACED, IS_UNSTABLE, PHRASE_BREAK, find_tokens
from ngram2vec.kernels.text import PADDING_BYTES, SPACE, Spans
from ngram2vec.runtime import Array

MAX_EXPANSION_FACTOR = 2  # lower-casing can lengthen a UTF-8 sequence, and a space is inserted for each emoji


def register_new_characters(data: Array, size: int) -> None:
    unknown = _find_flagged_tokens(data, size, flag=0)
    characters.register_characters(
        set(strings.pack_spans(unknown).data[:-PADDING_BYTES].tobytes().decode(errors="ignore"))
    )


def tokenize_text(
    data: Array, size: int, numbers: str, segmenters: SegmenterPool | None, mark_breaks: bool = False
) -> tuple[bytes, int]:
    """Return the tokens of `data[:size]` and the number of pending newlines that `write_words` reports.

    The characters of `data` must be registered. Its padding is overwritten.
    """
    data, size = _rewrite_tokens(
        data, size, IS_UNSTABLE, lambda tokens: characters.normalize_characters(tokens.decode()).encode()
    )
    data[size : size + PADDING_BYTES] = SPACE
    text = np.empty(MAX_EXPANSION_FACTOR * size + 2 * PADDING_BYTES, np.uint8)
    size, pending_newlines = words.write_words(
        data, size, CHARACTER_TABLE, NUMBER_MODES.index(numbers), mark_breaks, text
    )
    if segmenters:
        text, size = _rewrite_tokens(text, size, IS_UNSPACED, segmenters.segment)
    return text[:size].tobytes(), pending_newlines


def clean_strings(
    texts: Sequence[str], numbers: str, is_segmented: bool = False, mark_breaks: bool = False
) -> list[str]:
    """Return each of `texts` as space-separated clean tokens. Intended for queries and other short strings."""
    lines = "".join(characters.CONTROLS.sub(" ", text) + "\n" for text in texts)
    characters.register_characters(set(lines))
    data = lines.encode(errors="replace")
    with SegmenterPool() as segmenters:
        text, _ = tokenize_text(
            strings.pad_bytes(data), len(data), numbers, None if is_segmented else segmenters, mark_breaks
        )
    return text.decode().replace(chr(HYPHEN_SPACE), " ").split("\n")[:-1]


def clean_phrases(phrases: Sequence[str], numbers: str) -> list[str]:
    """Like `clean_strings`, but with a BREAK_TOKEN between two words wherever something was removed."""
    cleaned = clean_strings(phrases, numbers, mark_breaks=True)
    return [phrase.strip().replace(chr(PHRASE_BREAK), f" {BREAK_TOKEN} ") for phrase in cleaned]


def _find_flagged_tokens(data: Array, size: int, flag: int) -> Spans:
    tokens = strings.allocate_spans(data, size // 2 + 2)
    return strings.select_spans(tokens, slice(find_tokens(CHARACTER_TABLE, size, flag, tokens)))


def _rewrite_tokens(data: Array, size: int, flag: int, rewrite: Callable[[bytes], bytes]) -> tuple[Array, int]:
    """Replace the tokens that have `flag`. `rewrite` receives one token per line and returns one line per token."""
    old = _find_flagged_tokens(data, size, flag)
    if not len(old.starts):
        return data, size
    lines = strings.pad_bytes(rewrite(strings.pack_spans(old, b"\n").data[:-PADDING_BYTES].tobytes()))
    new = strings.split_lines(lines)
    starts, ends = np.empty((2, 2 * len(old.starts) + 1), np.int64)
    starts[::2], ends[::2] = np.append(0, old.ends), np.append(old.starts, size)
    starts[1::2], ends[1::2] = new.starts + size, new.ends + size
    spliced = strings.pack_spans(Spans(np.concatenate([data[:size], lines]), starts, ends)).data
    return spliced, len(spliced) - PADDING_BYTES
