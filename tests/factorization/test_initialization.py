"""The weighted fit from its own start is as good as the fit from an exact SVD, for any shape and spectrum."""

import os
from dataclasses import replace

import numpy as np
import pytest
from helpers import make_labelled_matrix, read_file
from scipy import sparse

import ngram2vec
from ngram2vec import Resources
from ngram2vec.core.csr import RowIndex
from ngram2vec.factorization.als import initialization
from ngram2vec.factorization.als.targets import build_weighted_targets

CLUSTER_COUNT = 12
on_each_device = pytest.mark.parametrize("backend_resources", ["memory", "fake-gpu", "gpu"], indirect=True)


@pytest.fixture(autouse=True)
def use_leading_block(monkeypatch):
    """Make these small matrices take the path of large ones."""
    monkeypatch.setattr(initialization, "MIN_LEADING_NNZ", 0)


def generate_cluster_counts(shape, frequency_exponent, is_sorted_by_cluster, noise):
    """Return counts in which rows co-occur with the columns of their cluster, and each row's cluster."""
    clusters = [
        np.arange(size) * CLUSTER_COUNT // size if is_sorted_by_cluster else np.arange(size) % CLUSTER_COUNT
        for size in shape
    ]
    row_rates, column_rates = ((np.arange(size) / size + 0.01) ** -frequency_exponent for size in shape)
    rates = np.outer(row_rates / row_rates.min(), column_rates / column_rates.min())
    rates *= np.where(clusters[0][:, None] == clusters[1], 0.5, noise)
    return make_labelled_matrix(np.random.default_rng(0).poisson(rates)), clusters[0]


def compute_cluster_purity(factors, clusters):
    rows = factors.vectors().vectors
    assert len(rows) == len(clusters)
    cosines = rows @ rows.T - 2 * np.eye(len(rows))
    return np.mean(clusters[cosines.argmax(axis=1)] == clusters)


@on_each_device
@pytest.mark.parametrize("shape", [(900, 900), (2400, 600), (400, 2400)])
@pytest.mark.parametrize(
    ("frequency_exponent", "is_sorted_by_cluster", "noise"),
    [(0.5, False, 0.02), (0, False, 0.02), (0, True, 0.002), (0, True, 0)],
    ids=["zipf", "flat", "clusters without a leading label", "disconnected clusters"],
)
def test_start_recovers_clusters_as_the_exact_svd_does(
    backend_resources, shape, frequency_exponent, is_sorted_by_cluster, noise
):
    counts, clusters = generate_cluster_counts(shape, frequency_exponent, is_sorted_by_cluster, noise)
    matrix = ngram2vec.weigh(counts)
    exact = ngram2vec.refine(counts, matrix, ngram2vec.factorize(matrix, dim=CLUSTER_COUNT + 4))
    factors = ngram2vec.refine(counts, matrix, dim=CLUSTER_COUNT + 4, resources=backend_resources)
    assert compute_cluster_purity(factors, clusters) >= compute_cluster_purity(exact, clusters) - 0.01 > 0.9
    assert factors.s[:CLUSTER_COUNT] == pytest.approx(exact.s[:CLUSTER_COUNT], rel=0.02)


def test_start_uses_only_the_leading_block_of_zipf_counts(monkeypatch):
    counts, _ = generate_cluster_counts((900, 900), 0.5, False, 0.02)
    shapes, select_block = [], initialization._select_leading_block
    monkeypatch.setattr(
        initialization, "_select_leading_block", lambda *args: shapes.append(select_block(*args)) or shapes[0]
    )
    ngram2vec.refine(counts, ngram2vec.weigh(counts), dim=8)
    assert max(shapes[0]) < 720


@on_each_device
def test_dimension_is_limited_to_the_rank(backend_resources, caplog):
    counts = make_labelled_matrix(sparse.csr_array(np.kron(np.diag([1, 2, 3]), np.ones((40, 50), int))))
    factors = ngram2vec.refine(counts, ngram2vec.weigh(counts), dim=10, resources=backend_resources)
    assert len(factors.s) == 3 and "rank 3" in caplog.text


