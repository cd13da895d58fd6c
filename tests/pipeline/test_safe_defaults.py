"""Tests for user errors and corrupt input that could otherwise give a wrong result with exit status 0."""

import bz2
import lzma
import os
import shutil

import numpy as np
import pytest
from helpers import compute_topic_purity, generate_topic_corpus, make_labelled_matrix, read_file, write_file
from scipy import sparse

import ngram2vec
from ngram2vec import DataError, Resources, UsageError
from ngram2vec.pipeline import steps
from ngram2vec.training import sgns, small_counts
from ngram2vec.training.options import CorpusSgnsOptions


@pytest.mark.parametrize("codec", [bz2, lzma])
def test_corrupt_second_compressed_member_raises(text, codec):
    first, second = codec.compress(text.encode()), bytearray(codec.compress(text.encode()))
    for offset in (0, 20):
        second[offset] ^= 1
        with pytest.raises(DataError, match="truncated or corrupt"):
            ngram2vec.build_vocab(write_file("corpus", first + second), resources=Resources(1))
        second[offset] ^= 1


def test_xz_with_stream_padding_is_read_completely(text):
    write_file("corpus", (lzma.compress(text.encode()) + bytes(8)) * 2)
    assert ngram2vec.build_vocab("corpus", resources=Resources(1)).counts.sum() == 2 * len(text.split())


def test_bit_flip_in_zstd_output_never_changes_content_silently(corpus):
    ngram2vec.save_vocab(vocab := ngram2vec.build_vocab(corpus), "vocab.zst")
    original, error_count = read_file("vocab.zst"), 0
    for offset in range(20, len(original), 7):
        write_file("corrupt", original[:offset] + bytes([original[offset] ^ 4]) + original[offset + 1 :])
        try:
            loaded = ngram2vec.load_vocab("corrupt")
            assert (list(loaded), loaded.counts.tolist()) == (list(vocab), vocab.counts.tolist())
        except DataError:
            error_count += 1
    assert error_count


