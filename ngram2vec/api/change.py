"""The Python API of `ngram2vec change`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ngram2vec.analysis.change import measurement
from ngram2vec.analysis.change.options import MAX_GROUPS, ChangeOptions
from ngram2vec.api.model import Model, open_pretrained_model
from ngram2vec.core.vectors import Vectors
from ngram2vec.corpus.corpus import Corpus, CorpusLike
from ngram2vec.corpus.options import CorpusOptions
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.resources import Resources


def measure_change(
    *corpora: CorpusLike | Mapping[Any, CorpusLike],
    words: Sequence[str] | None = None,
    model: Model | Vectors | PathLike | None = None,
    resources: Resources | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Test each word for a difference in its contexts between groups of documents, as `ngram2vec change` does.

    Parameters
    ----------
    *corpora : path, Corpus, data frame, iterable of documents, or mapping
        One corpus together with `by`, or one corpus per group, or a single mapping from group names to corpora.
    words : sequence of str, optional
        The words, phrases or patterns such as "terror*" to test. By default, all words that reach `min_count`.
    model : Model, Vectors or path-like, optional
        A model or dense vectors to use instead of training on the corpora, which are then cleaned as its corpus was.
    resources : Resources, optional
        The thread count, memory budget and temporary directory.
    **settings
        The options under Other Parameters, and those of `Corpus.of`.

    Returns
    -------
    list of dict
        One row per word, most significant first, with the keys `word`, `change`, `low`, `high`, `p`, `q`, `count_G`
        for each group G, and `p_extrapolated`. With more than two groups, `words` or `top` adds `change_G`, `low_G`
        and `high_G`. `reference` adds them too, and the key `reference`. `neighbours` adds `neighbours_G` and
        `contexts_G`. A value that cannot be estimated is None.

    Other Parameters
    ----------------
    by : str, optional
        The field whose values are the groups.
    step : float, optional
        Bin the numbers or years of `by` by this width.
    groups : str or sequence, optional
        Compare only these values of `by`, in this order.
    reference : str or number, optional
        Compare each group with this one.
    control : str or sequence of str, optional
        The fields to adjust for. A number or a date enters as a trend, and any other field as categories.
    unit : str, optional
        The field whose values are the sampling units, or "document". Inferred by default.
    min_count : int, default 50
        Test the words that occur at least this often in each of two groups.
    permutations : int, default 999
        The number of random assignments of units to groups.
    neighbours : int, default 0
        The number of neighbours, and of distinctive contexts, to list per group.
    top : int, optional
        Return only this many rows.
    win : int, default 5
        The window size, in tokens on each side.
    seed : int, default 0
        The seed of the permutations and of the sampling of occurrences.

    Raises
    ------
    UsageError
        If an option is unknown or invalid, or if the corpora are cleaned differently.
    DataError
        If there are fewer than two groups, a group has too few units, the unit is ambiguous, a control is collinear
        with the groups, `model` lacks most of the tokens, or no word can be tested.
    BudgetError
        If the memory budget is insufficient.

    Examples
    --------
    >>> (row,) = ngram2vec.measure_change("speeches.csv", by="year", step=20, words=["ship"])
    >>> list(row)
    ['word', 'change', 'low', 'high', 'p', 'q', 'count_1980', 'count_2000', 'p_extrapolated']
    """
    options = ChangeOptions.from_mapping(settings)
    corpus_settings = ChangeOptions.exclude_fields(settings)
    if unknown := sorted(corpus_settings.keys() - CorpusOptions.get_options().keys()):
        raise UsageError(f"measure_change has no parameter {unknown[0]!r}")
    corpora_by_name = corpora[0] if len(corpora) == 1 and isinstance(corpora[0], Mapping) else {}
    sources = list(corpora_by_name.values() or corpora)
    if not (1 if options.by else 2) <= len(sources) <= MAX_GROUPS:
        raise UsageError(f"give from 2 to {MAX_GROUPS} corpora, or specify the grouping field with \0--by")
    resources = resources or Resources()
    if pretrained := None if model is None else open_pretrained_model(model, resources):
        resources = resources.account_allocated(pretrained.vectors.nbytes)
    open_corpus = pretrained.open_corpus if pretrained else Corpus.of
    opened = [open_corpus(source, **corpus_settings) for source in sources]
    if len({(corpus.options.clean, corpus.options.numbers, corpus.options.unwrap) for corpus in opened}) > 1:
        raise UsageError(
            "the corpora must have the same cleaning options, or differences in spelling would count as change"
        )
    names = list(map(str, corpora_by_name)) or _derive_group_names(opened)
    return measurement.measure_change(opened, names, words, options, resources, pretrained)


def _derive_group_names(corpora: list[Corpus]) -> list[str]:
    """Return the file stems if they are distinct, else the paths, else the numbers from 1."""
    paths = [corpus.reader.path or "" for corpus in corpora]
    for names in ([Path(path).name.partition(".")[0] for path in paths], paths):
        if all(names) and len(set(names)) == len(names):
            return names
    return [str(number) for number in range(1, len(paths) + 1)]
