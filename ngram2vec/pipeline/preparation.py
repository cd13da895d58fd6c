"""Preparation of a corpus for a stage: the memory of its reader, and the phrases that it joins."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.corpus.corpus import Corpus, CorpusLike
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.corpus.cleaning.words import clean_phrases
lazy from ngram2vec.corpus.phrases import MAX_PHRASE_BYTES, PhraseJoiner
lazy from ngram2vec.counting.options import PhraseOptions
lazy from ngram2vec.counting.phrases import find_phrases
lazy from ngram2vec.formats.phrase_lists import read_phrases

type PhraseRows = list[tuple[str, int, float]]  # phrase, count, score


def prepare_corpus(corpus: CorpusLike, resources: Resources | None) -> tuple[Corpus, Resources]:
    """Return the corpus for a stage that reads it once, and the resources that its reader leaves."""
    corpus = Corpus.of(corpus)
    resources = reserve_reader_memory(corpus, resources or Resources())
    if resources.backend.is_distributed and corpus.reader.paths:
        corpus.plan.complete(corpus.reader, resources)
    return add_phrases(corpus, resources), resources


def reserve_reader_memory(corpus: Corpus, resources: Resources) -> Resources:
    size = corpus.reader.library_bytes
    return resources.reserve(size, f"the reader of {corpus.name}") if size else resources


def detect_phrases(corpus: Corpus, resources: Resources) -> PhraseRows:
    return find_phrases(corpus, PhraseOptions(), resources).to_rows()


def add_phrases(
    corpus: Corpus,
    resources: Resources,
    query_phrases: Sequence[str] = (),
    detect: Callable[[Corpus, Resources], Sequence[tuple[str, ...] | tuple[str, int, float]]] = detect_phrases,
) -> Corpus:
    """Return `corpus`, set to join `query_phrases`, then those of --phrase_list, then those that `detect` finds."""
    options = corpus.options
    if corpus.phrases or not (options.joins_phrases or query_phrases):
        return corpus
    phrases = [*_validate_phrases(list(query_phrases), "the words"), *read_listed_phrases(corpus)]
    if options.phrases:
        corpus = corpus.make_rereadable(resources)
        corpus = corpus if resources.backend.is_distributed else corpus.cache_clean_text(resources)
        phrases += [row[0] for row in detect(corpus, resources)]
    return attach_phrases(corpus, phrases)


def read_listed_phrases(corpus: Corpus) -> list[str]:
    """Return the phrases of --phrase_list, cleaned with the corpus's options."""
    if not (path := corpus.options.phrase_list):
        return []
    phrases = read_phrases(path)
    return _validate_phrases(clean_phrases(phrases, corpus.options.numbers) if corpus.options.clean else phrases, path)


def attach_phrases(corpus: Corpus, phrases: Sequence[str]) -> Corpus:
    ngrams = dict.fromkeys(NGRAM_SEPARATOR.join(phrase.split()) for phrase in phrases)
    return replace(corpus, phrases=PhraseJoiner(Vocab.from_words(ngrams)))


def _validate_phrases(phrases: list[str], source: PathLike) -> list[str]:
    """Return those of two or more words."""
    if too_long := next((phrase for phrase in phrases if len(phrase.encode()) > MAX_PHRASE_BYTES), None):
        raise DataError(f"{source}: {too_long!r:.60} is longer than the limit of {MAX_PHRASE_BYTES} bytes for a phrase")
    multiword_phrases = [phrase for phrase in phrases if len(phrase.split()) > 1]
    if phrases and not multiword_phrases:
        raise DataError(f"{source}: no line has a phrase; put spaces between the words of each")
    return multiword_phrases
