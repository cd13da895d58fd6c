"""SGNS pairs extracted directly from a corpus. Each epoch shuffles the corpus segments and resamples the pairs."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.csr import CooEntries
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.corpus.pairs import build_no_pairs_error, map_pair_batches
from ngram2vec.kernels.hash_table import count_ids
from ngram2vec.kernels.windows import LINE_END
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, StoredArray, load_array
from ngram2vec.training import random_streams
from ngram2vec.training.epochs import CONTEXTS_FINGERPRINT
from ngram2vec.training.pair_source import PairSource, rebatch_pairs
from ngram2vec.training.random_streams import RandomStream

SEGMENT_TOKENS = 1 << 14
IDS_MEMORY_FRACTION = 0.25  # of the available memory


def build_corpus_pair_source(extractor: ContextExtractor, seed: int, resources: Resources) -> PairSource:
    """Read the corpus once into token ids, and determine the words and contexts from the pairs of epoch 0."""
    store = resources.create_local_store(IDS_MEMORY_FRACTION)
    segments, digest = _split_segments(extractor.iter_streams(resources), store)

    def extract_pairs(epoch: int) -> Iterator[CooEntries]:
        epoch_seed = random_streams.derive_kernel_seed(seed, RandomStream.DATA, epoch)
        reseeded = replace(extractor, options=replace(extractor.options, seed=epoch_seed))
        order = np.arange(len(segments))
        if extractor.has_vocab_rows:  # otherwise row ids depend on line numbers, so the order is fixed
            order = random_streams.create_generator(seed, RandomStream.BATCH_ORDER, epoch).permutation(len(segments))
        streams = (load_array(part)[None].copy() for index in order for part in segments[index])
        return map_pair_batches(reseeded.iter_chunks(resources, streams), reseeded, lambda batch: batch, resources)

    word_totals, column_totals = np.zeros(0, np.int64), np.zeros(len(extractor.column_labels.starts), np.int64)
    for rows, columns, _ in extract_pairs(0):
        word_totals = strings.grow_array(word_totals, int(rows.max(initial=0)) + 1)
        count_ids(word_totals, rows)
        count_ids(column_totals, columns)
    if not column_totals.any():
        raise build_no_pairs_error(extractor)
    word_totals = np.trim_zeros(word_totals, "b")
    words, new_rows = Vocab.from_repeated_counts(extractor.get_row_labels(np.arange(len(word_totals))), word_totals)
    contexts, new_columns = Vocab.from_repeated_counts(extractor.column_labels, column_totals)
    # Rows beyond those sampled in epoch 0 are clipped to this sentinel and dropped.
    new_rows = np.append(new_rows, np.int32(-1))
    # Negatives follow the frequencies before subsampling, as in word2vec.
    frequencies = np.bincount(
        new_columns[new_columns >= 0], (column_totals / extractor.get_column_keep_probabilities())[new_columns >= 0]
    )

    def renumber_batch(batch: CooEntries) -> CooEntries:
        rows, columns = new_rows.take(batch.rows, mode="clip"), new_columns[batch.columns]
        is_known = (rows >= 0) & (columns >= 0)
        return CooEntries(rows[is_known], columns[is_known])

    def iter_batches(epoch: int) -> Iterator[CooEntries]:
        return rebatch_pairs(resources.threads.map(renumber_batch, extract_pairs(epoch)))

    pair_count = int(column_totals.sum())
    data_digest = f"{CONTEXTS_FINGERPRINT.format_map(extractor.options.to_dict())} {digest}"
    return PairSource(words, contexts, frequencies, pair_count, iter_batches, data_digest, pair_count)


def _split_segments(streams: Iterable[Array], store: Store) -> tuple[list[list[StoredArray]], str]:
    """Split the ids into segments that end at the first line end from SEGMENT_TOKENS on. Also return their digest."""
    segments: list[list[StoredArray]] = [[]]
    size, digest = 0, hashlib.sha256()
    for (ids,) in streams:
        digest.update(ids.data)
        (stored,), line_ends, start = store.put(ids), np.flatnonzero(ids == LINE_END) + 1, 0
        while (line := np.searchsorted(line_ends, start + max(SEGMENT_TOKENS - size, 1))) < len(line_ends):
            segments[-1].append(stored[start : line_ends[line]])
            segments.append([])
            start, size = line_ends[line], 0
        segments[-1].append(stored[start:])
        size += len(ids) - start
    return segments, digest.hexdigest()
