"""Tests of the XML, TEI, HTML and vertical readers."""

import gzip
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from helpers import write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Corpus, DataError, Resources
from ngram2vec.corpus.readers import html_files, tagged, vertical, xml_files

TEI = """<TEI xmlns="http://www.tei-c.org/ns/1.0" xml:id="day1"><teiHeader><fileDesc>
<titleStmt><title>Harbour <hi>debate</hi></title><author>Council</author></titleStmt>
<publicationStmt><p>Free to use</p><date when="2024-01-01"/></publicationStmt>
<sourceDesc><bibl><date when="1990-05-01">May</date><note type="country">GBR</note></bibl></sourceDesc>
</fileDesc></teiHeader><text><body>{}</body></text></TEI>"""
UTTERANCES = """<div><note type="speaker">The chair:</note>
<u who="#chair"><seg>The ships
   sailed <vocal><desc>Laughter</desc></vocal>home</seg><seg>Order</seg></u>
<u who="#guest"><seg>Boats sank</seg></u></div>"""
ANNOTATED = """<u><seg><s><w lemma="the" join="right">The</w><name><w lemma="ship">ships</w></name><pc>.</pc>
<linkGrp><link target="#a #b"/></linkGrp></s><s><w>del<w lemma="de"/><w lemma="el"/></w><w>mar</w></s></seg></u>"""
VERTICAL = """<text id="t1" year="1990">
<note type="speaker" content="The chair"/>
<speech id="u1" party="Fish &amp; Chips">
<p>
<s id="1">
The\tThe\tDET\tthe
<name type="ORG">
ships\tships\tNOUN\tship
</name>
<g/>
<\t<\tSYM\t<
</s>
<s>
New York\tNew York\tPROPN\tNew York
&amp;\t&amp;\tSYM\t&amp;
</s>
</p>
</speech>
<speech id="u2" party="Sea">
sailed\tsailed\tVERB\tsail
</speech>
</text>
"""


def read_lines(path, **options):
    sources = Corpus.of(path, **options).iter_sources(Resources(1))
    text = b"".join(source.open().read() for source in sources).decode()
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def test_tei_header_gives_fields_and_no_text(caplog):
    path = write_file("a.xml", TEI.format(UTTERANCES))
    assert read_lines(path) == ["The ships sailed home", "Order", "Boats sank"]
    assert caplog.text.count("the text in <note>, <vocal> is not counted") == 1
    conditions = ["who=guest", "date=1990-05-01", "country=GBR", "title=Harbour debate", "id=day1"]
    assert read_lines(path, where=conditions) == ["Boats sank"]


def test_tei_tokens_give_forms_or_lemmas():
    path = write_file("a.xml", TEI.format(ANNOTATED))
    assert read_lines(path) == ["The ships .", "del mar"]
    assert read_lines(path, token="lemma") == ["the ship .", "de el mar"]
    with pytest.raises(DataError, match="has no TEI <w> with a lemma"):
        read_lines(write_file("b.xml", TEI.format(UTTERANCES)), token="lemma")


def test_tei_inline_markup_does_not_split_or_merge_words():
    body = """<head>One</head><p><hi>T</hi>he <choice><sic>shp</sic><corr>ship</corr></choice> sai-
    <lb break="no"/>led<lb/>home<note>a <hi>remark</hi></note> today</p><sp><speaker>Mate</speaker><l>Ahoy</l></sp>"""
    path = write_file("a.xml", TEI.format(body))
    assert read_lines(path) == ["One", "The ship sailed home today", "Ahoy"]
    assert read_lines(path, where=["speaker=Mate"]) == ["Ahoy"]


def test_tei_corpus_has_one_header_per_text():
    texts = TEI.format("<p>old</p>") + TEI.replace("GBR", "USA").format("<p>new</p>")
    write_file("data/a.xml.gz", gzip.compress(f"<teiCorpus>{texts}</teiCorpus>".encode()))
    write_file("data/0.xml", '<listPerson xmlns="http://www.tei-c.org/ns/1.0"><person>Chair</person></listPerson>')
    assert read_lines("data") == ["old", "new"]
    assert read_lines("data", where=["country=USA"]) == ["new"]


