"""Tests of the weighted fit against dense NumPy references."""

import numpy as np
import pytest
from helpers import compute_topic_purity, make_labelled_matrix, read_file, write_file
from hypothesis import given, settings
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Resources
from ngram2vec.backends.cpu import CpuRowSolver
from ngram2vec.backends.cuda_row_solver import CudaRowSolver
from ngram2vec.core import csr
from ngram2vec.factorization.als import factor_matrix
from ngram2vec.factorization.als import targets as fit_targets
from ngram2vec.kernels.csr import CsrBlock

on_each_device = pytest.mark.parametrize("backend_resources", ["memory", "fake-gpu", "gpu"], indirect=True)


def build_fit_inputs(counts, dim, neg=1, **measure):
    counts = make_labelled_matrix(counts)
    matrix = ngram2vec.weigh(counts, cds=0.75, **measure)
    return counts, matrix, ngram2vec.factorize(matrix, dim=dim, neg=neg)


def make_random_counts(row_count, column_count, seed, density=0.3):
    generator = np.random.default_rng(seed)
    return generator.lognormal(0, 1.5, (row_count, column_count)) * (
        generator.random((row_count, column_count)) < density
    )


def compute_weights_and_targets(counts, matrix, neg=1):
    """Return the dense weights and targets of the objective."""
    dense, targets = counts.matrix.toarray(), matrix.to_weights(neg).matrix.toarray()
    rows, columns = (marginal / marginal.mean() for marginal in (dense.sum(axis=1), dense.sum(axis=0)))
    geometric_mean = np.exp(np.log(dense[dense > 0]).mean())
    base_weight = min(fit_targets.OBSERVED_WEIGHT_FRACTION / (dense > 0).mean(), fit_targets.MAX_BASE_WEIGHT)
    entry_weights = base_weight * np.minimum(dense / geometric_mean, fit_targets.MAX_RELATIVE_COUNT) * (targets > 0)
    return np.outer(rows**fit_targets.ROW_EXPONENT, columns**fit_targets.COLUMN_EXPONENT) + entry_weights, targets


def fit_exact_als(weights, targets, factors, sweeps):
    def solve_rows(weights, targets, fixed):
        rows = zip(np.sqrt(weights), targets, strict=True)
        return np.array(
            [np.linalg.lstsq(fixed * sqrt_weights[:, None], row * sqrt_weights)[0] for sqrt_weights, row in rows]
        )

    words = factors.ut.T.astype(float)
    for _ in range(sweeps):
        contexts = solve_rows(weights.T, targets.T, words)
        words = solve_rows(weights, targets, contexts)
    return words @ contexts.T


