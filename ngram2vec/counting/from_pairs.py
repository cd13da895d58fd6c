"""Vocabularies and co-occurrence counts from a pairs file. Results do not depend on the number of threads."""

import copy
import threading
from collections import deque
from collections.abc import Iterator

import numpy as np

from ngram2vec.core import merge, strings
from ngram2vec.core.csr import CooEntries
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vocab import Vocab, to_integers_if_exact
from ngram2vec.formats import sidecars
from ngram2vec.formats.pairs_file import PairChunk, scan_pairs
from ngram2vec.kernels.hash_table import add_at, count_ids
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array, PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

COUNTER_BYTES = 16  # per label and thread, in an array that grows by doubling
MEMORY_SAFETY_FACTOR = 3  # covers the labels of the other axis, and growth until the next memory check


class ConcurrentVocabBuilder:
    """A thread-safe mapping from labels to ids that also accumulates the marginal of each label.

    Lookups use an immutable snapshot of the table without locking. Only labels missing from it require the lock.
    """

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._table, self._snapshot = strings.StringTable(), strings.StringTable()
        self._miss_count = 0
        self._lock = threading.Lock()
        self._counts_by_thread: dict[int, Array] = {}
        self._weights = np.zeros(0)

    def __len__(self) -> int:
        return len(self._table)

    def assign_ids(self, spans: Spans) -> Array:
        ids = self._snapshot.find(spans)
        if len(missing := np.flatnonzero(ids < 0)):
            new_labels = strings.select_spans(spans, missing)
            with self._lock:
                ids[missing] = self._table.add(new_labels)
                self._miss_count += len(missing)
                if self._miss_count > len(self):  # amortizes the cost of the copy over the misses
                    size = 2 * self._table.nbytes + COUNTER_BYTES * len(self) * self._resources.jobs
                    purpose = f"the first {len(self):,} labels of the pairs"
                    self._resources.check_memory(MEMORY_SAFETY_FACTOR * size, purpose)
                    self._snapshot, self._miss_count = copy.deepcopy(self._table), 0
        return ids

    def add_counts(self, ids: Array) -> None:
        thread_id = threading.get_ident()
        counts = self._counts_by_thread.get(thread_id, np.zeros(0, np.int64))
        counts = self._counts_by_thread[thread_id] = strings.grow_array(counts, len(self))
        count_ids(counts, ids)

    def add_weights(self, ids: Array, weights: Array) -> None:
        """Add `weights` to `ids`. Call this from one thread in file order: floating-point sums depend on the order."""
        self._weights = strings.grow_array(self._weights, len(self))
        add_at(self._weights, ids, weights)

    def build_vocab(self) -> tuple[Vocab, Array]:
        """Return the vocabulary sorted by descending marginal, and the final id for each assigned id."""
        counts = np.zeros(len(self), np.int64)
        for thread_counts in self._counts_by_thread.values():
            counts[: len(thread_counts)] += thread_counts[: len(self)]
        if len(self._weights):
            counts = to_integers_if_exact(counts + strings.grow_array(self._weights, len(self))[: len(self)])
        return Vocab.from_counts(self._table.labels, counts)


def build_pair_vocabs(path: PathLike, resources: Resources) -> tuple[Vocab, Vocab]:
    words, contexts = ConcurrentVocabBuilder(resources), ConcurrentVocabBuilder(resources)
    deque(_iter_encoded_pairs(path, words, contexts, resources), maxlen=0)
    word_vocab, context_vocab = resources.threads.run(lambda builder: builder.build_vocab()[0], [words, contexts])
    return word_vocab, context_vocab


def count_pairs(path: PathLike, words: Vocab, contexts: Vocab, resources: Resources) -> LabelledMatrix:
    resources = resources.reserve(words.nbytes + contexts.nbytes, "the vocabularies")
    chunks = scan_pairs(path, lambda pairs: pairs.split_by_weighting(*pairs.find_ids(words, contexts)), resources)
    runs = merge.build_runs((entries for chunk in chunks for entries in chunk), resources)
    if not runs:
        raise _build_zero_weights_error(path)
    merged = merge.merge_runs(runs, (len(words), len(contexts)), resources)
    counts = LabelledMatrix(words, contexts, merged, settings=sidecars.read_counts_record(path))
    return counts.detect_symmetry(resources)


def count_pairs_and_labels(path: PathLike, resources: Resources, count_first: bool = False) -> LabelledMatrix:
    """Build the vocabularies and the counts in a single pass, so that `path` may be a pipe."""
    words, contexts = ConcurrentVocabBuilder(resources), ConcurrentVocabBuilder(resources)
    runs = merge.build_runs(_iter_encoded_pairs(path, words, contexts, resources, count_first), resources)
    ranked = resources.threads.run(ConcurrentVocabBuilder.build_vocab, [words, contexts])
    (word_vocab, rows), (context_vocab, columns) = ranked
    del words, contexts
    resources = resources.reserve(word_vocab.nbytes + context_vocab.nbytes, "the vocabularies")
    merged = merge.merge_runs(runs, (len(word_vocab), len(context_vocab)), resources, merge.IdMapping(rows, columns))
    counts = LabelledMatrix(word_vocab, context_vocab, merged, settings=sidecars.read_counts_record(path))
    return counts.detect_symmetry(resources)


def _iter_encoded_pairs(
    path: PathLike,
    words: ConcurrentVocabBuilder,
    contexts: ConcurrentVocabBuilder,
    resources: Resources,
    count_first: bool = False,
) -> Iterator[CooEntries]:
    def encode_chunk(pairs: PairChunk) -> list[CooEntries]:
        batches = pairs.split_by_weighting(words.assign_ids(pairs.words), contexts.assign_ids(pairs.contexts))
        words.add_counts(batches[0].rows)
        contexts.add_counts(batches[0].columns)
        return batches

    pair_count = 0
    for batches in scan_pairs(path, encode_chunk, resources, count_first):
        for entries in batches:
            if entries.values is not None:
                words.add_weights(entries.rows, entries.values)
                contexts.add_weights(entries.columns, entries.values)
            pair_count += len(entries.rows)
            yield entries
    if not pair_count:
        raise _build_zero_weights_error(path)


def _build_zero_weights_error(path: PathLike) -> DataError:
    return DataError(f"{inputs.get_display_name(path)}: every weight is 0, so there is nothing to count")
