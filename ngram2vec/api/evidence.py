"""The Python API of `ngram2vec collocates` and `ngram2vec examples`."""

import os
from collections.abc import Sequence
from typing import Any

from ngram2vec.analysis.evidence.options import CollocateOptions, ExampleOptions
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.corpus.corpus import Corpus, CorpusLike
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.options import to_string_list
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.analysis.evidence import collocates, examples


def find_collocates(
    source: CorpusLike | LabelledMatrix,
    words: str | Sequence[str],
    *,
    words_vocab: PathLike | None = None,
    contexts_vocab: PathLike | None = None,
    resources: Resources | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Rank the words that occur near each of `words`, as `ngram2vec collocates` does.

    Parameters
    ----------
    source : path, Corpus, data frame, iterable of documents, or LabelledMatrix
        A corpus, or unweighted counts, or the path of either.
    words : str or sequence of str
        Words, phrases, or patterns such as "terror*".
    words_vocab, contexts_vocab : str or path-like, optional
        The vocabularies of a counts file. By default they are looked up in its directory.
    resources : Resources, optional
        The thread count, memory budget and temporary directory.
    **settings
        The options under Other Parameters, and those of `Corpus.of`.
        Only `min_count`, `sort` and `top` apply to counts.

    Returns
    -------
    list of dict
        One row per pair, with the keys `word`, `collocate`, `count`, `expected`, `pmi`, `log_likelihood` and
        `log_dice`. With `by`, `group` follows `word`.

    Other Parameters
    ----------------
    win : int, default 5
        The window size, in tokens on each side.
    min_count : int, default 5
        The minimum count of a word in the corpus, and of a pair.
    sort : {"log_dice", "log_likelihood", "pmi", "count"}, default "log_dice"
        The measure by which collocates are ranked.
    top : int, default 20
        The number of collocates per word.
    by : str, optional
        List the collocates separately for each value of this field, with the marginals of that group.
    step : float, optional
        Bin the numbers or years of `by` by this width.

    Raises
    ------
    UsageError
        If an option is unknown or invalid, or applies to a corpus while `source` is counts.
    DataError
        If none of `words` is in the vocabulary, or if the counts are weighted.

    Examples
    --------
    >>> rows = ngram2vec.find_collocates(["the old ship", "an old ship"], "ship", win=1, min_count=1)
    >>> [(row["collocate"], row["count"]) for row in rows]
    [('old', 2)]
    """
    options, resources = CollocateOptions.from_mapping(settings), resources or Resources()
    corpus_settings = CollocateOptions.exclude_fields(settings)
    words = to_string_list(words)
    path = (
        collocates.find_counts_path(source)
        if isinstance(source, (str, os.PathLike)) and "format" not in corpus_settings
        else None
    )
    if isinstance(source, LabelledMatrix):
        collocates.check_counts_options(settings)
        return collocates.find_in_counts(source, "the matrix", words, options, resources)
    if path or words_vocab or contexts_vocab:
        collocates.check_counts_options(settings)
        return collocates.find_in_counts_file(
            path or str(source), words_vocab, contexts_vocab, words, options, resources
        )
    return collocates.find_in_corpus(Corpus.of(source, **corpus_settings), words, options, resources)


def find_examples(
    corpus: CorpusLike, word: str, *, resources: Resources | None = None, **settings: Any
) -> list[dict[str, Any]]:
    """Return evenly spaced passages that contain `word`, as `ngram2vec examples` does.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable of documents
        The corpus to search.
    word : str
        A word, a phrase, or a pattern such as "terror*".
    resources : Resources, optional
        The thread count, memory budget and temporary directory.
    **settings
        The options under Other Parameters, and those of `Corpus.of`.

    Returns
    -------
    list of dict
        One row per passage, in corpus order, with the keys `document`, each of `fields`, `line` for records and files
        of a directory, and `passage`. With `kwic`, `left`, `match` and `right` replace `passage`.

    Other Parameters
    ----------------
    near : str, optional
        Require this word or phrase within `win` tokens of the match.
    win : int, default 5
        The maximum distance of `near`, in tokens.
    top : int, default 20
        The number of passages.
    width : int, default 12
        The number of tokens to show on each side.
    kwic : bool, default False
        Split each passage into its left context, the match and its right context.
    sort : {"left", "right"}, optional
        With `kwic`, sort the passages by that context, starting with the word next to the match.
    fields : str or sequence of str, optional
        The fields to include. By default, all.

    Raises
    ------
    UsageError
        If an option is unknown or invalid. `phrases` and `phrase_list` are rejected, because a phrase is matched as is.
    DataError
        If there is no match.

    Examples
    --------
    >>> rows = ngram2vec.find_examples(["We saw the old Ship, at last."], "ship", clean=True, width=1)
    >>> rows[0]["passage"]
    'old Ship, at'
    """
    opened = Corpus.of(corpus, **ExampleOptions.exclude_fields(settings))
    options = ExampleOptions.from_mapping(settings)
    return examples.find_examples(opened, word, options, resources or Resources())
