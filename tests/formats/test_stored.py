"""Files written by an earlier release load completely and equal the current output of the same commands."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import get_matrix_entries, get_vocab_entries, read_file

import ngram2vec

STORED = Path(__file__).parent / "stored"
OPTIONS = "--min_count 1 --dim 4 --sub 0.01"
TRAINING_COMMAND = (
    "counts2glove -j 1 --dim 4 --iters 3 --x_max 100 {0}/words.vocab {0}/contexts.vocab {0}/counts.npz {0}/glove"
)


@pytest.fixture(params=["1.0.0"], autouse=True)
def output_directories(request, run_command):
    shutil.copytree(STORED / request.param, "old")
    run_command(f"corpus2vectors --method svd {OPTIONS} {STORED}/corpus.txt new")


def test_stage_files_equal_those_of_a_new_run():
    def load_stage_files(directory):
        counts = ngram2vec.load_counts(
            *(f"{directory}/{name}" for name in ("words.vocab", "contexts.vocab", "counts.npz"))
        )
        return (
            get_vocab_entries(ngram2vec.load_vocab(f"{directory}/vocab")),
            counts,
            ngram2vec.load_ppmi(f"{directory}/ppmi"),
        )

    (old_vocab, *old_matrices), (new_vocab, *new_matrices) = load_stage_files("old"), load_stage_files("new")
    assert old_vocab == new_vocab
    for old, new in zip(old_matrices, new_matrices, strict=True):
        assert get_matrix_entries(old) == pytest.approx(get_matrix_entries(new), rel=1e-5)
    for name in ("svd", "vectors.txt"):
        old, new = (ngram2vec.load_vectors(f"{directory}/{name}") for directory in ("old", "new"))
        assert list(old) == list(new)
        np.testing.assert_allclose(old.vectors, new.vectors, atol=1e-4)


def test_stored_output_directory_can_be_described_and_reused(run_command):
    assert ngram2vec.describe_path("old")["counts"]["win"] == 5
    run_command(f"corpus2vectors --method svd {OPTIONS} {STORED}/corpus.txt old")
    assert read_file("old/vectors.txt") == read_file("new/vectors.txt")


def test_collocates_rejects_weights_stored_as_counts(assert_fails):
    assert_fails("collocates old/counts.npz the", "holds weights")


def test_training_resumes_from_a_checkpoint(run_command):
    assert "resuming after epoch 1" in run_command(TRAINING_COMMAND.format("old")).err
    run_command(TRAINING_COMMAND.format("new"))
    old, new = (ngram2vec.load_vectors(f"{directory}/glove").vectors for directory in ("old", "new"))
    np.testing.assert_allclose(old, new, atol=1e-4)
