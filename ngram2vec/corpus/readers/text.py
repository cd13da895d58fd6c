"""The plain text reader. A document is a line or a file, and its fields are derived from the file path."""

import functools
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ngram2vec.corpus.documents import Documents, FieldEncoder
from ngram2vec.corpus.options import ReadingOptions
from ngram2vec.corpus.readers import names
from ngram2vec.corpus.readers.file_fields import FileFields
from ngram2vec.corpus.readers.files import CorpusFiles, FileRange, FileReader
from ngram2vec.formats import scanner
from ngram2vec.formats.lines import LINE_END, RAW, Lines
from ngram2vec.kernels.text import LF
from ngram2vec.runtime import Array, chunks, compression, inputs
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.resources import Resources


class TextReader(FileReader):
    def __init__(self, files: CorpusFiles, options: ReadingOptions) -> None:
        super().__init__(files, options)
        self.has_line_documents = options.document == "line"
        self._fields = FileFields.attach(self)
        self.unit_field = names.FILE if len(files.ranges) > 1 else None
        self.files = self._fields.filter_files(self, options.parse_conditions())

    def iter_sources(self, resources: Resources) -> Iterator[Source]:
        ranges = self.files.ranges
        self.document_count = None if self.has_line_documents else len(ranges)
        if len(ranges) == 1:  # a single decompressor can use all threads
            return iter([self._create_source(ranges[0], compression.get_decoder_thread_count(resources))])
        return chunks.prefetch_sources(list(map(self._create_source, ranges)), resources)

    def read_documents(self, fields: Collection[str], resources: Resources) -> Documents:
        encoder = FieldEncoder(fields)
        encoder.add(self._fields.get_values(self, fields))

        def find_file_ends(lines: Lines) -> tuple[Array, int]:
            """Return the number of lines before each end of file in `lines`, and the total number of lines."""
            return np.searchsorted(np.flatnonzero(lines.text == LF), lines.get_document_ends()), lines.newline_count

        first_lines = np.zeros(len(self.files.ranges) + 1, np.int64)
        sources = [self._create_source(file_range) for file_range in self.files.ranges[:-1]]
        file_numbers, line_offset = {source: number for number, source in enumerate(sources, 1)}, 0
        for lines, (ends, count) in scanner.scan_sources(
            sources, RAW, lambda lines: (lines, find_file_ends(lines)), resources
        ):
            finished_files = [file_numbers[segment.source] for segment in lines.segments if segment.is_last]
            first_lines[finished_files], line_offset = ends + line_offset, line_offset + count
        first_lines = np.maximum.accumulate(first_lines[:-1])  # an empty file has no chunk
        if self.has_line_documents:
            return Documents(None, encoder.finish(), run_starts=first_lines)
        return Documents(first_lines, encoder.finish())

    def get_field_names(self) -> list[str]:
        return [*super().get_field_names(), *self._fields.metadata_fields]

    def describe_records(self) -> dict[str, Any]:
        return self._fields.describe(self)

    def get_size(self) -> int | None:
        return self._get_plain_size(self.files.ranges[0]) if len(self.paths) == 1 else None

    def split_range(self, file_range: FileRange, target_bytes: int) -> list[FileRange]:
        """Split `file_range` at line ends. A compressed file or an archive member is not split."""
        if not (self.has_line_documents and (size := self._get_plain_size(file_range))):
            return [file_range]
        boundaries = {0, size}
        with open(file_range.path, "rb") as file:
            for position in range(target_bytes, size - target_bytes // 2, target_bytes):
                file.seek(position)
                if chunks.read_through_boundary(file, LINE_END).endswith((b"\n", b"\r")):
                    boundaries.add(file.tell())
        return [file_range._replace(start=start, stop=stop) for start, stop in pairwise(sorted(boundaries))]

    def _get_plain_size(self, file_range: FileRange) -> int | None:
        return None if self.decoding or file_range.member else inputs.get_seekable_size(file_range.path)

    def _create_source(self, file_range: FileRange, thread_count: int = 0) -> Source:
        return Source(
            file_range.name,
            functools.partial(self.open_text, file_range, thread_count),
            file_range.start,
            file_range.stop,
        )


READER = TextReader
