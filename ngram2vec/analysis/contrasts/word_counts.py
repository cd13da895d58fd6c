"""The count of each word in each unit group."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.analysis.contrasts.grouped_corpus import GroupedCorpus
from ngram2vec.core import merge
from ngram2vec.core.csr import CooEntries, StoredCsrBlock
from ngram2vec.core.vocab import Vocab
from ngram2vec.kernels.hash_table import add_at
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources


class UnitCounts(NamedTuple):
    blocks: list[StoredCsrBlock]  # A row per word and a column per unit group. Excluded unit groups are empty.
    token_counts: Array  # Of each unit group, including the tokens that are not in the vocabulary.


def count_words_by_unit(grouped: GroupedCorpus, vocab: Vocab, resources: Resources) -> UnitCounts:
    corpus, table = grouped.prepared.corpus, vocab.table
    is_included = grouped.unit_groups.groups >= 0
    token_counts = np.zeros(len(is_included), np.int64)

    def iter_entries() -> Iterator[CooEntries]:
        line = 0
        for ids, lengths in corpus.scan_chunks(lambda lines: (table.find(lines.tokens), lines.field_counts), resources):
            line_unit_groups = grouped.line_unit_groups[line : line + len(lengths)]
            add_at(token_counts, line_unit_groups, lengths)
            is_counted = (ids >= 0) & np.repeat(is_included[line_unit_groups], lengths)
            yield CooEntries(ids[is_counted], np.repeat(line_unit_groups, lengths)[is_counted])
            line += len(lengths) - 1

    blocks = merge.merge_runs(merge.build_runs(iter_entries(), resources), (len(vocab), len(is_included)), resources)
    grouped.prepared.check_unchanged()
    return UnitCounts(blocks, token_counts * is_included)
