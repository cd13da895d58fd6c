"""A word with a zero vector is unknown to every lookup, and computed vector files contain no zero rows."""

import numpy as np
import pytest
from helpers import generate_topic_corpus, make_labelled_matrix, write_file

import ngram2vec
from ngram2vec import Resources, Vectors


def assert_unknown(vectors, word):
    assert word not in vectors and word not in vectors.key_to_index and word not in vectors.index_to_key
    with pytest.raises(KeyError):
        vectors[word]
    assert len(vectors) == len(vectors.index_to_key) == vectors.vectors.shape[0]
    assert all(known in vectors for known in vectors)


def test_word_with_zero_svd_vector_is_omitted(run_command, query_gensim):
    write_file("corpus.txt", generate_topic_corpus() + "quux quuux\n" * 10)
    run_command("corpus2vectors --dim 8 corpus.txt out")
    assert "quux" in ngram2vec.load_svd("out/refined").words
    assert_unknown(ngram2vec.load_vectors("out"), "quux")
    assert np.isfinite(query_gensim("out/vectors.txt", "model.get_mean_vector(['quux', 't0w0'])")).all()


def test_word_absent_from_sample_is_unknown_in_replicate():
    records = [{"text": line, "author": index % 30} for index, line in enumerate(generate_topic_corpus().splitlines())]
    records += [{"text": "t0w0 quirk t0w1", "author": 0}] * 40
    replicates = ngram2vec.embed(records, dim=8, bootstrap=6, unit="author").replicates
    assert_unknown(next(replicate for replicate in replicates if "quirk" not in replicate), "quirk")


@pytest.mark.parametrize("max_chunk_size", [1, 4, 1000])
def test_zero_row_removal_preserves_labels_of_other_rows(max_chunk_size):
    rows = np.array([[0, 0], [1, 2], [3, 4], [0, 0], [0, 0], [5, 6], [0, 0]])
    vectors = Vectors.of("abcdefg", rows, Resources(max_chunk_size=max_chunk_size))
    assert_unknown(vectors, "d")
    assert {word: vectors[word].tolist() for word in vectors} == {"b": [1, 2], "c": [3, 4], "f": [5, 6]}


def test_zero_rows_in_file_are_unknown_but_preserved_by_convert(run_command):
    write_file("vectors.txt", "3 2\n<pad> 0 0\na 1 2\nb 3 4\n")
    assert_unknown(ngram2vec.load_vectors("vectors.txt"), "<pad>")
    run_command("convert --to npy vectors.txt array")
    assert np.load("array.npy").tolist() == [[0, 0], [1, 2], [3, 4]]


def test_empty_sparse_row_is_unknown():
    ngram2vec.save_ppmi(make_labelled_matrix([[1, 0], [0, 0], [2, 3]], "weights"), "ppmi")
    vectors = ngram2vec.load_vectors("ppmi")
    assert_unknown(vectors, "w1")
    assert vectors["w2"].toarray().tolist() == [[2, 3]]
