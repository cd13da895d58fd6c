import numpy as np
import pytest
import reference
import scipy.sparse
from helpers import any_resources, make_labelled_matrix, read_file, write_file
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import ngram2vec
from ngram2vec.weighting import normalizers
from ngram2vec.weighting.options import MEASURES

matrices = arrays(
    float,
    array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=7),
    elements=st.sampled_from([0, 0, 0.25, 1, 2, 40]),
)


@pytest.mark.parametrize("name", MEASURES)
@given(
    matrix=matrices.filter(lambda matrix: np.count_nonzero(matrix) > 1),
    cds=st.sampled_from([0, 0.75, 1]),
    resources=any_resources,
)
def test_measure_matches_reference_formula(name, matrix, cds, resources):
    weighted = ngram2vec.weigh(make_labelled_matrix(matrix), measure=name, cds=cds, smoothing=0.5, resources=resources)
    ngram2vec.save_ppmi(weighted, "weights")
    actual = ngram2vec.load_ppmi("weights", resources=resources).matrix.toarray()
    np.testing.assert_allclose(actual, reference.compute_weights(name, matrix, cds, 0.5), rtol=1e-5, atol=1e-6)


def test_file_stores_ratios_and_load_ppmi_applies_shift(run_command):
    write_file("vocab", "a\nb\nc\n")
    write_file("counts", "0 0 3\n0 1 1\n1 1 4\n")
    run_command("counts2ppmi vocab vocab counts ppmi")
    np.testing.assert_allclose(
        scipy.sparse.load_npz("ppmi.npz").toarray(), [[2, 0.4, 0], [0, 1.6, 0], [0, 0, 0]], rtol=1e-6
    )
    np.testing.assert_allclose(
        ngram2vec.load_ppmi("ppmi", neg=1.8).matrix.toarray(), np.diag([np.log(2 / 1.8), 0, 0]), rtol=1e-5
    )
    assert read_file("ppmi.words.vocab") == read_file("vocab")


def test_blockwise_normalizer_matches_reference(monkeypatch):
    normalizers._get_diagonal_keys()  # fill the cache before DOK_ENTRIES is reduced
    monkeypatch.setattr(normalizers, "DOK_ENTRIES", 4)
    matrix = np.random.default_rng(0).poisson(0.7, (11, 9)).astype(float)
    np.testing.assert_allclose(
        ngram2vec.ppmi(make_labelled_matrix(matrix)).matrix.toarray(),
        reference.compute_weights("ppmi", matrix),
        atol=1e-6,
    )


@pytest.mark.parametrize("name", MEASURES)
def test_transposed_product_gives_identical_weights(name, monkeypatch):
    matrix = np.random.default_rng(0).poisson(0.7, (30, 50)) * (np.arange(30) % 7 > 0)[:, None]
    expected = ngram2vec.weigh(make_labelled_matrix(matrix), measure=name).matrix
    monkeypatch.setattr(normalizers, "MAX_CACHED_COLUMNS", -1)
    actual = ngram2vec.weigh(make_labelled_matrix(matrix), measure=name).matrix
    for attribute in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(actual, attribute), getattr(expected, attribute))


def test_shifting_npmi_or_reweighting_ratios_fails(run_command, assert_fails, stage_files):
    run_command("counts2ppmi --measure npmi words contexts counts npmi")
    assert_fails("ppmi2svd --neg 5 npmi out", "--neg", "npmi", status=2)
    assert_fails("counts2ppmi words contexts ppmi.npz out", "holds ratios")