@on_each_device
def test_result_is_the_same_for_any_jobs_and_budget(backend_resources):
    counts, _ = generate_cluster_counts((2400, 600), 0.5, False, 0.02)
    first, second = (
        ngram2vec.refine(counts, ngram2vec.weigh(counts), dim=8, device=backend_resources.device, resources=resources)
        for resources in (Resources(1), Resources(3, max_chunk_size=500))
    )
    assert (first.ut == second.ut).all() and (first.vt == second.vt).all()


@on_each_device
@pytest.mark.parametrize(("fixed_count", "dim"), [(0, 32), (1, 3), (17, 32), (1203, 375), (2000, 32)])
def test_truncated_product_matches_numpy(backend_resources, fixed_count, dim):
    backend, generator = backend_resources.backend, np.random.default_rng(0)
    densities = np.array([0.3, 1, 0, 0.01, 0.002, 0.5, 0])[:, None]
    matrix = np.float32(generator.random((7, 2000)) * (generator.random((7, 2000)) < densities))
    blocks = [block._replace(values=np.float32(block.values)) for block in make_labelled_matrix(matrix).blocks]
    solver = backend.build_row_solver(RowIndex.from_blocks(blocks, 7))
    values, scales = (
        generator.integers(-127, 128, (fixed_count, dim), np.int8),
        np.float32(generator.random(fixed_count)),
    )
    fixed = solver.allocate_quantized(fixed_count, dim)
    fixed.values[:, :dim], fixed.scales[:] = backend.xp.asarray(values), backend.xp.asarray(scales)
    solver.multiply_rows([(0, 7)], fixed, rows := backend.allocate_zeros((7, fixed.values.shape[1]), np.float32))
    expected = matrix[:, :fixed_count] @ (values * scales[:, None].astype(float))
    np.testing.assert_allclose(backend.to_host(rows)[:, :dim], expected, atol=1e-2)


def test_stage_commands_give_the_default_vectors(run_command, assert_fails, corpus):
    run_command("corpus2vectors --dim 8 --neg 2 corpus.txt out")
    run_command("refine_svd --dim 8 --neg 2 out/counts.npz out/ppmi refined")
    assert read_file("refined.ut.npy") == read_file("out/refined.ut.npy")
    run_command("ppmi2svd --dim 8 out/ppmi svd")
    assert_fails("refine_svd --dim 9 out/counts.npz out/ppmi svd other", "--dim is determined by the SVD", status=2)


def test_missing_svd_names_the_commands_that_add_it(run_command, assert_fails, corpus):
    run_command("corpus2vectors --dim 8 corpus.txt out")
    assert not [name for name in os.listdir("out") if name.startswith("svd")]
    for command in ("svd2text out/svd vectors.txt", "distance out/svd t0w0"):
        assert_fails(command, "ppmi2svd out/ppmi out/svd", "--method svd")
    assert "counts: up to date" in run_command("corpus2vectors --method svd --dim 8 corpus.txt out").err
    run_command("distance out/svd t0w0")


def test_chosen_tolerance_starts_the_fit_from_the_exact_svd(run_command, corpus):
    run_command("corpus2vectors --dim 8 --tol 1e-4 corpus.txt out")
    run_command("ppmi2svd --dim 8 --tol 1e-4 out/ppmi svd")
    run_command("refine_svd out/counts.npz out/ppmi svd refined")
    assert read_file("refined.ut.npy") == read_file("out/refined.ut.npy")


@pytest.mark.parametrize(("cds", "neg"), [(1, 1), (0.75, 1), (0.5, 3)])
def test_targets_from_symmetry_equal_the_transposed_targets(corpus, cds, neg):
    counts = ngram2vec.count_corpus(corpus, ngram2vec.build_vocab(corpus))
    targets = build_weighted_targets(counts, ngram2vec.weigh(counts, cds=cds), neg, True, Resources())
    forward, transposed = (replace(counts, blocks=blocks).matrix.toarray() for blocks in targets[:2])
    assert np.allclose(transposed, forward.T, rtol=0.01, atol=1e-5) and forward.any()
