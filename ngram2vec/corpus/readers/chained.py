"""A reader that concatenates several corpora."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ngram2vec.corpus.documents import Documents
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.resources import Resources


class ChainedReader(Reader):
    """The concatenation of rereadable `readers`. Callers obtain documents from each of them separately."""

    has_line_documents = True

    def __init__(self, readers: Sequence[Reader]) -> None:
        self.readers, self.options = readers, readers[0].options
        self.name = " and ".join(reader.name for reader in readers)
        self.is_tokenized = all(reader.is_tokenized for reader in readers)
        self.library_bytes = max(reader.library_bytes for reader in readers)

    def iter_sources(self, resources: Resources) -> Iterator[Source]:
        return itertools.chain.from_iterable(reader.iter_sources(resources) for reader in self.readers)

    def read_documents(self, fields: Collection[str], resources: Resources) -> Documents:
        return Documents()

    def make_rereadable(self, fields: Collection[str], resources: Resources) -> Reader:
        return self

    def iter_content(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(reader.iter_content() for reader in self.readers)
