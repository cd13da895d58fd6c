"""Application of a measure: each CSR row block of the counts is multiplied by two diagonal DOK normalizers."""

import functools
from collections import deque
from typing import cast

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse import csr_array

from ngram2vec.core import csr, provenance
from ngram2vec.core.labelled_matrix import ContentType, LabelledMatrix
from ngram2vec.kernels.csr import MAX_CACHED_COLUMNS, scale_entries
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.resources import Resources
from ngram2vec.weighting.measures import SCALING_BUILDERS, MeasureInputs, compute_power
from ngram2vec.weighting.options import MEASURES, MeasureOptions

MARGINAL_BYTES = 48  # per row and column: the marginal, the factor, its inverse and the normalizer entry
PRODUCT_BYTES = 24  # per column and thread: the workspace of SciPy's sparse product
COLUMN_SAMPLE_STRIDE = 101
DOK_ENTRIES = 1 << 13  # a DOK matrix stores Python objects, so a large normalizer is built in blocks


def apply_measure(counts: LabelledMatrix, options: MeasureOptions, resources: Resources) -> LabelledMatrix:
    options.warn_if_unused()
    return resources.backend.call(_apply_measure_locally, counts, options)


def _apply_measure_locally(counts: LabelledMatrix, options: MeasureOptions, resources: Resources) -> LabelledMatrix:
    measure, cds, smoothing = options.measure, options.cds, options.smoothing
    if counts.holds != "counts":
        raise UsageError(f"a measure is computed from counts, not from {counts.holds}")
    size = counts.words.nbytes + counts.contexts.nbytes + MARGINAL_BYTES * sum(counts.shape)
    resources = resources.account_allocated(csr.count_resident_bytes(counts.blocks))
    resources = resources.reserve(size, "the marginals", PRODUCT_BYTES * counts.shape[1])
    inputs = MeasureInputs(*counts.get_marginals(resources), cds, smoothing)
    scaling = SCALING_BUILDERS[measure](inputs)
    row_normalizer, column_normalizer = map(_build_normalizer, (scaling.rows, scaling.columns))
    inverses = compute_power(scaling.rows, -1), compute_power(scaling.columns, -1)
    store = resources.create_store()

    def transform_block(stored: csr.StoredCsrBlock) -> csr.StoredCsrBlock:
        block = stored.load()
        start, stop = int(block.rows[0]), int(block.rows[-1]) + 1
        sizes = np.zeros(stop - start, np.int64)  # includes the empty rows, to match the slice of `row_normalizer`
        sizes[block.rows - start] = block.sizes
        block = block._replace(sizes=sizes, values=scaling.preprocess(block.values.astype(np.float64, copy=False)))
        matrix = csr.to_csr(block, counts.shape[1])
        product = _multiply_normalizers(row_normalizer[start:stop, start:stop], matrix, column_normalizer)
        block = csr.from_csr(product, np.arange(start, stop))
        if scaling.postprocess:
            scale_entries(block, *inverses, block_counts := np.empty_like(block.values))
            with np.errstate(all="ignore"):
                block = csr.select_positive(block._replace(values=scaling.postprocess(block.values, block_counts)))
        if not block.values.max(initial=0) < np.finfo(np.float32).max:
            raise DataError(f"the range of the counts overflows float32 under {measure}; remove the smallest counts")
        return csr.store_block(block._replace(values=block.values.astype(np.float32)), store)

    nonempty_blocks = (block for block in counts.blocks if block.nnz)
    weighted = [block for block in resources.threads.run(transform_block, nonempty_blocks) if block.nnz]
    settings = counts.settings | {
        "weighted": counts.is_weighted,
        "counts_digest": provenance.compute_counts_digest(inputs.rows, inputs.columns),
        "measure": measure,
        "cds": float(cds),
    }
    if measure == "dirichlet":
        settings["smoothing"] = float(smoothing)
    return LabelledMatrix(counts.words, counts.contexts, weighted, cast(ContentType, MEASURES[measure]), settings)


def _multiply_normalizers(row_normalizer: csr_array, matrix: csr_array, column_normalizer: csr_array) -> csr_array:
    """Return `row_normalizer @ matrix @ column_normalizer` with sorted columns.

    SciPy's product accesses its workspace by column. If most of those accesses would miss the CPU cache, as they do for
    uniformly distributed ids, the transposed product is twice as fast. Both have the same values.
    """
    if np.median(matrix.indices[::COLUMN_SAMPLE_STRIDE]) > MAX_CACHED_COLUMNS:
        return (column_normalizer @ (matrix.T.tocsr() @ row_normalizer)).T.tocsr()
    product = row_normalizer @ matrix @ column_normalizer
    product.sort_indices()
    return product


def _build_normalizer(diagonal: Array) -> csr_array:
    """Return diag(`diagonal`), built as DOK. Multiplying CSR counts by DOK normalizers is the design of v0.0.0.

    A DOK matrix is a dict. Creating and validating its keys dominates the cost, so all blocks reuse one list of valid
    keys.
    """
    blocks = []
    for start in range(0, len(diagonal), DOK_ENTRIES):
        values = diagonal[start : start + DOK_ENTRIES]
        dok = sparse.dok_array((len(values), len(values)))
        deque(map(dok.setdefault, _get_diagonal_keys(), values.tolist(), strict=False), maxlen=0)
        blocks.append(dok.tocoo())
    return (blocks[0] if len(blocks) == 1 else sparse.block_diag(blocks)).tocsr()


@functools.cache
def _get_diagonal_keys() -> list[tuple[int, int]]:
    return [(index, index) for index in range(DOK_ENTRIES)]
