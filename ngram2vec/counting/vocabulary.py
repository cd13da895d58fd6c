"""Exact n-gram counts of a corpus in bounded memory.

Each thread counts into its own hash table and flushes it, partitioned by hash, whenever it is full. The partitions are
then reduced independently, so only a fraction of the distinct n-grams is in memory at any time.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.core import csr, strings
from ngram2vec.core.coverage import Coverage
from ngram2vec.core.vocab import NGRAM_SEPARATOR, LabelSizes, Vocab
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.counting import diagnosis
from ngram2vec.counting.counters import LabelCounter, LabelRun, ThreadLocalCounters
from ngram2vec.counting.options import VocabOptions
from ngram2vec.counting.totals import STORE_MEMORY_FRACTION, WordTotals, format_totals
from ngram2vec.formats.lines import Lines
from ngram2vec.kernels import characters, text
from ngram2vec.kernels.text import PADDING_BYTES
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.resources import MIN_WORKSPACE_BYTES, Resources
from ngram2vec.runtime.store import concatenate_arrays

MAX_PARTITION_LABELS = 1 << 17  # keeps the hash table of a partition in the CPU cache
BOUNDARY_BATCH_CHARACTERS = 1 << 16  # batch size for the n-grams that span a chunk boundary
MIN_PARTITION_LABELS = 1024
RANKING_BYTES, RANKING_COPIES = 128, 4  # bytes per label and copies of its text during the final sort


class ChunkBoundary(NamedTuple):
    """The first and last tokens of a chunk, which can belong to n-grams that span a chunk boundary."""

    head: list[str]
    tail: list[str]
    has_line_end: bool


def build_vocab(corpus: Corpus, options: VocabOptions, resources: Resources, totals: WordTotals | None = None) -> Vocab:
    vocab, max_count = count_frequent_ngrams(corpus, options, resources, totals)
    if not len(vocab):
        cause = f"nothing reaches \0--min_count {options.min_count}; the highest count is {max_count:,}"
        raise DataError(f"{corpus.name}: {cause}")
    corpus.plan.log_summary(corpus.reader)
    diagnosis.warn_if_low_coverage(corpus, vocab, options)
    return vocab


def count_frequent_ngrams(
    corpus: Corpus, options: VocabOptions, resources: Resources, totals: WordTotals | None = None
) -> tuple[Vocab, int]:
    """Return the possibly empty vocabulary of n-grams that reach `options.min_count`, and the maximum count."""
    runs, coverage = _count_corpus_ngrams(corpus, options, resources)
    runs += totals.build_initial_runs(resources) if totals else []
    partitions, max_vocab = iter_frequent_partitions(runs, options, resources, totals), options.max_vocab
    frequent: list[Vocab] = []
    max_count, sizes = 0, LabelSizes()
    for vocab, partition_max in partitions:
        frequent.append(vocab)
        max_count, sizes = max(max_count, partition_max), sizes + vocab.label_sizes
        if max_vocab and sizes.label_count > 2 * max_vocab:
            frequent = [_merge_and_rank(frequent, max_vocab)]
            sizes = frequent[0].label_sizes
        if _estimate_ranking_bytes(sizes) + MIN_WORKSPACE_BYTES > resources.available_bytes:
            frequent.clear()
            total = _limit_sizes(sum((vocab.label_sizes for vocab, _ in partitions), sizes), max_vocab)
            peak_bytes = max(_estimate_ranking_bytes(total), _estimate_ranking_bytes(sizes))
            resources.check_memory(peak_bytes, f"a vocabulary with \0--min_count {options.min_count}")
    vocab = _merge_and_rank(frequent, max_vocab)
    vocab.coverage, vocab.totals = coverage, totals.blocks if totals else []
    return vocab, max_count


def measure_vocab(corpus: Corpus, options: VocabOptions, resources: Resources) -> LabelSizes:
    """Return the label sizes of the vocabulary without keeping it in memory."""
    partitions = iter_frequent_partitions(_count_corpus_ngrams(corpus, options, resources)[0], options, resources)
    return _limit_sizes(sum((vocab.label_sizes for vocab, _ in partitions), LabelSizes()), options.max_vocab)


def _limit_sizes(sizes: LabelSizes, max_vocab: int | None) -> LabelSizes:
    """Limit `sizes` to the peak under `max_vocab`, which is 2 * max_vocab labels plus one partition."""
    count = min(sizes.label_count, 2 * max_vocab + MAX_PARTITION_LABELS) if max_vocab else sizes.label_count
    return LabelSizes(count, min(sizes.text_bytes, count * sizes.max_label_bytes), sizes.max_label_bytes)


def _estimate_ranking_bytes(sizes: LabelSizes) -> int:
    return RANKING_BYTES * sizes.label_count + RANKING_COPIES * sizes.text_bytes


def _count_corpus_ngrams(
    corpus: Corpus, options: VocabOptions, resources: Resources
) -> tuple[list[LabelRun], Coverage]:
    count_part = functools.partial(_count_part_ngrams, options.ngram, options.max_length)
    backend = resources.backend
    parts = list(backend.map_stage(count_part, backend.partition_input(corpus, corpus.split_partitions)))
    runs = [run for part_runs, _ in parts for run in part_runs]
    coverage = functools.reduce(Coverage.add, (part_coverage for _, part_coverage in parts), Coverage())
    if corpus.clean_copy:  # the parts of a cleaned copy do not count documents
        coverage = coverage._replace(document_count=corpus.reader.document_count or 0)
    diagnosis.check_segmented(corpus, coverage)
    if corpus.options.where and coverage.line_count and not coverage.token_count:
        raise DataError(f"{corpus.name}: no document with text meets every \0--where")
    if not runs:
        cause = f"the corpus is empty, or has no token of up to \0--max_length {options.max_length} characters"
        raise DataError(f"{corpus.name}: {cause}")
    return runs, coverage


def iter_frequent_partitions(
    runs: list[LabelRun], options: VocabOptions, resources: Resources, totals: WordTotals | None = None
) -> Iterator[tuple[Vocab, int]]:
    """Yield the frequent labels and the maximum count of each range of hash partitions, and append to `totals`."""
    sizes = np.diff(sum(run.offsets[:, 0] for run in runs))
    label_count = int(sizes.sum())
    label_bytes = strings.TABLE_BYTES_PER_LABEL + RANKING_COPIES * sum(len(run.data) for run in runs) // label_count
    preferred_labels = min(MAX_PARTITION_LABELS, label_count // (2 * resources.jobs) + MIN_PARTITION_LABELS)
    max_labels = resources.get_task_size(label_bytes, preferred_labels)
    ranges = csr.partition_by_size(sizes, max_labels)
    partitions = ([run.select_partitions(start, stop) for run in runs] for start, stop in ranges)
    task = functools.partial(_reduce_partition, options, totals is not None, max_labels)
    store = resources.create_local_store(STORE_MEMORY_FRACTION)
    for vocab, max_count, blocks in resources.backend.map(task, partitions):
        if totals and blocks:
            totals.blocks += store.put(*blocks)
        yield vocab, max_count


def _merge_and_rank(parts: list[Vocab], max_vocab: int | None) -> Vocab:
    counts = np.concatenate([part.counts for part in parts if part.counts is not None])
    return Vocab.from_counts(strings.concatenate_spans([part.spans for part in parts]), counts, max_vocab)[0]


def _count_part_ngrams(
    order: int, max_length: int, corpus: Corpus, resources: Resources
) -> tuple[list[LabelRun], Coverage]:
    counters, coverages = ThreadLocalCounters(order > 1, resources), list[Coverage]()

    def count_chunk(lines: Lines) -> ChunkBoundary:
        joined = strings.pack_spans(lines.tokens, NGRAM_SEPARATOR.encode()) if order > 1 else lines.tokens
        min_order = 1
        if lines.max_token_bytes <= max_length:  # no unigram needs to be filtered by length
            counters.add(lines.tokens)
            min_order = 2
        for ngram_order in range(min_order, order + 1):
            ngrams = strings.allocate_spans(joined.data, len(joined.starts) + 1)
            count = text.find_ngrams(joined, lines.line_starts, ngram_order, max_length, ngrams)
            counters.add(strings.select_spans(ngrams, slice(count)))
        coverages.append(_compute_coverage(lines))
        return _get_chunk_boundary(lines, order - 1)

    boundary_ngrams = _iter_boundary_ngrams(corpus.scan_chunks(count_chunk, resources), order)
    for batch in batch_by_size(boundary_ngrams, len, BOUNDARY_BATCH_CHARACTERS):
        counters.add(strings.encode_strings(ngram for ngram in batch if len(ngram) <= max_length))
    documents = Coverage(document_count=corpus.reader.document_count or 0)
    return counters.collect_runs(), functools.reduce(Coverage.add, coverages, documents)


def _compute_coverage(lines: Lines) -> Coverage:
    has_long_token = lines.max_token_bytes >= 3 * characters.MIN_UNSEGMENTED_IDEOGRAPHS
    unsegmented = characters.count_unsegmented_bytes(lines.tokens) if has_long_token else 0
    return Coverage(len(lines.tokens.starts), lines.newline_count, lines.size, unsegmented)


def _reduce_partition(
    options: VocabOptions, with_totals: bool, max_labels: int, parts: list[LabelRun]
) -> tuple[Vocab, int, list[Array]]:
    """Sum `parts` by label. Return the labels that reach `min_count`, the maximum count and the formatted totals."""
    counter = LabelCounter(min(max_labels, sum(len(part.sizes) for part in parts)))
    for batch in batch_by_size(parts, lambda part: len(part.sizes), max_labels):
        spans = strings.from_sizes(
            concatenate_arrays([part.data for part in batch], padding=PADDING_BYTES),
            concatenate_arrays([part.sizes for part in batch]),
        )
        counter.add(spans, concatenate_arrays([part.counts for part in batch]))
    frequent = np.flatnonzero(counter.counts >= options.min_count)
    vocab = Vocab(strings.pack_spans(strings.select_spans(counter.table.labels, frequent)), counter.counts[frequent])
    return vocab, int(counter.counts.max(initial=0)), format_totals(counter, options.ngram) if with_totals else []


def _get_chunk_boundary(lines: Lines, count: int) -> ChunkBoundary:
    first_end, last_start, end = lines.line_starts[[1, -2, -1]]
    ranges = slice(min(count, first_end)), slice(max(last_start, end - count), end)
    head, tail = (strings.decode_spans(strings.select_spans(lines.tokens, part)) if count else [] for part in ranges)
    return ChunkBoundary(head, tail, lines.newline_count > 0)


def _iter_boundary_ngrams(chunks: Iterable[ChunkBoundary], order: int) -> Iterator[str]:
    previous: list[str] = []
    for head, tail, has_line_end in chunks:
        tokens = previous + head
        for start in range(len(previous)):
            for stop in range(len(previous) + 1, min(start + order, len(tokens)) + 1):
                yield NGRAM_SEPARATOR.join(tokens[start:stop])
        previous = tail if has_line_end else (previous + tail)[1 - order :]
