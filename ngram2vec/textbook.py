"""The three textbook functions that build a dense PPMI matrix, implemented with the counting and weighting stages."""

from collections.abc import Iterable

import numpy as np

from ngram2vec.api import stages
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import MAX_WINDOW, Contexts
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, validate_integer


def preprocess(text: str) -> tuple[Array, dict[str, int], dict[int, str]]:
    """Tokenize a text and assign ids to its words in order of first occurrence.

    Parameters
    ----------
    text : str
        The text. It is lowercased and split at whitespace and before each full stop.

    Returns
    -------
    corpus : ndarray of int64
        The word id of each token.
    word_to_id : dict
        The id of each word.
    id_to_word : dict
        The word of each id.

    Examples
    --------
    >>> corpus, word_to_id, id_to_word = ngram2vec.textbook.preprocess("You say goodbye and I say hello.")
    >>> corpus.tolist(), word_to_id["say"], id_to_word[6]
    ([0, 1, 2, 3, 4, 1, 5, 6], 1, '.')
    """
    words = text.lower().replace(".", " .").split()
    id_to_word = dict(enumerate(dict.fromkeys(words)))
    word_to_id = {word: index for index, word in id_to_word.items()}
    return np.array([word_to_id[word] for word in words], np.int64), word_to_id, id_to_word


def create_co_matrix(corpus: Iterable[int], vocab_size: int, window_size: int = 1) -> Array:
    """Count the co-occurrences of word ids in a symmetric window.

    Parameters
    ----------
    corpus : iterable of int
        The word id of each token.
    vocab_size : int
        The number of word ids.
    window_size : int, default 1
        The number of context tokens on each side of a token.

    Returns
    -------
    ndarray of int64 of shape (vocab_size, vocab_size)
        Entry (i, j) is the number of times that id j occurs in the window of id i.

    Raises
    ------
    DataError
        If an id is outside ``range(vocab_size)``.
    UsageError
        If `window_size` is out of range.

    Examples
    --------
    >>> ngram2vec.textbook.create_co_matrix([0, 1, 0, 2], 3).tolist()
    [[0, 2, 1], [2, 0, 0], [1, 0, 0]]
    """
    validate_integer("window_size", window_size, 1, MAX_WINDOW)
    ids = [int(index) for index in corpus]
    if ids and not 0 <= min(ids) <= max(ids) < vocab_size:
        raise DataError(f"the ids in corpus range from {min(ids)} to {max(ids)}, but vocab_size is {vocab_size}")
    dense = np.zeros((vocab_size, vocab_size), np.int64)
    if len(ids) > 1:
        counts = stages.count_corpus(
            [list(map(str, ids))], Vocab.from_words(_make_numeric_labels(vocab_size)), Contexts(win=window_size)
        )
        dense[np.ix_(list(map(int, counts.words)), list(map(int, counts.contexts)))] = counts.matrix.toarray()
    return dense


def ppmi(C: Array, verbose: bool = False) -> Array:  # noqa: N803 (the textbook's name)
    """Compute the positive pointwise mutual information of a count matrix, in log base 2.

    Parameters
    ----------
    C : array_like of shape (row_count, column_count)
        The co-occurrence counts.
    verbose : bool, default False
        Print the number of positive entries.

    Returns
    -------
    ndarray of float32 with the shape of `C`
        ``max(log2(C[i, j] * C.sum() / (C[i].sum() * C[:, j].sum())), 0)``, or 0 where the count is 0.

    Raises
    ------
    DataError
        If a count is negative or not finite.

    Examples
    --------
    >>> ngram2vec.textbook.ppmi(np.array([[2, 0], [0, 2]])).round(3).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    row_count, column_count = np.shape(C)
    counts = LabelledMatrix.from_scipy(C, _make_numeric_labels(row_count), _make_numeric_labels(column_count))
    weights = stages.ppmi(counts)
    if verbose:
        print(f"PPMI is positive in {weights.nnz} of {counts.nnz} nonzero entries")
    return np.asarray(weights.matrix.toarray() / np.log(2), np.float32)


def _make_numeric_labels(count: int) -> list[str]:
    return list(map(str, range(count)))
