"""Co-occurrence counts from a corpus: count each corpus block into runs, merge the runs and rank the labels."""

import functools
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngram2vec.core import csr, merge
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.corpus import pairs
from ngram2vec.corpus.corpus import Corpus, CorpusSize
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.counting import rare_pairs
from ngram2vec.counting.blocks import count_block, renumber_by_marginals
from ngram2vec.counting.provenance import build_counting_record
from ngram2vec.counting.ranking import rank_by_marginals
from ngram2vec.kernels.csr import CsrBlock, scale_entries
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime.backend import Backend
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array

MAX_BLOCK_POSITIONS = 1 << 27
ID_BYTES = 4
CURSOR_BYTES = 8  # per word and thread, while a block is sorted
BLOCK_OVERCOMMIT_FACTOR = 1.5  # a block may exceed its nominal budget, because no second store is in use


class CountedPart(NamedTuple):
    runs: list[StoredCsrBlock]
    rare_runs: list[StoredCsrBlock]
    labels: Spans | None = None  # of both rows and columns, if they do not have the extractor's ids


def count_corpus(extractor: ContextExtractor, resources: Resources, keep_rare_pairs: bool = False) -> LabelledMatrix:
    """Count the pairs of `extractor`. With `keep_rare_pairs`, the result has `rare_pairs` if its options allow."""
    keep_rare_pairs = keep_rare_pairs and rare_pairs.is_supported(extractor)
    resources = resources.reserve(extractor.nbytes + merge.ROW_BYTES * len(extractor.vocab), "the vocabulary")
    backend = resources.backend
    parts = backend.partition_input(extractor, functools.partial(_partition_corpus, extractor, backend))
    runs: list[StoredCsrBlock] = []
    rare_blocks: list[StoredCsrBlock] = []
    labels = None
    for counted in backend.map_stage(functools.partial(_count_runs, len(parts) == 1, keep_rare_pairs), parts):
        runs += counted.runs
        rare_blocks += counted.rare_runs
        labels = counted.labels
        counted.runs.clear()  # the merge frees each run as it is consumed
        counted.rare_runs.clear()
    if not runs:
        raise pairs.build_no_pairs_error(extractor)
    if rare_blocks:
        remaining = resources.account_allocated(csr.count_resident_bytes(runs))
        rare_blocks = rare_pairs.merge_runs(rare_blocks, len(extractor.vocab), remaining)
    row_ranges = [(load_array(run.rows[:1])[0], load_array(run.rows[-1:])[0]) for run in runs]
    row_count = int(max(last for _, last in row_ranges)) + 1
    is_merged = extractor.has_windows and all(last < first for (_, last), (first, _) in pairwise(row_ranges))
    if not is_merged:
        runs = merge.merge_runs(runs, (row_count, len(extractor.column_labels.starts)), resources)
    scale = None
    if extractor.options.weighted_sub and extractor.options.sub:
        row_factors, column_factors = resources.create_store().put(
            extractor.get_row_keep_probabilities(row_count), extractor.get_column_keep_probabilities()
        )
        scale = functools.partial(_scale_block, row_factors, column_factors)
    words = labels or extractor.get_row_labels(np.arange(row_count))
    contexts = labels or extractor.column_labels
    counts = rank_by_marginals(
        runs, words, contexts, resources, scale, extractor.options.weight_scale, extractor.is_symmetric
    )
    counts = counts.with_settings(build_counting_record(extractor))
    counts.rare_pairs.extend(rare_blocks)
    return counts


def _partition_corpus(extractor: ContextExtractor, backend: Backend, count: int) -> list[ContextExtractor]:
    """Split the corpus among workers. Parts get a global offset if sampling, row ids or error messages need one."""
    parts, options = extractor.split_corpus(count), extractor.options
    if len(parts) > 1 and (options.is_stochastic or not extractor.has_vocab_rows or options.win == "line"):
        offset = CorpusSize()
        for index, size in enumerate(list(backend.map_stage(Corpus.measure_size, parts))):
            parts[index] = replace(parts[index], offset=offset)
            offset = CorpusSize(offset.token_count + size.token_count, offset.line_count + size.line_count)
    return [replace(extractor, corpus=part) for part in parts]


def _count_runs(
    is_only_part: bool, keep_rare_pairs: bool, extractor: ContextExtractor, resources: Resources
) -> CountedPart:
    store = resources.create_store()
    if not extractor.has_windows:  # without windows, there are no positions to sort by word
        batches = pairs.map_pair_batches(extractor.iter_chunks(resources), extractor, lambda batch: batch, resources)
        runs = merge.build_runs(batches, resources)
        return CountedPart(
            [csr.store_block(run.load(), store) if isinstance(run.rows, np.ndarray) else run for run in runs], []
        )
    column_count, order = len(extractor.column_labels.starts), extractor.options.ngram_word
    thread_bytes = merge.COLUMN_BYTES * column_count + CURSOR_BYTES * len(extractor.vocab)
    resources = resources.reserve(0, f"{column_count:,} contexts", thread_bytes)
    # Each position is stored in `ngram_ids`, in its concatenated copy and in `occurrences`.
    position_bytes = ID_BYTES * (2 * extractor.ids_per_position + order)
    block_size = resources.get_block_size(int(position_bytes / BLOCK_OVERCOMMIT_FACTOR), MAX_BLOCK_POSITIONS // order)
    rare_runs: list[StoredCsrBlock] = []
    if keep_rare_pairs:
        chunks = rare_pairs.iter_counted_chunks(extractor, rare_runs, store, resources)
    else:
        chunks = extractor.iter_chunks(resources)
    blocks = batch_by_size(chunks, lambda chunk: len(chunk.ngram_ids), block_size)
    can_renumber = is_only_part and extractor.has_unigram_window and not extractor.has_weights
    runs, labels = [], None
    for index, block in enumerate(blocks):
        # Only the last block is smaller than `block_size`. Final ids make the merge in `rank_by_marginals` unnecessary.
        if can_renumber and index == 0 and sum(len(chunk.ngram_ids) for chunk in block) < block_size:
            labels = renumber_by_marginals(block, extractor, resources)
        runs += count_block(block, extractor, store, resources)
    return CountedPart(runs, rare_runs, labels)


def _scale_block(row_factors: StoredArray, column_factors: StoredArray, block: CsrBlock) -> CsrBlock:
    values = np.empty(len(block.values))
    scale_entries(block, load_array(row_factors), load_array(column_factors), values)
    return block._replace(values=values)
