"""The peak resident memory of a command stays within its budget on data that exceeds the budget."""

import os
import re
import sys

import numpy as np
import pytest
from helpers import make_labelled_matrix, make_labels, run_shell, write_file
from scipy import sparse

import ngram2vec

pytestmark = pytest.mark.process

MEASURE_SCRIPT = """
import resource, subprocess, sys
print(subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)
"""


def measure_command(command):
    """Return the exit status, stderr and peak resident memory in GB of `command`.

    A small intermediate process starts it, because a child inherits the peak resident memory of its parent.
    """
    process = run_shell(f"{sys.executable} {write_file('measure.py', MEASURE_SCRIPT)} {command}")
    status, peak_gb = process.stdout.split()
    return int(status), process.stderr, float(peak_gb)


def measure_peak_gb(command):
    status, stderr, peak_gb = measure_command(command)
    assert status == 0, stderr
    return peak_gb


def test_counting_and_weighting_single_long_line_stay_within_budget():
    words = np.array([f"{name:<7}" for name in make_labels(60_000)], "S7")
    write_file("corpus", words[np.random.default_rng(0).integers(60_000, size=5_000_000)].tobytes())
    steps = [
        "corpus2vocab --ngram 3 {0} corpus {1}.v",
        "corpus2counts --win 3 {0} corpus {1}.v {1}.w {1}.c {1}.npz",
        "counts2ppmi {0} {1}.w {1}.c {1}.npz {1}.ppmi",
    ]
    assert max(measure_peak_gb(step.format("--memory_size 0.5 -j 8", "small")) for step in steps) < 0.5
    assert max(measure_peak_gb(step.format("--memory_size 8", "large")) for step in steps) > 0.5
    for suffix in ("v", "w", "npz", "ppmi.npz"):
        run_shell(f"cmp small.{suffix} large.{suffix}")
    assert not [name for name in os.listdir() if name.startswith(".")]


def test_evaluation_of_vectors_larger_than_budget_stays_within_budget():
    np.save("large.npy", np.random.default_rng(0).random((500_000, 300), np.float32))
    write_file("large.vocab", "\n".join(make_labels(500_000)))
    write_file("questions", "".join(f"w{n % 97} w{n % 89 + 100} w{n % 83 + 200} w{n}\n" for n in range(2000)))
    assert measure_peak_gb("analogy_eval --memory_size 0.5 VECTORS large.npy questions") < 0.5
    os.remove("large.npy")


def test_large_budget_is_not_preallocated():
    write_file("corpus", "a b")
    run_shell("corpus2vectors --min_count 1 corpus warm")
    assert measure_peak_gb("corpus2vectors --memory_size 256 --min_count 1 corpus out") < 0.25


@pytest.mark.parametrize(
    "command", ["ppmi2svd --dim 600 {} ppmi svd", "counts2glove --dim 300 --iters 1 {} w c n.npz glove"]
)
def test_budget_error_suggests_sufficient_budget(assert_fails, run_command, command):
    size = 70_000
    values = 0.996 ** np.minimum(np.arange(size), 700)
    matrix = ngram2vec.LabelledMatrix.from_scipy(
        sparse.diags_array(values), make_labels(size), make_labels(size), "counts"
    )
    ngram2vec.save_counts(matrix, "w", "c", "n.npz")
    ngram2vec.save_ppmi(ngram2vec.LabelledMatrix(matrix.words, matrix.contexts, matrix.blocks, "weights"), "ppmi")
    assert_fails(command.format("--memory_size 0.5"), "insufficient")
    (suggested_budget,) = re.findall(
        r"--memory_size ([\d.]+)", run_command(command.format("--memory_size 0.5"), status=1).err
    )
    assert measure_peak_gb(command.format(f"--memory_size {suggested_budget}")) < float(suggested_budget)


def run_with_suggested_budget(command):
    """Check the peak memory at 0.5 GB, then at the suggested budget if that is rejected. Return the last budget."""
    status, stderr, peak_gb = measure_command(f"{command} --memory_size 0.5")
    assert peak_gb < 0.5
    if status == 0:
        return 0.5
    (budget,) = map(float, re.findall(r"use --memory_size ([\d.]+)", stderr))
    assert measure_peak_gb(f"{command} --memory_size {budget}") < budget
    return budget


