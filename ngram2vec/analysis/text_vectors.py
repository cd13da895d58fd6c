"""Document vectors, each the mean of the unit vectors of the document's words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.kernels.products import add_known_rows
from ngram2vec.runtime import Array
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.corpus.cleaning.stream import clean_blocks

MIN_KNOWN_FRACTION = 0.5  # With fewer known tokens, the texts were probably not preprocessed as the corpus was.


@dataclass(frozen=True, kw_only=True)
class IndependentTexts(Corpus):
    """A corpus in which the tokens of each document depend only on that document and on a model's `vocab`."""

    vocab: Vocab

    def iter_blocks(self, resources: Resources) -> Iterator[bytes]:
        if self.phrases:
            return super().iter_blocks(resources)
        return clean_blocks(
            self.reader.iter_sources(resources),
            self.options.numbers,
            False,
            resources,
            self.vocab,
            unwrap=self.options.unwrap,
            mark_breaks=True,
            warn=self._warn_once,
        )


def compute_mean_vectors(corpus: Corpus, words: Vocab, unit_vectors: Array, resources: Resources) -> Array:
    """Return the mean vector of each record of `corpus`. `unit_vectors` has one row per entry of `words`."""
    corpus, documents = corpus.read_documents((), resources)
    document_count = corpus.reader.document_count or 0
    sums, counts = sum_word_vectors(corpus, words, unit_vectors, documents.find_by_line, document_count, resources)
    sums /= np.maximum(counts, 1).astype(np.float32)[:, None]
    return sums


def sum_word_vectors(
    corpus: Corpus,
    words: Vocab,
    vectors: Array,
    find_documents: Callable[[Array], Array],
    document_count: int,
    resources: Resources,
) -> tuple[Array, Array]:
    """Return the sum of the `vectors` of each document's known tokens, and the number of those tokens.

    `find_documents` maps line indices to document indices, and is non-decreasing.
    """
    word_table = words.table
    # The last line of the text is empty and unterminated, and may map to an extra document index.
    sums, counts = np.zeros((document_count + 1, vectors.shape[1]), np.float32), np.zeros(document_count + 1, np.int64)

    def iter_chunks() -> Iterator[tuple[Array, Array, Array]]:
        line = 0
        for ids, starts in corpus.scan_chunks(
            lambda lines: (word_table.find(lines.tokens), lines.line_starts), resources
        ):
            yield ids, starts, find_documents(np.arange(line, line + len(starts) - 1))
            line += len(starts) - 2

    def sum_chunk(chunk: tuple[Array, Array, Array]) -> tuple[slice, Array, Array, int]:
        ids, starts, document_indices = chunk
        span = slice(document_indices[0], document_indices[-1] + 1)
        chunk_sums, chunk_counts = np.zeros_like(sums[span]), np.zeros_like(counts[span])
        add_known_rows(vectors, ids, starts, document_indices - span.start, chunk_sums, chunk_counts)
        return span, chunk_sums, chunk_counts, len(ids)

    token_count = 0
    for span, chunk_sums, chunk_counts, chunk_token_count in (
        resources.threads.map(sum_chunk, iter_chunks()) if document_count else ()
    ):
        sums[span] += chunk_sums
        counts[span] += chunk_counts
        token_count += chunk_token_count
    if counts.sum() < MIN_KNOWN_FRACTION * token_count:
        remedy = "" if corpus.options.clean else "; for raw text, give clean=True"
        log.warning(f"only {counts.sum():,} of {token_count:,} tokens have a vector{remedy}")
    return sums[:document_count], counts[:document_count]
