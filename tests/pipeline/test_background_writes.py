import errno
import os
import signal
import subprocess
import sys
import threading

import pytest
from helpers import read_file

import ngram2vec
from ngram2vec import Resources
from ngram2vec.formats import csr_file, record
from ngram2vec.pipeline import steps

TIMEOUT_SECONDS = 120
# Sends a signal to itself once the PPMI step has started and the new counts are written but not committed.
INTERRUPTED_PROGRAM = """
import os, signal, sys, threading
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})  # as the command does before BLAS starts threads
from ngram2vec.__main__ import main
from ngram2vec.formats import csr_file
from ngram2vec.pipeline import steps

ppmi_started, write_csr = threading.Event(), csr_file.write_csr

def write_and_signal(*arguments):
    write_csr(*arguments)
    assert ppmi_started.wait(120)
    os.kill(os.getpid(), signal_number)
    threading.Event().wait(120)

def block_step(*arguments):
    ppmi_started.set()
    threading.Event().wait(120)

csr_file.write_csr, steps.apply_measure, signal_number = write_and_signal, block_step, int(sys.argv[1])
sys.argv[1:] = "corpus2vectors -j 2 --dim 4 --win 2 corpus.txt out".split()
main()
"""


def train_model(directory="out", jobs=2, **options):
    return ngram2vec.train_model("corpus.txt", directory, dim=4, resources=Resources(jobs), **options)


def read_directory(path):
    return {name: read_file(f"{path}/{name}") for name in os.listdir(path) if not name.endswith(".lock")}


def test_step_overlaps_write_that_is_charged_and_not_yet_recorded(corpus, monkeypatch):
    ppmi_computed, write_csr, apply_measure = threading.Event(), csr_file.write_csr, steps.apply_measure
    observed = {}

    def write_after_ppmi(*arguments):
        assert ppmi_computed.wait(TIMEOUT_SECONDS)
        write_csr(*arguments)

    def observe_ppmi(counts, options, resources):
        observed["is_recorded"] = "counts" in record.read_steps("out") or os.path.exists("out/counts.npz")
        observed["is_charged"] = Resources(2).available_bytes - resources.available_bytes >= counts.nbytes
        result = apply_measure(counts, options, resources)
        ppmi_computed.set()
        return result

    monkeypatch.setattr(csr_file, "write_csr", write_after_ppmi)
    monkeypatch.setattr(steps, "apply_measure", observe_ppmi)
    train_model(method="svd")  # the PPMI step of this method releases the counts
    assert observed == {"is_recorded": False, "is_charged": True}
    assert list(record.read_steps("out")) == ["vocab", "counts", "ppmi", "svd", "vectors"]
    train_model("serial", jobs=1, method="svd")
    for name in ("counts.npz", "ppmi.npz", "vectors.txt"):
        assert read_file(f"out/{name}") == read_file(f"serial/{name}")


def test_failed_write_fails_run_and_skips_later_writes(corpus, monkeypatch):
    write_csr = csr_file.write_csr

    def fail_on_counts(outputs, path, matrix):
        write_csr(outputs, path, matrix)
        if matrix.holds == "counts":
            raise OSError(errno.ENOSPC, "No space left on device", path)

    monkeypatch.setattr(csr_file, "write_csr", fail_on_counts)
    with pytest.raises(OSError, match=r"No space left.*counts\.npz"):
        train_model()
    assert list(record.read_steps("out")) == ["vocab"]
    assert not [name for name in os.listdir("out") if name.endswith((".npz", ".npy", ".txt", ".draft"))]


def test_steps_computed_before_interrupt_are_reused(corpus, monkeypatch, run_command):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(steps, "apply_measure", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            train_model()
    assert "counts: up to date" in run_command("corpus2vectors -j 2 --dim 4 corpus.txt out").err


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_signal_during_background_write_preserves_old_files(corpus, run_command, signal_number, status):
    train_model()
    expected = read_directory("out")
    process = subprocess.run([sys.executable, "-c", INTERRUPTED_PROGRAM, str(int(signal_number))], check=False)
    assert process.returncode == status
    assert read_directory("out") == expected
    log = run_command("corpus2vectors -j 2 --dim 4 --win 2 corpus.txt out").err
    assert "vocab: up to date" in log
    assert log.count("up to date") == 1
