"""Counts, matrices and factors record how they were made, and `merge` and `refine_svd` check the records."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import get_matrix_entries, make_labelled_matrix, read_file, write_file

import ngram2vec
from ngram2vec import Contexts, Corpus, DataError

STORED_DIRECTORY = Path(__file__).parents[1] / "formats" / "stored"
DEFAULT_OPTIONS = "--win 5 --weight linear --sub 1e-5 --weighted_sub"
MERGE = "merge --output sum.npz a.w a.c a.npz b.w b.c b.npz"
MERGE_WITH_MODEL = "merge --output sum.npz out/words.vocab out/contexts.vocab out/counts.npz b.w b.c b.npz"


@pytest.fixture
def count_shard(run_command, text):
    """Return a function that counts `a.txt` or `b.txt`, which are 90% and 10% of `corpus.txt`."""
    lines = text.splitlines(keepends=True)
    for name, part in (("corpus", lines[:1000]), ("a", lines[:900]), ("b", lines[900:1000])):
        write_file(f"{name}.txt", "".join(part))
    run_command("corpus2vocab --ngram 2 --min_count 3 corpus.txt vocab")

    def count_shard(name, options="", vocab="vocab"):
        run_command(f"corpus2counts {options} {name}.txt {vocab} {name}.w {name}.c {name}.npz")

    return count_shard


def load_shard(name):
    return ngram2vec.load_counts(f"{name}.w", f"{name}.c", f"{name}.npz")


def load_sum():
    return ngram2vec.load_counts("sum.words.vocab", "sum.contexts.vocab", "sum.npz")


def remove_record(name):
    """Reduce the record of shard `name` to the key `weighted`, as written by 2.1.0."""
    counts = load_shard(name)
    ngram2vec.save_counts(replace(counts, settings={"weighted": counts.is_weighted}), None, None, f"{name}.npz")


def compute_product(factors):
    return (factors.ut.T * factors.s) @ factors.vt


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("--win 2", "--win 10", "--win (2 and 10)"),
        ("--weight linear", "--weight harmonic", "--weight (linear and harmonic)"),
        ("", "--sub 1e-3", "--sub (0 and 0.001)"),
        ("--sub 1e-3", "--sub 1e-3 --weighted_sub", "--weighted_sub (no and yes)"),
        ("", "--position side", "--position (none and side)"),
        ("", "--ngram_context 2", "--ngram_context (1 and 2)"),
        ("--ngram_context 2", "--ngram_context 2 --overlap", "--overlap (no and yes)"),
        ("--chars", "--chars --ngram_char_up 3", "--ngram_char_up (4 and 3)"),
        ("", "--feature word-word", "--dirty (no and yes), --dynamic_win (no and yes)"),
        ("", "--clean", "--clean (no and yes)"),
        ("--clean", "--clean --numbers drop", "--numbers (keep and drop)"),
        ("", "--phrase_list first", "--phrases (no and yes)"),
        ("--phrase_list first", "--phrase_list second", "the phrases that were joined"),
    ],
)
def test_merge_rejects_different_options(count_shard, assert_fails, first, second, expected):
    write_file("first", "t0w0 t0w1\n"), write_file("second", "t1w0 t1w1\n")
    count_shard("a", first), count_shard("b", second)
    assert_fails(MERGE, "a.npz and b.npz differ in", expected)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("--sub 1e-3 --seed 1", "--sub 1e-3 --seed 2"),
        ("--feature word-word", "--dirty --dynamic_win"),
        ("", "--overlap --ngram_char_up 3 --weighted_sub"),
        ("", "--errors replace --format text"),
    ],
)
def test_merge_accepts_equivalent_options(count_shard, run_command, first, second):
    count_shard("a", first), count_shard("b", second)
    assert "could not be compared" not in run_command(MERGE).err
    assert load_sum().matrix.sum() == load_shard("a").matrix.sum() + load_shard("b").matrix.sum()


def test_clean_corpus_output_is_recorded_as_cleaned(count_shard, run_command):
    run_command("clean_corpus corpus.txt cleaned.txt")
    run_command("corpus2counts cleaned.txt vocab a.w a.c a.npz")
    count_shard("b", "--clean")
    run_command(MERGE)
    assert load_sum().settings["clean"] is True


@pytest.mark.parametrize("options", ["--sub 1e-3", "--sub 1e-3 --weighted_sub"])
def test_vocabularies_may_differ_only_without_subsampling(count_shard, run_command, assert_fails, options):
    run_command("corpus2vocab --min_count 1 b.txt b.vocab")
    count_shard("a", options), count_shard("b", options, "b.vocab")
    assert_fails(MERGE, "the vocabulary frequencies that --sub used")
    run_command("corpus2vocab --min_count 3 corpus.txt unigrams")
    count_shard("b", options, "unigrams")
    run_command(MERGE)
    count_shard("a"), count_shard("b", vocab="b.vocab")
    run_command(MERGE)


def test_merge_with_default_model_equals_counting_whole_corpus(count_shard, run_command, assert_fails):
    run_command("corpus2vectors --dim 4 a.txt out")
    count_shard("b", "--win 5 --weight linear", "out/vocab")
    assert_fails(MERGE_WITH_MODEL, "--sub (1e-05 and 0)")
    count_shard("b", DEFAULT_OPTIONS, "out/vocab"), count_shard("corpus", DEFAULT_OPTIONS, "out/vocab")
    run_command(MERGE_WITH_MODEL)
    assert get_matrix_entries(load_sum()) == pytest.approx(get_matrix_entries(load_shard("corpus")), rel=1e-12)
    assert load_sum().settings == load_shard("corpus").settings


def test_allow_different_covers_only_the_named_options(count_shard, run_command, assert_fails):
    count_shard("a", "--win 2"), count_shard("b", "--win 3 --dirty")
    assert_fails(f"{MERGE} --allow_different win", "differ in --dirty (no and yes);")
    assert_fails(f"{MERGE} --allow_different window", "'window'", status=2)
    run_command(f"{MERGE} --allow_different win,dirty")
    assert load_sum().settings["win"] == "mixed"
    with pytest.raises(DataError, match=r"win \(mixed and 2\)"):
        ngram2vec.merge_counts([load_sum(), load_shard("a")])


def test_python_merge_compares_all_shards_across_one_without_a_record():
    lines = ["a b c a b"]
    vocab = ngram2vec.build_vocab(lines, min_count=1)
    narrow, wide = (ngram2vec.count_corpus(lines, vocab, Contexts(win=win)) for win in (2, 10))
    with pytest.raises(DataError, match=r"matrix 2 and matrix 4 differ in win \(2 and 10\)"):
        ngram2vec.merge_counts([make_labelled_matrix([[1]]), narrow, make_labelled_matrix([[1]]), wide])


@pytest.mark.parametrize(
    "commands",
    [
        ["corpus2counts --win 3 a.txt vocab x.words.vocab x.contexts.vocab x"],
        ["corpus2pairs --win 3 a.txt vocab p.gz", "pairs2counts --make_vocab p.gz x.words.vocab x.contexts.vocab x"],
        [
            "corpus2pairs --win 3 --threads_num 1 a.txt vocab p",
            "pairs2vocab p_0 x.words.vocab x.contexts.vocab",
            "pairs2counts p_0 x.words.vocab x.contexts.vocab x",
        ],
        *(
            [
                f"convert --from counts --to {name} --words_vocab a.w --contexts_vocab a.c a.npz converted",
                f"convert --from {name} --to counts converted x",
            ]
            for name in ("counts", "triples", "hyperwords", "glove")
        ),
    ],
)
def test_every_counts_format_preserves_the_record(count_shard, run_command, commands):
    count_shard("a", "--win 3")
    for command in commands:
        run_command(command)
    settings = ngram2vec.load_counts("x.words.vocab", "x.contexts.vocab", "x").settings
    assert settings == load_shard("a").settings and settings["win"] == 3


def test_modified_pairs_file_invalidates_its_record(count_shard, run_command):
    run_command("corpus2pairs a.txt vocab pairs")
    write_file("pairs", read_file("pairs") + b"a b\n")
    assert ngram2vec.count_pairs("pairs").settings == {"external": True}


def test_merge_accepts_external_integer_and_fractional_weights(run_command):
    for name, line in (("a", "ann tea 3\n"), ("b", "ann tea 1.5\n")):
        run_command(f"pairs2counts --make_vocab {write_file(name, line)} {name}.w {name}.c {name}.npz")
    assert "could not be compared" not in run_command(MERGE).err
    assert get_matrix_entries(load_sum()) == {("ann", "tea"): 4.5}


@pytest.mark.parametrize(
    "weights", ["--win 5 --weight linear", "--win 23 --weight linear", "--win 30 --weight harmonic"]
)
def test_counts_without_a_record_are_checked_by_their_values(count_shard, run_command, assert_fails, weights):
    count_shard("a", weights), remove_record("a")
    count_shard("b"), remove_record("b")
    assert_fails(MERGE, "sums of weights (weighted: yes and no)")
    count_shard("b", f"{weights} --sub 1e-3 --weighted_sub"), remove_record("b")
    assert_fails(MERGE, "--weighted_sub (no and yes)")
    count_shard("b", weights)
    assert "options of a.npz are not recorded" in run_command(MERGE).err


@pytest.mark.parametrize(("directory", "cleaning"), [("1.0.0", ""), ("2.1.0/model", "--clean")])
def test_counts_of_earlier_releases_take_their_options_from_record_json(run_command, assert_fails, directory, cleaning):
    shutil.copytree(STORED_DIRECTORY / directory, "out")
    options = f"{cleaning} --weight linear --sub 0.01 --weighted_sub {write_file('new.txt', 'the cat saw the dog')}"
    run_command(f"corpus2counts --win 4 {options} out/vocab b.w b.c b.npz")
    assert_fails(MERGE_WITH_MODEL, "--win (5 and 4);")
    run_command("corpus2vocab --min_count 1 new.txt new.vocab")
    run_command(f"corpus2counts --win 5 {options} new.vocab b.w b.c b.npz")
    assert_fails(MERGE_WITH_MODEL, "vocabulary frequencies")
    run_command(f"corpus2counts --win 5 {options} out/vocab b.w b.c b.npz")
    assert "could not be compared" not in run_command(MERGE_WITH_MODEL).err


def test_the_record_of_refined_factors_reproduces_the_model(corpus, run_command):
    run_command("corpus2vectors --clean --numbers merge --win 3 --cds 0.8 --neg 2 --dim 6 --sweeps 1 corpus.txt out")
    expected = ngram2vec.load_svd("out/refined")
    record = expected.settings
    assert json.loads(run_command("info --json out/refined").out).items() >= record.items()
    assert "  clean: True\n" in run_command("info out/counts.npz").out
    text = Corpus.of(corpus, clean=record["clean"], numbers=record["numbers"])
    counts = ngram2vec.count_corpus(text, "out/vocab", Contexts.from_mapping(record))
    matrix = ngram2vec.weigh(counts, measure=record["measure"], cds=record["cds"])
    actual = ngram2vec.refine(counts, matrix, **{key: record[key] for key in ("dim", "neg", "sweeps")})
    assert actual.settings == record
    np.testing.assert_array_equal(actual.ut, expected.ut)


@pytest.mark.parametrize("neg", [0.2, 1, 2.5, 5])
def test_refine_svd_infers_neg_without_a_sidecar(stage_files, run_command, neg):
    run_command(f"ppmi2svd --dim 10 --neg {neg} ppmi svd")
    run_command("refine_svd counts ppmi svd expected")
    os.remove("svd.ut.npy.json"), os.remove("svd.vt.npy.json")
    assert f"under --neg {neg}" in run_command("refine_svd counts ppmi svd actual").err
    assert read_file("actual.ut.npy") == read_file("expected.ut.npy") and read_file("actual.s.npy") == read_file(
        "expected.s.npy"
    )


def test_refine_svd_rejects_the_svd_of_another_matrix(stage_files, run_command, assert_fails):
    run_command("counts2ppmi --cds 0.9 words contexts counts other")
    run_command("refine_svd counts ppmi svd refined")
    assert_fails("refine_svd counts other svd output", "other.npz and svd differ in --cds (0.9 and 0.75)")
    os.remove("svd.ut.npy.json"), os.remove("refined.ut.npy.json")
    assert_fails("refine_svd counts other svd output", "svd is not an SVD of other.npz under any --neg")
    assert_fails("refine_svd counts ppmi refined output", "refined is not an SVD of ppmi.npz")


def test_refine_rejects_other_counts_with_the_same_labels_and_sparsity():
    values = np.random.default_rng(0).integers(1, 20, (30, 30))
    counts, other_counts = make_labelled_matrix(values), make_labelled_matrix(values + 1)
    matrix, other_matrix = ngram2vec.weigh(counts), ngram2vec.weigh(other_counts)
    factors = ngram2vec.factorize(matrix, dim=3)
    for inputs in ((other_counts, matrix), (other_counts, other_matrix)):
        with pytest.raises(DataError, match="the counts that they were computed from"):
            ngram2vec.refine(*inputs, factors)
    with pytest.raises(DataError, match=r"neg \(2 and 1\)"):
        ngram2vec.refine(counts, matrix.to_weights(2), factors)
    legacy_matrix = replace(matrix, settings={"measure": "ppmi", "cds": 1.0})
    with pytest.raises(DataError, match="is not the PMI of the counts"):
        ngram2vec.refine(other_counts, legacy_matrix, factors)


@pytest.mark.parametrize(
    ("directory", "counts", "neg"),
    [("1.0.0", "counts.npz", 1), ("2.1.0/model", "counts.npz", 1), ("2.1.0/stages", "counts", 2)],
)
def test_refine_accepts_the_files_of_earlier_releases(directory, counts, neg):
    counts, matrix, svd = (STORED_DIRECTORY / directory / name for name in (counts, "ppmi", "svd"))
    refined = ngram2vec.refine(counts, matrix, svd)
    expected = ngram2vec.refine(counts, matrix, ngram2vec.factorize(matrix, dim=4, neg=neg))
    assert refined.settings["neg"] == neg
    np.testing.assert_allclose(compute_product(refined), compute_product(expected), atol=1e-2)


def test_refine_accepts_the_files_of_the_original_toolkit(data_directory):
    refined = ngram2vec.refine(*(data_directory / "original/run" / name for name in ("counts", "ppmi", "svd")))
    assert refined.settings["neg"] == 2


def test_align_warns_of_different_options_in_stage_files(stage_files, run_command):
    run_command("ppmi2svd --dim 10 --neg 2 ppmi other")
    assert "neg 1.0 and 2.0" in run_command("align svd other").err
    assert "different settings" not in run_command("align svd svd").err


def test_merge_rejects_shards_with_sequential_document_ids(run_command, assert_fails, count_shard):
    for name in "ab":
        count_shard(name, "--feature word-text")
    assert_fails(MERGE, "both number their documents", "--id")
    run_command(f"{MERGE} --allow_different id")
    assert len(load_sum().words) == 900
