"""Regression tests against the output files of ngram2vec v0.0.0."""

import gzip
from collections import Counter

import numpy as np
import pytest
from helpers import get_matrix_entries, get_vocab_entries, read_file

import ngram2vec
from ngram2vec.formats.ppmi_file import read_ppmi

PAIR_CONFIGURATIONS = {
    "uni_uni": (1, "--win 2"),
    "uni_bi": (2, "--win 2 --ngram_context 2"),
    "uni_bi_overlap": (2, "--win 2 --ngram_context 2 --overlap"),
    "bi_bi": (2, "--win 3 --ngram_word 2 --ngram_context 2"),
    "bi_bi_overlap": (2, "--win 2 --ngram_word 2 --ngram_context 2 --overlap"),
    "word_word": (1, "--feature word-word --win 1"),
    "word_character": (1, "--feature word-character --win 2"),
    "side": (1, "--win 2 --position side"),
    "offset": (1, "--win 2 --position offset"),
}


@pytest.mark.parametrize("name", PAIR_CONFIGURATIONS)
def test_vocab_pairs_and_counts_match_original(run_command, data_directory, name):
    (ngram, options), original = PAIR_CONFIGURATIONS[name], data_directory / "original"
    run_command(f"corpus2vocab --min_count 2 --ngram {ngram} {original}/corpus.txt vocab")
    expected = ngram2vec.load_vocab(original / f"pairs/vocab{ngram}.gz")
    assert sorted(get_vocab_entries(ngram2vec.load_vocab("vocab"))) == sorted(get_vocab_entries(expected))
    run_command(f"corpus2pairs {options} {original}/corpus.txt {original}/pairs/vocab{ngram}.gz pairs")
    assert Counter(read_file("pairs").splitlines()) == Counter(
        gzip.decompress(read_file(original / f"pairs/{name}.gz")).splitlines()
    )
    run_command(f"pairs2counts --make_vocab {original}/pairs/{name}.gz w1 c1 n1")
    run_command(f"corpus2counts {options} {original}/corpus.txt vocab w2 c2 n2")
    assert [*map(read_file, ["w1", "c1", "n1"])] == [*map(read_file, ["w2", "c2", "n2"])]


def test_counts_pmi_and_singular_values_match_original(run_command, data_directory):
    original = data_directory / "original/run"
    run_command(f"pairs2vocab {data_directory}/original/pairs/uni_bi_overlap.gz words contexts")
    run_command(f"pairs2counts {data_directory}/original/pairs/uni_bi_overlap.gz words contexts counts")
    run_command("counts2ppmi --cds 0.75 words contexts counts ppmi")
    expected_counts = ngram2vec.load_counts(original / "words.vocab", original / "contexts.vocab", original / "counts")
    assert get_matrix_entries(ngram2vec.load_counts("words", "contexts", "counts")) == get_matrix_entries(
        expected_counts
    )
    actual, expected = (
        get_matrix_entries(read_ppmi(path, ngram2vec.Resources())) for path in ("ppmi", original / "ppmi")
    )
    assert actual == pytest.approx(expected, rel=1e-5)
    for source in ("ppmi", original / "ppmi"):
        run_command(f"ppmi2svd --dim 20 --neg 2 {source} svd")
        np.testing.assert_allclose(np.load("svd.s.npy"), np.load(original / "svd.s.npy"), rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "representation", "similarity", "analogy"),
    [
        ("", "PPMI", "0.087", "0.005\t0.005"),
        ("", "SVD", "0.113", "0.014\t0.014"),
        ("--w+c --eig 0", "SVD", "0.082", "0.000\t0.000"),
    ],
)
def test_evaluation_scores_match_original(run_command, data_directory, options, representation, similarity, analogy):
    source = f"{options} {representation} {data_directory}/original/run/{representation.lower()}"
    pairs, questions = data_directory / "testsets/similarity/sim999.txt", data_directory / "testsets/analogy/msr.txt"
    assert (
        run_command(f"ws_eval {source} {pairs}").out == f"seen/total: 63/999\n{representation} {pairs}\t{similarity}\n"
    )
    assert (
        run_command(f"analogy_eval {source} {questions}").out
        == f"seen/total: 220/8000\n{representation} {questions}\t{analogy}\n"
    )
