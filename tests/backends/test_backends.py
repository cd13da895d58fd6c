"""The `Backend` contract, checked on every backend, and the selection of a backend through `Resources`."""

import operator
import pickle
import sys

import numpy as np
import pytest
from helpers import make_labelled_matrix, read_file
from scipy import sparse

import ngram2vec
from ngram2vec import Resources
from ngram2vec.backends.cuda import CudaBackend
from ngram2vec.runtime.store import load_array


def test_tasks_return_results_in_order_and_can_read_the_store(backend_resources):
    backend = backend_resources.backend
    stored = backend.create_store().put(*np.arange(12).reshape(4, 3))
    np.testing.assert_array_equal(list(backend.map(load_array, stored)), np.arange(12).reshape(4, 3))
    assert backend.call(operator.attrgetter("tmp_dir")) == backend_resources.tmp_dir


def test_sparse_product_matches_scipy(backend_resources):
    backend, matrix = backend_resources.backend, sparse.random_array((70, 900), density=0.4, rng=0).tocsr()
    block = np.random.default_rng(0).random((900, backend.vector_block_size))
    (multiply,) = backend.build_products([make_labelled_matrix(matrix, "weights").blocks], 0)
    source, product = (backend.allocate_zeros((length, block.shape[1]), np.float64) for length in (900, 70))
    source[:] = backend.xp.asarray(block)
    multiply(source, product)
    np.testing.assert_allclose(backend.to_host(product), matrix @ block, rtol=1e-6)


def test_default_method_matches_cpu_result(backend_resources, corpus):
    actual = ngram2vec.train_model(corpus, dim=10, resources=backend_resources).factors.s
    np.testing.assert_allclose(actual, ngram2vec.train_model(corpus, dim=10).factors.s, rtol=1e-3)


def test_directory_computed_on_gpu_is_up_to_date_on_cpu(run_command, corpus, install_fake_cupy):
    install_fake_cupy()
    run_command("corpus2vectors --device cuda --dim 8 corpus.txt out")
    record = read_file("out/record.json")
    run_command("corpus2vectors --dim 8 corpus.txt out")
    assert read_file("out/record.json") == record
    assert "device" not in str(record)


def test_device_keyword_selects_gpu_for_model_and_replicates(corpus, install_fake_cupy, monkeypatch):
    install_fake_cupy()
    build_products, calls = CudaBackend.build_products, []
    monkeypatch.setattr(CudaBackend, "build_products", lambda *args: calls.append(1) or build_products(*args))
    resources = Resources()
    ngram2vec.embed(corpus, method="svd", dim=4, bootstrap=2, device="cuda", resources=resources)
    assert (len(calls), resources.device) == (3, "cpu")


def test_gpu_resources_and_vectors_unpickle_without_cupy(corpus, install_fake_cupy, monkeypatch):
    install_fake_cupy()
    resources = Resources(device="cuda")
    pickled = pickle.dumps((resources, ngram2vec.embed(corpus, dim=4, resources=resources).with_device("cuda")))
    monkeypatch.setitem(sys.modules, "cupy", None)
    restored_resources, vectors = pickle.loads(pickled)
    assert restored_resources == resources
    assert vectors.most_similar("t0w0")


def test_unknown_device_and_method_without_gpu_support_are_rejected(corpus, install_fake_cupy):
    with pytest.raises(ngram2vec.UsageError, match="device"):
        Resources(device="tpu")
    install_fake_cupy()
    with pytest.raises(ngram2vec.UsageError, match="not an option"):
        ngram2vec.embed(corpus, method="sgns", device="cuda")
