"""`Corpus`: a sequence of documents, read as lines of tokens, with optional cleaning and phrase joining."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ngram2vec.corpus.documents import Documents
from ngram2vec.corpus.options import CorpusOptions, ReadingOptions
from ngram2vec.corpus.plan import ReadingPlan
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.corpus.readers.files import CorpusFiles, FileRange, FileReader, create_file_reader
from ngram2vec.corpus.readers.selection import FORMATS_BY_OPTION, create_reader
from ngram2vec.corpus.readers.text import TextReader
from ngram2vec.formats import scanner
from ngram2vec.formats.lines import CORPUS, Lines
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.corpus.cleaning.stream import clean_blocks
lazy from ngram2vec.corpus.phrases import PhraseJoiner

type CorpusLike = Corpus | PathLike | Iterable[Any]


class CorpusSize(NamedTuple):
    token_count: int = 0
    line_count: int = 0


ZERO_SIZE = CorpusSize()


@dataclass(frozen=True)
class Corpus:
    """A corpus with the options for reading and tokenizing it. Create one with `Corpus.of`.

    A `Corpus` is needed only to set those options: every stage also accepts a path or an iterable directly.

    Attributes
    ----------
    name : str
        The name of the corpus in messages.
    options : CorpusOptions
        The options given to `Corpus.of`, with defaults for the others.

    Examples
    --------
    >>> corpus = ngram2vec.Corpus.of(["The ship, the sea."], clean=True)
    >>> sorted(ngram2vec.build_vocab(corpus, min_count=1))
    ['sea', 'ship', 'the']
    """

    reader: Reader
    options: CorpusOptions
    clean_copy: Reader | None = None  # reads the cached clean text, which has the same line numbers
    phrases: PhraseJoiner | None = None  # set once the phrases have been detected or loaded
    offset: CorpusSize = ZERO_SIZE  # for a partition, the tokens and lines that precede it
    plan: ReadingPlan = field(default_factory=ReadingPlan)

    @classmethod
    def of(cls, corpus: CorpusLike, encoding: str | None = None, errors: str | None = None, **options: Any) -> Corpus:
        """Create a corpus from a path, a data frame or an iterable of documents.

        Parameters
        ----------
        corpus : path-like, data frame, iterable or Corpus
            A file, a directory, a zip or tar archive, or "-" for stdin; a pandas, Polars or Arrow table; or an
            iterable of strings, token lists or dicts. For an existing `Corpus`, only the cleaning and phrase options
            can be changed.
        encoding : str, optional
            The text encoding of the files; UTF-8 by default.
        errors : {"strict", "replace"}, optional
            Whether invalid text raises an error (the default) or is replaced with U+FFFD.
        **options
            The corpus options of corpus2vocab. Reading: `format`, `text`, `document`, `token`, `name_fields`,
            `where`, `id`, `metadata` and `join`. Cleaning: `clean`, `numbers` and `unwrap`. Phrases: `phrases` and
            `phrase_list`.

        Returns
        -------
        Corpus
            The corpus. Only the start of the first file has been read, to detect the format.

        Raises
        ------
        UsageError
            If `corpus` has an unsupported type, or an option is unknown, invalid or does not apply to the format.
        DataError
            If the format is ambiguous, a path does not match `name_fields`, or `where` excludes every file.
        OSError
            If the path cannot be opened.

        Examples
        --------
        >>> records = [{"year": 1985, "speech": "old ship"}, {"year": 1995, "speech": "new boat"}]
        >>> corpus = ngram2vec.Corpus.of(records, text="speech", where=["year>=1990"])
        >>> sorted(ngram2vec.build_vocab(corpus, min_count=1))
        ['boat', 'new']
        """
        options |= {name: value for name, value in (("encoding", encoding), ("errors", errors)) if value is not None}
        if unknown := sorted(options.keys() - CorpusOptions.get_options().keys()):
            raise UsageError(f"{unknown[0]} is not an option of a corpus")
        if not isinstance(corpus, Corpus):
            corpus_options = CorpusOptions(**options)
            reader, plan = create_reader(corpus, corpus_options)
            return cls(reader, corpus_options, plan=plan)
        if reader_options := sorted(options.keys() & ReadingOptions.get_options().keys()):
            raise UsageError(
                f"cannot change the reader of an existing Corpus; give \0--{reader_options[0]} to Corpus.of"
            )
        return replace(corpus, options=replace(corpus.options, **options))

    @property
    def name(self) -> str:
        return self.reader.name

    @property
    def is_raw(self) -> bool:
        """Whether the text is cleaned on every pass."""
        return self.options.clean and not self.clean_copy

    def select_lemmas(self) -> Corpus:
        """Return a copy that reads lemmas, if the format has them. It shares the open pipe of an unread corpus."""
        if not (isinstance(self.reader, FileReader) and self.reader.options.format in FORMATS_BY_OPTION["token"]):
            return self
        reader = create_file_reader(self.reader.files, replace(self.reader.options, token="lemma"))
        return replace(self, reader=reader, options=replace(self.options, token="lemma"))

    def iter_blocks(self, resources: Resources) -> Iterator[bytes]:
        """Yield the text after cleaning and phrase joining. Requires `is_raw` or `phrases`."""
        if self.phrases:
            return self.phrases.iter_blocks(
                replace(self, phrases=None).iter_sources(resources), self.options.clean, resources
            )
        is_segmented = self.reader.options.format in ("conllu", "vertical")
        return clean_blocks(
            self._iter_raw_sources(resources),
            self.options.numbers,
            is_segmented,
            resources,
            unwrap=self.options.unwrap,
            mark_breaks=self.options.joins_phrases,
            warn=self._warn_once,
        )

    def iter_sources(self, resources: Resources) -> Iterator[Source]:
        if self.is_raw or self.phrases:
            return iter([Source.from_blocks(self.name, self.iter_blocks(resources))])
        return self.clean_copy.iter_sources(resources) if self.clean_copy else self._iter_raw_sources(resources)

    def scan_chunks[Result](self, function: Callable[[Lines], Result], resources: Resources) -> Iterator[Result]:
        """Apply `function` to each chunk of the text in parallel, and yield the results in order."""
        size = None if self.is_raw else (self.clean_copy or self.reader).get_size()
        return scanner.scan_sources(self.iter_sources(resources), CORPUS, function, resources, size)

    def measure_size(self, resources: Resources) -> CorpusSize:
        chunks = list(
            self.scan_chunks(lambda lines: CorpusSize(len(lines.tokens.starts), lines.newline_count), resources)
        )
        return CorpusSize(sum(chunk.token_count for chunk in chunks), sum(chunk.line_count for chunk in chunks))

    def read_documents(self, fields: Collection[str], resources: Resources) -> tuple[Corpus, Documents]:
        """Return a rereadable corpus if a pass was needed, and the documents with `fields` and the --id field."""
        if self.reader.has_line_documents and not fields and not self.options.id:
            return self, Documents()
        corpus = self.make_rereadable(resources, fields)
        return corpus, corpus.reader.read_documents(self._add_id_field(fields), resources)

    def make_rereadable(self, resources: Resources, fields: Collection[str] = ()) -> Corpus:
        """Return `self` or, for a pipe or an iterable, a stored copy that retains `fields`."""
        if not self.reader.is_one_shot:
            return self
        return replace(self, reader=self.reader.make_rereadable(self._add_id_field(fields), resources))

    def attach_clean_copy(self, path: PathLike) -> Corpus:
        return replace(self, clean_copy=create_reader(path, ReadingOptions(format="text"))[0])

    def cache_clean_text(self, resources: Resources) -> Corpus:
        """Return a corpus whose clean text is cached for several passes, in memory or in spill files."""
        if not self.is_raw:
            return self
        files = CorpusFiles(self.name, [FileRange(self.name, {})]).store_blocks(
            replace(self, phrases=None).iter_blocks(resources), resources
        )
        return replace(self, clean_copy=TextReader(files, ReadingOptions(format="text")))

    def split_partitions(self, count: int) -> list[Corpus]:
        """Split the corpus into about `count` partitions for cluster workers.

        Raw text is not split, because hyphen resolution depends on the surrounding text.
        """
        if not self.reader.paths:
            raise UsageError("\0--scheduler needs a corpus in files that the workers can read, not a pipe")
        if self.clean_copy:
            return [replace(self, clean_copy=partition) for partition in self.clean_copy.split_partitions(count)]
        return [
            replace(self, reader=partition) for partition in self.reader.split_partitions(1 if self.is_raw else count)
        ]

    def _warn_once(self, message: str) -> None:
        self.reader.warn_once(message, f"{self.name}: {message}")

    def _iter_raw_sources(self, resources: Resources) -> Iterator[Source]:
        return self.plan.iter_sampled_sources(self.reader, self.reader.iter_sources(resources))

    def _add_id_field(self, fields: Collection[str]) -> list[str]:
        return list(dict.fromkeys([*fields, self.options.id] if self.options.id else fields))