def minimize_in_plane(row, vectors, weights, background, right_hand_side, relaxation, stride):
    """Solve (background I + V^T diag(weights) V) x = right_hand_side within the plane of `row` and its residual.

    The curvature is estimated from every `stride`-th group of four entries, and rescaled to be exact along `row`.
    """
    residual = right_hand_side - background * row - (vectors.T * weights) @ vectors @ row
    basis = np.linalg.qr(np.column_stack([row, residual])).Q
    sampled_weights = stride * weights * (np.arange(len(weights)) // 4 % stride == 0)
    sampled = ((vectors @ basis).T * sampled_weights) @ vectors @ basis
    scales = np.sqrt([weights @ (vectors @ basis[:, 0]) ** 2 / sampled[0, 0], 1])
    curvature = background * np.eye(2) + np.outer(scales, scales) * sampled
    return row + relaxation * basis @ np.linalg.solve(curvature, basis.T @ residual)


def reconstruct_matrix(factors):
    return (factors.ut.T * factors.s) @ factors.vt


@on_each_device
@settings(max_examples=15)
@given(
    st.integers(20, 70), st.integers(20, 70), st.sampled_from([1, 3, 17]), st.integers(0, 99), st.sampled_from([1, 2])
)
def test_converged_fit_matches_exact_als(backend_resources, row_count, column_count, dim, seed, neg):
    counts, matrix, start = build_fit_inputs(make_random_counts(row_count, column_count, seed), dim, neg)
    weights, targets = compute_weights_and_targets(counts, matrix, neg)
    with pytest.MonkeyPatch.context() as patch:
        solver_type = CpuRowSolver if backend_resources.device == "cpu" else CudaRowSolver
        solve_rows = solver_type.solve_rows
        patch.setattr(solver_type, "solve_rows", lambda *arguments: [solve_rows(*arguments) for _ in range(12)])
        patch.setattr(factor_matrix, "BLOCK_NNZ", 256)
        patch.setattr(factor_matrix, "BLOCK_ROWS", 16)
        actual = reconstruct_matrix(ngram2vec.refine(counts, matrix, start, resources=backend_resources))
    expected = fit_exact_als(weights, targets, start, 2)
    assert (weights * (actual - expected) ** 2).sum() < 1e-3 * (weights * expected**2).sum()


@on_each_device
@pytest.mark.parametrize(("dim", "relaxation"), [(20, 1.5), (300, 1)])
@pytest.mark.parametrize(("nnz", "stride"), [(127, 1), (128, 2), (130, 2), (203, 3), (511, 7), (512, 8), (901, 8)])
def test_sampled_step_length_of_long_rows_matches_reference(backend_resources, nnz, stride, dim, relaxation):
    backend, generator, column_count = backend_resources.backend, np.random.default_rng(nnz), 1000
    upload, unquantized = backend.xp.asarray, generator.normal(0, column_count**-0.5, (column_count, dim))
    # The row under test is the second, so that its entries do not start at offset 0.
    sizes, backgrounds = np.array([3, nnz]), np.float32([1, 0.3])
    columns = np.concatenate([np.sort(generator.choice(column_count, size, replace=False)) for size in sizes]).astype(
        np.int32
    )
    weights = np.round(generator.lognormal(0, 1.5, len(columns)).clip(max=48) * 1024) / 1024
    column_weights, targets = np.float32(generator.random(column_count)), 1 + generator.random(len(columns))
    block = fit_targets._pack_weights(CsrBlock(np.int32([0, 1]), sizes, columns, targets), 1, weights)
    solver, packed = backend.build_row_solver(csr.RowIndex.from_blocks([csr.StoredCsrBlock(*block)], 2)), block.values
    fixed = solver.allocate_quantized(column_count, dim)
    solver.store_quantized(fixed, 0, upload(np.float32(unquantized)))
    rows = backend.allocate_zeros((2, fixed.values.shape[1]), np.float32)
    rows[:, :dim] = upload(np.float32(generator.normal(size=(2, dim))))

    scales = backend.to_host(fixed.scales)[:, None].astype(float)
    dequantized = backend.to_host(fixed.values)[:, :dim] * scales
    assert (np.abs(dequantized - unquantized) < 0.501 * scales).all()
    vectors, initial_row = dequantized[columns[3:]], backend.to_host(rows)[1, :dim].astype(float)
    right_hand_side = ((0.3 * column_weights[columns] + weights) * packed)[3:] @ vectors
    arguments = initial_row, vectors, weights[3:], 0.3, right_hand_side, relaxation
    expected, unsampled = minimize_in_plane(*arguments, stride), minimize_in_plane(*arguments, 1)

    solver.solve_rows([(0, 2)], fixed, (upload(backgrounds), upload(column_weights)), relaxation, rows)
    actual = backend.to_host(rows)[1, :dim]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=3e-3)
    assert stride == 1 or np.abs(actual - unsampled).max() > 3e-2


@on_each_device
@pytest.mark.parametrize("measure", ["ppmi", "cca", "simple-ll"])
def test_more_sweeps_reduce_weighted_error(backend_resources, measure):
    counts, matrix, start = build_fit_inputs(make_random_counts(150, 90, 0, density=0.05), 8, measure=measure)
    weights, targets = compute_weights_and_targets(counts, matrix)
    fits = [
        start,
        *(ngram2vec.refine(counts, matrix, start, sweeps=sweeps, resources=backend_resources) for sweeps in (1, 3)),
    ]
    errors = [(weights * (reconstruct_matrix(fit) - targets) ** 2).sum() for fit in fits]
    assert errors[2] < errors[1] < errors[0]
    assert (np.diff(fits[2].s) <= 0).all()


@on_each_device
def test_fit_is_invariant_to_count_scale(backend_resources):
    counts = make_random_counts(60, 60, 1)
    small, large = (
        reconstruct_matrix(ngram2vec.refine(*build_fit_inputs(counts * scale, 5), resources=backend_resources))
        for scale in (1e-3, 1e6)
    )
    assert np.abs(small - large).max() < 0.02 * np.abs(small).max()


