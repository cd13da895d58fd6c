"""Tests that a matrix is rejected if its labels are mismatched or its file is truncated."""

import glob
import os
import shutil

import numpy as np
import pytest
from helpers import generate_topic_corpus, get_matrix_entries, make_labelled_matrix, read_file, write_file

import ngram2vec


def sort_lines(name):
    write_file(name, b"".join(sorted(read_file(name).splitlines(keepends=True))))


@pytest.fixture
def sampled_counts(run_command, corpus):
    """Write counts from dynamic windows, so that the word, context and corpus vocabularies all differ in order."""
    run_command("corpus2vocab corpus.txt vocab")
    run_command("corpus2pairs --win 4 --dynamic_win corpus.txt vocab pairs")
    for name in ("counts", "counts.npz"):
        run_command(f"pairs2counts --make_vocab pairs words contexts {name}")
    shutil.copy("counts", "no_sidecar")  # This simulates output from a pipe or an earlier version.
    write_file("sorted", read_file("words"))
    sort_lines("sorted")
    write_file("other.txt", generate_topic_corpus(seed=1))
    run_command("corpus2counts other.txt vocab other.words other.contexts other.npz")


@pytest.mark.parametrize("counts", ["counts", "counts.npz", "no_sidecar"])
def test_counts_reject_mismatched_vocabularies(run_command, assert_fails, sampled_counts, counts):
    for vocabs in ("vocab vocab", "contexts words", "words words", "sorted contexts", "other.words other.contexts"):
        assert_fails(f"counts2ppmi {vocabs} {counts} ppmi", "does not list the", counts)
    assert_fails(f"counts2glove vocab vocab {counts} glove", "does not list the words")
    assert_fails(f"merge --output all words contexts counts vocab vocab {counts}", "does not list the words")
    assert_fails(
        f"convert --from counts --to triples --words vocab --contexts vocab {counts} out", "does not list the words"
    )
    write_file("labels_only", b"".join(line.split()[0] + b"\r\n" for line in read_file("words").splitlines()))
    run_command(f"counts2ppmi labels_only contexts {counts} ppmi")


def test_counts_accept_corpus_or_superset_vocabulary(run_command, sampled_counts):
    write_file("half", b"".join(read_file("pairs").splitlines(keepends=True)[:50_000]))
    for pairs, vocabs in (("pairs", "vocab vocab"), ("half", "words contexts"), ("pairs", "words words")):
        run_command(f"pairs2counts {pairs} {vocabs} n")
        for counts in ("n", shutil.copy("n", "copied")):
            assert get_matrix_entries(ngram2vec.load_counts(*vocabs.split(), counts)) == get_matrix_entries(
                ngram2vec.count_pairs(pairs)
            )


def test_stale_sidecar_is_ignored_after_counts_are_replaced(run_command, sampled_counts):
    write_file("counts", run_command("pairs2counts pairs vocab vocab -").out)
    run_command("counts2ppmi vocab vocab counts ppmi")


@pytest.mark.parametrize(
    ("labels", "command"),
    [
        ("ppmi.words.vocab", "ppmi2svd ppmi s"),
        ("ppmi.contexts.vocab", "distance ppmi t0w0"),
        ("copy/svd.words.vocab", "svd2text copy/svd out"),
        ("svd.contexts.vocab", "svd2text --w+c svd out"),
        ("dense.vocab", "distance dense.npy t0w0"),
        ("cooccur.vocab", "convert --from glove --to triples cooccur out"),
    ],
)
def test_reordered_label_file_is_rejected(run_command, assert_fails, stage_files, labels, command):
    run_command("convert --to npy svd dense")
    run_command("convert --from counts --words words --contexts contexts --to glove counts cooccur")
    os.mkdir("copy")
    for name in glob.glob("svd.*"):
        shutil.copy(name, "copy")
    sort_lines(labels)
    assert_fails(command, labels, "does not list the")


def test_array_from_different_run_is_rejected(run_command, assert_fails, stage_files):
    run_command("ppmi2svd --dim 10 --neg 2 ppmi other")
    shutil.copy("other.ut.npy", "svd.ut.npy")
    assert_fails("svd2text svd out", "svd.ut.npy is not the file", "delete svd.ut.npy.json")


def test_counts_truncated_at_line_boundary_are_rejected(assert_fails, stage_files):
    lines = read_file("counts").splitlines(keepends=True)
    for line_count in (len(lines) - 1, len(lines) // 2):
        write_file("counts", b"".join(lines[:line_count]))
        assert_fails("counts2ppmi words contexts counts p", "counts is truncated")


@pytest.mark.parametrize("removed_bytes", [2, 3])
def test_file_truncated_in_last_token_is_rejected(assert_fails, stage_files, removed_bytes):
    assert_fails(
        f"pairs2vocab {write_file('truncated', read_file('pairs')[:-removed_bytes])} w c",
        "truncated:126000:",
        "no line ending",
    )
    assert_fails(
        f"distance {write_file('truncated', read_file('vectors.txt')[:-removed_bytes])} t0w0",
        "truncated:321:",
        "no line ending",
    )
    assert_fails(
        f"pairs2vocab {write_file('truncated', b'a b 0.125' + bytes([10]) + b'b a 0.375'[: 1 - removed_bytes])} w c",
        "truncated:2:",
        "no line ending",
    )


def test_small_file_without_final_newline_is_accepted():
    assert ngram2vec.count_pairs(write_file("pairs", "ann cake\nbob tea")).nnz == 2
    assert len(ngram2vec.load_vectors(write_file("vectors", "2 2\ncat 1 0\nbus 0 1"))) == 2


def test_save_rewrites_label_files_replaced_after_loading():
    ngram2vec.save_ppmi(make_labelled_matrix(np.eye(2), "weights"), "p")
    first = ngram2vec.load_ppmi("p")
    ngram2vec.save_ppmi(ngram2vec.LabelledMatrix.from_scipy(np.eye(2), "ab", "cd", "weights"), "p")
    ngram2vec.save_ppmi(first, "p")
    assert get_matrix_entries(ngram2vec.load_ppmi("p")) == {("w0", "c0"): 1, ("w1", "c1"): 1}
