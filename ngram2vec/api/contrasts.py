"""The Python API of `ngram2vec keywords` and `ngram2vec axis`."""

from collections.abc import Sequence
from typing import Any

from ngram2vec.analysis.contrasts.options import AxisOptions, KeywordOptions
from ngram2vec.corpus.corpus import Corpus, CorpusLike
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import to_string_list
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.analysis.contrasts import axis, keywords
lazy from ngram2vec.analysis.contrasts.semantic_axis import SemanticAxis
lazy from ngram2vec.api.model import Model, open_pretrained_model
lazy from ngram2vec.core.vectors import Vectors


def find_keywords(
    corpus: CorpusLike, *, words: str | Sequence[str] | None = None, resources: Resources | None = None, **settings: Any
) -> list[dict[str, Any]]:
    """Compare each word's frequency in each group with that in the other groups, as `ngram2vec keywords` does.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable of documents
        The corpus.
    words : str or sequence of str, optional
        Words, phrases, or patterns such as "terror*", whose matches are summed. By default, all that reach `min_count`.
    resources : Resources, optional
        The thread count, memory budget and temporary directory.
    **settings
        The options under Other Parameters, and those of `Corpus.of`.

    Returns
    -------
    list of dict
        One row per word and group, with the keys `word`, `group`, `count`, `per_million`, `log_ratio`, `low`, `high`,
        `p`, `q` and `log_likelihood`. Each group's keywords come first. With `words`, the rows are in their order, and
        add `per_million_low` and `per_million_high`. A value that cannot be estimated is None.

    Other Parameters
    ----------------
    by : str
        The field whose values are the groups.
    step : float, optional
        Bin the numbers or years of `by` by this width.
    groups : str or sequence, optional
        Compare only these values of `by`, in this order.
    unit : str, optional
        The field whose values are the sampling units, or "document". Inferred by default.
    permutations : int, default 199
        The number of random assignments of units to groups.
    seed : int, default 0
        The seed of the permutations.
    min_count : int, default 50
        Without `words`, test the words that occur at least this often in all groups together.
    top : int, optional
        Without `words`, return only this many rows per group.

    Raises
    ------
    UsageError
        If `by` is missing, or an option is unknown or invalid.
    DataError
        If there are fewer than two groups, a group has too few units, the unit is ambiguous, or no word can be tested.
    BudgetError
        If the memory budget is insufficient.

    Examples
    --------
    >>> rows = ngram2vec.find_keywords("speeches.csv", by="year", step=20, words="ship*")
    >>> [(row["word"], row["group"]) for row in rows]
    [('ship*', '1980'), ('ship*', '2000')]
    """
    options = KeywordOptions.from_mapping(settings)
    if words is not None and options.top:
        raise UsageError("\0--top selects among all words, so it cannot be combined with \0--words")
    opened = Corpus.of(corpus, **KeywordOptions.exclude_fields(settings))
    return keywords.find_keywords(opened, None if words is None else _to_list(words), options, resources or Resources())


def score_axis(
    model: Model | Vectors | PathLike,
    corpus: CorpusLike | None = None,
    *,
    positive: str | Sequence[str],
    negative: str | Sequence[str],
    words: str | Sequence[str] | None = None,
    resources: Resources | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Score words, documents or groups between two lists of words, as `ngram2vec axis` does.

    Parameters
    ----------
    model : Model, Vectors or path
        A model, its directory, or dense vectors.
    corpus : path, Corpus, data frame or iterable of documents, optional
        The text whose documents, or with `by` whose groups, are scored. It gets the model's cleaning, and the phrases
        of a `Model` or a directory. Without it, words are scored.
    positive, negative : str or sequence of str
        The words, phrases or patterns of each pole. Those that the model lacks are logged as a warning.
    words : str or sequence of str, optional
        The words, phrases or patterns to score. With `by`, their contexts in each group are scored.
    resources : Resources, optional
        The thread count, memory budget and temporary directory.
    **settings
        The options under Other Parameters, and those of `Corpus.of`.

    Returns
    -------
    list of dict
        Rows with `word`, `document` or `group`, then `count` if there is a corpus, and `score`, `low` and `high`. Words
        and documents are in descending order of score, and have bounds only if the model has replicates. A group is
        also compared with the rest, in `difference`, `difference_low`, `difference_high`, `p` and `q`.

    Other Parameters
    ----------------
    by : str, optional
        The field whose values are the groups.
    step : float, optional
        Bin the numbers or years of `by` by this width.
    groups : str or sequence, optional
        Compare only these values of `by`, in this order.
    unit : str, optional
        The field whose values are the sampling units, or "document". Inferred by default.
    permutations : int, default 199
        The number of random assignments of units to groups.
    seed : int, default 0
        The seed of the permutations.
    top : int, optional
        Return only this many of the highest, and of the lowest, words or documents.
    win : int, default 5
        With `by` and `words`, the window size in tokens on each side.

    Raises
    ------
    UsageError
        If an option is unknown or invalid, or does not apply to what is scored, or if the vectors are sparse.
    DataError
        If the model has no word of a pole, the poles are equal, or the groups cannot be compared.
    BudgetError
        If the memory budget is insufficient.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["ship", "boat", "king"], [[1, 0], [3, 4], [0, 2]])
    >>> rows = ngram2vec.score_axis(vectors, positive="ship", negative="king")
    >>> [(row["word"], round(row["score"], 2)) for row in rows]
    [('ship', 0.71), ('boat', -0.14), ('king', -0.71)]
    """
    options, resources = AxisOptions.from_mapping(settings), resources or Resources()
    corpus_settings, queries = AxisOptions.exclude_fields(settings), None if words is None else _to_list(words)
    if corpus is None and (names := ["by"] if options.by else list(corpus_settings)):
        raise UsageError(f"\0--{names[0]}|{names[0]} requires a corpus")
    if corpus is not None and queries is not None and not options.by:
        raise UsageError("\0--words with a corpus scores contexts by group, so it requires \0--by")
    if options.by and options.top:
        raise UsageError("\0--top selects words or documents, so it cannot be combined with \0--by")
    pretrained = open_pretrained_model(model, resources)
    semantic_axis = SemanticAxis.from_words(_to_list(positive), _to_list(negative), pretrained.vectors)
    axis_model = axis.AxisModel(semantic_axis, pretrained.vectors, dict.fromkeys(pretrained.phrases))
    resources = resources.account_allocated(pretrained.vectors.nbytes)
    if corpus is None:
        return axis.score_words(axis_model, queries, options, resources)
    opened = pretrained.open_corpus(corpus, **corpus_settings)
    if options.by:
        return axis.score_groups(axis_model, opened, queries, options, resources)
    return axis.score_documents(axis_model, opened, options, resources)


def _to_list(words: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys(to_string_list(words)))
