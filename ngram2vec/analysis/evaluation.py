"""Evaluation of vectors on word similarity and analogy test sets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ngram2vec.analysis.options import AnalogyOptions
from ngram2vec.core.lookup import WILDCARD
from ngram2vec.core.search import SearchQueries, find_top_k
from ngram2vec.core.strings import fold_case
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import Vectors
from ngram2vec.formats.analogy_sets import AnalogySet, read_analogies
from ngram2vec.formats.similarity_sets import SimilaritySet, read_similarities
from ngram2vec.formats.tables import ColumnSelection
from ngram2vec.runtime import Array, PathLike, inputs

RESAMPLE_COUNT = 1000

type Interval = tuple[float, float]


@dataclass(frozen=True)
class SimilarityScore:
    """The result of `evaluate_similarity`.

    Attributes
    ----------
    task : str
        The name of the test set.
    seen : int
        The number of pairs of which both words have a vector.
    total : int
        The number of pairs in the test set.
    spearman : float or None
        Spearman's correlation over the seen pairs. None if fewer than two were seen, or if either variable is constant.
    columns : tuple of str
        The columns that were read, if the file offered a choice.
    scores : dict
        `spearman`, by name.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["a", "b", "c"], [[1, 0], [1, 1], [0, 1]])
    >>> from pathlib import Path
    >>> _ = Path("pairs.txt").write_text("a b 7\\na c 1\\na unknown 5\\n")
    >>> score = ngram2vec.evaluate_similarity(vectors, "pairs.txt")
    >>> score.seen, score.total, score.scores
    (2, 3, {'spearman': 1.0})
    """

    task: str
    seen: int
    total: int
    spearman: float | None
    _ranks: Array = field(repr=False, compare=False)
    columns: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @property
    def scores(self) -> dict[str, float | None]:
        return {"spearman": self.spearman}

    def intervals(self) -> dict[str, Interval | None]:
        """Compute the 95% percentile interval of the score from 1,000 bootstrap samples of the seen pairs.

        Returns
        -------
        dict
            `(low, high)` under the key "spearman", or None if the score is undefined.
        """
        generator = np.random.default_rng(0)
        resamples = range(RESAMPLE_COUNT if self.spearman is not None else 0)
        samples = (self._ranks[:, generator.integers(self.seen, size=self.seen)] for _ in resamples)
        return {"spearman": _compute_percentile_interval(map(_compute_spearman, samples))}


@dataclass(frozen=True)
class AnalogyScore:
    """The result of `evaluate_analogies`.

    Attributes
    ----------
    task : str
        The name of the test set or section.
    seen : int
        The number of questions that were scored.
    total : int
        The number of questions in the test set.
    add, mul : float or None
        The accuracy of 3CosAdd and of 3CosMul over the seen questions. None if none was seen.
    sections : tuple of AnalogyScore
        The score of each named section.
    columns : tuple of str
        The columns that were read, if the file offered a choice.
    scores : dict
        `add` and `mul`, by name.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["man", "king", "woman", "queen"], [[1, 0], [1, 1], [-1, 0], [-1, 1]])
    >>> from pathlib import Path
    >>> _ = Path("questions.txt").write_text(": royalty\\nman king woman queen\\n")
    >>> score = ngram2vec.evaluate_analogies(vectors, "questions.txt")
    >>> score.sections[0].task, score.intervals()["add"]
    ('royalty', (1.0, 1.0))
    """

    task: str
    seen: int
    total: int
    add: float | None
    mul: float | None
    sections: tuple[AnalogyScore, ...] = ()
    columns: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @property
    def scores(self) -> dict[str, float | None]:
        return {"add": self.add, "mul": self.mul}

    def intervals(self) -> dict[str, Interval | None]:
        """Compute the 95% percentile intervals of the accuracies from 1,000 bootstrap samples of the seen questions.

        Returns
        -------
        dict
            `(low, high)` under the keys "add" and "mul", or None if no question was seen.
        """
        # The number of correct answers in a bootstrap sample is binomial.
        generator = np.random.default_rng(0)
        return {
            name: None
            if score is None
            else _compute_percentile_interval(generator.binomial(self.seen, score, RESAMPLE_COUNT) / self.seen)
            for name, score in self.scores.items()
        }


Score = SimilarityScore | AnalogyScore


def to_record(score: Score) -> dict[str, Any]:
    record: dict[str, Any] = {"task": score.task, "seen": score.seen, "total": score.total, **score.scores}
    record["intervals"] = score.intervals()
    if score.columns:
        record["columns"] = score.columns
    if isinstance(score, AnalogyScore):
        record["sections"] = [to_record(section) for section in score.sections]
    return record


def evaluate_similarity(
    vectors: Vectors, path: PathLike, *, keep_case: bool = False, columns: ColumnSelection | None = None
) -> SimilarityScore:
    """Compute Spearman's correlation between cosines and the gold scores of a word similarity test set.

    Parameters
    ----------
    vectors : Vectors
        The vectors to evaluate. A pair with an unknown word is skipped.
    path : str or path-like
        A table with two words and a score in each row.
    keep_case : bool, default False
        Match test words exactly, instead of lower-casing them.
    columns : str or sequence of str or int, optional
        The columns of the two words and the score, by heading or by 1-based number. Detected by default.

    Returns
    -------
    SimilarityScore

    Raises
    ------
    DataError
        If a row is malformed, or if the columns are ambiguous.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["a", "b", "c"], [[1, 0], [1, 1], [0, 1]])
    >>> from pathlib import Path
    >>> _ = Path("pairs.txt").write_text("a b 7\\na c 1\\n")
    >>> ngram2vec.evaluate_similarity(vectors, "pairs.txt").spearman
    1.0
    """
    return score_similarity(vectors, read_similarities(path, columns), inputs.get_display_name(path), keep_case)


def score_similarity(vectors: Vectors, test_set: SimilaritySet, name: str, keep_case: bool = False) -> SimilarityScore:
    judgements = test_set.judgements
    words = [(word,) for judgement in judgements for word in judgement[:2]]
    ids = _find_spelling_ids(vectors, words, keep_case)[:, 0].reshape(-1, 2)
    is_seen = (ids >= 0).all(axis=1)
    ids, gold = ids[is_seen], np.array([judgement.score for judgement in judgements])[is_seen]
    cosines = np.empty(len(ids))
    batch_size = vectors.compute_query_batch_size(1)
    for start in range(0, len(ids), batch_size):
        rows = normalize_rows(vectors.get_rows(ids[start : start + batch_size].ravel()).astype(np.float64))
        cosines[start : start + batch_size] = (rows[0::2] * rows[1::2]).sum(axis=1)
    ranks = np.stack([np.unique(values, return_inverse=True)[1] for values in (cosines.round(12), gold)])
    return SimilarityScore(name, len(ids), len(judgements), _compute_spearman(ranks), ranks, tuple(test_set.columns))


def evaluate_analogies(
    vectors: Vectors,
    path: PathLike,
    *,
    all_known: bool = False,
    keep_case: bool = False,
    device: str = AnalogyOptions.device,
    columns: ColumnSelection | None = None,
) -> AnalogyScore:
    """Compute the accuracy of 3CosAdd and 3CosMul on analogy questions `a a* b b*`.

    Parameters
    ----------
    vectors : Vectors
        The vectors to evaluate. A question is skipped unless a, a* and b are known.
    path : str or path-like
        A table with four words in each row, or with pairs as in BATS.
    all_known : bool, default False
        Also skip the questions whose answer b* is unknown, as gensim does.
    keep_case : bool, default False
        Match test words exactly, instead of lower-casing them.
    device : {"cpu", "cuda"}, default "cpu"
        The device of the search. "cuda" requires CuPy.
    columns : str or sequence of str or int, optional
        The columns of the words, by heading or by 1-based number. Detected by default.

    Returns
    -------
    AnalogyScore

    Raises
    ------
    DataError
        If a row is malformed, or if the columns are ambiguous.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["man", "king", "woman", "queen"], [[1, 0], [1, 1], [-1, 0], [-1, 1]])
    >>> from pathlib import Path
    >>> _ = Path("questions.txt").write_text("man king woman queen\\n")
    >>> ngram2vec.evaluate_analogies(vectors, "questions.txt").scores
    {'add': 1.0, 'mul': 1.0}
    """
    test_set = read_analogies(path, columns)
    return score_analogies(vectors, test_set, inputs.get_display_name(path), all_known, keep_case, device)


def score_analogies(
    vectors: Vectors,
    test_set: AnalogySet,
    name: str,
    all_known: bool,
    keep_case: bool = False,
    device: str = AnalogyOptions.device,
) -> AnalogyScore:
    questions = test_set.questions
    query_ids = _find_spelling_ids(
        vectors, [(word,) for question in questions for word in question.query_words], keep_case
    )
    query_ids = query_ids.reshape(len(questions), 3, -1)
    answers = _find_spelling_ids(vectors, [question.answers for question in questions], keep_case)
    is_seen = (query_ids[:, :, 0] >= 0).all(axis=1)
    if all_known:
        is_seen &= answers[:, 0] >= 0
    is_correct = np.zeros((2, len(questions)), bool)
    if is_seen.any():
        is_correct[:, is_seen] = _grade_analogies(vectors, query_ids[is_seen], answers[is_seen], device)

    def score_subset(task: str, is_included: Array, sections: Sequence[AnalogyScore] = ()) -> AnalogyScore:
        seen = int(np.count_nonzero(is_seen & is_included))
        add, mul = (float(correct[is_included].sum() / seen) if seen else None for correct in is_correct)
        return AnalogyScore(task, seen, int(is_included.sum()), add, mul, tuple(sections))

    section_names = {
        section_name: index
        for index, section_name in enumerate(dict.fromkeys(question.section for question in questions))
    }
    section_indices = np.array([section_names[question.section] for question in questions])
    sections = [
        score_subset(section_name, section_indices == index)
        for section_name, index in section_names.items()
        if section_name
    ]
    return replace(score_subset(name, np.ones(len(questions), bool), sections), columns=tuple(test_set.columns))


def _grade_analogies(vectors: Vectors, query_ids: Array, answers: Array, device: str) -> list[Array]:
    """Return whether each question is answered correctly by 3CosAdd, and by 3CosMul."""
    words, terms = np.unique(query_ids[:, :, 0].ravel(), return_inverse=True)
    queries = SearchQueries(
        normalize_rows(vectors.get_rows(words)), terms.reshape(-1, 3), query_ids.reshape(len(query_ids), -1)
    )
    resources, is_unigram = vectors.resources.account_allocated(vectors.nbytes), vectors.vocab.orders == 1
    results = find_top_k(vectors.blocks, queries, 1, is_unigram, resources.with_device(device))
    return [((best.ids == answers) & (answers >= 0)).any(axis=1) for best in results]


def _find_spelling_ids(vectors: Vectors, items: Sequence[tuple[str, ...]], keep_case: bool) -> Array:
    """Return a row per item with the ids of the labels that match any of its words, best match first, padded with -1.

    The capitalization of a test set is arbitrary, so its words are lower-cased unless `keep_case` is set.
    """
    item_indices = {item: item_index for item_index, item in enumerate(dict.fromkeys(items))}
    words = [word if keep_case else fold_case(word) for item in item_indices for word in item]
    if vectors.clean:  # Query cleaning rejects a wildcard, but in a test set such a word is merely unknown.
        words = ["" if WILDCARD in word else word for word in words]
    spellings = iter(vectors.find_spellings(words, keep_case))
    id_lists = [[index for _ in item for index in next(spellings)] for item in item_indices]
    table = np.full((len(id_lists), max(1, *map(len, id_lists))), -1)
    for row, ids in zip(table, id_lists, strict=True):
        row[: len(ids)] = ids
    return table[[item_indices[item] for item in items]]


def _compute_spearman(ranks: Array) -> float | None:
    """Return Spearman's correlation of two rows of dense ranks, or None if either is constant."""
    centred = []
    for row in ranks:
        ties = np.bincount(row)
        centred.append((np.cumsum(ties) - ties / 2)[row] - len(row) / 2)
    norm_product = np.sqrt((centred[0] @ centred[0]) * (centred[1] @ centred[1]))
    return float(centred[0] @ centred[1] / norm_product) if norm_product > 0 else None


def _compute_percentile_interval(samples: Iterable[float | None]) -> Interval | None:
    defined = [sample for sample in samples if sample is not None]
    return (float(np.percentile(defined, 2.5)), float(np.percentile(defined, 97.5))) if defined else None
