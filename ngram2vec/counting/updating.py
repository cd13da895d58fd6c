"""Addition of a corpus to stored counts.

A stored count is an integer sum of window weights, times the subsampling factors of its word and context, divided by
`weight_scale`. The integers are recovered by rounding, added, and scaled by the factors of the new vocabulary.
"""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngram2vec.core import csr, merge, strings
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.counting import rare_pairs
from ngram2vec.counting.from_corpus import count_corpus
from ngram2vec.counting.provenance import build_counting_record
from ngram2vec.kernels.csr import CsrBlock, scale_entries
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store

LABEL_BYTES = 320  # per label of each axis: two vocabularies, their factors, marginals and ids, and the sort
MAX_RELATIVE_ERROR = 1e-9  # between an unscaled count and the nearest integer
SAMPLE_STRIDE = 64  # of the counts that are checked; a wrong token total affects all frequent words


class Axis(NamedTuple):
    """The distinct row or column labels that an extractor can produce, with their subsampling factors."""

    table: strings.StringTable
    factors: Array

    @classmethod
    def from_extractor(cls, extractor: ContextExtractor) -> tuple[Axis, Axis]:
        table = strings.StringTable()
        column_ids = table.add(extractor.column_labels)
        column_factors = np.ones(len(table))
        column_factors[column_ids] = extractor.get_column_keep_probabilities()
        row_factors = extractor.get_row_keep_probabilities(len(extractor.vocab))
        return cls(extractor.vocab.table, row_factors), cls(table, column_factors)

    def get_factors(self, labels: Vocab) -> Array:
        """Return the factor of each of `labels`, or 0 for a label that the axis lacks."""
        ids = self.table.find(labels.spans)
        return np.where(ids >= 0, self.factors[ids], 0)


def check_additive(options: Contexts) -> None:
    """Raise UsageError if counts under `options` depend on the vocabulary in a way that cannot be inverted."""
    obstacles = {
        f"\0--feature {options.feature}, whose labels are not windows": options.feature in ("word-text", "dependency"),
        "\0--dirty, whose windows depend on the vocabulary": options.dirty,
        "random subsampling, whose sample depends on the vocabulary": options.has_random_subsampling,
        "\0--chars and \0--sub, which sum subsampled and other contexts in one column": options.chars and options.sub,
    }
    if cause := next((cause for cause, applies in obstacles.items() if applies), None):
        raise UsageError(f"cannot update a model that was counted with {cause}; train on the whole corpus instead")


