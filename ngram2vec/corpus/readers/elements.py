"""Parser targets for lxml that extract text and fields from HTML, TEI and other XML without building a tree."""

import functools
from collections.abc import Mapping

from ngram2vec.corpus.readers.tagged import DocumentBuilder

type Attributes = Mapping[str, str]


def build_name_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


HTML_BLOCKS = build_name_set(
    "address article aside blockquote body br button caption center dd details div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr legend li main ol option p pre section summary table td th tr ul"
)
HTML_CODE = build_name_set("script style")
HTML_SKIPPED = build_name_set("iframe nav noscript rp rt svg template title")
HTML_META_FIELDS = build_name_set("author date description keywords")
TEI_BLOCKS = build_name_set(
    "ab back body byline cell closer dateline div front head item l label lg list opener p row s salute signed trailer"
)
TEI_DOCUMENTS = build_name_set("TEI TEI.2 teiCorpus u sp")
TEI_BREAKS = build_name_set("cb lb pb")
TEI_TOKENS = build_name_set("w pc")
# Editorial matter, and events in a transcript.
TEI_SKIPPED = build_name_set("del desc figDesc fw gap incident kinesic note rdg speaker stage vocal")
TEI_ORIGINAL_READINGS = build_name_set("abbr orig sic")  # skipped in <choice>, which also has the edited reading
TEI_HEADER_FIELDS = build_name_set("author date idno language name note publisher term title")
TEI_TYPED_FIELDS = build_name_set("idno name note term")  # the field is named by the attribute `type`
TEI_DATE_SOURCES = "profileDesc", "sourceDesc"  # in order of priority; any other date is that of the edition
WORD_JOINER, LINE_END = "\0", "\1"  # markers in `parts`; XML cannot contain these characters
PARAGRAPHS = build_name_set("p para paragraph s sentence seg l line li item br h1 h2 h3 h4 head div")
INLINE_ELEMENTS = build_name_set("a b em emph hi i span strong sub sup u")


@functools.lru_cache(1 << 10)
def get_local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def to_fields(attributes: Attributes) -> dict[str, str]:
    """Return `attributes` by local name. The # of a reference, as in who="#chair", is removed."""
    return {get_local_name(name): value.removeprefix("#") for name, value in attributes.items()}


class TextTarget:
    """lxml calls `start`, `data`, `end` and `close`. Character data accumulates in `parts` until its line ends."""

    def __init__(self, builder: DocumentBuilder) -> None:
        self.builder = builder
        self.parts: list[str] = []
        self.data = self.parts.append
        self._skip_depth = 0  # the number of open elements, counted from the outermost one that is skipped
        self._skip_start = 0  # the index in `parts` of the skipped text

    def close(self) -> None:
        pass

    def end_block(self) -> int:
        """Pass complete lines to the builder after a block of input, and return the size of the remaining text."""
        return sum(map(len, self.parts))

    def _take_text(self) -> str:
        text = "".join(self.parts)
        self.parts.clear()
        return text

    def _end_line(self, keeps_newlines: bool = False) -> None:
        line = "".join(self.parts).strip()
        self.parts.clear()
        if line:
            is_wrapped = not keeps_newlines and "\n" in line
            self.builder.add_lines(" ".join(line.split()) if is_wrapped else line)

    def _start_skipping(self) -> None:
        self._skip_depth, self._skip_start = 1, len(self.parts)

    def _end_skipped_element(self) -> str | None:
        """Return the text of the skipped element if it ends here, or None if one of its descendants does."""
        self._skip_depth -= 1
        if self._skip_depth:
            return None
        text = " ".join("".join(self.parts[self._skip_start :]).split())
        del self.parts[self._skip_start :]
        return text


