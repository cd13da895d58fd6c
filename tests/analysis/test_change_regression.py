import change_reference as reference
import numpy as np
import pytest
from scipy.linalg import hadamard

from ngram2vec.analysis.change import groups
from ngram2vec.analysis.change.regression import Regression
from ngram2vec.analysis.occurrences import ContextSpace
from ngram2vec.corpus.document_index import Categorical
from ngram2vec.kernels.change import OccurrenceWindows
from ngram2vec.runtime.blas import allocate_aligned_zeros

DIM = 61


def build_field(values):
    categories, codes = np.unique(values, return_inverse=True)
    return Categorical(list(map(str, categories)), codes)


def build_space(contexts, weights):
    padded = allocate_aligned_zeros((len(contexts), 64), np.float32)
    padded[:, :DIM] = contexts
    return ContextSpace(None, padded, DIM, np.float32(weights), None)


def build_unit_groups(labels, units, **fields):
    names = list(map(str, range(labels.max() + 1)))
    controls = tuple((name, build_field(values)) for name, values in fields.items())
    return groups.UnitGroups(names, labels.astype(np.int32), units, controls=controls)


def build_indicators(values):
    return (values[:, None] == np.unique(values)).astype(float)


@pytest.mark.parametrize("rows_per_unit", [1, 3])
@pytest.mark.parametrize("group_count", [2, 4])
def test_regression_matches_least_squares_on_the_occurrence_vectors(monkeypatch, group_count, rows_per_unit):
    generator, row_count, occurrence_count = np.random.default_rng(group_count), 72, 400
    years, labels = generator.uniform(1950, 2020, row_count), generator.integers(group_count, size=row_count)
    countries, genres = (generator.choice(list(letters), row_count) for letters in ("abcde", "xyz"))
    units = np.arange(row_count) // rows_per_unit
    regression = Regression.from_unit_groups(
        build_unit_groups(labels, units, genre=genres, year=years, country=countries), 99, 0
    )
    rows = np.sort(np.append(np.arange(row_count), generator.integers(row_count, size=occurrence_count - row_count)))
    ids = generator.integers(50, size=(occurrence_count, 4), dtype=np.int32)
    ids[(generator.random(ids.shape) < 0.05) & (labels[rows, None] == 0)] = 0
    space = build_space(generator.normal(size=(50, DIM)), [0.5, 1, 1, 0.5])
    buffers = regression.allocate_buffers(row_count, 64)
    monkeypatch.setattr(Regression, "allocate_buffers", lambda *_: buffers)
    windows = OccurrenceWindows(np.array([0, len(rows)]), np.arange(len(rows)), rows.astype(np.int32), ids)
    ((change, _, _, p, _),) = regression.compute_estimates(windows, space)

    vectors = np.einsum("w,owd->od", space.weights, space.vectors[ids, :DIM].astype(float))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    trend = np.stack([years - 1985, np.maximum(years - np.median(years), 0)], axis=1)  # 72 rows give 3 knots.
    controls = np.hstack([build_indicators(countries), build_indicators(genres), trend])
    indicators = build_indicators(labels)
    root_weights = np.bincount(rows)[rows, None] ** -0.25
    design = np.hstack([indicators[:, :-1], controls])[rows]
    expected = np.linalg.lstsq(root_weights * design, root_weights * vectors)[0][: group_count - 1]
    # These rows are [U'y, U'X], and the last group's indicator is dropped as dependent.
    projections = buffers.projections[regression.design.control_count :][: group_count - 1]
    triangle = projections[:, DIM + 1 + regression.design.control_count :][:, : group_count - 1]
    np.testing.assert_allclose(np.linalg.solve(triangle, projections[:, :DIM]), expected, atol=1e-5)

    _, means, weights = reference.compute_unit_group_means(vectors, rows)
    signs = hadamard(128)[:, regression.buckets]
    expected = reference.estimate_controlled_change(means, weights, controls, indicators, units, signs)
    np.testing.assert_allclose([change, p], expected, rtol=1e-3, atol=1e-6)


def simulate_words(generator, unit_groups, row_effects, group_effect, word_count=600):
    """Return the estimates and the true change of words whose occurrences are correlated within rows and units."""
    row_count, units = len(unit_groups.units), unit_groups.units
    vectors, rows, signs = [], [], 2 * unit_groups.groups - 1
    for _ in range(word_count):
        word_rows = np.repeat(np.arange(row_count), generator.negative_binomial(1, 0.5, row_count))
        noise = generator.normal(size=(len(word_rows), 20))
        noise[:, 1:] += row_effects[word_rows] @ generator.normal(size=(2, 19))
        noise += 0.5 * generator.normal(size=(row_count, 20))[word_rows]
        noise += 0.3 * generator.normal(size=(row_count, 20))[units[word_rows]]
        noise[:, 0] += group_effect * signs[word_rows]
        vectors.append(np.pad(noise / np.linalg.norm(noise, axis=1, keepdims=True), [(0, 0), (0, DIM - 20)]))
        rows.append(word_rows.astype(np.int32))
    starts = np.cumsum([0, *map(len, rows)])
    order = np.arange(starts[-1])
    windows = OccurrenceWindows(starts, order, np.concatenate(rows), order[:, None].astype(np.int32))
    space = build_space(np.concatenate(vectors), [1])
    true_change = 2 * np.mean(space.vectors[:, 0] * signs[windows.unit_groups]) ** 2
    return Regression.from_unit_groups(unit_groups, 999, 0).compute_estimates(windows, space), true_change


@pytest.mark.parametrize("rows_per_unit", [1, 6])
@pytest.mark.parametrize("group_effect", [0, 0.8])
def test_estimates_are_calibrated_under_a_curved_confounding_trend(group_effect, rows_per_unit):
    generator, units = np.random.default_rng(0), np.arange(360) // rows_per_unit
    years = 1950 + generator.integers(60, size=360)[units] + np.arange(360) % rows_per_unit
    curve = np.cos((years - 1950) / 10)
    labels = generator.random(360)[units] < np.where(curve[units * rows_per_unit] > 0, 0.8, 0.2)
    unit_groups = build_unit_groups(labels.astype(int), units, year=years)
    row_effects = np.stack([curve, (years - 1980) / 30], axis=1) / 2
    estimates, true_change = simulate_words(generator, unit_groups, row_effects, group_effect)
    change, low, high, p, _ = estimates.T
    assert change.mean() == pytest.approx(true_change, abs=0.15 * change.std())
    assert 0.93 < np.mean((low <= true_change) & (true_change <= high)) < 0.98
    min_rate, max_rate = (0.9, 1) if group_effect else (0.03, 0.07)
    assert min_rate <= np.mean(p <= 0.05) <= max_rate


def test_word_that_the_controls_fit_exactly_has_no_estimate():
    unit_groups = build_unit_groups(np.arange(12) % 2, np.arange(12), country=np.array(list("ababababaabb")))
    rows, space = np.arange(8, dtype=np.int32), build_space(np.random.default_rng(0).normal(size=(8, DIM)), [1])
    windows = OccurrenceWindows(np.array([0, 8]), np.arange(8), rows, rows[:, None].copy())
    assert np.isnan(Regression.from_unit_groups(unit_groups, 99, 0).compute_estimates(windows, space)).all()
