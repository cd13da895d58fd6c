"""The test of `change`, by permutations or sign flips, run in parallel over partitions of the words."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ngram2vec.analysis.change import inference, permutations, sampling
from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.change.options import ChangeOptions
from ngram2vec.analysis.change.regression import Regression
from ngram2vec.analysis.change.sampling import OccurrenceSample
from ngram2vec.analysis.occurrences import ContextSpace
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.kernels import change
from ngram2vec.kernels.change import OccurrenceWindows, PermutationScores, PermutationTable, UnitGroupRows
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import allocate_aligned_zeros
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.report import Progress
from ngram2vec.runtime.resources import Resources

CACHED_SUM_ROWS = 128  # One tile of each of these rows fills the L1 cache.
SCORE_BYTES = 24  # One permutation score, with the copies that sorting and comparing it need.
ESTIMATE_BYTES = 8 * len(inference.COLUMNS) + 1  # Per word and contrast.
BATCH_BYTES = 1 << 26


class GroupContrast(NamedTuple):
    word_ids: Array
    unit_groups: UnitGroups


class Estimator(NamedTuple):
    contrast: GroupContrast
    estimate_words: Callable[[OccurrenceWindows], Array]  # Returns one row of `inference.COLUMNS` per word.
    nbytes: int
    word_bytes: int  # The buffers of one thread.


class PermutationTest(NamedTuple):
    occurrences: OccurrenceSample
    space: ContextSpace  # Its vectors need `change.STATISTIC_COUNT` spare columns.
    options: ChangeOptions
    uses_sign_flips: bool = False  # Whether the regression replaces the permutation of labels. Controls require it.

    def estimate_change(self, word_ids: Array, unit_groups: UnitGroups, resources: Resources) -> Array:
        """Return one row of `inference.COLUMNS` for each of `word_ids`."""
        return next(self.iter_estimates([GroupContrast(word_ids, unit_groups)], resources))

    def iter_estimates(self, contrasts: Iterable[GroupContrast], resources: Resources) -> Iterator[Array]:
        """Yield `estimate_change` of each of `contrasts`. The occurrences are sorted once for a batch of them."""
        prepare_estimator = self._prepare_regression if self.uses_sign_flips else self._prepare_permutations
        prepared = (prepare_estimator(contrast, resources) for contrast in contrasts)
        for batch in batch_by_size(
            prepared, lambda estimator: estimator.nbytes, resources.get_block_size(1, BATCH_BYTES)
        ):
            yield from self._estimate_batch(batch, resources)

    def _estimate_batch(self, estimators: list[Estimator], resources: Resources) -> list[Array]:
        resources = resources.account_allocated(sum(estimator.nbytes for estimator in estimators))
        word_bytes = (
            max(estimator.word_bytes for estimator in estimators) + sampling.MAX_OCCURRENCES * self.occurrence_bytes
        )
        resources = resources.reserve(0, "the occurrences of a word", word_bytes)
        contrasts = [estimator.contrast for estimator in estimators]
        word_masks = [self.build_word_mask(contrast.word_ids) for contrast in contrasts]
        word_mask = np.any(word_masks, axis=0)
        word_ids, row_indices = np.flatnonzero(word_mask), np.cumsum(word_mask) - 1
        estimates = np.full((len(estimators), len(word_ids), len(inference.COLUMNS)), np.nan)

        def test_partition(blocks: list[StoredCsrBlock]) -> int:
            partition_ids, occurrences = sampling.sort_occurrences(
                blocks, word_mask, len(contrasts[0].unit_groups.units)
            )
            for estimator, mask, rows in zip(estimators, word_masks, estimates, strict=True):
                if mask[partition_ids].any():
                    ids, windows = sampling.select_occurrences(
                        partition_ids, occurrences, mask, estimator.contrast.unit_groups
                    )
                    if len(ids):
                        rows[row_indices[ids]] = estimator.estimate_words(windows)
            return len(partition_ids)

        with Progress("testing", len(word_ids), "words") as progress:
            for word_count in resources.threads.map(test_partition, self.partition_words(word_ids, resources)):
                progress.advance(word_count)
        return [rows[row_indices[contrast.word_ids]] for rows, contrast in zip(estimates, contrasts, strict=True)]

    def _prepare_permutations(self, contrast: GroupContrast, resources: Resources) -> Estimator:
        options, row_bytes = self.options, self.space.vectors[0].nbytes + 8
        table = permutations.sample_permutations(contrast.unit_groups, options.permutations, options.seed, resources)
        min_p = permutations.compute_min_p(contrast.unit_groups)

        def estimate_words(windows: OccurrenceWindows) -> Array:
            return inference.compute_estimates(compute_scores(windows, self.space, table, options.permutations), min_p)

        size = table.labels.nbytes + table.starts.nbytes + ESTIMATE_BYTES * len(self.space.vocab)
        return Estimator(contrast, estimate_words, size, sampling.MAX_OCCURRENCES * row_bytes)

    def _prepare_regression(self, contrast: GroupContrast, resources: Resources) -> Estimator:
        regression = Regression.from_unit_groups(contrast.unit_groups, self.options.permutations, self.options.seed)
        return Estimator(
            contrast,
            functools.partial(regression.compute_estimates, space=self.space),
            regression.nbytes + ESTIMATE_BYTES * len(self.space.vocab),
            regression.count_buffer_bytes(sampling.MAX_OCCURRENCES, self.space.vectors.shape[1]),
        )

    @property
    def occurrence_bytes(self) -> int:
        return sampling.POSITION_BYTES + sampling.ENTRY_BYTES * self.space.window_options.window

    def build_word_mask(self, word_ids: Array) -> Array:
        return np.bincount(word_ids, minlength=len(self.space.vocab)) > 0

    def partition_words(self, word_ids: Array, resources: Resources) -> Iterator[list[StoredCsrBlock]]:
        score_count = self.options.permutations * (2 if self.uses_sign_flips else 1)  # Flips are rounded up.
        score_bytes = SCORE_BYTES * score_count // sampling.WORD_OVERHEAD_OCCURRENCES
        task_size = resources.get_task_size(self.occurrence_bytes + score_bytes, sampling.TASK_OCCURRENCES)
        return self.occurrences.partition_words(word_ids, task_size)


def compute_scores(
    windows: OccurrenceWindows, space: ContextSpace, table: PermutationTable, permutation_count: int
) -> PermutationScores:
    """Score each word of `windows` under the observed labels and under `permutation_count` permutations."""
    word_count, row_count = len(windows.starts) - 1, int(np.diff(windows.starts).max())
    sum_count = max(CACHED_SUM_ROWS // table.group_count, 1) * table.group_count
    vectors, scratch, sums = (
        allocate_aligned_zeros((count, space.vectors.shape[1]), np.float32) for count in (row_count, 1, sum_count)
    )
    rows, moments = UnitGroupRows(vectors, np.empty(row_count, np.int64), scratch), np.empty((table.group_count, 4))
    scores = PermutationScores(np.empty((word_count, permutation_count + 1), np.float32), *np.empty((2, word_count)))
    change.score_words(windows, space.weights, space.vectors, table, rows, sums, moments, scores)
    return scores
