"""Adaptation of GloVe's defaults to small or subsampled counts.

GloVe trains on nonzero entries only. In a small corpus nearly all of them are 1, so their logarithms are uninformative
and the signal is in the sparsity pattern. A sample of the zero entries is therefore added with a pseudocount.
"""

from dataclasses import replace

import numpy as np

from ngram2vec.core import csr
from ngram2vec.core.csr import CooEntries, StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.kernels.random import sample_integers
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import load_array

# Counts with at least this sum (about 20 million tokens at window 2) are not adapted.
LARGE_CORPUS_TOTAL = 80e6
MAX_ZEROS_PER_NONZERO = 2  # sampled entries per nonzero entry, in the limit of an empty corpus
PSEUDOCOUNT_FRACTION = 0.25  # of the LOW_QUANTILE quantile of the nonzero counts
LOW_QUANTILE, FULL_WEIGHT_QUANTILE = 0.1, 0.9
SAMPLE_SIZE = 1 << 18
RANDOM_RANGE = 2**31 - 1  # exclusive upper bound of the random integers


def adapt_to_small_counts(
    counts: LabelledMatrix, default_x_max: float, seed: int, resources: Resources
) -> tuple[LabelledMatrix, float]:
    """Return the training counts and x_max, which converge to `counts` and `default_x_max` as the counts grow."""
    sample = _sample_values(counts)
    if (fraction := float(sample.mean()) * counts.nnz / LARGE_CORPUS_TOTAL) >= 1:
        return counts, default_x_max
    low, high = np.quantile(sample, [LOW_QUANTILE, FULL_WEIGHT_QUANTILE]).tolist()
    x_max = min(default_x_max, high ** (1 - fraction) * default_x_max**fraction)
    sample_count = MAX_ZEROS_PER_NONZERO * (1 - fraction) * counts.nnz
    return _add_pseudocounts(counts, sample_count, PSEUDOCOUNT_FRACTION * low, seed, resources), x_max


def _sample_values(counts: LabelledMatrix) -> Array:
    """Return evenly spaced nonzero values. The sample does not depend on the block boundaries."""
    step = -(-counts.nnz // SAMPLE_SIZE)
    offsets = csr.compute_offsets(np.array([block.nnz for block in counts.blocks])).tolist()
    parts = zip(counts.blocks, offsets, strict=False)
    return np.concatenate(
        [load_array(block.values)[-offset % step :: step].astype(np.float64) for block, offset in parts]
    )


def _add_pseudocounts(
    counts: LabelledMatrix, sample_count: float, pseudocount: float, seed: int, resources: Resources
) -> LabelledMatrix:
    """Sample entries with probability proportional to sqrt(n_i n_j), and set those that are zero to `pseudocount`."""
    row_weights, column_weights = map(np.sqrt, csr.compute_marginals(counts.blocks, counts.shape, None, resources))
    row_samples = np.round(row_weights * (sample_count / row_weights.sum())).astype(np.int64)
    sample_offsets = csr.compute_offsets(row_samples)
    cdf = np.cumsum(column_weights / column_weights.sum() * RANDOM_RANGE)
    column_count = counts.shape[1]

    def augment_block(block: CsrBlock) -> CsrBlock:
        observed = csr.to_coo(block)
        rows = np.repeat(block.rows, row_samples[block.rows])
        sample_integers(seed, sample_offsets[block.rows[0]], RANDOM_RANGE, random_keys := np.empty(len(rows), np.int32))
        columns = np.searchsorted(cdf[:-1], random_keys, side="right")
        keys = np.concatenate(
            [observed.rows * np.int64(column_count) + observed.columns, rows * np.int64(column_count) + columns]
        )
        keys, first_indices = np.unique(keys, return_index=True)
        values = np.append(block.values, np.full(len(rows), pseudocount))[first_indices]
        return csr.from_coo(
            [CooEntries((keys // column_count).astype(np.int32), (keys % column_count).astype(np.int32), values)]
        )

    max_nnz, blocks = csr.compute_task_nnz(resources), list[StoredCsrBlock]()
    for stored in counts.blocks:
        blocks += csr.split_block(stored, max_nnz, row_samples[load_array(stored.rows)])
    return replace(counts, blocks=csr.transform_blocks(blocks, augment_block, resources.copy_without_cluster()))
