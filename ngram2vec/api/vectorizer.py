"""A scikit-learn transformer from texts to mean word vectors."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from ngram2vec.analysis.query_cleaning import QueryCleaner
from ngram2vec.analysis.text_vectors import IndependentTexts, compute_mean_vectors
from ngram2vec.api.files import load_vectors
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.readers import fields
from ngram2vec.pipeline import preparation
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.errors import UsageError, import_extra
from ngram2vec.runtime.resources import Resources

sklearn_base: Any = import_extra("sklearn.base", "Vectorizer", "run `pip install scikit-learn`")


class VectorizerModel(NamedTuple):
    words: Vocab
    unit_vectors: Array
    corpus_options: dict[str, Any]  # keyword arguments of `Corpus.of`
    phrases: list[str]


class Vectorizer(sklearn_base.TransformerMixin, sklearn_base.BaseEstimator):  # type: ignore[misc]
    """Transform each text into the mean of its words' unit vectors, or into zeros if no word is known.

    A row depends only on its own text and on the model. Nothing is learned from the texts, so `fit` is optional.

    Parameters
    ----------
    model : Vectors or path
        Dense vectors, or a path that `load_vectors` reads. Phrases are joined as in its corpus.
    clean : bool, optional
        Whether to clean the texts. By default they are cleaned if the model's corpus was.
    jobs : int, optional
        The number of threads. None and -1 use all CPUs, -2 all but one, and so on.

    Attributes
    ----------
    model_ : VectorizerModel
        The vocabulary, unit vectors and preprocessing options loaded by `fit`.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["old", "ship"], np.eye(2))
    >>> ngram2vec.Vectorizer(vectors).fit_transform(["old ship", "unknown"]).tolist()
    [[0.5, 0.5], [0.0, 0.0]]
    """

    def __init__(self, model: Vectors | PathLike, *, clean: bool | None = None, jobs: int | None = None) -> None:
        self.model, self.clean, self.jobs = model, clean, jobs

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Load the model.

        Parameters
        ----------
        X, y : optional
            Ignored.

        Returns
        -------
        Vectorizer
            This instance.

        Raises
        ------
        UsageError
            If the vectors are sparse.
        """
        self.model_ = self._load_model()
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Load the model and transform `X`.

        Parameters
        ----------
        X : iterable or array of shape (text_count,) or (text_count, 1)
            The texts. Each is a string, a list of tokens, or None or NaN if it is missing.
        y : optional
            Ignored.

        Returns
        -------
        ndarray of shape (text_count, dim)
            The mean unit vector of each text.
        """
        return self.fit().transform(X)

    def transform(self, X: Any) -> Array:
        """Compute the mean word vector of each text.

        Parameters
        ----------
        X : iterable or array of shape (text_count,) or (text_count, 1)
            The texts. Each is a string, a list of tokens, or None or NaN if it is missing.

        Returns
        -------
        ndarray of shape (text_count, dim)
            The mean unit vector of each text.

        Raises
        ------
        UsageError
            If `X` is a single string or has several columns.

        Examples
        --------
        >>> vectorizer = ngram2vec.Vectorizer(ngram2vec.Vectors.of(["old", "ship"], np.eye(2)))
        >>> vectorizer.transform([["ship"], None]).tolist()
        [[0.0, 1.0], [0.0, 0.0]]
        """
        model = self._get_model()
        corpus = Corpus.of(map(_fill_missing_text, _get_text_column(X)), **model.corpus_options)
        corpus = IndependentTexts(corpus.reader, corpus.options, vocab=model.words)
        corpus = preparation.attach_phrases(corpus, model.phrases) if model.phrases else corpus
        return compute_mean_vectors(corpus, model.words, model.unit_vectors, Resources(self.jobs))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : optional
            Ignored.

        Returns
        -------
        ndarray of shape (dim,)
            `"vectorizer0"`, `"vectorizer1"` and so on.
        """
        return np.array([f"vectorizer{index}" for index in range(self._get_model().unit_vectors.shape[1])], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.transformer_tags.preserves_dtype = False, []
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _get_model(self) -> VectorizerModel:
        return self.model_ if hasattr(self, "model_") else self._load_model()

    def _load_model(self) -> VectorizerModel:
        vectors = (
            self.model if isinstance(self.model, Vectors) else load_vectors(self.model, resources=Resources(self.jobs))
        )
        if vectors.is_sparse:
            raise UsageError("Vectorizer needs dense vectors, such as those of corpus2vectors")
        is_nonzero, settings = vectors.norms > 0, vectors.origin.settings
        words = vectors.vocab.take(is_nonzero)
        corpus_options: dict[str, Any] = {"clean": bool(vectors.clean) if self.clean is None else self.clean}
        if corpus_options["clean"] and isinstance(vectors.clean, QueryCleaner):
            corpus_options["numbers"] = vectors.clean.numbers
        labels = list(words) if settings.get("phrases") or settings.get("phrase_list") else []
        phrases = [label.replace("_", " ") for label in labels if "_" in label.strip("_")]
        unit_vectors = np.concatenate([normalize_rows(block.load())[block.norms > 0] for block in vectors.blocks])
        return VectorizerModel(words, np.ascontiguousarray(unit_vectors), corpus_options, phrases)


def _get_text_column(texts: Any) -> Iterable[Any]:
    if isinstance(texts, (str, bytes, os.PathLike)):
        raise UsageError("Vectorizer takes an iterable of texts; wrap a single text in a list")
    if len(getattr(texts, "shape", ())) < 2:
        return texts
    if texts.shape[1] != 1:
        raise UsageError(f"Vectorizer takes one column of texts, not {texts.shape[1]}")
    return np.asarray(texts)[:, 0]


def _fill_missing_text(text: Any) -> Any:
    return text if isinstance(text, (str, Iterable)) or fields.to_text(text) else ""
