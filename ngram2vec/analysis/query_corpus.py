"""Preparation of a corpus for queries that may be phrases, patterns, or phrases that contain patterns."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from ngram2vec.analysis import patterns, query_cleaning
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.pipeline import preparation
from ngram2vec.pipeline.preprocessing import PreparedCorpus, preprocess_corpus
from ngram2vec.pipeline.workspace import Workspace
from ngram2vec.runtime.resources import Resources

PHRASE_BYTES = 800  # One phrase as a string, a vocabulary label and a hash table entry, with their copies.


def prepare_query_corpus(
    corpus: Corpus,
    labels: Sequence[str],
    resources: Resources,
    fields: Collection[str] = (),
    model_phrases: Collection[str] = (),
) -> PreparedCorpus:
    """Clean `corpus`, and join the phrases among `labels` and then `model_phrases`. A copied pipe keeps `fields`."""
    # Phrases are joined afterwards, because the patterns in a query phrase are expanded in the cleaned text.
    prepared = preprocess_corpus(
        Corpus.of(corpus, phrases=False, phrase_list=None), Workspace(None, resources, is_quiet=True), fields
    )
    corpus, resources = replace(prepared.corpus, options=corpus.options), prepared.resources
    phrases = query_cleaning.select_phrases([label for label in labels if label not in model_phrases])
    phrases = [*_expand_phrases(phrases, corpus, resources), *model_phrases]
    return replace(prepared, corpus=preparation.add_phrases(corpus, resources, phrases))


def _expand_phrases(phrases: list[str], corpus: Corpus, resources: Resources) -> list[str]:
    """Replace each phrase that contains patterns with all combinations of their matches."""
    alternatives = patterns.list_alternatives(phrases, corpus, resources)
    phrase_count = sum(math.prod(map(len, tokens)) for tokens in alternatives)
    resources.check_memory(PHRASE_BYTES * phrase_count, f"{phrase_count:,} phrases")
    return [" ".join(combination) for tokens in alternatives for combination in itertools.product(*tokens)]
