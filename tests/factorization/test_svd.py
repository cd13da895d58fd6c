"""Tests of the truncated SVD. The `factorize` fixture runs them on every backend."""

import functools
import os
import sys

import numpy as np
import pytest
from helpers import make_labelled_matrix, read_file, write_file
from scipy import sparse

import ngram2vec
from ngram2vec import Resources
from ngram2vec.backends.cuda import CudaProduct
from ngram2vec.core import csr
from ngram2vec.factorization import lanczos


@pytest.fixture
def factorize(backend_resources):
    return functools.partial(ngram2vec.factorize, resources=backend_resources)


def make_random_matrix(row_count, column_count, density=0.03, seed=0):
    scale = sparse.diags_array(1 / np.sqrt(np.arange(1, row_count + 1)))
    return (
        (scale @ sparse.random_array((row_count, column_count), density=density, rng=seed)).astype(np.float32).tocsr()
    )


def assert_valid_svd(factorize, matrix, dim, expected=None, tol=1e-3, **options):
    """Factorize `matrix`, and check the result against a dense SVD and the definition of the residual."""
    factors = factorize(make_labelled_matrix(matrix, "weights"), dim=dim, tol=tol, **options)
    matrix = sparse.csr_array(matrix).astype(np.float64)
    u, s, v = factors.ut.T, factors.s, factors.vt.T
    expected = np.linalg.svd(matrix.toarray(), compute_uv=False)[:dim] if expected is None else expected
    np.testing.assert_allclose(s, expected, rtol=tol)
    residual = (np.linalg.norm(matrix.T @ (matrix @ v) - v * s**2, axis=0) / s**2).max()
    assert residual <= tol
    assert residual <= 1.2 * factors.residual + tol / 20
    if u.any(axis=1).all():  # otherwise the reported residual includes the noise removed from null components
        assert factors.residual == pytest.approx(residual, rel=0.2, abs=tol / 20)
    np.testing.assert_allclose(u.T @ (matrix @ v) / s, np.eye(len(s)), atol=10 * tol * s[0] / s[-1])
    np.testing.assert_allclose(u.T @ u, np.eye(len(s)), atol=2e-3)
    assert (u[np.abs(u).argmax(axis=0), range(len(s))] > 0).all()
    return factors


@pytest.mark.parametrize(("row_count", "column_count", "dim"), [(700, 500, 20), (400, 1300, 37), (30, 50, 8)])
def test_random_matrix_matches_dense_svd_and_is_deterministic(factorize, row_count, column_count, dim):
    matrix = make_random_matrix(row_count, column_count, 0.03 if row_count > 100 else 0.3)
    first = assert_valid_svd(factorize, matrix, dim)
    np.testing.assert_array_equal(first.ut, factorize(make_labelled_matrix(matrix, "weights"), dim=dim).ut)


def test_repeated_singular_values_are_found(factorize):
    assert_valid_svd(factorize, np.diag([5.0, 5, 2, 1]), 2, [5, 5])


@pytest.mark.parametrize("other_values", [np.linspace(3, 0.1, 960), np.full(960, 2.0)], ids=["distinct", "equal"])
def test_multiplicity_above_block_size_is_found(factorize, other_values):
    values = np.concatenate([np.full(40, 5.0), other_values])
    assert_valid_svd(factorize, sparse.diags_array(values), 45, values[:45])


def test_clustered_values_do_not_trigger_second_solve(factorize, caplog):
    caplog.set_level("INFO")
    values = np.concatenate([np.linspace(5, 4.999, 16), np.linspace(4, 0.1, 984)])
    assert_valid_svd(factorize, sparse.diags_array(values), 20, values[:20])
    assert "solving again" not in caplog.text


def test_dim_above_rank_is_reduced_to_rank(factorize, caplog):
    assert_valid_svd(factorize, np.diag([3.0, 2, 1]), 300, [3, 2, 1])
    assert "only 3 dimensions" in caplog.text
    generator = np.random.default_rng(0)
    matrix = generator.random((400, 10)) @ generator.random((10, 300))
    assert_valid_svd(factorize, matrix, 30, np.linalg.svd(matrix, compute_uv=False)[:10])


