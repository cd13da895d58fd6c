"""Files written by 2.1.0 from `stored/corpus.txt` open unchanged.

`model` is a corpus2vectors output directory made with MODEL_OPTIONS. `stages` holds the outputs of the stage commands
under `--win 2` and `--neg 2`. Each checkpoint was saved after the first of three epochs.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import get_matrix_entries, get_vocab_entries, read_file
from scipy import sparse

import ngram2vec
from ngram2vec.formats.file_types import CLEAN_TEXT_SIDECAR_KIND

STORED = Path(__file__).parent / "stored"
MODEL_OPTIONS = "--clean --min_count 1 --dim 4 --sub 0.01 --bootstrap 3"
STAGE_VOCABS = "old/stages/words.vocab old/stages/contexts.vocab"
TRAINING_OPTIONS = "-j 1 --dim 4 --iters 3"


@pytest.fixture(autouse=True)
def stored_files():
    shutil.copytree(STORED / "2.1.0", "old")
    shutil.copy(STORED / "corpus.txt", "corpus.txt")


def load_model_counts(directory):
    return ngram2vec.load_counts(*(f"{directory}/{name}" for name in ("words.vocab", "contexts.vocab", "counts.npz")))


def compute_product(factors):
    return (factors.ut.T * factors.s) @ factors.vt


def test_model_files_equal_those_of_a_new_run(run_command):
    for method in ("svd", "refined"):  # with --tol, the fit starts from the exact SVD, as in 2.1.0
        run_command(f"corpus2vectors {MODEL_OPTIONS} --method {method} --tol 1e-4 corpus.txt new")
    assert get_vocab_entries(ngram2vec.load_vocab("old/model/vocab")) == get_vocab_entries(
        ngram2vec.load_vocab("new/vocab")
    )
    for load_matrix in (load_model_counts, lambda directory: ngram2vec.load_ppmi(f"{directory}/ppmi")):
        assert get_matrix_entries(load_matrix("old/model")) == pytest.approx(
            get_matrix_entries(load_matrix("new")), rel=1e-5
        )
    for name, is_refined, tolerance in (("svd", False, 1e-3), ("refined", True, 0.05)):  # 2.1.0 had another row solver
        old, new = (ngram2vec.load_svd(f"{directory}/{name}") for directory in ("old/model", "new"))
        assert (list(old.words), old.is_refined, old.settings["cds"]) == (list(new.words), is_refined, 0.75)
        np.testing.assert_allclose(compute_product(old), compute_product(new), atol=tolerance)


def test_clean_text_sidecar_kind_equals_the_stored_value(run_command):
    run_command("corpus2vectors --clean --min_count 1 --dim 4 corpus.txt new")
    old, new = (json.loads(read_file(f"{directory}/.clean.txt.json"))["kind"] for directory in ("old/model", "new"))
    assert old == new == CLEAN_TEXT_SIDECAR_KIND


def test_loaded_values_equal_the_stored_arrays_and_no_file_changes():
    assert (load_model_counts("old/model").matrix != sparse.load_npz("old/model/counts.npz")).nnz == 0
    np.testing.assert_array_equal(ngram2vec.load_svd("old/model/refined").ut, np.load("old/model/refined.ut.npy"))
    text_counts = ngram2vec.load_counts(*STAGE_VOCABS.split(), "old/stages/counts")
    assert get_matrix_entries(text_counts) == get_matrix_entries(ngram2vec.count_pairs("old/stages/pairs"))
    assert ngram2vec.load_svd("old/stages/svd").settings["neg"] == 2

    vectors = ngram2vec.load_vectors("old/model")
    expected = np.loadtxt("old/model/vectors.txt", np.float32, skiprows=1, usecols=range(1, 5), encoding="utf-8")
    np.testing.assert_array_equal(vectors.vectors, expected)
    assert len(vectors.replicates) == 3
    for number, replicate in enumerate(vectors.replicates, 1):
        np.testing.assert_array_equal(
            replicate["cat"], np.load(f"old/model/replicate{number}.npy")[list(vectors).index("cat")]
        )
    for path in filter(Path.is_file, Path("old").rglob("*")):
        assert read_file(path) == read_file(STORED / "2.1.0" / path.relative_to("old"))


def test_distance_prints_intervals_from_the_stored_replicates(run_command):
    rows = [line.split("\t") for line in run_command("distance --return_num 2 old/model Cat.").out.splitlines()]
    assert [row[1:3] for row in rows] == [["a", "0.995"], ["rug", "0.856"]]
    for *_, low, high, replicate_fraction in rows:
        assert float(low) < float(high) and 0 <= float(replicate_fraction) <= 1
    assert {len(row) for row in rows} == {6}


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (f"counts2glove {TRAINING_OPTIONS} --x_max 100 {STAGE_VOCABS} old/stages/counts", "old/stages/glove"),
        (f"pairs2sgns {TRAINING_OPTIONS} old/stages/pairs {STAGE_VOCABS}", "old/stages/sgns"),
        (f"corpus2vectors {TRAINING_OPTIONS} --method sgns --min_count 1 --sub 0.01 corpus.txt", "old/interrupted"),
    ],
)
def test_training_resumes_from_a_stored_checkpoint(run_command, command, output):
    assert "resuming after epoch 1" in run_command(f"{command} {output}").err
    assert "resuming" not in run_command(f"{command} uninterrupted").err
    resumed, expected = (ngram2vec.load_vectors(path).vectors for path in (output, "uninterrupted"))
    np.testing.assert_allclose(resumed, expected, atol=1e-4)
