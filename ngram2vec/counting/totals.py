"""The totals of all words, including those under --min_count, so that a later update can continue the count."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.vocab import Vocab
from ngram2vec.counting.counters import HASH_BITS, LabelCounter, LabelRun, ThreadLocalCounters
from ngram2vec.formats import vocab_file
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray

STORE_MEMORY_FRACTION = 0.01


@dataclass
class WordTotals:
    """The totals to which a vocabulary pass adds, and the resulting totals as the text of a vocabulary file."""

    initial: Iterable[Vocab] = ()
    blocks: list[StoredArray] = field(default_factory=list)

    def build_initial_runs(self, resources: Resources) -> list[LabelRun]:
        counters = ThreadLocalCounters(False, resources)
        for part in self.initial:
            counters.add(part.spans, part.counts)
        return counters.collect_runs()


def format_totals(counter: LabelCounter, max_order: int) -> list[Array]:
    """Format the unigrams of `counter` by hash partition and label, an order independent of jobs and budget."""
    words, partitions = Vocab(counter.table.labels, counter.counts), counter.table.compute_partitions(HASH_BITS)
    if max_order > 1:
        words, partitions = words.take(is_word := words.orders == 1), partitions[is_word]
    order = strings.argsort_by_count(words.spans, (1 << HASH_BITS) - partitions.astype(np.int64))
    return list(vocab_file.format_vocab(words.take(order)))
