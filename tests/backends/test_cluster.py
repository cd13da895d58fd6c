"""Stages on a Dask cluster match local results, tolerate worker failures and report connection errors."""

import operator
import os
import pickle
import socket

import numpy as np
import pytest
from daemons import DaskDaemons
from helpers import list_directory_tree, read_file, write_file

import ngram2vec
from ngram2vec import Cluster, Contexts
from ngram2vec.backends import dask_connection

pytest.importorskip("distributed")
pytestmark = pytest.mark.process


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--ngram_context 2 --sub 1e-3 --dirty --dynamic_win",
        "--weight linear --sub 1e-4 --weighted_sub --chars",
        "--feature word-text",
    ],
)
def test_cluster_counts_are_byte_identical_to_local_counts(run_command, text, shared_cluster, options):
    write_file("corpus/a", text.replace("\n", "\r\n"))
    write_file("corpus/b", text[:5000])
    for name, scheduler_option in (("local", ""), ("cluster", f"--scheduler {shared_cluster.scheduler_file}")):
        run_command(f"corpus2vocab --ngram 2 {scheduler_option} corpus {name}.vocab")
        run_command(
            f"corpus2counts {options} {scheduler_option} corpus {name}.vocab {name}.words {name}.contexts {name}.npz"
        )
    for suffix in ("vocab", "words", "contexts", "npz"):
        assert read_file(f"cluster.{suffix}") == read_file(f"local.{suffix}")
    assert not [name for name in list_directory_tree() if name.startswith(".")]


def test_svd_method_reads_no_text_or_matrix_entries_on_client(run_command, corpus, shared_cluster, monkeypatch):
    run_command("corpus2vectors --clean --method svd --dim 10 corpus.txt local")
    monkeypatch.setattr("ngram2vec.corpus.corpus.Corpus.scan_chunks", None)
    monkeypatch.setattr("ngram2vec.core.csr.StoredCsrBlock.load", None)
    command = f"corpus2vectors --clean --dim 10 --scheduler {shared_cluster.address} corpus.txt cluster"
    run_command(f"{command} --method svd")
    assert read_file("cluster/ppmi.npz") == read_file("local/ppmi.npz")
    np.testing.assert_allclose(np.load("cluster/svd.s.npy"), np.load("local/svd.s.npy"), rtol=1e-5)


def test_cluster_rejects_cuda_and_sparsesvd(assert_fails, corpus, shared_cluster):
    for option in ("--device cuda", "--solver sparsesvd"):
        assert_fails(f"ppmi2svd --scheduler {shared_cluster.address} {option} ppmi svd", "omit --device", status=2)


def test_worker_error_reports_absolute_line_number(assert_fails, text, shared_cluster):
    write_file("corpus", text.encode() + b"\xff\n")
    assert_fails(f"corpus2vocab --scheduler {shared_cluster.address} corpus vocab", "corpus:3001:")


def test_counting_and_svd_tolerate_worker_failure(corpus, tmp_path_factory, monkeypatch):
    vocab, contexts = ngram2vec.build_vocab(corpus), Contexts(sub=1e-3)
    counts = ngram2vec.count_corpus(corpus, vocab, contexts)
    ngram2vec.save_counts(counts, None, None, "local.npz")
    submit, countdown = dask_connection.DaskConnection.submit, []

    def submit_and_kill(self, *arguments):
        future = submit(self, *arguments)
        if countdown and not countdown.pop():
            daemons.kill_worker()
        return future

    monkeypatch.setattr(dask_connection.DaskConnection, "submit", submit_and_kill)
    with (
        DaskDaemons(tmp_path_factory.mktemp("dask"), workers=3) as daemons,
        Cluster(daemons.address, max_chunk_size=2000) as cluster,
    ):
        countdown += range(6)  # Three tasks measure the corpus parts, and three count them.
        cluster_counts = ngram2vec.count_corpus(corpus, vocab, contexts, resources=cluster)
        ngram2vec.save_counts(cluster_counts, None, None, "cluster.npz", resources=cluster)
        weights = ngram2vec.weigh(cluster_counts, resources=cluster)
        countdown += range(60)
        singular_values = ngram2vec.factorize(weights, dim=20, resources=cluster).s
        assert len(daemons.workers) == 1
    assert read_file("cluster.npz") == read_file("local.npz")
    np.testing.assert_allclose(singular_values, ngram2vec.factorize(ngram2vec.weigh(counts), dim=20).s, rtol=1e-4)