def add_corpus_counts(
    stored: LabelledMatrix,
    stored_vocab: Vocab,
    stored_rare_pairs: Iterable[StoredCsrBlock] | None,
    extractor: ContextExtractor,
    resources: Resources,
) -> LabelledMatrix:
    """Return `stored`, which was counted with `stored_vocab`, plus the counts of `extractor`, under its vocabulary.

    `stored.blocks` is emptied. Labels that are no longer in the vocabulary, under --max_vocab, are dropped.
    The words that have joined the vocabulary get their `stored_rare_pairs`. If that is None, no rare pairs are kept.
    """
    options, label_count = extractor.options, len(extractor.vocab) + len(extractor.column_labels.starts)
    resources = resources.reserve(LABEL_BYTES * label_count + 2 * extractor.nbytes, "the vocabularies")
    axes = Axis.from_extractor(extractor)
    stored_axes = Axis.from_extractor(ContextExtractor.from_corpus(extractor.corpus, stored_vocab, options, resources))
    remaining, vocab = resources.account_allocated(csr.count_resident_bytes(stored.blocks)), extractor.vocab
    added = count_corpus(extractor, remaining, keep_rare_pairs=stored_rare_pairs is not None)
    parts = [(stored, stored_axes), (added, axes)]
    remaining = remaining.account_allocated(added.nbytes)
    joined_runs, rare_runs = rare_pairs.split_joined_words(stored_rare_pairs or (), stored_vocab, vocab, remaining)
    rare_runs += added.rare_pairs
    added.rare_pairs.clear()
    rare_blocks = rare_pairs.merge_runs(rare_runs, len(vocab), remaining)
    resources = resources.account_allocated(csr.count_resident_bytes(rare_blocks))
    if joined_runs:
        joined = merge.merge_runs(joined_runs, (len(vocab), len(vocab)), remaining, divisor=options.weight_scale)
        unscaled_axis = Axis(vocab.table, np.ones(len(vocab)))
        parts.append((LabelledMatrix(vocab, vocab, joined), (unscaled_axis, unscaled_axis)))

    marginals = [np.zeros(len(axis.table)) for axis in axes]
    for part, part_axes in parts:
        labels = part.words, part.contexts
        ratios = [
            new.get_factors(each) * _invert_factors(old, each)
            for new, old, each in zip(axes, part_axes, labels, strict=True)
        ]
        scale = functools.partial(_scale_block, ratios[0], ratios[1], 1)
        sums = csr.compute_marginals(part.blocks, part.shape, scale, resources, extractor.is_symmetric)
        for marginal, axis, axis_labels, axis_sums in zip(marginals, axes, labels, sums, strict=True):
            np.add.at(marginal, axis.table.find(axis_labels.spans), axis_sums)  # a dropped label adds 0 at index -1
    words = Vocab.from_repeated_counts(axes[0].table.labels, marginals[0])[0]
    contexts = words if extractor.is_symmetric else Vocab.from_repeated_counts(axes[1].table.labels, marginals[1])[0]

    runs: list[StoredCsrBlock] = []
    store = resources.account_allocated(sum(part.nbytes for part, _ in parts)).create_store()
    for part, (row_axis, column_axis) in parts:
        ids = merge.IdMapping(words.table.find(part.words.spans), contexts.table.find(part.contexts.spans))
        inverses = _invert_factors(row_axis, part.words), _invert_factors(column_axis, part.contexts)
        task = functools.partial(_unscale_block, (inverses[0] * options.weight_scale, inverses[1]), ids, store)
        runs += resources.threads.map(task, part.blocks)
        part.blocks.clear()
    blocks = merge.merge_runs([run for run in runs if run.nnz], (len(words), len(contexts)), resources)
    del runs
    if options.sub or options.weight_scale > 1:
        factors = axes[0].get_factors(words), axes[1].get_factors(contexts)
        scale = functools.partial(_scale_block, *factors, options.weight_scale)
        blocks = csr.transform_blocks(blocks, scale, resources.account_allocated(csr.count_resident_bytes(blocks)))
    counts = replace(added, words=words, contexts=contexts, blocks=blocks, settings=build_counting_record(extractor))
    counts.rare_pairs.extend(rare_blocks)
    return counts.mark_symmetric() if extractor.is_symmetric else counts


def _invert_factors(axis: Axis, labels: Vocab) -> Array:
    if not (factors := axis.get_factors(labels)).all():
        raise DataError(f"{labels.source} has labels that the model's vocabulary lacks; they are from different runs")
    return 1 / factors


def _scale_block(row_factors: Array, column_factors: Array, divisor: int, block: CsrBlock) -> CsrBlock:
    scale_entries(block, row_factors, column_factors, values := np.empty(len(block.values)))
    return block._replace(values=values if divisor == 1 else np.divide(values, divisor, out=values))


def _unscale_block(
    inverses: tuple[Array, Array], ids: merge.IdMapping, store: Store, stored: StoredCsrBlock
) -> StoredCsrBlock:
    """Return the integer counts of `stored` under the new `ids`, without the entries whose row or column id is -1."""
    block = _scale_block(*inverses, 1, stored.load())
    sample = block.values[::SAMPLE_STRIDE]
    if not np.allclose(sample, np.rint(sample), rtol=MAX_RELATIVE_ERROR, atol=0):
        raise DataError("the model's counts do not match the frequencies in its vocabulary; one of them was edited")
    integers = np.rint(block.values, out=np.empty(len(block.values), np.int64), casting="unsafe")
    block = CsrBlock(ids.rows[block.rows], block.sizes, ids.columns.take(block.columns), integers)
    if min(block.rows.min(initial=0), block.columns.min(initial=0)) < 0:
        block.values[(np.repeat(block.rows, block.sizes) < 0) | (block.columns < 0)] = 0
        block = csr.select_positive(block)
    return csr.store_block(csr.sort_rows(block), store)
