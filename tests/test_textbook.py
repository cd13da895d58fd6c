"""The dense textbook functions."""

import numpy as np
import pytest

from ngram2vec import DataError, textbook


def test_example_sentence_gives_expected_counts_and_ppmi():
    corpus, word_to_id, id_to_word = textbook.preprocess("You say goodbye and I say hello.")
    assert corpus.tolist() == [0, 1, 2, 3, 4, 1, 5, 6]
    assert (word_to_id["."], id_to_word[2]) == (6, "goodbye")
    counts = textbook.create_co_matrix(corpus, len(word_to_id))
    assert counts.sum(axis=0).tolist() == [1, 4, 2, 2, 2, 2, 1]
    upper = np.zeros((7, 7))
    upper[[0, 1, 1, 1, 2, 3, 5], [1, 2, 4, 5, 3, 4, 6]] = np.log2([3.5, 1.75, 1.75, 1.75, 3.5, 3.5, 7])
    np.testing.assert_allclose(textbook.ppmi(counts), upper + upper.T, atol=1e-6)


def test_co_matrix_handles_unused_ids_single_token_and_invalid_id():
    assert textbook.create_co_matrix([2, 0, 2], 4, window_size=2).tolist() == [
        [0, 0, 2, 0],
        [0] * 4,
        [2, 0, 2, 0],
        [0] * 4,
    ]
    assert not textbook.ppmi(textbook.create_co_matrix([1], 2)).any()
    with pytest.raises(DataError, match="vocab_size"):
        textbook.create_co_matrix([0, 2], 2)