@pytest.mark.parametrize("change", ["replaced", "truncated", "edited"])
@pytest.mark.parametrize("name", ["build_vocab", "count_corpus"])
def test_corpus_modified_between_passes_is_an_error(run_command, corpus, text, monkeypatch, change, name):
    stage, original_stat = getattr(steps, name), os.stat(corpus)

    def modify_corpus_and_run_stage(*arguments):
        if change == "replaced":
            os.replace(write_file("new", generate_topic_corpus(seed=1)), corpus)
        else:
            write_file(corpus, text[: len(text) // 2] if change == "truncated" else text.replace("t0", "t1"))
            os.utime(corpus, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
        return stage(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(steps, name, modify_corpus_and_run_stage)
        assert "corpus.txt changed while" in run_command("corpus2vectors --dim 4 corpus.txt out", status=1).err
    write_file(corpus, text)
    assert "counts: up to date" not in run_command("corpus2vectors --dim 4 corpus.txt out").err


def test_stale_outputs_give_warning_or_error(run_command, assert_fails, corpus):
    write_file("set", "t0w0 t0w1 9\nt0w0 t1w1 1\n")
    run_command("corpus2vectors --dim 4 --method svd corpus.txt out")
    shutil.copytree("out", "first")
    for method, notice in (("sgns", "by another method"), ("glove", "has replaced its counts")):
        run_command(f"corpus2vectors --dim 4 --method {method} --iters 1 corpus.txt out")
        assert notice in run_command("ws_eval SVD out set").err
    run_command(
        f"corpus2vectors --dim 4 --method sgns --iters 1 {write_file('other.txt', generate_topic_corpus(seed=1))} out"
    )
    for representation in ("SVD", "PPMI", "GLOVE"):
        assert_fails(f"ws_eval {representation} out set", "earlier run")
    assert_fails("align --frequency first/svd out/svd", "out/vocab is from a later run")
    assert "earlier run" in run_command("distance out/svd t0w0").err
    assert (
        "earlier run"
        not in run_command("align --frequency first/svd out").err + run_command("ws_eval SGNS out set").err
    )


def test_npy_file_does_not_shadow_newer_text_vectors(run_command, stage_files):
    run_command("pairs2sgns --dim 4 --iters 1 pairs words contexts sgns")
    shutil.copy("vectors.txt", "sgns.words")
    np.testing.assert_array_equal(ngram2vec.load_vectors("sgns").vectors, ngram2vec.load_vectors("vectors.txt").vectors)


def test_sgns_default_epochs_increase_on_small_corpora(corpus):
    assert compute_topic_purity(vectors := ngram2vec.embed(corpus, method="sgns", dim=16)) > 0.95
    assert vectors.similarity("t0w0", "t1w0") < 0.6
    assert [sgns.compute_default_iters(CorpusSgnsOptions(), pairs) for pairs in (1e9, 4e7, 4e5, 1)] == [5, 5, 50, 500]


@pytest.mark.parametrize("options", ["--sub 1e-5 --weighted_sub", "--sub 1e-4"])
def test_glove_learns_from_small_subsampled_counts(run_command, corpus, options):
    run_command("corpus2vocab corpus.txt vocab")
    run_command(f"corpus2counts --win 5 {options} corpus.txt vocab w c n")
    run_command("counts2glove --dim 16 w c n glove")
    assert compute_topic_purity(ngram2vec.load_vectors("glove", add_contexts=True)) > 0.8


def test_glove_adaptation_skips_large_counts_and_is_independent_of_chunk_size():
    large = make_labelled_matrix(np.full((3, 3), 1e7))
    assert small_counts.adapt_to_small_counts(large, 100, 0, Resources()) == (large, 100)
    small = make_labelled_matrix(sparse.random_array((60, 50), density=0.1, rng=0))
    (first, x_max), (second, _) = (
        small_counts.adapt_to_small_counts(small, 100, 0, Resources(max_chunk_size=max_chunk_size))
        for max_chunk_size in (7, 10**9)
    )
    assert x_max < 1
    assert first.nnz > 2 * small.nnz
    np.testing.assert_array_equal(first.matrix.toarray(), second.matrix.toarray())
    np.testing.assert_array_equal(first.matrix[small.matrix.nonzero()], small.matrix.data)


@pytest.mark.parametrize("max_chunk_size", [50, 10**9])
def test_words_outside_svd_subspace_are_out_of_vocabulary(max_chunk_size):
    generator = np.random.default_rng(0)
    matrix = sparse.block_diag([sparse.coo_array(generator.random((400, 400)) ** 8), generator.random((5, 5)) / 3])
    factors = ngram2vec.factorize(
        make_labelled_matrix(matrix, "weights"), dim=10, resources=Resources(max_chunk_size=max_chunk_size)
    )
    vectors = factors.vectors(add_contexts=True)
    assert [word for word in [*factors.words, *factors.contexts] if word not in vectors] == [
        f"{prefix}{row}" for prefix in "wc" for row in range(400, 405)
    ]


def test_each_iterable_item_is_one_document():
    options = {"feature": "word-text", "min_count": 1, "dim": 2}
    for clean in (False, True):
        assert list(ngram2vec.embed(["a b\nc d", "e f"], clean=clean, **options)) == ["#1", "#2"]
    vocab = ngram2vec.build_vocab(["a b c"], min_count=1)
    assert list(ngram2vec.count_corpus(["a\r\nb", "c"], vocab, ngram2vec.Contexts(feature="word-text")).words) == [
        "#1",
        "#2",
    ]


def test_record_keys_are_not_tokenized():
    records = [{"text": "a b", "year": "1990"}] * 3
    assert set(ngram2vec.embed(records, min_count=1)) == {"a", "b"}
    with pytest.raises(ngram2vec.UsageError, match="not a valid corpus"):
        ngram2vec.embed(records[0], min_count=1)


@pytest.mark.parametrize(
    ("command", "notice"),
    [
        ("counts2ppmi --smoothing 0.1 words contexts counts p", "--smoothing has no effect"),
        ("corpus2pairs --seed 3 corpus.txt vocab p", "--seed has no effect"),
        ("corpus2vectors --dim 4 --seed 3 corpus.txt out", "--seed has no effect"),
        ("corpus2counts --ngram_char_up 6 corpus.txt vocab w c n", "--ngram_char_up has no effect"),
        ("corpus2pairs --seed 3 --dynamic_win corpus.txt vocab p", None),
        ("corpus2vectors --dim 4 --seed 3 --method glove --iters 1 corpus.txt out", None),
    ],
)
def test_ineffective_option_logs_warning(run_command, stage_files, command, notice):
    stderr = run_command(f"{command} -q").err
    assert stderr.count(notice) == 1 if notice else stderr == ""


def test_get_rows_raises_for_unknown_index():
    vectors = ngram2vec.Vectors.of("ab", np.eye(2))
    with pytest.raises(KeyError):
        vectors.get_rows(vectors.get_indices(["unknown"]))


def test_api_accepts_numpy_scalars_and_names_invalid_keyword_arguments(corpus):
    vectors = ngram2vec.embed(
        corpus, "out", dim=np.int64(5), win=np.int32(2), cds=np.float32(0.5), min_count=np.int8(3)
    )
    assert vectors.vector_size == 5
    for invalid_options in ({"dim": "5"}, {"dim": 2.5}, {"eig": "1"}, {"min_count": "3"}, {"dirty": "no"}, {"size": 5}):
        with pytest.raises(UsageError, match=f"^{next(iter(invalid_options))} ") as error_info:
            ngram2vec.embed("missing", **invalid_options)
        assert "--" not in str(error_info.value)
    assert vectors.most_similar([vectors["t0w0"]], topn=1)[0][0] == "t0w0"
    assert vectors.most_similar([vectors["t0w0"] * 0, "t1w0"])[0][0] == vectors.most_similar("t1w0")[0][0]
    assert vectors.vocab[:3] == list(vectors)[:3]


def test_plot_sweep_accepts_sweep_rows(corpus):
    pytest.importorskip("matplotlib")
    write_file("set", "t0w0 t0w1 9\nt0w0 t1w1 1\n")
    assert len(ngram2vec.plot_sweep(ngram2vec.sweep_settings(corpus, "runs", ["set"], dim=np.array([4, 8]))).axes) == 1


def test_raw_text_warning_is_logged_with_min_count_1(run_command, text):
    write_file("raw.txt", text.replace("\n", ".\n"))
    assert "seems raw" in run_command("corpus2vocab --min_count 1 raw.txt vocab").err
    assert "seems raw" not in run_command("corpus2vocab --clean raw.txt vocab").err
