import itertools

import change_reference as reference
import numpy as np
import pytest

import ngram2vec
from ngram2vec.analysis.change import comparison, inference, permutations
from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.occurrences import ContextSpace
from ngram2vec.kernels import change
from ngram2vec.kernels.tiled_rows import compute_padded_width
from ngram2vec.runtime.blas import allocate_aligned_zeros


@pytest.mark.parametrize("dim", [5, 61, 62, 300])
@pytest.mark.parametrize("effect", [0, 0.5])
@pytest.mark.parametrize(
    ("group_count", "unit_group_count", "paired_count", "occurrence_count"),
    [(2, 20, 0, 200), (3, 30, 6, 300), (4, 24, 0, 30), (2, 24, 12, 150)],
)
def test_kernel_matches_reference(group_count, unit_group_count, paired_count, occurrence_count, effect, dim):
    generator = np.random.default_rng([group_count, paired_count])
    groups = np.append(np.arange(unit_group_count) % group_count, -1).astype(np.int32)
    units = np.append(np.arange(2 * paired_count) // 2, np.arange(2 * paired_count, unit_group_count + 1))
    table = permutations.sample_permutations(
        UnitGroups(list("abcd")[:group_count], groups, units), 199, 0, ngram2vec.Resources()
    )
    contexts = allocate_aligned_zeros((50, compute_padded_width(dim + change.STATISTIC_COUNT)), np.float32)
    contexts[:, :dim] = generator.normal(size=(50, dim))
    unit_group_ids = np.sort(generator.integers(unit_group_count + 1, size=occurrence_count)).astype(np.int32)
    ids, weights = generator.integers(50, size=(occurrence_count, 4), dtype=np.int32), np.float32([0.5, 1, 1, 0.25])
    ids[(generator.random(ids.shape) < effect) & (groups[unit_group_ids, None] == 0)] = 0
    ids[:, 1:][generator.random((occurrence_count, 3)) < 0.15] = -1

    occurrences = change.OccurrenceWindows(
        np.array([0, occurrence_count]), np.arange(occurrence_count), unit_group_ids, ids
    )
    result = comparison.compute_scores(occurrences, ContextSpace(None, contexts, dim, weights, None), table, 199)

    vectors, is_included = (
        np.einsum("ow,owd->od", weights * (ids >= 0), contexts[ids].astype(float)),
        groups[unit_group_ids] >= 0,
    )
    present, means, mean_weights = reference.compute_unit_group_means(vectors[is_included], unit_group_ids[is_included])
    assignments = table.labels[table.starts[present, None] + np.arange(200)].T
    expected = reference.estimate_change(means, mean_weights, units[present], assignments)
    np.testing.assert_allclose(inference.compute_estimates(result, 0)[0], expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("groups", "units"),
    [
        ("000111", "012345"),
        ("00111", "01234"),
        ("001122", "012345"),
        ("010101", "001122"),
        ("0101012", "0011234"),
        ("00101", "00011"),
    ],
)
def test_minimum_p_matches_enumeration(groups, units):
    groups, units = (np.array(list(digits), int) for digits in (groups, units))
    strata = np.where(np.bincount(units)[units] > 1, units, -1)
    orders = (list(order) for order in itertools.permutations(range(len(groups))))
    assignments = np.unique([groups[order] for order in orders if (strata[order] == strata).all()], axis=0)
    expected = np.mean([((labels[:, None] == labels) == (groups[:, None] == groups)).all() for labels in assignments])
    assert permutations.compute_min_p(UnitGroups(list("abc")[: groups.max() + 1], groups, units)) == pytest.approx(
        expected
    )