def test_xml_records_have_attributes_and_elements_as_fields():
    record = '<item id="{}"><body><p>the old\nship</p><p>left the <b>h</b>arbour {}</p></body><year>{}</year></item>'
    path = write_file(
        "a.xml", f"<feed><items>{record.format(1, 'x', 1990)}{record.format(2, 'y', 2000)}</items></feed>"
    )
    assert read_lines(path, where=["year>1995", "id=2"]) == ["the old ship", "left the harbour y"]


def test_ambiguous_xml_text_is_rejected_until_it_is_named():
    path = write_file(
        "a.xml", f"<all>{'<qa><question>which ship</question><answer>the old one</answer></qa>' * 2}</all>"
    )
    with pytest.raises(DataError, match="could be in any of <answer>, <question>; select one with text"):
        read_lines(path)
    assert read_lines(path, text="question") == ["which ship"] * 2
    assert read_lines(path, text="qa") == ["which ship the old one"] * 2


def test_xml_files_with_different_layouts_are_rejected_until_text_is_named():
    write_file("data/a.xml", f"<article><body>{'<sec><p>old ship</p></sec>' * 2}</body></article>")
    write_file("data/b.xml", "<article><body><p>new boat</p></body></article>")
    with pytest.raises(DataError, match=r"b\.xml: it has text, but not in the layout of the first file"):
        read_lines("data")
    assert read_lines("data", text="body") == ["old ship", "old ship", "new boat"]


def test_xml_encoding_is_declared_or_given():
    content = '<?xml version="1.0" encoding="{}"?><doc>café</doc>'
    assert read_lines(write_file("a.xml", content.format("ISO-8859-1").encode("latin-1"))) == ["café"]
    assert read_lines(write_file("a.xml", content.format("UTF-16").encode("utf-16"))) == ["café"]
    assert read_lines(write_file("a.xml", content.format("UTF-8").encode("latin-1")), encoding="latin-1") == ["café"]


@pytest.mark.parametrize("content", [TEI.format("<p>a</p>")[:-10], "<a>b</c>", "plain text", "<a>b</a><a>c</a>"])
def test_malformed_xml_is_rejected(content, assert_fails):
    assert_fails(f"corpus2vocab {write_file('a.xml', content)} vocab", "a.xml:", "invalid XML")


@pytest.mark.parametrize("root", ["<doc>{}</doc>", TEI.format("<p>" + "ship " * 100 + "{}</p>")])
def test_entities_cannot_expand_without_bound_or_read_files(root):
    secret = Path(write_file("secret.txt", "secret")).absolute().as_uri()
    definitions = Path(write_file("entities.dtd", '<!ENTITY e "secret">')).absolute().as_uri()
    levels = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    for doctype, body in [
        (f'[<!ENTITY e0 "boom ">{levels}]', "&e9;"),
        (f'[<!ENTITY e "{"boom " * 20_000}">]', "&e;" * 20_000),
        (f'[<!ENTITY e SYSTEM "{secret}">]', "a &e;"),
        (f'SYSTEM "{definitions}"', "a &e;"),
        (f'[<!ENTITY % outer SYSTEM "{definitions}"> %outer;]', "a &e;"),
    ]:
        with pytest.raises(DataError, match="invalid XML"):
            read_lines(write_file("a.xml", f"<!DOCTYPE doc {doctype}>{root.format(body)}"))
    path = write_file("a.xml", f'<!DOCTYPE doc [<!ENTITY e "boat">]>{root.format("&e;s")}')
    assert read_lines(path)[0].endswith("boats")