def test_small_spectral_gaps_converge(factorize):
    values = 1 - np.arange(2000) / 10_000
    assert_valid_svd(factorize, sparse.diags_array(values), 10, values[:10])


def test_ill_conditioned_matrix_converges(factorize):
    generator = np.random.default_rng(0)
    left, right = (np.linalg.qr(generator.normal(size=(size, 200)))[0] for size in (300, 250))
    assert_valid_svd(
        factorize, (left * np.concatenate([np.geomspace(1000, 1, 20), np.geomspace(0.9, 0.01, 180)])) @ right.T, 20
    )


@pytest.mark.parametrize("scale", [1e-15, 1e15])
def test_extreme_scales_converge(scale):
    assert_valid_svd(ngram2vec.factorize, make_random_matrix(300, 300) * scale, 5)


def test_tolerance_below_float32_precision_is_met():
    assert_valid_svd(ngram2vec.factorize, make_random_matrix(500, 400), 10, tol=1e-9)


def test_minimal_basis_converges_with_restarts(monkeypatch):
    restart, restarts = lanczos.BlockLanczos._restart_basis, []
    monkeypatch.setattr(lanczos.BlockLanczos, "_restart_basis", lambda *arguments: restarts.append(restart(*arguments)))
    assert_valid_svd(
        functools.partial(ngram2vec.factorize, resources=Resources(2, max_chunk_size=100)),
        make_random_matrix(2500, 1200),
        50,
    )
    assert len(restarts) > 2


def test_residual_above_tolerance_raises(monkeypatch):
    solve = lanczos.BlockLanczos.solve
    monkeypatch.setattr(lanczos.BlockLanczos, "solve", lambda *arguments: solve(*arguments) * 1.002)
    with pytest.raises(ngram2vec.Error, match="residual"):
        ngram2vec.factorize(make_labelled_matrix(make_random_matrix(900, 900), "weights"), dim=30)


def test_workspace_excludes_empty_columns():
    columns = np.random.default_rng(0).choice(500_000, 40, replace=False)
    matrix = sparse.csr_array((np.arange(1.0, 41), (np.arange(40) % 20, columns)), shape=(20, 500_000))
    expected = np.sort(np.hypot(np.arange(1, 21), np.arange(21, 41)))[::-1][:5]
    assert_valid_svd(functools.partial(ngram2vec.factorize, resources=Resources(memory_size=0.4)), matrix, 5, expected)


def test_matrix_without_positive_pmi_is_rejected(run_command, assert_fails):
    write_file("vocab", "a\nb\n")
    write_file("counts", "0 0 1\n0 1 1\n1 0 1\n1 1 1\n")
    run_command("counts2ppmi --cds 0.75 vocab vocab counts ppmi")
    assert_fails("ppmi2svd ppmi svd", "no positive PMI remains")


def test_matrix_exceeding_gpu_memory_is_streamed(install_fake_cupy):
    install_fake_cupy()
    matrix, backend = make_random_matrix(300, 2000, 0.3), Resources(device="cuda").backend
    blocks = [
        block._replace(values=block.values.astype(np.float32))
        for block in csr.split_block(make_labelled_matrix(matrix).blocks[0], 20_000)
    ]
    product = CudaProduct.from_blocks(blocks, backend, available_bytes=10**6, upload_nnz=30_000)
    assert product.resident
    assert product.streamed
    block, result = (
        backend.xp.asarray(np.random.default_rng(0).random((2000, 16))),
        backend.allocate_zeros((300, 16), np.float64),
    )
    product(block, result)
    np.testing.assert_allclose(backend.to_host(result), matrix @ backend.to_host(block))


@pytest.mark.parametrize(
    "command", ["ppmi2svd {} missing svd", "corpus2vectors {} /dev/null out", "analogy_eval {} SVD missing questions"]
)
def test_missing_cupy_or_gpu_fails_before_reading_input(assert_fails, monkeypatch, install_fake_cupy, command):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert_fails(command.format("--device cuda"), "needs cupy", "pip install cupy")
    install_fake_cupy(device_count=0)
    assert_fails(command.format("--device cuda"), "no CUDA GPU")


