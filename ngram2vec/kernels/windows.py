"""Extract window contexts, either as a list of (word, context) pairs or as rows of a count matrix.

`ngram_ids` has a row for each corpus position. Column k holds the id of the (k + 1)-gram that starts there, or UNKNOWN.
With a dynamic window, an extra last column holds the sampled window size. A row of LINE_END follows each line, and is
also the first and the last row.
"""

from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import prefetch
from ngram2vec.kernels.csr import CsrBlock, SparseAccumulator, add_entry, flush_row, prefetch_column
from ngram2vec.kernels.random import generate_bits, sample_uniform
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array

UNKNOWN, LINE_END = -1, -2
BATCH_SIZE = 512  # Contexts are accumulated in batches, because the exit of a short loop is always mispredicted.
PREFETCH_OCCURRENCES = 12  # The prefetch distance, in occurrences.
MAX_PREFETCH_RADIUS = 8  # In positions. The hardware prefetcher loads the rest of a wider window.
IDS_PER_CACHE_LINE = 16
WINDOW_STREAM = 0  # Random stream n >= 1 subsamples the n-grams of order n.


class ContextRules(NamedTuple):
    """A context definition. The tables are indexed by (word order - 1, context order - 1, offset + window)."""

    weights: Array  # Integer weights; 0 where the word and the context do not form a pair.
    tags: Array  # The column of a context is id * tag_count + tag.
    tag_count: int
    is_dynamic: bool
    has_characters: bool  # Whether each unigram also has its characters as contexts.
    character_starts: Array  # The offset of each word's contexts in `character_columns`.
    character_columns: Array
    character_weight: int


@helper
def append_contexts(
    ngram_ids: Array, position: int, order: int, rules: ContextRules, columns: Array, weights: Array, count: int
) -> int:
    """Append the contexts of the (order + 1)-gram at `position` to `columns` and `weights`, from index `count`.

    Return the new count. Both arrays need one spare element.
    """
    window = rules.weights.shape[2] // 2
    radius = ngram_ids[position, ngram_ids.shape[1] - 1] if rules.is_dynamic else window
    leftmost = position + order - radius
    first = max(position, leftmost)
    while first > leftmost and ngram_ids[first - 1, 0] != LINE_END:
        first -= 1
    for context_order in range(rules.weights.shape[1]):
        for other in range(first, position + radius - context_order + 1):
            context = ngram_ids[other, context_order]
            if context == LINE_END:
                break
            offset = other - position + window
            weight = rules.weights[order, context_order, offset]
            columns[count] = context * rules.tag_count + rules.tags[order, context_order, offset]
            weights[count] = weight
            count += int((context >= 0) & (weight > 0))
    if rules.has_characters and order == 0:
        word = ngram_ids[position, 0]
        for index in range(rules.character_starts[word], rules.character_starts[word + 1]):
            columns[count], weights[count] = rules.character_columns[index], rules.character_weight
            count += 1
    return count


@kernel
def list_pairs(
    ngram_ids: Array, start: int, stop: int, rules: ContextRules, words: Array, columns: Array, weights: Array
) -> int:
    """List the pairs (words[i], columns[i]) of the n-grams at positions start <= p < stop, and return their count.

    `weights` is scratch space for the contexts of one position.
    """
    count = 0
    for position in range(start, stop):
        for order in range(rules.weights.shape[0]):
            if ngram_ids[position, order] >= 0:
                end = append_contexts(ngram_ids, position, order, rules, columns[count:], weights, 0) + count
                for pair in range(count, end):
                    words[pair] = ngram_ids[position, order]
                count = end
    return count


@kernel
def list_truncated_windows(ngram_ids: Array, start: int, stop: int, window: int, words: Array, missing: Array) -> int:
    """List the unigrams at positions start <= p < stop whose window is truncated by a line end. Return their count.

    A word is listed once for each truncated direction: words[i] is its id, and missing[i] is the number of window
    positions beyond the line end.
    """
    count = 0
    for end in range(len(ngram_ids)):
        if ngram_ids[end, 0] == LINE_END:
            for step in (-1, 1):
                for distance in range(window):
                    position = end + step * (distance + 1)
                    if not 0 <= position < len(ngram_ids) or ngram_ids[position, 0] == LINE_END:
                        break
                    words[count], missing[count] = ngram_ids[position, 0], window - distance
                    count += int(start <= position < stop)
    return count


@kernel
def count_occurrences(ngram_ids: Array, ranges: Array, order_count: int, sizes: Array) -> None:
    """Add the number of occurrences of each n-gram to sizes[id], over the (start, stop) position rows of `ranges`."""
    for index in range(len(ranges)):
        for position in range(ranges[index, 0], ranges[index, 1]):
            for order in range(order_count):
                if ngram_ids[position, order] >= 0:
                    sizes[ngram_ids[position, order]] += 1


