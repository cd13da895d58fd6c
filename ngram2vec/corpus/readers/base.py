"""The `Reader` interface: converts one type of corpus to lines of UTF-8 text, and maps the lines to documents."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ngram2vec.corpus.documents import Documents
from ngram2vec.corpus.options import ReadingOptions
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.corpus.readers.metadata import MetadataTable


class Reader(ABC):
    name: str  # the name used in messages
    options: ReadingOptions
    path: str | None = None  # the path as given by the user
    paths: tuple[str, ...] = ()  # files that any worker can reopen; empty for a pipe or Python objects
    is_one_shot = False
    has_line_documents = False  # whether each line is a document, so that document indices need no pass
    is_tokenized = False  # whether the input is already split into tokens
    document_count: int | None = None  # set by the last complete pass, unless documents are lines
    unit_field: str | None = None  # a field that groups dependent documents, such as the lines of one of many files
    library_bytes = 0  # the memory overhead of the parser library
    metadata: MetadataTable | None = None

    @abstractmethod
    def iter_sources(self, resources: Resources) -> Iterator[Source]:
        """Yield the sources of the text in corpus order."""

    @abstractmethod
    def read_documents(self, fields: Collection[str], resources: Resources) -> Documents:
        """Return the document boundaries and the values of `fields`. May require a pass over the corpus."""

    @abstractmethod
    def make_rereadable(self, fields: Collection[str], resources: Resources) -> Reader:
        """Return a stored copy of a one-shot reader that supports several passes and retains `fields`."""

    @abstractmethod
    def iter_content(self) -> Iterator[Any]:
        """Yield buffers that identify the content of a copy from `make_rereadable`, for hashing."""

    def get_field_names(self) -> list[str]:
        """Return the metadata fields that distinguish documents. A one-shot file must be made rereadable first."""
        return []

    def describe_records(self) -> dict[str, Any]:
        """Return how records are parsed, as JSON-serializable data. A pipe is not consumed, so it may give nothing.

        The keys are `text_field`, `fields` (the type of each field) and those of the format, such as `separator`.
        """
        return {}

    @functools.cached_property
    def notices(self) -> dict[str, str]:
        """The warnings logged so far, by topic."""
        return {}

    def warn_once(self, topic: str, message: str) -> None:
        """Log `message` as a warning, unless an earlier file or pass has logged one about `topic`."""
        if topic not in self.notices:
            self.notices[topic] = message
            log.warning(message)

    def warn_each(self, messages: Iterable[str]) -> None:
        for message in messages:
            self.warn_once(message, message)

    def get_size(self) -> int | None:
        """Return the size of the text in bytes, or None if it is unknown without a pass."""
        return None

    def get_settings(self) -> dict[str, object]:
        """Return everything that determines the documents other than file contents. It is stored in record.json."""
        settings = ReadingOptions.from_mapping(self.options.to_dict()).to_dict()
        if self.metadata:
            return settings | {"metadata": self.metadata.compute_digest()}
        return {name: value for name, value in settings.items() if name not in ("metadata", "join")}

    def split_partitions(self, count: int) -> list[Reader]:
        """Return about `count` readers that are independent of the working directory. Requires `paths`."""
        raise NotImplementedError
