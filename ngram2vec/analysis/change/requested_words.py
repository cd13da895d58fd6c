"""The words, phrases and patterns of `change --words`. Each match of a pattern is tested as a word of its own."""

import itertools
import math
from collections.abc import Sequence

from ngram2vec.analysis import patterns
from ngram2vec.analysis.query_cleaning import join_phrase
from ngram2vec.core.lookup import WILDCARD
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

MAX_PHRASE_CANDIDATES = 10_000


def expand_phrase_patterns(phrases: Sequence[str], corpus: Corpus, resources: Resources) -> dict[str, list[str]]:
    """Return the candidate phrases of each of `phrases`: every combination of the matches of its tokens."""
    expansions, candidates = patterns.expand_in_corpus(phrases, corpus, resources), {}
    for phrase in phrases:
        alternatives = [expansions.get(token, [token]) for token in phrase.split()]
        if (count := math.prod(map(len, alternatives))) > MAX_PHRASE_CANDIDATES:
            raise DataError(f"{phrase!r} expands to {count:,} phrases, above the limit of {MAX_PHRASE_CANDIDATES:,}")
        candidates[phrase] = list(map(" ".join, itertools.product(*alternatives)))
    return candidates


def expand_labels(labels: Sequence[str], phrase_candidates: dict[str, list[str]], vocab: Vocab) -> list[str]:
    """Replace each pattern in `labels` with its matches in `vocab`. A pattern without a match is kept."""
    expanded: list[str] = []
    for label in labels:
        if label in phrase_candidates and WILDCARD in label:
            expanded += [phrase for phrase in phrase_candidates[label] if join_phrase(phrase) in vocab] or [label]
        else:
            expanded += patterns.expand_in_vocab([label], vocab)
    return list({join_phrase(label): label for label in expanded}.values())