@kernel
def sort_occurrences(ngram_ids: Array, ranges: Array, order_count: int, cursors: Array, occurrences: Array) -> None:
    """Group the occurrences in `ranges` by n-gram id: the scatter pass of a counting sort.

    An occurrence is encoded as position * order_count + order - 1. cursors[id] is the start offset of that id in
    `occurrences` on entry, and its end offset on return.
    """
    for index in range(len(ranges)):
        for position in range(ranges[index, 0], ranges[index, 1]):
            for order in range(order_count):
                word = ngram_ids[position, order]
                if word >= 0:
                    prefetch(occurrences, cursors[word] + IDS_PER_CACHE_LINE)
                    occurrences[cursors[word]] = position * order_count + order
                    cursors[word] += 1


@kernel
def count_contexts(
    ngram_ids: Array,
    rules: ContextRules,
    occurrences: Array,
    word_starts: Array,
    row: SparseAccumulator,
    columns: Array,
    weights: Array,
    counts: CsrBlock,
) -> int:
    """Fill `counts` with the summed context weights of each word in counts.rows, and return its nnz.

    `occurrences` is the output of `sort_occurrences`, sorted separately in partitions: partition p has those of word w
    from word_starts[p, w] to word_starts[p, w + 1]. The accumulator `row` must be zero. `columns` and `weights` are
    scratch space for BATCH_SIZE contexts plus those of one position.
    """
    order_count, width = rules.weights.shape[0], ngram_ids.shape[1]
    radius = min(rules.weights.shape[2] // 2, MAX_PREFETCH_RADIUS) * width
    nnz = 0
    for index, word in enumerate(counts.rows):
        for partition in range(len(word_starts)):
            stop, count = word_starts[partition, word + 1], 0
            for cursor in range(word_starts[partition, word], stop):
                target = occurrences[min(cursor + PREFETCH_OCCURRENCES, len(occurrences) - 1)]
                target = (target if order_count == 1 else target // order_count) * width
                prefetch(ngram_ids, target - radius)
                prefetch(ngram_ids, target + radius)
                position = occurrences[cursor] if order_count == 1 else occurrences[cursor] // order_count
                count = append_contexts(
                    ngram_ids, position, occurrences[cursor] - position * order_count, rules, columns, weights, count
                )
                if count >= BATCH_SIZE or cursor + 1 == stop:
                    for context in range(count):
                        prefetch_column(row, columns[context])
                    for context in range(count):
                        add_entry(row, columns[context], weights[context])
                    count = 0
        end = flush_row(row, counts, nnz)
        counts.sizes[index], nnz = end - nnz, end
    return nnz


@kernel
def count_unigram_contexts(
    ids: Array, weights: Array, occurrences: Array, word_starts: Array, row: SparseAccumulator, counts: CsrBlock
) -> int:
    """Like `count_contexts`, for a fixed window of untagged unigrams, whose contexts need no intermediate buffer.

    `ids` is the only column of `ngram_ids`, and weights[d] is the weight of a context at distance d on either side.
    `row` has one spare column. A word with more pairs than there are columns sets no flags, and its sums are scanned.
    """
    radius = min(len(weights) - 1, MAX_PREFETCH_RADIUS)
    nnz = 0
    for index, word in enumerate(counts.rows):
        occurrence_count = 0
        for partition in range(len(word_starts)):
            occurrence_count += word_starts[partition, word + 1] - word_starts[partition, word]
        is_dense = 2 * radius * occurrence_count > len(row.sums)
        for partition in range(len(word_starts)):
            for cursor in range(word_starts[partition, word], word_starts[partition, word + 1]):
                target = occurrences[min(cursor + PREFETCH_OCCURRENCES, len(occurrences) - 1)]
                prefetch(ids, target - radius)
                prefetch(ids, target + radius)
                if is_dense:
                    add_unigrams_unflagged(ids, occurrences[cursor], -1, weights, row.sums)
                    add_unigrams_unflagged(ids, occurrences[cursor], 1, weights, row.sums)
                else:
                    add_unigrams(ids, occurrences[cursor], -1, weights, row)
                    add_unigrams(ids, occurrences[cursor], 1, weights, row)
        if is_dense:
            end = flush_unflagged_sums(row.sums, counts, nnz)
        else:
            row.column_flags[0] = row.sums[0] != 0
            end = flush_row(row, counts, nnz)
        counts.sizes[index], nnz = end - nnz, end
    return nnz


@helper
def add_unigrams(ids: Array, position: int, step: int, weights: Array, row: SparseAccumulator) -> None:
    """Add the contexts on one side of `position` to `row`. To avoid a branch, UNKNOWN adds 0 to column 0."""
    for distance in range(1, len(weights)):
        context = ids[position + step * distance]
        if context == LINE_END:
            break
        add_entry(row, max(context, 0), weights[distance] * int(context >= 0))


@helper
def add_unigrams_unflagged(ids: Array, position: int, step: int, weights: Array, sums: Array) -> None:
    """Add the weight of each context on one side of `position` to sums[context - UNKNOWN]."""
    for distance in range(1, len(weights)):
        context = ids[position + step * distance]
        if context == LINE_END:
            break
        sums[context - UNKNOWN] += weights[distance]


@helper
def flush_unflagged_sums(sums: Array, block: CsrBlock, entry: int) -> int:
    """Move the nonzero sums of known contexts to `block`, starting at index `entry`. Return the end index."""
    sums[0] = 0
    for column in range(len(sums) - 1):
        block.columns[entry], block.values[entry] = column, sums[column - UNKNOWN]
        entry += int(sums[column - UNKNOWN] != 0)
        sums[column - UNKNOWN] = 0
    return entry


@kernel
def count_window_contexts(ids: Array, start: int, stop: int, window: int, totals: Array) -> None:
    """Add the number of known tokens within `window` of each position start <= p < stop to totals[ids[p]]."""
    for step in (1, -1):
        position, line_length, known_count = 0 if step == 1 else len(ids) - 1, 0, 0
        for _ in range(len(ids)):
            word = ids[position]
            if start <= position < stop:
                totals[max(word, 0)] += known_count * int(word >= 0)
            known_count += int(word >= 0)
            if word == LINE_END:
                line_length = known_count = 0
            elif line_length < window:
                line_length += 1
            else:
                known_count -= int(ids[position - step * window] >= 0)
            position += step


@kernel
def renumber_ids(ids: Array, new_ids: Array) -> None:
    """Replace each non-negative id in `ids` with new_ids[id]."""
    for position in range(len(ids)):
        new_id = new_ids[max(ids[position], 0)]
        ids[position] = new_id if ids[position] >= 0 else ids[position]


@kernel
def mark_line_ends(ids: Array, line_starts: Array, stream: Array) -> None:
    """Copy `ids` to `stream`, with LINE_END after every line but the last, which is unterminated.

    Line i has ids[line_starts[i] : line_starts[i + 1]].
    """
    for line in range(len(line_starts) - 1):
        if line:
            stream[line_starts[line] + line - 1] = LINE_END
        for index in range(line_starts[line], line_starts[line + 1]):
            stream[index + line] = ids[index]


@kernel
def generate_random_keys(stream: Array, seed: int, token_index: int, random_keys: Array) -> None:
    """Set random_keys[i] to 32 random bits that depend only on `seed` and the corpus index of token stream[i].

    `token_index` is the corpus index of the first token; LINE_END does not advance it. All later samples for a token
    are derived from its key.
    """
    for position in range(len(stream)):
        random_keys[position] = generate_bits(seed, token_index) >> 32
        token_index += int(stream[position] != LINE_END)


@kernel
def subsample_ngrams(ngram_ids: Array, order: int, probabilities: Array, random_keys: Array) -> None:
    """Keep each id in column `order` of `ngram_ids` with probability probabilities[id], or replace it with UNKNOWN."""
    for position in range(len(ngram_ids)):
        ngram = ngram_ids[position, order]
        is_kept = sample_uniform(order + 1, random_keys[position]) < probabilities[max(ngram, 0)]
        ngram_ids[position, order] = ngram if is_kept else min(ngram, UNKNOWN)


@kernel
def sample_window_sizes(ngram_ids: Array, window: int, random_keys: Array) -> None:
    """Fill the last column of `ngram_ids` with window sizes that are uniform in 1..window, one for each random key."""
    for position in range(len(ngram_ids)):
        ngram_ids[position, ngram_ids.shape[1] - 1] = 1 + int(
            sample_uniform(WINDOW_STREAM, random_keys[position]) * window
        )


@kernel
def find_known_ngrams(stream: Array, joined: Spans, order: int, ngrams: Spans, positions: Array) -> int:
    """List the n-grams of `order` consecutive non-negative ids in `stream`, and return their count.

    Span i of `joined` is the text of stream[i], packed with the n-gram separator. `ngrams` receives bounds in
    joined.data and `positions` the start indices in `stream`; both need one spare element.
    """
    count = known_count = 0
    for position in range(len(stream)):
        known_count = known_count + 1 if stream[position] >= 0 else 0
        first = max(position + 1 - order, 0)
        ngrams.starts[count], ngrams.ends[count], positions[count] = joined.starts[first], joined.ends[position], first
        count += int(known_count >= order)
    return count
