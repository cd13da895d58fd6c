"""Parsing and answering of nearest-neighbour queries: a word, a phrase, or a sum such as `king - man + woman`."""

import difflib
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from ngram2vec.analysis.options import QueryOptions
from ngram2vec.core import strings
from ngram2vec.core.replicates import compute_stability
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import ScoredLabels, Vectors, WordQuery
from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log

# Each item is a label and its score. With replicates, its interval and its fraction of the replicates follow.
Answer = Sequence[tuple[Any, ...]]

OPERATORS = ("+", "-")
MAX_SPELLING_CANDIDATES = 200_000  # Only the most frequent labels are suggested.
MIN_SPELLING_SIMILARITY = 0.7
QUERY_BATCH_SIZE = 256


class UnknownWordError(DataError):
    pass


def split_arguments(arguments: Sequence[str]) -> list[str]:
    """Return one query per argument. A lone + or - joins the adjacent arguments, so that a sum needs no quotes."""
    queries: list[str] = []
    for index, argument in enumerate(arguments):
        if index and (argument in OPERATORS or arguments[index - 1] in OPERATORS):
            queries[-1] += f" {argument}"
        else:
            queries.append(argument)
    return queries


def parse_query(query: str, vectors: Vectors, allow_unknown: bool = False) -> WordQuery:
    """Return the labels to add and the labels to subtract. A phrase resolves to its n-gram, or else to its words.

    An unknown word raises `UnknownWordError`, or is returned unchanged if `allow_unknown` is set.
    """
    if query in vectors:
        return [query], []
    terms: dict[str, list[str]] = {"+": [], "-": []}
    sign, phrase = "+", []
    for token in [*query.split(), "+"]:
        if token not in OPERATORS:
            phrase.append(token)
            continue
        ngram = _find_label(NGRAM_SEPARATOR.join(phrase), vectors) if phrase else None
        words = phrase if ngram or not vectors.clean else vectors.clean([" ".join(phrase)])[0].split() or phrase
        terms[sign] += [ngram] if ngram else [_resolve_word(word, vectors, allow_unknown) for word in words]
        if not ngram and len(words) > 1:
            log.warning(
                f"{' '.join(phrase)!r} is not a label, so the query is the sum of its words, {' + '.join(words)}"
            )
        elif len(phrase) > 1:
            log.info(f"{' '.join(phrase)!r} is the label {ngram or words[0]}")
        sign, phrase = token, []
    if not any(terms.values()):
        raise UnknownWordError(f"{query!r} contains no word")
    return terms["+"], terms["-"]


def _find_label(word: str, vectors: Vectors) -> str | None:
    (index,) = vectors.resolve_indices([word])
    return vectors.vocab[index] if index >= 0 else None


def _resolve_word(word: str, vectors: Vectors, allow_unknown: bool) -> str:
    if label := _find_label(word, vectors):
        return label
    if allow_unknown:
        return word
    raise UnknownWordError(format_missing_word(word, vectors.vocab, "is not in the vocabulary"))


def format_missing_word(word: str, vocab: Vocab, cause: str) -> str:
    suggestions = ", ".join(find_close_spellings(word.lower(), vocab.take(slice(MAX_SPELLING_CANDIDATES))))
    return f"{word!r} {cause}" + (f"; close spellings: {suggestions}" if suggestions else "")


def find_close_spellings(word: str, vocab: Vocab) -> list[str]:
    """Return up to 5 labels that resemble `word`. difflib is slow, so labels are prefiltered by UTF-8 lead bytes."""
    packed, in_word = strings.pack_spans(vocab.spans), np.zeros(256, bool)
    in_word[list(word.encode(errors="replace"))] = True
    text = packed.data[: packed.ends[-1]]
    is_lead_byte = (text & 0xC0) != 0x80
    lengths, common = (np.add.reduceat(mask, packed.starts) for mask in (is_lead_byte, is_lead_byte & in_word[text]))
    may_match = 2 * np.minimum(common, len(word)) / (lengths + len(word)) >= MIN_SPELLING_SIMILARITY
    return difflib.get_close_matches(word, list(vocab.take(may_match)), 5, MIN_SPELLING_SIMILARITY)


def answer_queries(
    queries: Sequence[str], vectors: Vectors, options: QueryOptions
) -> Iterator[tuple[str, Answer | UnknownWordError]]:
    """Yield each query with its neighbours, its strongest contexts or its error. Queries are searched in batches."""
    batch_size = min(vectors.compute_query_batch_size(options.return_num), QUERY_BATCH_SIZE)
    for start in range(0, len(queries), batch_size):
        batch = queries[start : start + batch_size]
        parsed = [_try_parse_query(query, vectors, options) for query in batch]
        word_queries = [terms for terms in parsed if not isinstance(terms, UnknownWordError)]
        results = _answer_batch(word_queries, vectors, options)
        for query, terms in zip(batch, parsed, strict=True):
            yield query, terms if isinstance(terms, UnknownWordError) else next(results)


def _answer_batch(
    word_queries: list[WordQuery], vectors: Vectors, options: QueryOptions
) -> Iterator[Answer | UnknownWordError]:
    if options.contexts:
        return (vectors.strongest_contexts(added[0], options.return_num) for added, _ in word_queries)
    are_known = [
        not options.guess or all(word in vectors for word in added + subtracted) for added, subtracted in word_queries
    ]
    known = iter(_find_neighbours(list(compress(word_queries, are_known)), vectors, options))
    return (
        next(known) if is_known else _find_inferred_neighbours(terms, vectors, options)
        for terms, is_known in zip(word_queries, are_known, strict=True)
    )


def _find_neighbours(word_queries: list[WordQuery], vectors: Vectors, options: QueryOptions) -> Sequence[Answer]:
    nearest = vectors.find_most_similar(word_queries, options.return_num, options.ngram)
    if not (vectors.replicates and word_queries):
        return nearest
    return [
        [(*scored, *statistics) for scored, *statistics in zip(answer, *stability, strict=True)]
        for answer, stability in zip(
            nearest, compute_stability(vectors, word_queries, nearest, options.ngram), strict=True
        )
    ]


def _find_inferred_neighbours(
    terms: WordQuery, vectors: Vectors, options: QueryOptions
) -> ScoredLabels | UnknownWordError:
    def resolve_term(word: str) -> str | Array:
        if word in vectors:
            return word
        vector = normalize_rows(vectors.infer_each([word]))[0]
        log.warning(f"{word!r} is not in the vocabulary, so its vector is inferred from its spelling")
        return vector

    try:
        added, subtracted = (list(map(resolve_term, words)) for words in terms)
    except KeyError as error:
        return UnknownWordError(f"{error} is not in the vocabulary, and no vector can be inferred from its spelling")
    return vectors.most_similar(added, subtracted, options.return_num, options.ngram)


def _try_parse_query(query: str, vectors: Vectors, options: QueryOptions) -> WordQuery | UnknownWordError:
    try:
        added, subtracted = parse_query(query, vectors, options.guess and not options.contexts)
    except UnknownWordError as error:
        return error
    if options.contexts and (len(added) != 1 or subtracted):
        return UnknownWordError(f"{query!r} is not a single label, which \0--contexts requires")
    return added, subtracted
