import gzip

import numpy as np
import pytest
from helpers import any_resources, make_labels, read_file, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Vectors

KEYS = ["new@$york", "猫", "甲\u3000乙", "\xa0", "3", "a:b"]


@given(st.integers(1, 20), st.integers(0, 99), st.sampled_from(["text", "binary", "headerless", "npy"]), any_resources)
def test_round_trip_preserves_keys_and_vectors(dim, seed, file_format, resources):
    rows = np.random.default_rng(seed).normal(size=(len(KEYS), dim)).astype(np.float32)
    path = "vectors.npy" if file_format == "npy" else "vectors"
    ngram2vec.save_vectors(Vectors.of(KEYS, rows, resources), path, file_format)
    loaded = ngram2vec.load_vectors(path, resources=resources)
    assert loaded.index_to_key == KEYS
    np.testing.assert_array_equal(loaded.vectors, rows)


@pytest.mark.parametrize("binary", [False, True])
def test_word2vec_files_are_compatible_with_gensim(binary, query_gensim):
    keys = KEYS + make_labels(3000)
    rows = np.random.default_rng(0).normal(size=(len(keys), 100)).astype(np.float32)
    ngram2vec.save_vectors(Vectors.of(keys, rows), "saved", "binary" if binary else "text")
    save_expression = f"model.save_word2vec_format('gensim.gz', binary={binary})"
    *gensim_result, _ = query_gensim("saved", f"model.index_to_key, model.vectors, {save_expression}", binary)
    loaded = ngram2vec.load_vectors("gensim.gz")
    for actual_keys, actual_rows in (gensim_result, (loaded.index_to_key, loaded.vectors)):
        assert actual_keys == keys
        np.testing.assert_array_equal(actual_rows, rows)


@pytest.mark.parametrize(
    "text",
    [
        "2 2\na 1 2\nb 3 4\n",
        "a 1 2\nb 3 4",
        "\ufeff2 2 \r\n\r\na\t1\t2 \r\nb 3e0 +4.\r\n",
        "\n\na 1 2\rb 3 4\r",
        "3 2\na 1 2\na 9 9\nb 3 4\n",
        gzip.compress(b"a 1 2\nb 3 4\n", mtime=0),
    ],
)
def test_load_vectors_accepts_text_variants(text):
    vectors = ngram2vec.load_vectors(write_file("vectors", text))
    assert (vectors.index_to_key, vectors.vectors.tolist()) == (["a", "b"], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("3 2\na 1 2\nb 3 4\n", "vectors:3:"),
        ("1 2\na 1 2\nb 3 4\n", "header says 1"),
        ("2 2\na 1 2\nfox0.5 1\n", "vectors:3:"),
        ("2 2\nfox0.5 1\na 1 2\n", "vectors:2:"),
        ("a 1 2\nb 3 nan\n", "vectors:2:"),
        ("a 1 2\nb 3 1e39\n", "vectors:2:"),
        ("999999999999 300\na 1\n", "vectors:2:"),
        ("1 999999999999\na 1\n", "limit"),
        ("2 9\na 1:2\nb 3\n", "vectors:3:"),
        ("2 9\na 1:2\nb 30:1\n", "vectors:3:"),
        ("2 9\na 1:2\nb 3:\n", "vectors:3:"),
        (b"2 2\na \0\0\x80?\0\0\x80?\nb \0\0\x80", "row 2"),
        (b"1 1\na \0\0\xc0\x7f\n", "not finite"),
        ("", "no vectors"),
        ("0 5\n", "no vectors"),
    ],
)
def test_malformed_file_is_reported_with_location_or_cause(assert_fails, text, expected_message):
    assert_fails(f"convert --to npy {write_file('vectors', text)} out", expected_message)


def test_sparse_text_is_not_read_as_dense(run_command):
    write_file("sparse", "3 900000000\nx 3:0.5\ny 7:1.5\nz 3:1 7:1\n")
    assert ngram2vec.load_vectors("sparse").vectors.nnz == 4
    assert run_command("distance sparse x").out == "x\tz\t0.707\nx\ty\t0.000\n"
    assert run_command("distance --contexts sparse y").out == "y\t7\t1.500\n"
    run_command("convert --to scipy sparse weights")
    run_command("ppmi2svd --dim 2 weights svd")
    np.testing.assert_allclose(np.load("svd.s.npy"), np.linalg.svd([[0.5, 0], [0, 1.5], [1, 1]], compute_uv=False))


def test_svd2text_matches_reference_formula(run_command, stage_files):
    ut, s, vt = (np.load(f"svd.{name}.npy") for name in ("ut", "s", "vt"))
    np.testing.assert_allclose(ngram2vec.load_vectors("vectors.txt").vectors, ut.T * s**0.5, rtol=1e-6)
    contexts = read_file("svd.contexts.vocab").splitlines(keepends=True)
    write_file("svd.contexts.vocab", b"".join([b"extra 1\n", *contexts[:0:-1]]))
    np.save("svd.vt.npy", np.asfortranarray(np.hstack([vt[:, :1], vt[:, :0:-1]])))
    run_command("svd2text --w+c --eig 1 --dim 4 --binary svd both")
    combined = ngram2vec.load_vectors("both")
    assert combined.index_to_key == [*ngram2vec.load_vocab("words"), "extra"]
    expected = np.vstack([ut.T[:1], (ut + vt).T[1:], vt.T[:1]]) * s
    np.testing.assert_allclose(combined.vectors, expected[:, :4], atol=1e-4)
