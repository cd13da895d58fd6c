"""Conversion of `Contexts` options to the lookup tables that the window kernels read."""

import numpy as np

from ngram2vec.core import csr, strings
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.kernels import text
from ngram2vec.kernels.text import Spans
from ngram2vec.kernels.windows import ContextRules
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.resources import Resources

CHARACTER_CONTEXT_BYTES = 8  # per character n-gram: its int32 id, and a copy while the column offset is added
NGRAM_BATCH_SIZE = 1 << 16


def compute_keep_probabilities(vocab: Vocab, threshold: float) -> Array:
    """Return `sqrt(min(1, threshold / frequency))` for each entry of `vocab`."""
    if vocab.counts is None:
        raise DataError(f"\0--sub needs counts, and {vocab.source} has none; build it with corpus2vocab")
    return np.sqrt(np.minimum(1, threshold * vocab.token_count / np.maximum(vocab.counts, 1e-300)))


def build_context_tables(options: Contexts, vocab: Vocab, resources: Resources) -> tuple[ContextRules, Spans]:
    """Return the kernel tables for `options` and the label of each column. Labels are not necessarily unique."""
    if (max_order := int(vocab.orders.max())) < options.order:
        remedy = f"rebuild it with corpus2vocab --ngram {options.order}"
        raise DataError(f"{vocab.source} has n-grams up to order {max_order} only; {remedy}")
    window = options.window
    word_last, context_last, offset = np.ogrid[: options.ngram_word, : options.ngram_context, -window : window + 1]
    distance = np.maximum(offset + context_last, word_last - offset)
    is_same_ngram = (offset == 0) & (word_last == context_last)
    is_overlapping = (offset <= word_last) & (offset + context_last >= 0)
    is_pair = (distance <= window) & ~(is_same_ngram if options.overlap else is_overlapping)
    distance = np.clip(distance, 1, window)
    weights = {
        "flat": 1,
        "linear": window + 1 - distance,
        "harmonic": (options.weight_scale + distance // 2) // distance,
    }

    sides = np.broadcast_to(np.where(offset < 0, 0, 1), distance.shape)
    if options.position == "offset":
        tags, suffixes = 2 * (distance - 1) + sides, [f"#{side}{index + 1}" for index in range(window) for side in "LR"]
    elif options.position == "side":
        tags, suffixes = sides, ["#L", "#R"]
    else:
        tags, suffixes = np.zeros_like(distance), [""]
    resources.check_memory(len(suffixes) * vocab.nbytes, f"{len(suffixes) * len(vocab):,} contexts")
    labels = _append_suffixes(vocab.spans, suffixes) if options.position else vocab.spans

    character_starts, character_columns = np.empty(0, np.int64), np.empty(0, np.int32)
    if options.chars:
        character_starts, character_ids, characters = _build_character_contexts(options, vocab, resources)
        character_columns = character_ids + len(labels.starts)
        labels = strings.concatenate_spans([labels, characters])
    if len(labels.starts) >= 2**31:
        raise UsageError("the options produce more than 2^31 contexts; decrease \0--win or increase \0--min_count")
    weight_table = np.ascontiguousarray(np.where(is_pair, weights[options.weight], 0), np.int64)
    tag_table = np.ascontiguousarray(tags, np.int32)
    rules = ContextRules(
        weight_table,
        tag_table,
        len(suffixes),
        options.dynamic_win,
        options.chars,
        character_starts,
        character_columns,
        options.weight_scale,
    )
    return rules, labels


def _append_suffixes(spans: Spans, suffixes: list[str]) -> Spans:
    return strings.interleave_spans([strings.add_suffix(spans, suffix.encode()) for suffix in suffixes])


def _build_character_contexts(options: Contexts, vocab: Vocab, resources: Resources) -> tuple[Array, Array, Spans]:
    """Return the character n-grams of each unigram of `vocab` as CSR offsets and ids, and the label of each id."""
    words = vocab.spans._replace(ends=np.where(vocab.orders == 1, vocab.spans.ends, vocab.spans.starts))
    length_range = options.ngram_char_low, options.ngram_char_up
    starts = np.empty(len(vocab) + 1, np.int64)
    count = text.find_character_ngrams(words, *length_range, starts, False, strings.allocate_spans(words.data, 0))
    resources = resources.reserve(vocab.nbytes + CHARACTER_CONTEXT_BYTES * count, f"{count:,} character n-grams")
    table, ids = strings.StringTable(), np.empty(count, np.int32)
    for start, stop in csr.partition_by_size(np.diff(starts), NGRAM_BATCH_SIZE):
        ngrams = strings.allocate_spans(words.data, starts[stop] - starts[start])
        text.find_character_ngrams(
            strings.select_spans(words, slice(start, stop)),
            *length_range,
            np.empty(stop - start + 1, np.int64),
            True,
            ngrams,
        )
        ids[starts[start] : starts[stop]] = table.add(ngrams)
        resources.check_memory(2 * table.peak_bytes, f"the first {len(table):,} character n-grams")
    return starts, ids, table.labels
