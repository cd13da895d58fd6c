"""Contingency tables of word pairs, and the association measures that docs/evidence.md defines on them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.analysis.evidence.options import CollocateOptions
from ngram2vec.analysis.occurrences import extract_windows
from ngram2vec.core import csr, merge
from ngram2vec.core.csr import CooEntries, RowIndex
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.extractor import ContextExtractor, TokenChunk
from ngram2vec.corpus.pairs import NoPairsError
from ngram2vec.kernels.hash_table import add_at, count_ids
from ngram2vec.kernels.windows import LINE_END, UNKNOWN, list_truncated_windows
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.counting.from_corpus import count_corpus

COLUMNS = "word", "collocate", "count", "expected", "pmi", "log_likelihood", "log_dice"
MAX_LOG_DICE = 14
TASK_POSITIONS, ENTRY_BYTES = 1 << 20, 24
KEY_BYTES = 48  # Per word and group: its counts, marginal and row offset, with temporaries.
MAX_KEYS = 2**31 - 1


class ContingencyTable(NamedTuple):
    """Rows of the matrix of unweighted pair counts, with the marginals of the whole matrix."""

    words: Vocab
    contexts: Vocab
    rows: RowIndex  # Contains at least the rows of the requested words.
    row_totals: Array
    column_totals: Array
    total: float


def tabulate_counts(counts: LabelledMatrix, resources: Resources) -> ContingencyTable:
    row_totals, column_totals = csr.compute_marginals(counts.blocks, counts.shape, None, resources)
    rows = RowIndex.from_blocks(counts.blocks, len(row_totals))
    return ContingencyTable(counts.words, counts.contexts, rows, row_totals, column_totals, row_totals.sum())


def tabulate_corpus(
    extractor: ContextExtractor, word_ids: Array, line_groups: Array | None, resources: Resources
) -> list[ContingencyTable]:
    """Count the pairs of `word_ids` only. A marginal is `2 · window · count`, minus the positions beyond line ends.

    Return one table for the whole corpus or, with the group index of each line, one table per group.
    """
    vocab, window = extractor.vocab, extractor.options.window
    assert vocab.counts is not None and vocab.coverage
    word_mask = np.zeros(len(vocab) - LINE_END, bool)  # Negative ids index the padding at the end.
    word_mask[word_ids] = True
    # A key is `group * stride + id - UNKNOWN`, so the first key of a group stands for all unknown words.
    group_count, stride = 1 if line_groups is None else int(line_groups.max()) + 1, len(vocab) + 1
    if group_count * stride > MAX_KEYS:
        raise DataError(f"{group_count:,} groups of {len(vocab):,} words are too many; raise \0--min_count or \0--step")
    resources = resources.reserve(KEY_BYTES * group_count * stride, f"the marginals of {len(vocab):,} words")
    counts, truncated_counts = np.zeros((2, group_count * stride), np.int64)
    if line_groups is None:
        counts[0], counts[1:] = vocab.coverage.token_count - vocab.counts.sum(), vocab.counts

    def extract_pairs(chunk: TokenChunk) -> tuple[CooEntries, Array, Array, Array]:
        positions = np.flatnonzero(word_mask.take(chunk.tokens))
        windows = extract_windows(chunk, positions, window)
        occurrences, entries = np.nonzero(windows >= 0)
        ngram_ids = chunk.ngram_ids[max(chunk.start - window, 0) : chunk.stop + window]
        start, (ids, increments) = min(chunk.start, window), np.empty((2, 2 * len(ngram_ids) + 1), np.int32)
        tokens, counted_ids = chunk.tokens, chunk.tokens[:0]
        if line_groups is not None:
            is_token, ngram_ids = tokens != LINE_END, ngram_ids.copy()
            tokens = tokens + is_token * chunk.expand_line_values(line_groups) * stride
            ngram_ids[start : start + len(tokens), 0], counted_ids = tokens, tokens[is_token]
        count = list_truncated_windows(ngram_ids, start, start + len(tokens), window, ids, increments)
        pairs = CooEntries(tokens[positions[occurrences]], windows[occurrences, entries])
        return pairs, counted_ids - UNKNOWN, ids[:count] - UNKNOWN, increments[:count]

    def iter_pairs() -> Iterator[CooEntries]:
        task_size = resources.get_task_size(ENTRY_BYTES * 2 * window, TASK_POSITIONS)
        chunks = (part for chunk in extractor.iter_chunks(resources) for part in chunk.split(task_size))
        for pairs, keys, truncated_keys, increments in resources.threads.map(extract_pairs, chunks):
            count_ids(counts, keys)
            add_at(truncated_counts, truncated_keys, increments)
            yield pairs

    blocks = merge.merge_runs(merge.build_runs(iter_pairs(), resources), (len(counts), len(vocab)), resources)
    rows, tables = RowIndex.from_blocks(blocks, len(counts)), []
    for group, marginals in enumerate((2 * window * counts - truncated_counts).reshape(group_count, stride)):
        group_rows = rows._replace(indptr=rows.indptr[group * stride : (group + 1) * stride])
        tables.append(ContingencyTable(vocab, vocab, group_rows, marginals[1:], marginals[1:], int(marginals.sum())))
    return tables


def tabulate_vocab(extractor: ContextExtractor, resources: Resources) -> ContingencyTable:
    """Return the table of `tabulate_corpus` for all words, with other ids. The counting engine is faster for that."""
    vocab = extractor.vocab
    (marginals,) = tabulate_corpus(extractor, np.empty(0, np.int64), None, resources)
    try:
        counts = count_corpus(extractor, resources)
    except NoPairsError:
        return marginals
    row_totals, column_totals = (
        marginals.row_totals[vocab.table.find(side.spans)] for side in (counts.words, counts.contexts)
    )
    rows = RowIndex.from_blocks(counts.blocks, len(row_totals))
    return ContingencyTable(counts.words, counts.contexts, rows, row_totals, column_totals, marginals.total)


def rank_collocates(word_id: int, table: ContingencyTable, options: CollocateOptions) -> list[dict[str, Any]]:
    """Return the rows of the `options.top` collocates of `word_id`. Ties are in the order of their labels."""
    if table.rows.indptr[word_id] == table.rows.indptr[word_id + 1]:
        return []
    row = table.rows.load_rows(word_id, word_id + 1)
    is_kept = row.values >= options.min_count
    ids, counts = row.columns[is_kept], row.values[is_kept].astype(np.int64)
    row_total, column_totals = float(table.row_totals[word_id]), table.column_totals[ids].astype(np.float64)
    expected = row_total * column_totals / table.total
    measures: dict[str, Callable[[Array | slice], Array]] = {
        "count": lambda rows: counts[rows],
        "expected": lambda rows: expected[rows],
        "pmi": lambda rows: np.log2(counts[rows] / expected[rows]),
        "log_likelihood": lambda rows: compute_log_likelihood(
            counts[rows], row_total, column_totals[rows], float(table.total)
        ),
        "log_dice": lambda rows: MAX_LOG_DICE + np.log2(2 * counts[rows] / (row_total + column_totals[rows])),
    }
    # A negative association also has a high likelihood ratio, so that score is signed.
    scores = measures[options.sort](slice(None)) * (
        np.sign(counts - expected) if options.sort == "log_likelihood" else 1
    )
    candidates = np.flatnonzero(scores >= np.sort(scores)[-options.top :][:1])
    labels = {index: table.contexts[ids[index]] for index in candidates.tolist()}
    ranking = sorted(labels, key=lambda index: (-scores[index], labels[index]))[: options.top]
    word, rows = table.words[word_id], np.array(ranking, np.intp)
    columns = [measures[name](rows).tolist() for name in COLUMNS[2:]]
    return [
        dict(zip(COLUMNS, (word, labels[index], *values), strict=True))
        for index, *values in zip(ranking, *columns, strict=True)
    ]


def compute_log_likelihood(counts: Array, row: float, columns: Array, total: float) -> Array:
    """Return Dunning's `G² = 2 Σ O ln(O / E)` over the 2-by-2 tables with the marginals `row` and `columns`."""
    observed = np.array([counts, row - counts, columns - counts, total - row - columns + counts])
    other_rows, other_columns = total - row, total - columns
    expected = np.array([row * columns, row * other_columns, other_rows * columns, other_rows * other_columns]) / total
    ratios = np.divide(observed, expected, out=np.ones_like(observed), where=observed > 0)
    return np.maximum(2 * (observed * np.log(ratios)).sum(axis=0), 0)
