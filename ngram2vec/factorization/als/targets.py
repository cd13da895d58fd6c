"""Targets and weights of the weighted fit. The targets are the entries of the weighted matrix, such as PPMI.

A nonzero entry with count n has the weight w = min(n / g, 24) * min(0.01 / density, 2), where g is the geometric mean
of the nonzero counts, so w does not depend on their scale. In addition, every entry (i, j), zero or not, has the
background weight (n_i / mean n_i)^0.5 * (n_j / mean n_j)^0.6, where n_i and n_j are the marginals.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ngram2vec.core import csr
from ngram2vec.core.csr import RowIndex, StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix, build_no_pmi_error
from ngram2vec.kernels.als import WEIGHT_MASK, WEIGHT_SCALE, find_counts
from ngram2vec.kernels.csr import CsrBlock, scale_entries
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store

MAX_RELATIVE_COUNT = 24
# density * base weight is at most OBSERVED_WEIGHT_FRACTION. A larger value would overfit a small corpus.
OBSERVED_WEIGHT_FRACTION, MAX_BASE_WEIGHT = 0.01, 2.0
ROW_EXPONENT, COLUMN_EXPONENT = 0.5, 0.6  # applied to the marginals in the background weights
LOG_SCALE = 1 << 10  # logarithms are summed in fixed point, so the sum does not depend on block boundaries
MIN_COUNT = 1e-30


class WeightedTargets(NamedTuple):
    blocks: list[StoredCsrBlock]  # targets divided by `scale`, with the weights packed in by `_pack_weights`
    transposed_blocks: list[StoredCsrBlock]  # empty unless they could be computed without a transposition
    row_backgrounds: Array
    column_backgrounds: Array
    scale: float


def build_weighted_targets(
    counts: LabelledMatrix, matrix: LabelledMatrix, neg: float, use_symmetry: bool, resources: Resources
) -> WeightedTargets:
    """Build the targets from `matrix` shifted by `neg`, and the weights from `counts`.

    With `use_symmetry`, the transposed PMI of symmetric counts is computed directly, which differs from a transposition
    by rounding: ratio[j, i] = ratio[i, j] * q[j] / q[i], where q = marginal ** (cds - 1).
    """
    marginals = counts.get_marginals(resources)
    backgrounds = [
        ((marginal / marginal.mean()) ** exponent).astype(np.float32)
        for marginal, exponent in zip(marginals, (ROW_EXPONENT, COLUMN_EXPONENT), strict=True)
    ]
    row_index = RowIndex.from_blocks(counts.blocks, counts.shape[0])
    mean_count = _compute_geometric_mean(counts, resources)
    base_weight = min(OBSERVED_WEIGHT_FRACTION * math.prod(counts.shape) / counts.nnz, MAX_BASE_WEIGHT)
    scale = 1.0 if matrix.holds == "ratios" else _compute_target_scale(matrix, resources)

    def build_block(factors: tuple[Array, Array] | None, store: Store, stored: StoredCsrBlock) -> StoredCsrBlock:
        block = stored.load()
        if factors:
            scale_entries(block, *factors, ratios := np.empty_like(block.values))
            block = block._replace(values=ratios)
        block = matrix.compute_block_weights(block, neg)
        observed = np.empty(len(block.values))
        if len(observed) and find_counts(
            block, row_index.load_rows(int(block.rows[0]), int(block.rows[-1]) + 1), observed
        ):
            raise DataError("the weighted matrix has entries without a count; give the counts it was computed from")
        weights = np.minimum(observed, MAX_RELATIVE_COUNT * mean_count, out=observed) * (base_weight / mean_count)
        return csr.store_block(_pack_weights(block, scale, weights), store)

    def build_blocks(factors: tuple[Array, Array] | None, resources: Resources) -> list[StoredCsrBlock]:
        task = functools.partial(build_block, factors, resources.create_store())
        return [block for block in resources.threads.map(task, matrix.blocks) if block.nnz]

    if not (blocks := build_blocks(None, resources)):
        raise build_no_pmi_error(neg)
    transposed = []
    is_plain_pmi = matrix.holds == "ratios" and matrix.settings.get("measure") == "ppmi" and "cds" in matrix.settings
    if use_symmetry and counts.is_symmetric and is_plain_pmi:
        factors = np.maximum(marginals[0], MIN_COUNT) ** (matrix.settings["cds"] - 1)
        transposed = build_blocks((1 / factors, factors), resources.account_allocated(csr.count_resident_bytes(blocks)))
    return WeightedTargets(blocks, transposed, backgrounds[0], backgrounds[1], scale)


def _compute_geometric_mean(counts: LabelledMatrix, resources: Resources) -> float:
    def sum_logs(block: StoredCsrBlock) -> int:
        logs = np.log(np.maximum(block.load().values, MIN_COUNT, dtype=np.float32))
        return int((logs * LOG_SCALE).astype(np.int32).sum(dtype=np.int64))

    return math.exp(sum(resources.threads.map(sum_logs, counts.blocks)) / LOG_SCALE / counts.nnz)


def _compute_target_scale(matrix: LabelledMatrix, resources: Resources) -> float:
    """Return a power of two above every |value| of `matrix`, so that squared targets are representable in float32."""
    max_value = max(resources.threads.map(lambda block: float(np.abs(block.load().values).max()), matrix.blocks))
    return 2.0 ** math.frexp(max_value)[1]


def _pack_weights(block: CsrBlock, scale: float, weights: Array) -> CsrBlock:
    """Pack `weights` as fixed point into the low 16 bits of the float32 targets `block.values / scale`.

    Each result is the float32 with those low bits that is nearest to the target.
    """
    bits = (block.values / scale).astype(np.float32, copy=False).view(np.int32)
    weight_bits = (weights / WEIGHT_SCALE).astype(np.int32)
    bits += WEIGHT_MASK // 2 - weight_bits
    bits &= ~WEIGHT_MASK
    return block._replace(values=(bits | weight_bits).view(np.float32))