@on_each_device
def test_output_is_independent_of_jobs_and_chunk_size(backend_resources, stage_files, monkeypatch):
    monkeypatch.setattr(factor_matrix, "BLOCK_NNZ", 2048)
    monkeypatch.setattr(factor_matrix, "BLOCK_ROWS", 64)
    for name, resources in (("one", Resources(1)), ("many", Resources(5, max_chunk_size=300))):
        factors = ngram2vec.refine("counts", "ppmi", "svd", device=backend_resources.device, resources=resources)
        ngram2vec.save_svd(factors, name)
        ngram2vec.save_vectors(factors.vectors(resources=resources), f"{name}.txt")
    assert all(
        read_file(f"one{suffix}") == read_file(f"many{suffix}") for suffix in (".ut.npy", ".vt.npy", ".s.npy", ".txt")
    )


def test_stage_commands_reproduce_default_vectors(corpus, run_command):
    run_command("corpus2vectors --dim 10 --neg 2 corpus.txt out")
    run_command("refine_svd --dim 10 --neg 2 out/counts.npz out/ppmi refined")
    run_command("svd2text --spelling 1 refined vectors.txt")
    assert read_file("vectors.txt") == read_file("out/vectors.txt")
    vectors = ngram2vec.load_vectors("out")
    assert compute_topic_purity(vectors) > 0.95 and np.allclose(vectors.norms, 1, atol=1e-4)


def test_method_svd_gives_unrefined_vectors(corpus, run_command):
    run_command("corpus2vectors --dim 10 corpus.txt out")
    run_command("ppmi2svd --dim 10 out/ppmi svd")
    run_command("svd2text svd plain.txt")
    assert read_file("plain.txt") != read_file("out/vectors.txt")
    assert "ppmi: up to date" in run_command("corpus2vectors --dim 10 --method svd corpus.txt out").err
    assert read_file("plain.txt") == read_file("out/vectors.txt")


@pytest.mark.parametrize("option", [{"eig": 0}, {"neg": 3}, {"measure": "cca"}, {"cds": 1}, {"add_contexts": True}])
def test_svd_options_affect_refined_vectors(option, corpus):
    default, modified = (ngram2vec.embed(corpus, dim=20, **options).vectors for options in ({}, option))
    assert np.abs(default @ default.T - modified @ modified.T).max() > 0.02


@pytest.mark.parametrize(
    "option", [{"ngram_context": 2}, {"position": "offset"}, {"chars": True}, {"win": "line"}, {"sub": 0}]
)
def test_context_types_give_high_topic_purity(option, corpus):
    assert compute_topic_purity(ngram2vec.embed(corpus, dim=16, **option)) > 0.9


@on_each_device
def test_zero_vectors_remain_zero(backend_resources):
    counts = np.pad(make_random_counts(40, 40, 2), (0, 2))
    counts[40, 40] = 1e-3
    factors = ngram2vec.refine(*build_fit_inputs(counts, 3, measure="simple-ll"), resources=backend_resources)
    assert not factors.ut[:, 40:].any() and "w41" not in factors.vectors() and "w0" in factors.vectors()


def test_files_from_different_runs_are_rejected(stage_files, run_command, assert_fails):
    run_command(f"corpus2vectors --dim 4 --min_count 1 {write_file('other.txt', read_file('corpus.txt')[:9000])} other")
    assert_fails("refine_svd counts ppmi other/refined refined", "labels of the SVD differ")
    assert_fails("refine_svd other/counts.npz ppmi svd refined", "other/counts.npz")
    assert_fails("refine_svd counts ppmi svd svd", "would replace the input", status=2)


@pytest.mark.parametrize("backend_resources", ["fake-gpu", "gpu"], indirect=True)
def test_default_method_on_gpu_matches_cpu(corpus, backend_resources):
    # The corpus has 8 topics of nearly equal strength, so fewer dimensions would be ill-determined.
    on_gpu, on_cpu = (ngram2vec.embed(corpus, dim=8, device=device).vectors for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu @ on_gpu.T, on_cpu @ on_cpu.T, atol=0.005)
