"""The Python API of `ngram2vec explore`."""

from typing import Any

from ngram2vec.analysis.explorer import builder
from ngram2vec.analysis.explorer.page import Explorer
from ngram2vec.api.model import Model, open_pretrained_model
from ngram2vec.core.vectors import Vectors
from ngram2vec.corpus.corpus import CorpusLike
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.resources import Resources


def build_explorer(
    model: Model | Vectors | PathLike,
    corpus: CorpusLike | None = None,
    *,
    resources: Resources | None = None,
    **settings: Any,
) -> Explorer:
    """Build the self-contained interactive page that `ngram2vec explore` writes.

    Parameters
    ----------
    model : Model, Vectors or path-like
        A model, or dense vectors in any format.
    corpus : path, Corpus, data frame or iterable of documents, optional
        The text for collocates, passages and groups. It gets the model's cleaning and phrases.
    resources : Resources, optional
        The thread count, memory budget and temporary directory.
    **settings
        The options under Other Parameters, and those of `Corpus.of`.

    Returns
    -------
    Explorer
        The page. A notebook displays it, and its `save` writes it.

    Other Parameters
    ----------------
    title : str, default "Word explorer"
        The title of the page.
    max_words : int, default 20000
        Include only this many of the most frequent words.
    passages : int, default 3
        The number of passages per word. With 0, the page has no text of the corpus.
    fields : str or sequence of str, optional
        The fields to show with a passage; by default all.
    by : str, optional
        The field whose values are the groups.
    step : float, optional
        Bin the numbers or years of `by` by this width.
    groups : str or sequence, optional
        Compare only these values of `by`, in this order.
    unit : str, optional
        The field whose values are the sampling units, or "document". Inferred by default.
    min_count : int, default 50
        The `min_count` of `measure_change` and `find_keywords`.
    seed : int, default 0
        The seed of the permutations and of the sampling of occurrences.

    Raises
    ------
    UsageError
        If an option is unknown or invalid or requires a corpus, or if the vectors are sparse.
    DataError
        If no word of the model occurs in the corpus, or the groups cannot be compared.
    BudgetError
        If the memory budget is insufficient.

    Examples
    --------
    >>> model = ngram2vec.train_model("speeches.csv", dim=8)
    >>> ngram2vec.build_explorer(model, "speeches.csv", by="year", step=10, max_words=100)
    <Explorer of 100 words, with passages>
    """
    resources = resources or Resources()
    return builder.build_page(open_pretrained_model(model, resources), corpus, settings, resources)