class HtmlTarget(TextTarget):
    """A file is one document, and each block element is a line."""

    def __init__(self, builder: DocumentBuilder) -> None:
        super().__init__(builder)
        builder.open_scope("html", {})
        self._fields, self._pre_depth = builder.scopes[0][1], 0

    def start(self, name: str, attributes: Attributes) -> None:
        if self._skip_depth:
            self._skip_depth += 1
        elif name in HTML_BLOCKS:
            self._end_line(self._pre_depth > 0)
            self._pre_depth += name == "pre"
        elif name in HTML_SKIPPED or name in HTML_CODE:
            self._start_skipping()
        elif name == "meta" and (field := attributes.get("name", "").lower()) in HTML_META_FIELDS:
            self._fields[field] = attributes.get("content", "")
        elif name == "html" and "lang" in attributes:
            self._fields["lang"] = attributes["lang"]

    def end(self, name: str) -> None:
        if self._skip_depth:
            text = self._end_skipped_element()
            if text and name == "title":
                self._fields.setdefault(name, text)
            elif text and name not in HTML_CODE:
                self.builder.skipped_tags.add(name)
        elif name in HTML_BLOCKS:
            self._end_line(self._pre_depth > 0)
            self._pre_depth -= name == "pre"

    def close(self) -> None:
        self._end_line()


class TeiTarget(TextTarget):
    """A document is an utterance, a speech in a play, or else the content of <text>. The header gives fields."""

    def __init__(self, builder: DocumentBuilder, uses_lemmas: bool) -> None:
        super().__init__(builder)
        self.lemma_count = 0
        self._uses_lemmas = uses_lemmas
        self._open_names = [""]
        self._text_depth = 0  # the number of open <text> elements
        self._lemmas: list[tuple[int, str | None]] = []  # for each open token, its index in `parts` and its lemma
        self._header_elements: list[tuple[int, dict[str, str]]] = []  # likewise, with the attributes
        self._date_rank = len(TEI_DATE_SOURCES)

    def start(self, tag: str, attributes: Attributes) -> None:
        name = get_local_name(tag)
        if self._skip_depth:
            self._skip_depth += 1
        elif not self._text_depth:
            self._start_outside_text(name, attributes)
        elif name in TEI_TOKENS:
            self.data(" ")
            if self._uses_lemmas:
                self._lemmas.append((len(self.parts), attributes.get("lemma")))
        elif name in TEI_BLOCKS or (name == "seg" and self._open_names[-1] == "u"):
            self.data(LINE_END)
        elif name in TEI_DOCUMENTS:
            self._end_lines(self._take_text())
            self.builder.open_scope(name, to_fields(attributes))
        elif name in TEI_SKIPPED or (name in TEI_ORIGINAL_READINGS and self._open_names[-1] == "choice"):
            self._start_skipping()
        elif name in TEI_BREAKS:
            self.data(WORD_JOINER if attributes.get("break") == "no" else " ")
        elif name == "text":
            self._text_depth += 1
        self._open_names.append(name)

    def end(self, tag: str) -> None:
        name = self._open_names.pop()
        if self._skip_depth:
            if (text := self._end_skipped_element()) and name == "speaker" and self._open_names[-1] == "sp":
                self.builder.scopes[-1][1][name] = text
            elif text:
                self.builder.skipped_tags.add(name)
        elif not self._text_depth:
            self._end_outside_text(name)
        elif name in TEI_TOKENS:
            if self._uses_lemmas:
                self._replace_with_lemma()
            self.data(" ")
        elif name in TEI_BLOCKS or (name == "seg" and self._open_names[-1] == "u"):
            self.data(LINE_END)
        elif name in TEI_DOCUMENTS:
            self._end_lines(self._take_text())
            self.builder.close_scope()
        elif name == "text":
            self._end_lines(self._take_text())
            self._text_depth -= 1

    def end_block(self) -> int:
        if self._text_depth and not (self._skip_depth or self._lemmas):
            complete_lines, _, open_line = self._take_text().rpartition(LINE_END)
            self._end_lines(complete_lines)
            self.data(open_line)
        return super().end_block()

    def _end_lines(self, text: str) -> None:
        """Add the lines of `text`, which is faster than calling `_end_line` for each of them."""
        if WORD_JOINER in text:
            text = "".join(part.strip().removesuffix("-") for part in text.split(WORD_JOINER))
        lines = filter(None, map(str.strip, text.split(LINE_END)))
        if text := "\n".join([" ".join(line.split()) if "\n" in line else line for line in lines]):
            self.builder.add_lines(text)

    def _replace_with_lemma(self) -> None:
        start, lemma = self._lemmas.pop()
        if lemma:
            self.lemma_count += 1
            self.parts[start:] = ["_".join(lemma.split())]
            if self._lemmas:  # the lemmas of the parts of a contraction replace its form
                del self.parts[self._lemmas[-1][0] : start]
                self._lemmas[-1] = len(self.parts) + 1, None

    def _start_outside_text(self, name: str, attributes: Attributes) -> None:
        if not self._header_elements:
            self.parts.clear()
        if name in TEI_DOCUMENTS:
            self.builder.open_scope(name, to_fields(attributes))
            self._date_rank = len(TEI_DATE_SOURCES)
        elif name == "text":
            self._text_depth = 1
        elif self._is_header_field(name):
            self._header_elements.append((len(self.parts), to_fields(attributes)))

    def _end_outside_text(self, name: str) -> None:
        if name in TEI_DOCUMENTS:
            self.builder.close_scope()
        elif self._is_header_field(name):
            start, attributes = self._header_elements.pop()
            self._add_header_field(name, attributes, " ".join("".join(self.parts[start:]).split()))
        if not self._header_elements:
            self.parts.clear()

    def _is_header_field(self, name: str) -> bool:
        return name in TEI_HEADER_FIELDS and "teiHeader" in self._open_names and bool(self.builder.scopes)

    def _add_header_field(self, name: str, attributes: dict[str, str], text: str) -> None:
        fields = self.builder.scopes[-1][1]
        if name == "date":
            rank = next((rank for rank, source in enumerate(TEI_DATE_SOURCES) if source in self._open_names), None)
            if rank is not None and rank < self._date_rank:
                self._date_rank, fields[name] = rank, attributes.get("when") or attributes.get("from") or text
        elif text and (field := attributes.get("type") if name in TEI_TYPED_FIELDS else name):
            fields.setdefault(field, text)


