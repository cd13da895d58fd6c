"""Context extraction for --feature dependency: the contexts of a word are its head and its dependents.

The contexts follow Levy and Goldberg (2014).
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.csr import CooEntries
from ngram2vec.core.vocab import LabelSizes, Vocab
from ngram2vec.corpus.cleaning.words import clean_strings
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.extractor import ContextExtractor, TokenChunk
from ngram2vec.corpus.readers.conllu import ConlluReader
from ngram2vec.formats import scanner
from ngram2vec.formats.lines import CORPUS, LINE_END, Lines
from ngram2vec.kernels import windows
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.resources import Resources

SENTENCE_LAYOUT = CORPUS._replace(boundary=LINE_END)
WORD, HEAD, RELATION, FIELDS_PER_TOKEN = 0, 1, 2, 3  # the token layout of `ConlluReader.to_tree_reader`
PREPOSITIONAL_RELATIONS = "obl", "nmod", "obl:arg", "obl:agent", "obl:mod"
COLLAPSED_PREFIX, INVERSE_SUFFIX = b"prep_", b"-1"
RELATION_BYTES = 20
RELATIONS_PER_WORD = 20  # an estimate of the distinct relations of one word


class Arcs(NamedTuple):
    """Two consecutive pairs per dependency arc: (head, dependent), then (dependent, head)."""

    word_ids: Array  # vocabulary ids
    context_word_ids: Array
    contexts: Spans
    sentence_indices: Array


@dataclass(frozen=True, eq=False)
class DependencyExtractor(ContextExtractor):
    """An extractor whose streams alternate row and column ids, and whose `ngram_ids` has one row per pair."""

    # Maps a context label to its column.
    context_table: strings.StringTable = field(default_factory=strings.StringTable)
    column_word_ids: Array = field(default_factory=lambda: np.empty(0, np.int32))

    has_windows = False

    @classmethod
    def from_corpus(cls, corpus: Corpus, vocab: Vocab, options: Contexts, resources: Resources) -> ContextExtractor:
        """Build the extractor, with one pass over `corpus` to collect the context labels."""
        cls.check_corpus(corpus)
        extractor = super().from_corpus(corpus.make_rereadable(resources), vocab, options, resources)
        assert isinstance(extractor, DependencyExtractor)
        word_ids = extractor.column_word_ids
        for arcs in extractor._scan_arcs(lambda arcs: arcs, resources):
            ids = extractor.context_table.add(arcs.contexts)
            word_ids = strings.grow_array(word_ids, len(extractor.context_table))
            word_ids[ids] = arcs.context_word_ids
            resources.check_memory(
                vocab.nbytes + extractor.context_table.peak_bytes,
                f"the first {len(extractor.context_table):,} contexts",
            )
        return replace(
            extractor,
            column_labels=extractor.context_table.labels,
            column_word_ids=word_ids[: len(extractor.context_table)],
        )

    @classmethod
    def check_corpus(cls, corpus: Corpus) -> None:
        if not isinstance(corpus.reader, ConlluReader):
            raise UsageError(f"\0--feature dependency requires CoNLL-U input, but {corpus.name} has another format")
        if corpus.options.joins_phrases:
            raise UsageError("\0--feature dependency uses the parser's tokens and does not support phrases")

    @classmethod
    def estimate_label_sizes(
        cls, corpus: Corpus, vocab_sizes: LabelSizes, resources: Resources
    ) -> tuple[LabelSizes, LabelSizes]:
        text_bytes = vocab_sizes.text_bytes + RELATION_BYTES * vocab_sizes.label_count
        return vocab_sizes, LabelSizes(RELATIONS_PER_WORD * vocab_sizes.label_count, RELATIONS_PER_WORD * text_bytes)

    def split_corpus(self, count: int) -> list[Corpus]:
        """Split the corpus unless sampling is random: a random key depends on the number of preceding pairs."""
        return replace(self.corpus, clean_copy=None).split_partitions(1 if self.options.is_stochastic else count)

    def get_column_keep_probabilities(self) -> Array:
        return (
            np.ones(len(self.column_word_ids))
            if self.keep_probabilities is None
            else self.keep_probabilities[self.column_word_ids]
        )

    def get_max_pairs(self, max_line_length: int) -> int:
        return 1

    def extract_pairs(self, chunk: TokenChunk) -> CooEntries:
        rows, columns = chunk.ngram_ids[chunk.start : chunk.stop].T
        return CooEntries(rows.copy(), columns.copy())

    def iter_streams(self, resources: Resources) -> Iterator[Array]:
        def encode_arcs(arcs: Arcs) -> Array:
            pairs = np.column_stack([arcs.word_ids, self.context_table.find(arcs.contexts)]).ravel()
            sentence_ends = 2 * (np.flatnonzero(np.diff(arcs.sentence_indices, append=-1)) + 1)
            return np.insert(pairs, sentence_ends, windows.LINE_END)[None]

        return self._scan_arcs(encode_arcs, resources)

    def iter_chunks(self, resources: Resources, streams: Iterable[Array] | None = None) -> Iterator[TokenChunk]:
        pair_offset, column_probabilities = 0, self.get_column_keep_probabilities()
        for (stream,) in self.iter_streams(resources) if streams is None else streams:
            pairs = stream[stream != windows.LINE_END].reshape(-1, 2)
            if self.options.has_random_subsampling and self.keep_probabilities is not None:
                random_keys = np.empty(len(pairs), np.int32)
                windows.generate_random_keys(pairs[:, 0].copy(), self.options.seed, pair_offset, random_keys)
                windows.subsample_ngrams(pairs, 0, self.keep_probabilities, random_keys)
                windows.subsample_ngrams(pairs, 1, column_probabilities, random_keys)
                pair_offset, pairs = pair_offset + len(pairs), pairs[(pairs >= 0).all(axis=1)]
            yield TokenChunk(pairs, 0, len(pairs), 0)

    def _scan_arcs[Result](self, function: Callable[[Arcs], Result], resources: Resources) -> Iterator[Result]:
        assert isinstance(self.corpus.reader, ConlluReader)
        sources = self.corpus.reader.to_tree_reader().iter_sources(resources)
        return scanner.scan_sources(
            sources, SENTENCE_LAYOUT, lambda lines: function(self._extract_arcs(lines)), resources
        )

    def _extract_arcs(self, lines: Lines) -> Arcs:
        words, head_numbers, relations = (
            strings.select_spans(lines.tokens, np.arange(offset, len(lines.tokens.starts), FIELDS_PER_TOKEN))
            for offset in (WORD, HEAD, RELATION)
        )
        if self.corpus.options.clean:  # a token that splits into several words is not in `vocab` and has no pairs
            words = strings.encode_strings(
                clean_strings(strings.decode_spans(words), self.corpus.options.numbers, is_segmented=True)
            )
        sentences = np.repeat(np.arange(len(lines)), lines.field_counts // FIELDS_PER_TOKEN)
        heads = lines.parse_numbers(head_numbers).astype(np.int64) - 1
        heads = np.where(heads < 0, -1, heads + lines.line_starts[sentences] // FIELDS_PER_TOKEN)
        heads, relations = _collapse_prepositions(words, heads, relations)
        ids = self.vocab.table.find(words)
        dependents = np.flatnonzero((heads >= 0) & (ids >= 0) & (ids[heads] >= 0))
        pairs = np.column_stack([ids[heads[dependents]], ids[dependents]])
        context_ids, dependents = pairs[:, ::-1].ravel(), np.repeat(dependents, 2)
        suffixes = strings.select_spans(strings.from_bytes([b"", INVERSE_SUFFIX]), np.arange(len(context_ids)) % 2)
        relations = strings.add_prefix(b"/", strings.select_spans(relations, dependents))
        contexts = strings.join_elementwise(strings.select_spans(self.vocab.spans, context_ids), relations, suffixes)
        return Arcs(pairs.ravel(), context_ids, contexts, sentences[dependents])


def _collapse_prepositions(words: Spans, heads: Array, relations: Spans) -> tuple[Array, Spans]:
    """Return `heads` and `relations` with prepositions collapsed.

    The arc of a preposition is removed. The arc from its object to the modified word is labelled as in `prep_with`.
    """

    def has_relation(*names: str) -> Array:
        return strings.StringTable.from_spans(strings.encode_strings(names)).find(relations) >= 0

    # In Universal Dependencies a preposition depends on its object; in Stanford Dependencies it is the head.
    cases = np.flatnonzero(has_relation("case") & (heads >= 0) & has_relation(*PREPOSITIONAL_RELATIONS)[heads])
    objects = np.flatnonzero(has_relation("pobj") & (heads >= 0) & has_relation("prep")[heads])
    prepositions = np.concatenate([cases, heads[objects]])
    nouns, first_indices = np.unique(np.concatenate([heads[cases], objects]), return_index=True)
    names = strings.encode_strings(
        map(str.lower, strings.decode_spans(strings.select_spans(words, prepositions[first_indices])))
    )
    relation_indices, heads = np.arange(len(heads)), heads.copy()
    relation_indices[nouns] = len(heads) + np.arange(len(nouns))
    heads[objects] = heads[heads[objects]]
    heads[prepositions] = -1
    return heads, strings.select_spans(
        strings.concatenate_spans([relations, strings.add_prefix(COLLAPSED_PREFIX, names)]), relation_indices
    )


EXTRACTOR = DependencyExtractor
