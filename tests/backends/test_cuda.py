"""The weighted fit and nearest-neighbour search on a GPU: blocks, streaming, memory limits and the commands."""

import numpy as np
import pytest
from helpers import make_labelled_matrix

import ngram2vec
from ngram2vec import Resources
from ngram2vec.backends import cuda
from ngram2vec.backends.cuda_row_solver import CudaRowSolver
from ngram2vec.core import search
from ngram2vec.core.csr import RowIndex
from ngram2vec.factorization.als import factor_matrix

on_each_gpu = pytest.mark.parametrize("backend_resources", ["fake-gpu", "gpu"], indirect=True)


def build_matrices():
    rates = np.outer(*(np.arange(1, size + 1) ** -0.6 for size in (700, 600)))
    rates *= np.where(np.arange(700)[:, None] % 6 == np.arange(600) % 6, 500, 20)
    counts = make_labelled_matrix(np.random.default_rng(0).poisson(rates))
    return counts, ngram2vec.weigh(counts)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(factor_matrix, "BLOCK_NNZ", 512)
    monkeypatch.setattr(factor_matrix, "BLOCK_ROWS", 16)


@on_each_gpu
def test_fit_in_several_blocks_matches_cpu(backend_resources, small_blocks):
    actual, expected = (ngram2vec.refine(*build_matrices(), dim=6, device=device) for device in ("cuda", "cpu"))
    actual, expected = ((factors.ut.T * factors.s) @ factors.vt for factors in (actual, expected))
    assert np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(expected)


@on_each_gpu
def test_streamed_targets_give_the_bytes_of_resident_targets(backend_resources, small_blocks, monkeypatch):
    matrices, slice_entries, loads = build_matrices(), RowIndex.slice_entries, []
    monkeypatch.setattr(RowIndex, "slice_entries", lambda *arguments: loads.append(1) or slice_entries(*arguments))
    resident = ngram2vec.refine(*matrices, dim=6, resources=backend_resources)
    resident_load_count = len(loads)
    monkeypatch.setattr(cuda, "TARGETS_MEMORY_FRACTION", 0)
    streamed = ngram2vec.refine(*matrices, dim=6, resources=backend_resources)
    assert len(loads) - resident_load_count > 3 * resident_load_count
    assert (streamed.ut == resident.ut).all() and (streamed.vt == resident.vt).all()


@on_each_gpu
@pytest.mark.parametrize("topn", [1, 7, 2000])
@pytest.mark.parametrize("ngram", [0, 2])
def test_neighbours_match_reference_with_ties_to_the_lower_index(backend_resources, topn, ngram, monkeypatch):
    monkeypatch.setattr(search, "DEVICE_SIMILARITIES", 3000)
    monkeypatch.setattr("ngram2vec.core.vectors.find_top_k", None)
    generator = np.random.default_rng(0)
    # Four elements of +-1 in each row make every cosine exact, and give many ties.
    rows = generator.permuted(np.pad(generator.choice([-1, 1], (1000, 4)), ((0, 0), (0, 5))), axis=1)
    rows[500] = 0
    words = [f"w{index}" + "@$w" * (index % 3 == 0) for index in range(len(rows))]
    vectors = ngram2vec.Vectors.of(words, rows).with_device("cuda")
    queries = [0, 1, 127, 128, 999]
    results = vectors.find_most_similar([([words[query]], []) for query in queries], topn, ngram)
    for query, actual in zip(queries, results, strict=True):
        cosines = rows @ rows[query] / 4
        candidates = [index for index in np.argsort(-cosines, kind="stable") if index not in (query, 500)]
        expected = [(words[index], cosines[index]) for index in candidates if not ngram or index % 3 == 0]
        assert actual == expected[:topn]


@on_each_gpu
def test_commands_use_the_gpu(backend_resources, stage_files, run_command, monkeypatch):
    calls, solve_rows, find_nearest = [], CudaRowSolver.solve_rows, search.DeviceIndex.find_nearest
    monkeypatch.setattr(search.DeviceIndex, "find_nearest", lambda *args: calls.append("find") or find_nearest(*args))
    monkeypatch.setattr(CudaRowSolver, "solve_rows", lambda *args: calls.append("solve") or solve_rows(*args))
    run_command("refine_svd --device cuda --dim 8 --sweeps 1 counts ppmi refined")
    for path in ("refined", "ppmi"):  # Sparse vectors are searched on the CPU.
        query = f"{path} t0w0 t1w1 + t1w2 - t2w0"
        assert run_command(f"distance --device cuda {query}").out == run_command(f"distance {query}").out
    assert calls == ["solve", "solve", "find"]


@on_each_gpu
def test_vectors_are_uploaded_once_by_the_first_search(backend_resources, stage_files, monkeypatch):
    uploads, compute_reciprocals = [], search.compute_reciprocals
    vectors = ngram2vec.load_vectors("svd", device="cuda")
    monkeypatch.setattr(search, "compute_reciprocals", lambda norms: uploads.append(1) or compute_reciprocals(norms))
    assert vectors.most_similar("t0w0") != vectors.most_similar("t1w0")
    assert len(uploads) == len(vectors.blocks)


def test_insufficient_gpu_memory_is_reported(stage_files, install_fake_cupy, assert_fails):
    install_fake_cupy(free_bytes=10_000)
    assert_fails("refine_svd --device cuda counts ppmi refined", "insufficient GPU memory for a weighted fit")
    assert_fails("distance --device cuda svd t0w0", "insufficient GPU memory for a search", "--device cpu")


def test_gpu_memory_exhausted_during_the_fit_is_reported(install_fake_cupy, monkeypatch):
    install_fake_cupy(free_bytes=10_000)
    monkeypatch.setattr(cuda, "GPU_MEMORY_FACTOR", 1e-9)
    with pytest.raises(ngram2vec.Error, match="the GPU ran out of memory"):
        ngram2vec.refine(*build_matrices(), dim=6, resources=Resources(device="cuda"))