def test_value_missed_by_sparsesvd_raises(monkeypatch):
    module = pytest.importorskip("sparsesvd")
    compute_svd = module.sparsesvd
    monkeypatch.setattr(module, "sparsesvd", lambda matrix, count: [x[1:] for x in compute_svd(matrix, count + 1)])
    with pytest.raises(ngram2vec.Error, match="use solver lanczos"):
        ngram2vec.factorize(make_labelled_matrix(np.diag([5.0, 4, 2, 1]), "weights"), dim=2, solver="sparsesvd")


def test_sparsesvd_matches_lanczos(run_command, stage_files):
    pytest.importorskip("sparsesvd")
    assert_valid_svd(ngram2vec.factorize, make_random_matrix(300, 500), 20, solver="sparsesvd")
    assert_valid_svd(ngram2vec.factorize, np.diag([3.0, 2, 1]), 300, [3, 2, 1], solver="sparsesvd")
    run_command("ppmi2svd --solver sparsesvd --dim 10 ppmi sparsesvd")
    np.testing.assert_allclose(np.load("sparsesvd.s.npy"), np.load("svd.s.npy"), rtol=1e-4)
    assert read_file("sparsesvd.words.vocab") == read_file("words")


@pytest.mark.parametrize("dim", [2, 3])
def test_sparsesvd_finds_repeated_value_or_raises(dim):
    pytest.importorskip("sparsesvd")
    try:
        values = ngram2vec.factorize(
            make_labelled_matrix(np.diag([5.0, 5, 2, 1]), "weights"), dim=dim, solver="sparsesvd"
        ).s
    except ngram2vec.Error as error:
        assert "use solver lanczos" in str(error)
    else:
        np.testing.assert_allclose(values, [5, 5, 2][:dim])


def test_missing_sparsesvd_error_includes_install_command(assert_fails, monkeypatch):
    monkeypatch.setitem(sys.modules, "sparsesvd", None)
    assert_fails("ppmi2svd --solver sparsesvd ppmi svd", "needs sparsesvd", "`make sparsesvd`")


@pytest.mark.parametrize(
    ("gpu_options", "cause"),
    [
        ({"fault": RuntimeError("CuPy failed to load libnvrtc.so.12")}, "NVRTC and cuBLAS"),
        ({"fault": ImportError("libcublas.so.12: cannot open shared object file")}, "NVRTC and cuBLAS"),
        ({"free_bytes": 0}, "CUDA_VISIBLE_DEVICES"),
        ({"pool_limit": 10_000}, "insufficient GPU memory"),
    ],
)
def test_unusable_gpu_fails_before_counting(run_command, corpus, install_fake_cupy, gpu_options, cause):
    install_fake_cupy(**gpu_options)
    assert cause in run_command("corpus2vectors --device cuda --dim 8 corpus.txt out", status=1).err
    assert not os.path.exists("out/counts.npz")


def test_basis_has_priority_for_gpu_memory(install_fake_cupy):
    matrix = make_random_matrix(1000, 1200, 0.15)
    install_fake_cupy(pool_limit=int(2.3 * lanczos.estimate_min_bytes(matrix.shape, 10)))
    assert_valid_svd(
        functools.partial(ngram2vec.factorize, device="cuda", resources=Resources(max_chunk_size=2000)), matrix, 10
    )


def test_fake_cupy_rejects_mixing_host_and_device_arrays(install_fake_cupy):
    install_fake_cupy()
    on_gpu, on_host = Resources(device="cuda").backend.allocate_zeros((2, 2), np.float32), np.zeros((2, 2), np.float32)
    for operation in (lambda: on_gpu + on_host, lambda: on_host @ on_gpu, lambda: np.asarray(on_gpu)):
        with pytest.raises(TypeError):
            operation()
    with pytest.raises(AssertionError, match="copy"):
        on_gpu[None] @ on_gpu[None]
