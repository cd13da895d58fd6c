"""Scoring the vectors of every combination of options."""

from collections.abc import Iterator, Sequence
from typing import Any

from ngram2vec.analysis import sweep
from ngram2vec.api.keywords import split_corpus_options
from ngram2vec.corpus.corpus import Corpus, CorpusLike
from ngram2vec.pipeline.workspace import open_workspace
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.resources import Resources


def sweep_settings(
    corpus: CorpusLike,
    output_dir: PathLike,
    similarity: Sequence[PathLike] = (),
    analogy: Sequence[PathLike] = (),
    *,
    all_known: bool = False,
    force: bool = False,
    resources: Resources | None = None,
    **options: Any,
) -> Iterator[dict[str, Any]]:
    """Score the vectors of every combination of options, as ``ngram2vec sweep`` does.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable
        The text.
    output_dir : path
        Where the finished steps and the table are kept, so that a second call resumes.
    similarity, analogy : sequence of path
        The test sets.
    all_known : bool, default False
        Score only the analogy questions whose answer is known too.
    force : bool, default False
        Replace files in `output_dir` that no run of ngram2vec wrote.
    resources : Resources, optional
        The thread count, memory budget and temporary directory.
    **options
        The options of `embed`, except `bootstrap` and `prior`. An option that varies is a list.

    Yields
    ------
    dict
        The values of the options that may vary, and each test set's coverage, scores and intervals.

    Raises
    ------
    UsageError
        If there is no test set, or a list is given for an option that cannot vary.
    DataError
        If the corpus or a test set is malformed.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("pairs.txt").write_text("ship boat 9\\nking queen 8\\nship king 1\\n")
    >>> [row["win"] for row in ngram2vec.sweep_settings("corpus.txt", "runs", ["pairs.txt"], dim=8, win=[2, 5])]
    [2, 5]
    """
    corpus_options, options = split_corpus_options(options)
    if name := next(filter(options.get, ("bootstrap", "prior")), None):
        raise UsageError(f"\0--{name} is not an option of a sweep")
    resources = (resources or Resources()).with_device(options.pop("device", None))
    trials = sweep.build_trials(options)
    tasks = sweep.read_tasks(similarity, analogy, all_known, resources.device)
    with open_workspace(output_dir, resources, force) as workspace:
        yield from sweep.run_trials(Corpus.of(corpus, **corpus_options), trials, tasks, workspace)
