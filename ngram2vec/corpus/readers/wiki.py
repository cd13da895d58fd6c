"""The reader of WikiExtractor output, where each article is between `<doc id="12" title="Anarchism">` and `</doc>`."""

import html
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ngram2vec.core import strings
from ngram2vec.corpus.readers import arrow, items
from ngram2vec.corpus.readers.files import FileRange
from ngram2vec.corpus.readers.items import RecordSchema
from ngram2vec.corpus.readers.record_files import InvalidRecordError, ParseFunction, ParsingReader, RecordParser
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array

OPENING_TAG = re.compile(rb"\s*<doc( [^\n]*)>[ \t\r]*(?=\n)")
CLOSING_TAG = b"\n</doc>"
ATTRIBUTE = re.compile(r' (\w+)="(.*?)"(?= \w+="|$)')  # a title may contain unescaped quotes
LINK_TAG = re.compile(rb'(<|&lt;)(a href="[^"\n]*"|/a)(>|&gt;)')  # WikiExtractor's --links; version 3 escapes them
TEXT_FIELD = "text"


@dataclass
class WikiParser(RecordParser):
    schema: RecordSchema
    start: int = 0

    def split_block(self, block: Array, size: int, is_last: bool) -> tuple[int, ParseFunction]:
        closing = -1 if is_last else block[:size].tobytes().rfind(CLOSING_TAG)
        return size if is_last else closing + len(CLOSING_TAG) if closing >= 0 else 0, self._parse_block

    def _parse_block(self, data: Array) -> Any:
        block, position, starts, ends, tags = data.tobytes(), 0, [], [], []
        while opening := OPENING_TAG.match(block, position):
            end = block.find(CLOSING_TAG, opening.end())
            if end < 0 or block.find(b"\n<doc id=", opening.end(), end) >= 0:
                raise InvalidRecordError(opening.start(1), "this article has no </doc>; the file may be truncated")
            starts.append(min(opening.end() + 1, end))
            ends.append(end)
            tags.append(opening[1])
            position = end + len(CLOSING_TAG)
        if rest := block[position:].lstrip():
            raise InvalidRecordError(len(block) - len(rest), "expected the <doc> that starts an article")
        attributes = list(map(_parse_attributes, tags)) if self.schema.field_paths else []
        columns: dict[str, Any] = {key: [article.get(key) for article in attributes] for key in self.schema.paths}
        if b"a href=" in block:
            columns[TEXT_FIELD] = [LINK_TAG.sub(b"", block[start:end]) for start, end in zip(starts, ends, strict=True)]
        else:
            columns[TEXT_FIELD] = Spans(strings.copy_with_padding(data), *np.array([starts, ends], np.int64))
        return arrow.build_table(columns)


class WikiReader(ParsingReader):
    default_text_field = TEXT_FIELD

    def create_parser(
        self, file_range: FileRange, head: bytes, is_complete: bool, requested: Collection[str]
    ) -> RecordParser:
        opening = OPENING_TAG.match(head)
        if not opening:
            raise InvalidRecordError(
                0, "expected the <doc> that starts an article; move other files out of the directory"
            )
        sample = items.collect_sample([_parse_attributes(opening[1]) | {TEXT_FIELD: ""}])
        return WikiParser(self.resolve_file_schema(file_range, sample, lambda paths: sample, requested))


def _parse_attributes(tag: bytes) -> dict[str, str]:
    return {name: html.unescape(value) for name, value in ATTRIBUTE.findall(tag.decode())}


READER = WikiReader