def test_html_gives_visible_text_by_block():
    page = """<!DOCTYPE html><html lang=en><head><title>Log</title><style>p { color: red }</style></head>
    <body><nav><a href="/">Home</a></nav><div><h2>Caf&eacute; über</h2><p>The <b>o</b>ld
    ship<br>sailed<!-- comment --><p>again<script>if (a < b) run()</script></div>
    <pre>one\ntwo</pre><table><tr><td>left<td>right</table>"""
    expected = ["Café über", "The old ship", "sailed", "again", "one", "two", "left", "right"]
    assert read_lines(write_file("a.html", page), where=["title=Log", "lang=en"]) == expected
    assert read_lines(write_file("a.html", "<font>a " * 3000 + "</html>end"))[-1].endswith("end")
    with pytest.raises(DataError, match=r"a\.html:2: .* encoding"):
        read_lines(write_file("a.html", b"<p>a\ncaf\xe9</p>"))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n"])
def test_vertical_file_gives_sentences_and_fields(line_end, caplog):
    path = write_file("a.vert", VERTICAL.replace("\n", line_end))
    assert read_lines(path) == ["The ships <", "New_York &", "sailed"]
    assert read_lines(path, where=["year=1990", "text.id=t1", "id=u2"]) == ["sailed"]
    assert read_lines(path, token="lemma", where=["party=Fish & Chips"]) == ["the ship <", "New_York &"]
    assert "column 4 is the lemma" in caplog.text


def test_vertical_lemma_column_is_declared_or_rejected():
    with pytest.raises(DataError, match="no column resembles lemmas"):
        read_lines(write_file("a.vrt", "went\tgo\n"), token="lemma")
    path = write_file("a.vrt", "<!-- #vrt positional-attributes: word lemma -->\nwent\tgo\n")
    assert read_lines(path, token="lemma") == ["go"]
    with pytest.raises(DataError, match="not a vertical file"):
        read_lines(write_file("a.vrt", "went VERB go\n"))


def test_long_document_is_split_between_lines(monkeypatch, caplog):
    monkeypatch.setattr(tagged, "MAX_DOCUMENT_CHARACTERS", 100)
    monkeypatch.setattr(xml_files, "BLOCK_BYTES", 100)
    path = write_file("a.xml", TEI.format("<p>the old ship</p>" * 50))
    assert read_lines(path, where=["country=GBR"]) == ["the old ship"] * 50
    assert "read as several" in caplog.text
    assert ngram2vec.describe_path(path)["documents"] > 3


sentences = st.lists(st.text("aé<&>船", min_size=1, max_size=3), min_size=1, max_size=4)


@given(st.lists(st.lists(sentences, min_size=1, max_size=3), min_size=1, max_size=4), st.integers(30, 120))
def test_text_is_independent_of_format_and_block_size(documents, block_bytes):
    def format_documents(document_format, sentence_format, token_format):
        def format_sentence(sentence):
            return sentence_format.format("".join(token_format.format(escape(token)) for token in sentence))

        return "".join(document_format.format("".join(map(format_sentence, document))) for document in documents)

    files = {
        "a.xml": TEI.format(format_documents("<u>{}</u>", "<s>{}</s>", "<w>{}</w>")),
        "a.html": format_documents("<div>{}</div>", "<p>{}</p>\n", "{}\n"),
        "a.vert": format_documents("<doc>\n{}</doc>\n", "<s>\n{}</s>\n", "{}\tTAG\n"),
        "b.vert": format_documents("{}", "{}\n", "{}\n"),
    }
    expected = [" ".join(sentence) for document in documents for sentence in document]
    with pytest.MonkeyPatch.context() as patch:
        for module in (html_files, vertical):
            patch.setattr(module, "BLOCK_BYTES", block_bytes)
        patch.setattr(vertical, "MIN_BLOCK_BYTES", 1)
        patch.setattr(xml_files, "BLOCK_BYTES", block_bytes + 40)
        for name, content in files.items():
            assert read_lines(write_file(name, content)) == expected
