"""The context space of `change --model`: given vectors, restricted to the words of the corpus."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.analysis.query_cleaning import QueryCleaner
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.corpus import Corpus, CorpusLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log

MIN_COVERAGE = 0.2  # With vectors for a smaller fraction of the tokens, the model is of another language or spelling.


class PretrainedModel(NamedTuple):
    vectors: Vectors
    phrases: Sequence[str] = ()  # The phrases that the model joined, with spaces between their words.

    def open_corpus(self, source: CorpusLike, **settings: Any) -> Corpus:
        """Return `source` with the model's cleaning and, unless it is a `Corpus`, the model's choice of lemmas."""
        corpus, has_lemmas = Corpus.of(source, **settings), self.vectors.origin.settings.get("token") == "lemma"
        if has_lemmas and "token" not in settings and not isinstance(source, Corpus):
            corpus = corpus.select_lemmas()
        cleaner = self.vectors.origin.clean
        return Corpus.of(corpus, clean=True, numbers=cleaner.numbers) if isinstance(cleaner, QueryCleaner) else corpus

    def select_vocab(self, vocab: Vocab, min_count: int) -> Vocab:
        """Return the entries of `vocab` that have a vector or reach `min_count`, and log the coverage of its tokens."""
        assert vocab.counts is not None
        ids, has_vector = vocab.table.find(self.vectors.vocab.spans), np.zeros(len(vocab), bool)
        has_vector[ids[ids >= 0]] = True
        coverage = vocab.counts[has_vector].sum() / vocab.counts.sum()
        summary = f"has vectors for {coverage:.1%} of the tokens of the corpus"
        if coverage < MIN_COVERAGE:
            missing = ", ".join(map(repr, vocab.take(np.flatnonzero(~has_vector)[:3])))
            raise DataError(f"\0--model {summary}, and none for {missing}; check its language, or add \0--clean")
        log.info(f"the model {summary}")
        return vocab.take(has_vector | (vocab.counts >= min_count))
