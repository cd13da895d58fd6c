"""Context extraction for --feature word-text: each document is a row, and its tokens are its contexts."""

from dataclasses import dataclass, field, replace

import numpy as np

from ngram2vec.core.csr import CooEntries
from ngram2vec.core.vocab import LabelSizes, Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.documents import Documents
from ngram2vec.corpus.extractor import ContextExtractor, TokenChunk
from ngram2vec.kernels.text import Spans
from ngram2vec.kernels.windows import LINE_END
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

MAX_DOCUMENTS = 2**31 - 1
ID_BYTES = len(f"#{MAX_DOCUMENTS}")


@dataclass(frozen=True, eq=False)
class DocumentExtractor(ContextExtractor):
    """An extractor whose row ids are document indices."""

    documents: Documents = field(default_factory=Documents)

    has_vocab_rows = has_windows = False

    @classmethod
    def from_corpus(cls, corpus: Corpus, vocab: Vocab, options: Contexts, resources: Resources) -> ContextExtractor:
        corpus, documents = corpus.read_documents((), resources)
        extractor = super().from_corpus(corpus, vocab, options, resources)
        assert isinstance(extractor, DocumentExtractor)
        return replace(extractor, documents=documents)

    @classmethod
    def estimate_label_sizes(
        cls, corpus: Corpus, vocab_sizes: LabelSizes, resources: Resources
    ) -> tuple[LabelSizes, LabelSizes]:
        line_count = 0 if corpus.reader.is_one_shot else corpus.measure_size(resources).line_count
        return LabelSizes(line_count, line_count * ID_BYTES), vocab_sizes

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.documents.nbytes

    def get_max_pairs(self, max_line_length: int) -> int:
        return 1

    def extract_pairs(self, chunk: TokenChunk) -> CooEntries:
        tokens = chunk.tokens
        lines = chunk.first_line + np.cumsum(tokens == LINE_END)
        rows = self.documents.find_by_line(lines[tokens >= 0])
        if rows.max(initial=0) >= MAX_DOCUMENTS:
            raise DataError(f"\0--feature word-text supports at most {MAX_DOCUMENTS:,} documents; split the corpus")
        return CooEntries(rows.astype(np.int32), tokens[tokens >= 0])

    def get_row_labels(self, rows: Array) -> Spans:
        return self.documents.get_labels(rows, self.corpus.options.id)

    def get_row_keep_probabilities(self, row_count: int) -> Array:
        return np.ones(row_count)


EXTRACTOR = DocumentExtractor
