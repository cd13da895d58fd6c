"""Assignment of the final row and column ids, which follow the marginals and so require the complete counts."""

from collections.abc import Callable

import numpy as np

from ngram2vec.core import csr, merge, strings
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vocab import LabelSizes, Vocab
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

# Bytes per label. The last two apply only to labels with a nonzero marginal, each with one copy of the label's text.
MARGINAL_BYTES = 12  # the marginal and the new id
RESULT_BYTES = 24  # the span and the count in the new vocabulary
SORT_BYTES = 160  # temporary: the selected span and marginal, the hash table and the sort


def rank_by_marginals(
    matrix: list[StoredCsrBlock],
    words: Spans,
    contexts: Spans,
    resources: Resources,
    scale: Callable[[CsrBlock], CsrBlock] | None = None,
    denominator: int = 1,
    is_symmetric: bool = False,
) -> LabelledMatrix:
    """Renumber the rows and columns of a merged matrix by descending marginal. The list `matrix` is emptied.

    Values are transformed by `scale` and divided by `denominator`. Columns with the same label are summed, and labels
    without counts are dropped. `is_symmetric` states that the scaled matrix equals its transpose, labels included.
    """
    shape = len(words.starts), len(contexts.starts)
    resources = resources.reserve(MARGINAL_BYTES * sum(shape), f"{shape[0]:,} by {shape[1]:,} counts")
    marginals = csr.compute_marginals(matrix, shape, scale, resources, is_symmetric)
    axes = list(zip((words, contexts), marginals, strict=True))
    sizes = [LabelSizes.from_spans(strings.select_spans(labels, marginal != 0)) for labels, marginal in axes]
    purpose = f"ranking {sizes[0].label_count:,} words and {sizes[1].label_count:,} contexts"
    resources = resources.reserve(sum(RESULT_BYTES * size.label_count + size.text_bytes for size in sizes), purpose)
    # The two axes are sorted concurrently only if the budget allows two threads. The merge reuses this memory.
    sort_bytes = max(SORT_BYTES * size.label_count + size.text_bytes for size in sizes)
    sort_resources = resources.reserve(0, purpose, sort_bytes)
    ranked = sort_resources.threads.run(lambda axis: _rank_labels(*axis, denominator), axes[: 1 if is_symmetric else 2])
    (word_vocab, rows), (context_vocab, columns) = ranked[0], ranked[-1]
    shape = len(word_vocab), len(context_vocab)
    if scale or denominator != 1 or not all(np.array_equal(ids, np.arange(len(ids))) for ids in (rows, columns)):
        merged = merge.merge_runs(matrix, shape, resources, merge.IdMapping(rows, columns), scale, denominator)
    else:
        task_nnz = csr.compute_task_nnz(resources, sum(run.nnz for run in matrix))
        merged = [block for run in matrix for block in csr.split_block(run, task_nnz)]
        matrix.clear()
    counts = LabelledMatrix(word_vocab, context_vocab, merged)
    return counts.mark_symmetric() if is_symmetric else counts


def _rank_labels(labels: Spans, marginal: Array, denominator: int) -> tuple[Vocab, Array]:
    """Return the vocabulary of the labels with a nonzero marginal, and each label's id in it or -1."""
    is_used, new_ids = marginal != 0, np.full(len(marginal), -1, np.int32)
    used_labels = strings.select_spans(labels, is_used)
    vocab, new_ids[is_used] = Vocab.from_repeated_counts(used_labels, marginal[is_used], denominator)
    return vocab, new_ids
