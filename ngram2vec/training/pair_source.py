"""The training data of SGNS: (word, context) pairs in fixed-size batches."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.core.csr import CooEntries
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats.pairs_file import PairChunk, scan_pairs
from ngram2vec.kernels.hash_table import add_at, count_ids
from ngram2vec.runtime import Array, PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import load_array
from ngram2vec.training import random_streams
from ngram2vec.training.random_streams import RandomStream

MAX_WEIGHT = 1e6  # a pair of weight w takes ceil(w) gradient steps
BATCH_PAIRS = 1 << 16
PAIRS_MEMORY_FRACTION = 0.5  # of the available memory


class PairSource(NamedTuple):
    words: Vocab
    contexts: Vocab
    context_totals: Array
    pair_count: int  # per epoch; an estimate if the pairs are resampled
    iter_batches: Callable[[int], Iterable[CooEntries]]
    digest: str
    total_weight: float  # sum of the pair weights in one epoch


def build_file_pair_source(
    path: PathLike, words: Vocab, contexts: Vocab, seed: int, resources: Resources
) -> PairSource:
    """Read `path` once into ids, so that it may be a pipe. Each epoch shuffles the order of the batches."""

    def encode_chunk(pairs: PairChunk) -> CooEntries:
        rows, columns = pairs.find_ids(words, contexts)
        if pairs.weights is None:
            return CooEntries(rows, columns)
        message = f"the weight of {{}} is above SGNS's limit of {MAX_WEIGHT:,.0f}"
        pairs.lines.check_spans(pairs.words, pairs.weights <= MAX_WEIGHT, message)
        is_positive = pairs.weights > 0
        return CooEntries(rows[is_positive], columns[is_positive], pairs.weights[is_positive])

    store = resources.create_local_store(PAIRS_MEMORY_FRACTION)
    totals, digest = np.zeros(len(contexts)), hashlib.sha256()
    batches = []
    for rows, columns, weights in rebatch_pairs(scan_pairs(path, encode_chunk, resources)):
        digest.update(np.stack([rows, columns]).tobytes())
        if weights is None:
            count_ids(totals, columns)
            batches.append(store.put(rows, columns))
        else:
            add_at(totals, columns, weights)
            digest.update(weights[weights != 1].tobytes())
            batches.append(store.put(rows, columns, weights))
    if not batches:
        raise DataError(f"{inputs.get_display_name(path)}: every weight is 0, so there is nothing to train on")

    def iter_batches(epoch: int) -> Iterator[CooEntries]:
        order = random_streams.create_generator(seed, RandomStream.BATCH_ORDER, epoch).permutation(len(batches))
        return (CooEntries(*map(load_array, batches[index])) for index in order)

    pair_count = sum(len(batch[0]) for batch in batches)
    return PairSource(words, contexts, totals, pair_count, iter_batches, digest.hexdigest(), totals.sum())


def rebatch_pairs(parts: Iterable[CooEntries]) -> Iterator[CooEntries]:
    """Yield batches of BATCH_PAIRS pairs and a remainder, so that training does not depend on the sizes of `parts`."""
    pending = CooEntries(np.empty(0, np.int32), np.empty(0, np.int32))
    for part in parts:
        pending = _concatenate_pairs(pending, part) if len(pending.rows) else part
        while len(pending.rows) >= BATCH_PAIRS:
            yield _slice_pairs(pending, slice(BATCH_PAIRS))
            pending = _slice_pairs(pending, slice(BATCH_PAIRS, None))
    if len(pending.rows):
        yield pending


def _concatenate_pairs(*parts: CooEntries) -> CooEntries:
    rows, columns = np.concatenate([part.rows for part in parts]), np.concatenate([part.columns for part in parts])
    if all(part.values is None for part in parts):
        return CooEntries(rows, columns)
    weights = [np.ones(len(part.rows)) if part.values is None else part.values for part in parts]
    return CooEntries(rows, columns, np.concatenate(weights))


def _slice_pairs(pairs: CooEntries, span: slice) -> CooEntries:
    return CooEntries(pairs.rows[span], pairs.columns[span], None if pairs.values is None else pairs.values[span])
