"""Nearest-neighbour queries through `Vectors` and the `distance` command."""

import difflib
import subprocess

import numpy as np
import pytest
from helpers import ENVIRONMENT, make_labels
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Resources, Vectors, Vocab
from ngram2vec.analysis import queries
from ngram2vec.analysis.options import QueryOptions


@pytest.fixture
def small_vectors_file():
    rows = {
        "king": [1, 1, 0],
        "man": [0, 1, 0],
        "woman": [0, 0, 1],
        "queen": [1, 0, 1],
        "old@$king": [2, 1, 0],
        "-": [-1, 0, 0],
        "void": [0, 0, 0],
    }
    ngram2vec.save_vectors(Vectors.of(rows, list(rows.values())), "vectors")


@pytest.mark.parametrize("max_chunk_size", [20, 10**9])
def test_most_similar_matches_gensim(max_chunk_size, query_gensim):
    vectors = Vectors.of(
        make_labels(700), np.random.default_rng(0).normal(size=(700, 9)), Resources(3, max_chunk_size=max_chunk_size)
    )
    ngram2vec.save_vectors(vectors, "vectors", "binary")
    queries = [{"positive": "w1"}, {"positive": ["w5", "w699"], "negative": ["w2"]}, {"negative": ["w2"]}]
    nearest, similarity, rows = query_gensim(
        "vectors",
        f"[model.most_similar(**query, topn=40) for query in {queries} + [dict(positive=model['w3'])]], "
        "model.similarity('w1', 'w600'), model[['w9', 'w2', 'w9']]",
        binary=True,
    )
    for query, expected in zip([*queries, {"positive": vectors["w3"]}], nearest, strict=True):
        actual = vectors.most_similar(**query, topn=40)
        assert [word for word, _ in actual] == [word for word, _ in expected]
        assert dict(actual) == pytest.approx(dict(expected), abs=1e-6)
    assert vectors.similarity("w1", "w600") == pytest.approx(similarity, abs=1e-6)
    np.testing.assert_array_equal(vectors[["w9", "w2", "w9"]], rows)
    with pytest.raises(KeyError):
        vectors.most_similar("unknown")


def test_distance_accepts_words_phrases_and_sums(run_command, small_vectors_file):
    out = run_command("distance --return_num 1 vectors king - man + woman 'Old King' 'man woman'").out
    assert [line.split("\t")[:2] for line in out.splitlines()] == [
        ["king - man + woman", "queen"],
        ["Old King", "king"],
        ["man woman", "king"],
    ]
    assert run_command("distance --ngram 2 vectors man").out == "man\told@$king\t0.447\n"
    assert run_command("distance --return_num 1 vectors -").out.startswith("-\tman\t")


def test_distance_suggests_spellings_and_treats_zero_vectors_as_unknown(run_command, small_vectors_file):
    out, err = run_command("distance vectors quean void king", status=1)
    assert "close spellings: queen" in err
    assert "'void' is not in the vocabulary" in err
    assert len(out.splitlines()) == 5
    assert "void" not in out


def test_sparse_neighbours_and_contexts_match_dense_reference(run_command, stage_files):
    weights = ngram2vec.load_ppmi("ppmi", neg=2)
    rows, word = weights.matrix.toarray(), weights.words[5]
    cosines = rows @ rows[5] / np.linalg.norm(rows, axis=1) / np.linalg.norm(rows[5])
    nearest = np.argsort(-cosines)[1]
    assert (
        run_command(f"distance --neg 2 --return_num 1 ppmi {word}").out
        == f"{word}\t{weights.words[nearest]}\t{cosines[nearest]:.3f}\n"
    )
    expected_line = f"{word}\t{weights.contexts[rows[5].argmax()]}\t{rows[5].max():.3f}\n"
    assert run_command(f"distance --neg 2 --return_num 1 --contexts ppmi.npz {word}").out == expected_line


@pytest.mark.parametrize("path", ["svd", "ppmi"])
def test_batched_queries_match_per_query_reference(stage_files, path):
    vectors = ngram2vec.load_vectors(path, resources=Resources(max_chunk_size=3))
    word_queries = [(["t0w1"], []), (["t1w1", "t2w2"], ["t1w2"]), ([], ["t3w0"]), (["t4w4", "t5w5"], [])]
    texts = ["t0w1", "nothing", "t1w1 + t2w2 - t1w2", "- t3w0", "t4w4 t5w5"]
    actual = dict(queries.answer_queries(texts, vectors, QueryOptions(return_num=4)))
    assert list(actual) == texts
    assert isinstance(actual.pop("nothing"), queries.UnknownWordError)
    rows = vectors.vectors.toarray() if vectors.is_sparse else vectors.vectors
    unit_vectors = dict(zip(vectors, rows / np.linalg.norm(rows, axis=1, keepdims=True), strict=True))
    for (positive, negative), result in zip(word_queries, actual.values(), strict=True):
        query = sum(unit_vectors[word] for word in positive) - sum(unit_vectors[word] for word in negative)
        cosines = {
            word: row @ query / np.linalg.norm(query)
            for word, row in unit_vectors.items()
            if word not in positive + negative
        }
        assert [score for _, score in result] == pytest.approx(sorted(cosines.values(), reverse=True)[:4], abs=1e-5)
        assert dict(result) == pytest.approx({word: cosines[word] for word, _ in result}, abs=1e-5)


@pytest.mark.process
def test_distance_flushes_each_result_before_reading_next_query(small_vectors_file):
    command = ["timeout", "60", "ngram2vec", "distance", "--return_num", "1", "vectors"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=ENVIRONMENT, bufsize=0, **pipes) as process:
        for query, expected in ((b"woman\r\n", b"woman\tqueen"), (b"\nman\n", b"man\tking")):
            process.stdin.write(query)
            assert process.stdout.readline().startswith(expected)
        process.stdin.close()
        assert process.stdout.read() == b""
    assert process.returncode == 0


spellings = st.text("abé汉字", min_size=1, max_size=8)


@given(spellings, st.lists(spellings, min_size=1, max_size=30, unique=True))
def test_close_spellings_match_difflib(word, words):
    expected = difflib.get_close_matches(word, words, 5, 0.7)
    assert queries.find_close_spellings(word, Vocab.from_words(words)) == expected


def test_ineffective_option_logs_notice(run_command, stage_files):
    assert "--eig has no effect" in run_command("distance --eig 0 vectors.txt t0w1").err
    assert "--neg has no effect" in run_command("distance --neg 2 svd t0w1").err
    assert (
        "no effect" not in run_command("distance --eig 0 svd t0w1").err + run_command("distance --neg 2 ppmi t0w1").err
    )


def test_query_with_decomposed_accent_matches_composed_label():
    assert queries.parse_query("Cafe\u0301", Vectors.of(["caf\u00e9"], [[1, 0]])) == (["caf\u00e9"], [])