def test_unreachable_scheduler_is_reported(assert_fails, corpus, monkeypatch):
    monkeypatch.setattr(dask_connection, "CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as server_socket:
        server_socket.bind(("127.0.0.1", 0))  # Binding the port prevents any other process from listening on it.
        assert_fails(
            f"corpus2vocab --scheduler tcp://127.0.0.1:{server_socket.getsockname()[1]} corpus.txt vocab",
            "cannot reach",
        )
    assert_fails("corpus2vocab --scheduler missing.json corpus.txt vocab", "neither", status=2)


def test_path_inaccessible_to_worker_is_reported(assert_fails, corpus, shared_cluster):
    process_path = f"/proc/self/cwd/{corpus}"  # This path resolves differently in each process.
    if not os.path.exists(process_path):
        pytest.skip("there is no /proc")
    assert_fails(f"corpus2vocab --scheduler {shared_cluster.address} {process_path} vocab", "cannot access", corpus)
    assert_fails(
        f"corpus2vocab --scheduler {shared_cluster.address} --tmp_dir /proc/self/cwd {corpus} vocab", "cannot access"
    )


def test_version_mismatch_is_reported(assert_fails, corpus, shared_cluster, monkeypatch):
    monkeypatch.setattr(ngram2vec, "__version__", "0.9")
    assert_fails(
        f"corpus2vocab --scheduler {shared_cluster.address} corpus.txt vocab", "the worker", "the client has 0.9"
    )


def test_client_opens_no_listening_port(shared_cluster):
    process = pytest.importorskip("psutil").Process()
    with Cluster(shared_cluster.address):
        assert not [connection for connection in process.net_connections() if connection.status == "LISTEN"]


def test_unresponsive_scheduler_and_empty_scheduler_file_time_out(assert_fails, corpus, monkeypatch):
    monkeypatch.setattr(dask_connection, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as server_socket:
        assert_fails(
            f"corpus2vocab --scheduler tcp://127.0.0.1:{server_socket.getsockname()[1]} corpus.txt vocab",
            "cannot reach",
        )
    assert_fails(
        f"corpus2vocab --scheduler {write_file('empty.json', '')} corpus.txt vocab", "contains no scheduler address"
    )


def test_loss_of_all_workers_or_scheduler_raises_error(corpus, tmp_path_factory, monkeypatch, caplog, capfd):
    monkeypatch.setattr(dask_connection, "POLL_INTERVAL_SECONDS", 0.2)
    with DaskDaemons(tmp_path_factory.mktemp("dask"), workers=1) as daemons, Cluster(daemons.address) as cluster:
        vectors = ngram2vec.embed(corpus, dim=4, resources=cluster)
        assert pickle.loads(pickle.dumps(vectors)).most_similar("t0w0")
        monkeypatch.setattr(dask_connection, "WORKER_TIMEOUT_SECONDS", 0.5)
        daemons.kill_worker()
        with pytest.raises(ngram2vec.Error, match="no worker joined"):
            ngram2vec.build_vocab(corpus, resources=cluster)
        assert "has no worker; waiting" in caplog.text
        daemons.scheduler.kill()
        for _ in range(2):  # The client detects the disconnection between the two iterations.
            with pytest.raises(ngram2vec.Error, match="lost the connection"):
                ngram2vec.build_vocab(corpus, resources=cluster)
    assert "Traceback" not in capfd.readouterr().err


def test_worker_budget_is_minimum_of_memory_size_and_dask_limit(shared_cluster):
    limits = shared_cluster.client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
    for memory_size, expected in ((1000, 0.75 * max(limits.values())), (1, 1e9)):
        with Cluster(shared_cluster.address, memory_size=memory_size) as resources:
            assert resources.backend.call(operator.attrgetter("budget")) == pytest.approx(expected)
