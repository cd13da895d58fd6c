"""Format-independent access to the files or the pipe of a corpus."""

import copy
import hashlib
import importlib
import io
import os
from abc import ABC
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ngram2vec.corpus.options import FORMATS, ReadingOptions
from ngram2vec.corpus.readers import names
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.corpus.readers.listing import FileListing
from ngram2vec.runtime import Array, inputs, streams
from ngram2vec.runtime.archives import ArchiveMember
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array

HEAD_BYTES = 1 << 12
BLOCK_BYTES = 1 << 22
COPY_MEMORY_FRACTION = 0.05  # kept small, because the stages that read the copy need most of the memory
MAX_PARTITION_BYTES = 1 << 31  # bounds the work that is repeated when a worker fails
MIN_PARTITION_FRACTION = 0.75  # below 1, because a split point advances to the next line end


class FileRange(NamedTuple):
    """A whole file, or bytes `start` to `stop` of an uncompressed file."""

    path: str
    fields: dict[str, str]  # the fields derived from `path`
    start: int = 0
    stop: int | None = None
    member: ArchiveMember | None = None  # set if the file is in an archive, where `path` is only a name

    @property
    def name(self) -> str:
        return inputs.get_display_name(self.path)

    @property
    def size(self) -> int:
        return self.member.size if self.member else (self.stop or os.path.getsize(self.path)) - self.start

    def open(self, thread_count: int = 0) -> io.BufferedReader:
        return self.member.open(self.path) if self.member else inputs.open_decompressed(self.path, thread_count)


@dataclass(frozen=True)
class CorpusFiles:
    path: str
    ranges: list[FileRange]
    head: bytes = b""  # the first HEAD_BYTES of the first file
    pipe: io.BufferedReader | None = None  # kept open, because `head` has been read from it
    stored_blocks: list[StoredArray] | None = None  # the stored content of a pipe
    root: str = ""  # the directory to which path fields are relative

    @classmethod
    def from_path(cls, path: str, listing: FileListing | None = None) -> CorpusFiles:
        listing = listing or FileListing.from_path(path)
        ranges = [FileRange(file.path, {}, member=file.member) for file in listing.files]
        if not ranges:
            return cls(path, [])
        file = ranges[0].open()
        head = file.read(HEAD_BYTES)
        if inputs.is_pipe(path):
            return cls(path, ranges, head, streams.prepend_bytes(head, file, ranges[0].name), root=listing.root)
        file.close()
        return cls(path, ranges, head, root=listing.root)

    def apply_options(self, options: ReadingOptions) -> CorpusFiles:
        """Return a copy with the path fields set."""
        pattern = names.compile_template(options.name_fields) if options.name_fields else None
        ranges = [
            file_range._replace(fields=names.parse_path_fields(file_range.path, self.root, pattern))
            for file_range in self.ranges
        ]
        return replace(self, ranges=ranges)

    def store_blocks(self, blocks: Iterable[bytes], resources: Resources) -> CorpusFiles:
        """Return a copy in which `blocks` are stored as the content of the only range."""
        store = resources.create_local_store(COPY_MEMORY_FRACTION)
        stored = [store.put(np.frombuffer(block, np.uint8))[0] for block in blocks if block]
        return replace(self, pipe=None, stored_blocks=stored)

    def open(self, file_range: FileRange, thread_count: int = 0) -> io.BufferedReader:
        """Open `file_range` as a decompressed stream in its original encoding."""
        if self.stored_blocks is not None:
            return streams.to_stream(map(load_array, self.stored_blocks), file_range.name)
        return self.pipe or file_range.open(thread_count)


class FileReader(Reader, ABC):
    def __init__(self, files: CorpusFiles, options: ReadingOptions) -> None:
        """Initialize the reader. `options.format` must already be resolved."""
        self.files, self.options = files, options
        self.name, self.path = inputs.get_display_name(files.path), files.path
        self.decoding = inputs.parse_decoding(options.encoding, options.errors)

    @property
    def paths(self) -> tuple[str, ...]:  # type: ignore[override]
        is_pipe = self.files.pipe or self.files.stored_blocks is not None
        ranges = [] if is_pipe else self.files.ranges
        return tuple(file_range.member.archive.path if file_range.member else file_range.path for file_range in ranges)

    @property
    def is_one_shot(self) -> bool:  # type: ignore[override]
        return self.files.pipe is not None

    def open_text(self, file_range: FileRange, thread_count: int = 0) -> io.BufferedReader:
        return inputs.to_utf8_stream(
            self.files.open(file_range, thread_count), file_range.name, self.decoding, self.warn_once
        )

    def make_rereadable(self, fields: Collection[str], resources: Resources) -> Self:
        with self.files.open(self.files.ranges[0]) as pipe:
            return self._replace_files(self.files.store_blocks(iter(lambda: pipe.read(BLOCK_BYTES), b""), resources))

    def iter_content(self) -> Iterator[Array]:
        return map(load_array, self.files.stored_blocks or [])

    def get_field_names(self) -> list[str]:
        ranges = self.files.ranges
        constant_fields = [names.FOLDER] if len(ranges) > 1 else [names.FOLDER, names.FILE]
        return [name for file_range in ranges[:1] for name in file_range.fields if name not in constant_fields]

    def get_settings(self) -> dict[str, object]:
        if not (self.options.id or self.options.where or self.metadata):
            return super().get_settings()
        paths = "\0".join(file_range.fields[names.FILE] for file_range in self.files.ranges)
        return super().get_settings() | {"names": hashlib.sha256(os.fsencode(paths)).hexdigest()}

    def split_partitions(self, count: int) -> list[Reader]:
        absolute_ranges = [
            file_range._replace(path=os.path.abspath(file_range.path)) for file_range in self.files.ranges
        ]
        if count == 1:
            return [self._replace_files(replace(self.files, ranges=absolute_ranges))]
        target_bytes = max(1, min(sum(file_range.size for file_range in absolute_ranges) // count, MAX_PARTITION_BYTES))
        ranges = (subrange for file_range in absolute_ranges for subrange in self.split_range(file_range, target_bytes))
        batches = batch_by_size(ranges, lambda file_range: file_range.size, int(target_bytes * MIN_PARTITION_FRACTION))
        return [self._replace_files(replace(self.files, ranges=batch)) for batch in batches]

    def split_range(self, file_range: FileRange, target_bytes: int) -> list[FileRange]:
        """Split `file_range` into ranges of about `target_bytes`, if the format supports reading from an offset."""
        return [file_range]

    def _replace_files(self, files: CorpusFiles) -> Self:
        reader = copy.copy(self)
        reader.files = files
        return reader


def create_file_reader(files: CorpusFiles, options: ReadingOptions) -> Any:
    """Return the `FileReader` of `options.format`, importing its module on first use."""
    module = importlib.import_module(f"ngram2vec.corpus.readers.{FORMATS[str(options.format)].module}")
    return module.READER(files, options)