def generate_text(words, token_count, tokens_per_line):
    tokens = np.array([f"{word} " for word in words], "S")[
        np.random.default_rng(0).integers(len(words), size=token_count)
    ]
    return b"\n".join(map(b"".join, tokens.reshape(-1, tokens_per_line).tolist())) + b"\n"


@pytest.mark.parametrize("word_order", [1, 2])
def test_410_000_labels_per_axis_fit_in_500_mb(word_order):
    write_file("corpus", generate_text(make_labels(50_000, "word"), 500_000, 1000))
    run_shell("corpus2vocab --ngram 2 --min_count 1 --max_vocab 410000 corpus vocab")
    options = f"--memory_size 0.5 --win 5 --ngram_word {word_order} --ngram_context 2"
    assert measure_peak_gb(f"corpus2counts {options} corpus vocab w c n.npz") < 0.5
    assert ngram2vec.describe_path("n.npz")["contexts"] == 410_000


def test_memory_estimate_suffices_for_trigrams():
    write_file("corpus", generate_text(make_labels(3000), 700_000, 1000))
    run_shell("corpus2vocab --ngram 3 --min_count 1 corpus vocab")
    assert run_with_suggested_budget("corpus2counts --ngram_context 3 corpus vocab w c n.npz") > 0.5


def test_memory_estimate_suffices_for_document_contexts():
    write_file("corpus", generate_text(make_labels(50), 4_000_000, 2))
    assert run_with_suggested_budget("corpus2vectors --feature word-text --dim 2 corpus out") > 0.5


def test_memory_estimate_suffices_for_long_labels_and_character_ngrams():
    write_file("corpus", "".join(f"{number:01000} {number + 1:01000}\n" for number in range(0, 120_000, 2)))
    assert run_with_suggested_budget("corpus2vocab --min_count 1 --max_length 1000 corpus vocab") > 0.5
    assert run_with_suggested_budget("corpus2counts corpus vocab w c n.npz") > 0.5
    write_file("corpus", " ".join(np.random.default_rng(0).bytes(20 * 4000).hex(" ", 20).split() * 10))
    run_shell("corpus2vocab corpus vocab")
    assert run_with_suggested_budget("corpus2counts --chars --ngram_char_up 50 corpus vocab w c n.npz") > 0.5


def test_alignment_stays_within_budget():
    rng = np.random.default_rng(0)
    ngram2vec.save_ppmi(
        make_labelled_matrix(sparse.random_array((4000, 20_000), density=0.06, rng=0), "weights"), "ppmi"
    )
    assert run_with_suggested_budget("ngram2vec align ppmi ppmi") == 0.5
    ngram2vec.save_vectors(ngram2vec.Vectors.of(make_labels(6000), rng.normal(size=(6000, 8))), "narrow", "npy")
    assert run_with_suggested_budget("ngram2vec align --top 600 --neighbours 5000 narrow narrow") == 0.5
    ngram2vec.save_vectors(ngram2vec.Vectors.of(make_labels(50), rng.normal(size=(50, 4000))), "wide", "npy")
    assert "insufficient for a rotation" in run_shell("ngram2vec align --memory_size 0.5 wide wide", status=1).stderr


def test_high_rank_svd_and_overlong_pairs_line_stay_within_budget():
    ngram2vec.save_ppmi(make_labelled_matrix(sparse.random_array((3177, 3177), density=0.01, rng=0), "weights"), "ppmi")
    assert run_with_suggested_budget("ppmi2svd --dim 1500 ppmi svd") > 0.5
    write_file("fields", "a " * (2**25 - 4) + "\n")
    status, stderr, peak_gb = measure_command("pairs2vocab --memory_size 0.5 fields w c")
    assert (status, "fields:1:" in stderr, peak_gb < 0.5) == (1, True, True)


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_record_formats_are_streamed_within_budget(suffix, text):
    frame = pytest.importorskip("pandas").DataFrame({"n": range(900), "text": [f"{n}. {text}" for n in range(900)]})
    {"csv": frame.to_csv, "json": lambda path: frame.to_json(path, orient="records")}.get(
        suffix, lambda path: frame.to_parquet(path, row_group_size=100)
    )(f"corpus.{suffix}")
    assert measure_peak_gb(f"corpus2vocab --clean --where 'n>5' --memory_size 0.5 corpus.{suffix} vocab") < 0.5
