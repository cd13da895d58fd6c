"""Normalization of query words with the cleaning options of their corpus, and their lookup in a vocabulary."""

from collections.abc import Sequence

from ngram2vec.formats import record
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.options import to_string_list
from ngram2vec.runtime.report import log
lazy from ngram2vec.analysis.queries import UnknownWordError, format_missing_word
lazy from ngram2vec.core.lookup import WILDCARD
lazy from ngram2vec.core.vocab import Vocab
lazy from ngram2vec.corpus.cleaning.characters import normalize_text
lazy from ngram2vec.corpus.cleaning.words import clean_strings
lazy from ngram2vec.corpus.corpus import Corpus
lazy from ngram2vec.runtime import Array


class QueryCleaner:
    def __init__(self, numbers: str) -> None:
        self.numbers = numbers

    @classmethod
    def from_path(cls, path: PathLike) -> QueryCleaner | None:
        """Return the cleaner of the model directory that is or contains `path`, or None if it records no cleaning."""
        numbers = (record.read_cleaning_options(path) or {}).get("numbers")
        return cls(numbers) if numbers else None

    def __call__(self, texts: Sequence[str]) -> list[str]:
        """Clean each text. A pattern is refused, since cleaning would strip its wildcard and yield another word."""
        if pattern := next((text for text in texts if WILDCARD in text), None):
            remedy = "list the words instead"
            raise UnknownWordError(
                f"{pattern!r} is a pattern, which only examples, collocates, change, keywords and axis expand; {remedy}"
            )
        return clean_strings(texts, self.numbers)

    def clean_patterns(self, texts: Sequence[str]) -> list[str]:
        """Clean each text. A token with a wildcard has its characters normalized, and is not split or stripped."""
        plain_texts = iter(self([text for text in texts if WILDCARD not in text]))
        return [self._clean_pattern(text) if WILDCARD in text else next(plain_texts) for text in texts]

    def _clean_pattern(self, text: str) -> str:
        tokens = (normalize_text(token) if WILDCARD in token else self([token])[0] for token in text.split())
        return " ".join(filter(None, tokens))


def normalize_queries(words: Sequence[str], corpus: Corpus, *, allow_patterns: bool = False) -> list[str]:
    """Return the distinct `words`, cleaned as `corpus` is, with single spaces between the tokens of a phrase."""
    cleaned = queries = to_string_list(words)
    if corpus.options.clean and queries:
        cleaner = QueryCleaner(corpus.options.numbers)
        cleaned = cleaner.clean_patterns(queries) if allow_patterns else cleaner(queries)
    labels = [" ".join(form.split()) for form in cleaned]
    if "" in labels:
        raise UsageError(f"{queries[labels.index('')]!r} contains no word")
    return list(dict.fromkeys(labels))


def select_phrases(labels: Sequence[str]) -> list[str]:
    phrases = [label for label in labels if " " in label]
    for phrase in phrases:
        log.info(f"{phrase!r} is joined into one token, so its words are counted without it")
    return phrases


def join_phrase(label: str) -> str:
    return label.replace(" ", "_")


def find_query_ids(vocab: Vocab, labels: Sequence[str], min_count: int | None) -> Array:
    """Return the id of each label. A missing label gets -1 and a warning; if all are missing, raise DataError."""
    ids = vocab.get_indices(map(join_phrase, labels))
    missing = (ids < 0).nonzero()[0].tolist()
    if labels and not missing:
        return ids
    cause = "does not occur" if min_count == 1 else f"occurs fewer than {min_count} times"
    cause = cause if min_count else "is not in the vocabulary"
    messages = [format_missing_word(labels[index], vocab, cause) for index in missing]
    if len(messages) == len(labels):
        raise DataError(messages[0] if messages else "no word was given")
    for message in messages:
        log.warning(message)
    return ids