class RecordTarget(TextTarget):
    """Each `record_name` element is a document, whose text is in its `text_name` elements or, if None, all of it.

    Its attributes and its other elements are fields.
    """

    def __init__(self, builder: DocumentBuilder, record_name: str, text_name: str | None) -> None:
        super().__init__(builder)
        self._record_name, self._text_name = record_name, text_name
        self._record_depth = self._text_depth = self._paragraph_depth = 0
        self._open_names = [""]

    def start(self, tag: str, attributes: Attributes) -> None:
        name = get_local_name(tag)
        if self._text_depth:
            self._text_depth += 1
            self._separate_text(name)
            self._paragraph_depth += name in PARAGRAPHS
        else:
            self._discard_text(self._open_names[-1])
            if not self._record_depth:
                self.builder.open_scope(name, to_fields(attributes))
            self._record_depth += bool(self._record_depth) or name == self._record_name
            if self._record_depth and self._text_name in (None, name):
                self._text_depth, self._paragraph_depth = 1, name in PARAGRAPHS
            if self._record_depth > 1 and attributes:
                fields = self.builder.scopes[-1][1]
                fields |= {f"{name}.{key}": value for key, value in to_fields(attributes).items()} | fields
        self._open_names.append(name)

    def end(self, tag: str) -> None:
        name = self._open_names.pop()
        if self._text_depth > 1:
            self._text_depth -= 1
            self._separate_text(name)
            self._paragraph_depth -= name in PARAGRAPHS
            return
        if self._text_depth:
            self._end_line(not self._paragraph_depth)
            self._text_depth = 0
        elif self._record_depth > 1 and (value := self._take_text().strip()):
            self.builder.scopes[-1][1].setdefault(name, value)
        self._discard_text(name)
        self._record_depth = max(self._record_depth - 1, 0)
        if not self._record_depth:
            self.builder.close_scope()

    def _separate_text(self, name: str) -> None:
        if name in PARAGRAPHS:
            self._end_line(not self._paragraph_depth)
        elif name not in INLINE_ELEMENTS:
            self.parts.append(" ")

    def _discard_text(self, name: str) -> None:
        if self._take_text().strip():
            self.builder.skipped_tags.add(name)
