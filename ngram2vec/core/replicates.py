"""Bootstrap replicates of vectors, and the stability of nearest neighbours across them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, overload

import numpy as np

from ngram2vec.core.intervals import compute_interval
from ngram2vec.core.origin import UNKNOWN_ORIGIN, Origin
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import ScoredLabels, Vectors, WordQuery, build_dense_vectors, remove_zero_vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array


@dataclass(frozen=True, eq=False, repr=False)
class Replicates(Sequence[Vectors]):
    """A sequence of replicates that are loaded from disk on access. Each omits the words absent from its sample."""

    vocab: Vocab
    arrays: list[StoredArray]
    resources: Resources
    origin: Origin = UNKNOWN_ORIGIN

    def __len__(self) -> int:
        return len(self.arrays)

    @overload
    def __getitem__(self, index: int) -> Vectors: ...

    @overload
    def __getitem__(self, index: slice) -> Replicates: ...

    def __getitem__(self, index: int | slice) -> Vectors | Replicates:
        if isinstance(index, slice):
            return replace(self, arrays=self.arrays[index])
        array = self.arrays[index]
        stored = build_dense_vectors(
            self.vocab, array.shape[1], lambda *rows: load_array(array[slice(*rows)]), self.resources
        )
        return attach_origin(stored, self.origin)


def attach_origin(stored: Vectors, origin: Origin) -> Vectors:
    """Return `stored` without zero vectors, and with `origin`, which its replicates inherit."""
    if isinstance(origin.replicates, Replicates):
        origin = origin._replace(replicates=replace(origin.replicates, origin=origin._replace(replicates=())))
    return remove_zero_vectors(stored).with_origin(origin)


class NeighbourStability(NamedTuple):
    """The 95% cosine interval and the selection frequency of each neighbour of one query."""

    low: Array
    high: Array
    fraction: Array  # the fraction of replicates in which the neighbour is among the top k


def compute_stability(
    vectors: Vectors, word_queries: Sequence[WordQuery], results: Sequence[ScoredLabels], ngram: int
) -> list[NeighbourStability]:
    """Return the stability of `results`, the neighbours of `word_queries`, across `vectors.replicates`."""
    labels = [[label for label, _ in result] for result in results]
    terms = [word for positive, negative in word_queries for word in positive + negative]
    cosines = [np.full((len(vectors.replicates), len(result)), np.nan) for result in results]
    neighbour_counts = [np.zeros(len(result)) for result in results]
    for replicate_index, replicate in enumerate(vectors.replicates):
        missing = set(itertools.compress(terms, replicate.get_indices(terms) < 0))
        known = [index for index, query in enumerate(word_queries) if missing.isdisjoint(itertools.chain(*query))]
        if not known:
            continue
        queries, excluded_ids = replicate.build_query_vectors([word_queries[index] for index in known])
        nearest = replicate.find_neighbours(queries, excluded_ids, max(1, *map(len, results)), ngram)
        all_ids = replicate.get_indices(itertools.chain.from_iterable(labels))
        label_ids = np.split(all_ids, np.cumsum(list(map(len, labels))))
        for index, query, neighbours in zip(known, normalize_rows(queries), map(dict, nearest), strict=True):
            ids = label_ids[index]
            cosines[index][replicate_index, ids >= 0] = normalize_rows(replicate.get_rows(ids[ids >= 0])) @ query
            neighbour_counts[index] += [label in neighbours for label in labels[index]]
    stabilities = []
    for result, samples, counts in zip(results, cosines, neighbour_counts, strict=True):
        low, high = np.clip(compute_interval(np.array([cosine for _, cosine in result]), samples), -1, 1)
        stabilities.append(NeighbourStability(low, high, counts / len(samples)))
    return stabilities
