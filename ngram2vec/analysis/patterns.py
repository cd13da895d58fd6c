"""Expansion of word patterns, in which `*` matches any run of characters within one token.

A pattern that is itself a token of the corpus denotes that token only, so every token can be queried. `**` matches
what `*` does, and forces the expansion in that case.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.lookup import WILDCARD
from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.formats.lines import Lines
from ngram2vec.runtime import Array
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

type Expansions = dict[str, list[str]]  # The tokens that each pattern matches, most frequent first.

MAX_REPORTED_MATCHES = 20
MATCH_BYTES = 400  # Per matching token: a counter entry, a list entry and a vocabulary label.


def expand_in_corpus(queries: Iterable[str], corpus: Corpus, resources: Resources) -> Expansions:
    """Expand the patterns among the space-separated tokens of `queries`, in one pass over `corpus`.

    Only matching tokens are kept in memory. Without a pattern, the corpus is not read.
    """
    counters: dict[str, Counter[str]] = {
        token: Counter() for query in queries for token in query.split() if WILDCARD in token
    }
    if not counters:
        return {}

    def count_matches(lines: Lines) -> dict[str, dict[str, int]]:
        table = strings.StringTable()
        counts = np.bincount(table.add(lines.tokens))
        vocab = Vocab(table.labels)
        return {
            pattern: dict(zip(vocab.take(ids), counts[ids].tolist(), strict=True))
            for pattern in counters
            for ids in [find_matches(pattern, vocab)]
        }

    for matches in corpus.scan_chunks(count_matches, resources):
        for pattern, counter in counters.items():
            counter.update(matches[pattern])
        match_count = sum(map(len, counters.values()))
        resources.check_memory(MATCH_BYTES * match_count, f"over {match_count:,} words that match a pattern")
    return {
        pattern: _select_matches(pattern, [token for token, _ in counter.most_common()])
        for pattern, counter in counters.items()
    }


def list_alternatives(phrases: Sequence[str], corpus: Corpus, resources: Resources) -> list[list[list[str]]]:
    """Return the accepted tokens at each position of each phrase. A pattern without a match in `corpus` is kept."""
    expansions = expand_in_corpus(phrases, corpus, resources)
    return [[expansions.get(token) or [token] for token in phrase.split()] for phrase in phrases]


def expand_in_vocab(labels: Iterable[str], vocab: Vocab) -> list[str]:
    """Replace each pattern in `labels` with its matches in `vocab`. A pattern without a match is kept."""
    expanded = []
    for label in labels:
        if WILDCARD not in label:
            expanded.append(label)
            continue
        ids = find_matches(label, vocab)
        # A wildcard does not span the tokens of an n-gram.
        ids = ids[vocab.orders[ids] == label.count(NGRAM_SEPARATOR) + 1]
        expanded += _select_matches(label, list(vocab.take(ids))) or [label]
    return list(dict.fromkeys(expanded))


def find_matches(pattern: str, vocab: Vocab) -> Array:
    """Return the ascending ids of the labels of `vocab` that match `pattern`."""
    prefix, *infixes, suffix = map(re.escape, pattern.split(WILDCARD))
    # Atomic groups take the first occurrence of each infix, which rules out exponential backtracking.
    regex = re.compile(f"\n({prefix}{''.join(f'(?>.*?{infix})' for infix in infixes)}.*{suffix})(?=\n)")
    ids = [np.empty(0, np.int64)]
    for start, chunk in vocab.iter_chunks():
        if matches := regex.findall("\n" + strings.to_lines(chunk.spans)):
            ids.append(start + chunk.get_indices(matches))
    return np.concatenate(ids)


def _select_matches(pattern: str, matches: Collection[str]) -> list[str]:
    """Return the tokens that `pattern` denotes, and log them."""
    if pattern in matches:
        if len(matches) > 1:
            forced = pattern.replace(WILDCARD, 2 * WILDCARD, 1)
            log.warning(f"{pattern!r} is itself a word here, so it is not expanded; to expand it, write {forced!r}")
        return [pattern]
    selected = list(matches)
    if selected:
        listed = ", ".join(selected[:MAX_REPORTED_MATCHES])
        omitted_count = len(selected) - MAX_REPORTED_MATCHES
        log.info(f"{pattern!r} matches {listed}" + (f" and {omitted_count:,} more" if omitted_count > 0 else ""))
    return selected
