"""The HTML reader. Each file is a document."""

from collections.abc import Iterator

from lxml import etree

from ngram2vec.corpus.readers.elements import HtmlTarget
from ngram2vec.corpus.readers.files import FileRange
from ngram2vec.corpus.readers.tagged import BLOCK_BYTES, DocumentBuilder, TaggedReader
from ngram2vec.runtime.resources import Resources


class HtmlReader(TaggedReader):
    def parse_file(self, file_range: FileRange, builder: DocumentBuilder, resources: Resources) -> Iterator[int]:
        target = HtmlTarget(builder)
        parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)
        parser.feed(b"")  # an empty file is valid
        size = 0
        for block in self.iter_line_blocks(file_range, BLOCK_BYTES):
            if (size := size + len(block)) > 2 * BLOCK_BYTES:  # libxml2's HTML parser retains all of its input
                resources.check_memory(2 * size, f"{file_range.name}, an HTML file of over {size:,} bytes")
            parser.feed(block)
            yield target.end_block()
        parser.close()


READER = HtmlReader
