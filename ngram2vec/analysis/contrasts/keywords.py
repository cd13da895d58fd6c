"""The table of `ngram2vec keywords`."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from ngram2vec.analysis import query_cleaning
from ngram2vec.analysis.change import inference
from ngram2vec.analysis.change.table import build_candidate_mask
from ngram2vec.analysis.contrasts import grouped_corpus, keyness
from ngram2vec.analysis.contrasts.grouped_corpus import CELL_BYTES, GroupedCorpus, Row
from ngram2vec.analysis.contrasts.options import KeywordOptions
from ngram2vec.analysis.contrasts.statistics import ContrastTest
from ngram2vec.analysis.contrasts.word_counts import UnitCounts, count_words_by_unit
from ngram2vec.core import csr
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.counting.options import VocabOptions
from ngram2vec.counting.vocabulary import build_vocab
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

ESTIMATE_BYTES = 320  # Per word and group: its columns, with the copies that concatenating and sorting them need.


def find_keywords(
    corpus: Corpus, words: Sequence[str] | None, options: KeywordOptions, resources: Resources
) -> list[Row]:
    labels = query_cleaning.normalize_queries(words or [], corpus, allow_patterns=True)
    grouped = grouped_corpus.group_corpus(corpus, labels, options, resources)
    corpus, resources = grouped.prepared.corpus, grouped.prepared.resources
    vocab = build_vocab(corpus, VocabOptions(min_count=options.min_count if words is None else 1), resources)
    test = ContrastTest.from_groups(grouped.unit_groups, options, resources)
    resources = resources.account_allocated(vocab.nbytes + test.nbytes)
    if words is None:
        columns = rank_all_words(
            grouped, vocab, count_words_by_unit(grouped, vocab, resources), test, options, resources
        )
    else:
        columns = _tabulate_queries(grouped, vocab, labels, test, resources)
    return grouped_corpus.build_rows(columns, resources)


def rank_all_words(
    grouped: GroupedCorpus,
    vocab: Vocab,
    unit_counts: UnitCounts,
    test: ContrastTest,
    options: KeywordOptions,
    resources: Resources,
) -> dict[str, Array]:
    """Return the columns by group, with its keywords first and the words that it uses significantly less last."""
    names, column_count = grouped.unit_groups.names, len(grouped.unit_groups.groups)
    is_tested = build_candidate_mask(vocab, 0, grouped.prepared.corpus.options.clean)
    blocks, token_counts = unit_counts
    resources = resources.account_allocated(csr.count_resident_bytes(blocks))
    is_tested &= csr.compute_marginals(blocks, (len(vocab), column_count), None, resources)[0] >= options.min_count
    if not is_tested.any():
        raise DataError(f"no word reaches \0--min_count {options.min_count}; lower it")
    resources = resources.reserve(ESTIMATE_BYTES * len(vocab) * len(names), f"the keyness of {len(vocab):,} words")

    def iter_matrices() -> Iterator[csr_array]:
        for stored in blocks:
            for part in csr.split_block(stored, csr.compute_task_nnz(resources), test.row_bytes // csr.ENTRY_BYTES):
                block = part.load()
                yield csr.to_csr(block, column_count)[is_tested[block.rows]]

    columns = keyness.estimate_keyness(iter_matrices(), token_counts, test, resources)
    rankings = []
    for group in range(len(names)):
        log_ratios, low, high, p, q = (columns[name][:, group] for name in ("log_ratio", "low", "high", "p", "q"))
        signs = np.sign(log_ratios)
        # Within each sign, significant words are ranked by the bound that is nearest to 0.
        order = inference.rank_by_significance({"low": np.where(signs < 0, -high, low), "p": p, "q": q})
        order = np.append(order[signs[order] >= 0], order[signs[order] < 0][::-1])
        rankings.append(order[: options.top] * len(names) + group)
    indices = np.concatenate(rankings)
    columns = grouped_corpus.flatten_by_group(columns, list(vocab.take(is_tested)), names)
    return {name: values[indices] for name, values in columns.items()}


def _tabulate_queries(
    grouped: GroupedCorpus, vocab: Vocab, labels: list[str], test: ContrastTest, resources: Resources
) -> dict[str, Array]:
    """Return the columns by query and then by group. The count of a pattern is the sum over its matches."""
    matches, column_count = grouped_corpus.find_query_matches(labels, vocab), len(grouped.unit_groups.groups)
    size = len(labels) * (CELL_BYTES * column_count + test.row_bytes)
    resources = resources.reserve(size, f"{len(labels):,} words in {column_count:,} units")
    ids, inverse = np.unique(np.concatenate(matches), return_inverse=True)
    rows = np.repeat(np.arange(len(labels)), list(map(len, matches)))
    membership = csr_array((np.ones(len(rows), np.int64), (rows, inverse)), shape=(len(labels), len(ids)))
    blocks, token_counts = count_words_by_unit(grouped, vocab.take(ids), resources)
    counts = np.zeros((len(labels), column_count), np.int64)
    for block in (stored.load() for stored in blocks):
        counts += (membership[:, block.rows] @ csr.to_csr(block, column_count)).toarray()
    columns = keyness.estimate_keyness([csr_array(counts)], token_counts, test, resources)
    log_likelihoods = columns.pop("log_likelihood")
    columns |= keyness.estimate_frequency_intervals(counts, token_counts, test) | {"log_likelihood": log_likelihoods}
    words = list(map(query_cleaning.join_phrase, labels))
    return grouped_corpus.flatten_by_group(columns, words, grouped.unit_groups.names)
