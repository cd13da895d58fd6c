"""The XML reader, for TEI and for files of repeated record elements. External entities and DTDs are never loaded."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from lxml import etree

from ngram2vec.corpus.readers.elements import INLINE_ELEMENTS, PARAGRAPHS, RecordTarget, TeiTarget, get_local_name
from ngram2vec.corpus.readers.files import FileRange
from ngram2vec.corpus.readers.tagged import BLOCK_BYTES, TEXT_FIELD, DocumentBuilder, TaggedReader
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

TEI_NAMESPACE = "{http://www.tei-c.org/ns/1.0}"
TEI_ROOTS = "TEI", "TEI.2", "teiCorpus"
PARSER_OPTIONS: dict[str, Any] = {"resolve_entities": "internal", "no_network": True, "load_dtd": False}
ROOT_SEARCH_BYTES = 1 << 8
MIN_TEXT_FRACTION = 0.5  # of the text of the sample, which the record elements must contain
MAX_FIELD_TO_TEXT_RATIO = 0.25  # if another element is larger than this, either could be the text


class XmlReader(TaggedReader):
    @functools.cached_property
    def _layouts(self) -> dict[str, tuple[str, str | None]]:
        """The names of the record and text elements, by root tag. The first file with that root determines them."""
        return {}

    def get_text_column(self) -> str:
        return self.options.text or TEXT_FIELD

    def parse_file(self, file_range: FileRange, builder: DocumentBuilder, resources: Resources) -> Iterator[int]:
        options = PARSER_OPTIONS | {"encoding": "utf-8" if self.decoding else None}
        try:
            with self.open_text(file_range) as file:
                block = file.read(BLOCK_BYTES)
                if not block.strip():
                    return
                target = self._create_target(file_range, block, builder, options)
                parser = etree.XMLParser(target=target, **options)
                while block:
                    parser.feed(block)
                    _check_parser_errors(parser)
                    yield target.end_block()
                    block = file.read(BLOCK_BYTES)
                parser.close()
        except etree.XMLSyntaxError as error:
            remedy = "repair it, or give \0--format html for HTML or \0--format vertical for one token per line"
            raise DataError(f"{file_range.name}:{error.lineno}: invalid XML ({error.msg}); {remedy}") from None
        if isinstance(target, RecordTarget) and builder.skipped_tags and not builder.has_text:
            cause = f"it has text, but not in the layout of the first file ({self.decisions['layout']})"
            raise DataError(f"{file_range.name}: {cause}; give \0--text with an element that all files have")
        if self.options.token == "lemma" and builder.has_text and not getattr(target, "lemma_count", 0):
            raise DataError(f"{file_range.name} has no TEI <w> with a lemma attribute; omit \0--token")

    def _create_target(
        self, file_range: FileRange, head: bytes, builder: DocumentBuilder, options: dict[str, Any]
    ) -> TeiTarget | RecordTarget:
        root_tag = _find_root_tag(head, options)
        if root_tag.startswith(TEI_NAMESPACE) or get_local_name(root_tag) in TEI_ROOTS:
            if self.get_text_column() != TEXT_FIELD:
                raise DataError(f"{file_range.name} is TEI, whose text is always in <text>; omit \0--text")
            self.decisions["layout"] = "TEI"
            return TeiTarget(builder, self.options.token == "lemma")
        if root_tag not in self._layouts:
            root = etree.fromstring(head, etree.XMLParser(recover=True, remove_comments=True, **options))
            records = _find_records(root)
            if self.options.text and not _has_element(records, self.options.text):
                records = [root]
            record_name = get_local_name(records[0].tag)
            text_name = self._choose_text_element(records, file_range.name)
            self._layouts[root_tag] = record_name, text_name
            self.decisions["layout"] = layout = f"each <{record_name}> is a document" + (
                f", with its text in <{text_name}>" if text_name else ""
            )
            if text_name and not self.options.text:
                self.warn_once(layout, f"{file_range.name}: {layout}; its other elements are fields")
        return RecordTarget(builder, *self._layouts[root_tag])

    def _choose_text_element(self, records: list[Any], location: str) -> str | None:
        """Return the name of the element that holds the text of a record, or None if the whole record is text."""
        record_name, sizes = get_local_name(records[0].tag), Counter[str]()
        for leaf in (leaf for record in records for leaf in _iter_leaves(record)):
            sizes[get_local_name(leaf.tag)] += _measure_text(leaf)
        listing = ", ".join(f"<{name}>" for name, _ in sizes.most_common(10))
        if self.options.text:
            name = self.options.text.rpartition(".")[2]
            if not _has_element(records, name):
                raise DataError(f"{location}: <{record_name}> has no element <{name}>; it has {listing}")
            return name
        if record_name in sizes or not +sizes:
            return None
        (name, size), *others = sizes.most_common(2)
        if others and others[0][1] > MAX_FIELD_TO_TEXT_RATIO * size:
            if TEXT_FIELD in sizes:
                return TEXT_FIELD
            remedy = f"select one with \0--text, or all with \0--text {record_name}"
            raise DataError(f"{location}: the text of <{record_name}> could be in any of {listing}; {remedy}")
        return name if others else None


def _check_parser_errors(parser: Any) -> None:
    """Raise for an undefined entity, which libxml2 would omit from the text if the file names an external DTD."""
    for error in parser.feed_error_log:
        if error.type_name.endswith("UNDECLARED_ENTITY"):
            raise etree.XMLSyntaxError(error.message, error.type, error.line, error.column)


def _find_root_tag(head: bytes, options: dict[str, Any]) -> str:
    parser = etree.XMLPullParser(["start"], **options)
    for start in range(0, len(head), ROOT_SEARCH_BYTES):
        parser.feed(head[start : start + ROOT_SEARCH_BYTES])
        for _, root in parser.read_events():
            return str(root.tag)
    return str(parser.close().tag)


def _find_records(root: Any) -> list[Any]:
    """Return the outermost repeated elements that contain most of the text, or else the root."""
    min_size, parent = MIN_TEXT_FRACTION * _measure_text(root), root
    while not _is_leaf(parent):
        groups = defaultdict[str, list[Any]](list)
        for child in parent.iterchildren(etree.Element):
            groups[child.tag].append(child)
        group = max(groups.values(), key=lambda group: sum(map(_measure_text, group)))
        if sum(map(_measure_text, group)) < min_size:
            break
        if len(group) > 1:
            return group
        parent = group[0]
    return [root]


def _has_element(records: list[Any], path: str) -> bool:
    name = path.rpartition(".")[2]
    return any(get_local_name(each.tag) == name for record in records for each in record.iter(etree.Element))


def _iter_leaves(element: Any) -> Iterator[Any]:
    if _is_leaf(element):
        yield element
    else:
        for child in element.iterchildren(etree.Element):
            yield from _iter_leaves(child)


def _is_leaf(element: Any) -> bool:
    """Return whether `element` contains running text, as opposed to a structure of other elements."""
    children = list(element.iterchildren(etree.Element))
    has_own_text = any(text and text.strip() for text in (element.text, *(child.tail for child in children)))
    names = {get_local_name(child.tag) for child in children if not (child.tag == "item" and len(child))}
    return has_own_text or not children or bool(names & (PARAGRAPHS | INLINE_ELEMENTS))


def _measure_text(element: Any) -> int:
    return sum(len(text.strip()) for text in element.itertext())


READER = XmlReader
