"""Tests of nested records, guessed headers, serialized cells and the memory of record readers."""

import csv
import io
import json
import logging
import re

import pandas as pd
import pyarrow
import pytest
from helpers import write_file, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import ngram2vec
from ngram2vec import BudgetError, Corpus, DataError, Resources
from ngram2vec.core import strings
from ngram2vec.formats.similarity_sets import read_similarities

ARTICLE = {"body": "Foxes ran", "comments": [{"body": "nice story"}]}


def read_texts(corpus, resources=None, **options):
    """Return the text of each document, after a first pass, so that a repeated warning would show."""
    reader, resources = Corpus.of(corpus, **options).make_rereadable(Resources(1)).reader, resources or Resources(1)
    list(reader.iter_sources(resources))
    batches = reader.iter_batches((), resources)
    return [text for batch in batches for text in strings.decode_multiline_spans(batch.texts)]


def get_warnings(caplog):
    return [record.message for record in caplog.records if record.levelno == logging.WARNING]


def write_parquet(table, **options):
    parquet.write_table(table, "a.parquet", **options)
    return "a.parquet"


def list_corpora(records):
    table = pyarrow.Table.from_struct_array(pyarrow.array(records))
    array_path = write_file("a.json", json.dumps(records))
    return [records, table, table.to_pandas(), write_jsonl(records), array_path, write_parquet(table)]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_single_article_is_one_document(name):
    assert read_texts(write_jsonl([ARTICLE], name), text="body") == ["Foxes ran"]
    assert read_texts(name, text="comments.body") == ["nice story"]
    with pytest.raises(DataError, match="text"):
        read_texts(name)


def test_split_table_with_numbered_columns_is_read():
    path = write_file("a.json", pd.DataFrame(["a b", "c d"]).to_json(orient="split"))
    assert read_texts(path) == ["a b", "c d"]


def test_container_with_description_is_reported(caplog):
    path = write_jsonl([{"description": "my data", "data": [{"text": "a b"}, {"text": "c"}]}], "a.json")
    assert read_texts(path) == ["a b", "c"]
    assert get_warnings(caplog) == ["a.json: each item of the list 'data' is a document, and 'description' is not read"]


@pytest.mark.parametrize(
    ("records", "path", "expected"),
    [
        (
            [{"messages": [{"role": "user", "content": "a b"}, {"role": "bot", "content": "c"}]}, {"messages": []}],
            "messages.content",
            ["a b\nc", ""],
        ),
        ([{"data": [{"text": "a b"}, {"text": "c d"}], "meta": {"n": 2}}] * 2, None, ["a b\nc d"] * 2),
        ([{"text": [["a", "b"], ["c"]]}, {"text": [["d"]]}], None, ["a b\nc", "d"]),
        ([{"text": ["a b", "c d", "e"]}, {"text": ["f g"]}], None, ["a b\nc d\ne", "f g"]),
        ([{"s": [{"tokens": ["a", "b"]}, {"tokens": ["c"]}]}] * 2, "s.tokens", ["a b\nc"] * 2),
        ([{"a.b": {"c": "x y"}}] * 2, "a.b.c", ["x y"] * 2),
        ([{"id": 1, "body": "a b"}, {"id": 2}], "body", ["a b", ""]),
        ([{"id": 1}] * 150 + [{"id": 2, "body": "a b"}], "body", [""] * 150 + ["a b"]),
    ],
)
def test_text_path_is_read_from_every_format(records, path, expected):
    for corpus in list_corpora(records):
        assert read_texts(corpus, text=path) == expected


words = st.text("ab é", max_size=5)
turns = st.none() | st.lists(st.none() | st.fixed_dictionaries({"content": st.none() | words}), max_size=3)


@settings(max_examples=20)
@given(st.lists(turns, max_size=5))
def test_nested_text_matches_reference(conversations):
    conversations = [[{"content": "a b"}], *conversations, []]
    expected = [[(turn or {}).get("content") or "" for turn in turns or ()] for turns in conversations]
    for corpus in list_corpora([{"turns": turns} for turns in conversations]):
        texts = read_texts(corpus, Resources(2, max_chunk_size=40), text="turns.content")
        assert [text.rstrip("\n") for text in texts] == ["\n".join(lines).rstrip("\n") for lines in expected]


def test_absent_field_is_reported(caplog):
    path = write_jsonl([{"body": "a b"}, {"id": 2}, {"body": "c", "lang": "en"}])
    assert read_texts(path, text="body") == ["a b", "", "c"]
    assert get_warnings(caplog) == ["a.jsonl: 1 of 3 records have no 'body', and are read as empty documents"]
    for options in ({"text": "bdy"}, {"text": "body", "where": "lng!=en"}):
        with pytest.raises(DataError, match=r"no field '(bdy|lng)'; its fields are 'body', 'id', 'lang'"):
            read_texts(path, **options)


def test_token_with_whitespace_is_located():
    for corpus in list_corpora([{"text": ["a", "b"]}, {"text": []}, {"text": ["c", "New York"]}]):
        with pytest.raises(DataError, match=r"(:3|row 3|a.json:1): the token 'New York'"):
            read_texts(corpus)


@pytest.mark.parametrize("record_count", [0, 200])
def test_deeply_nested_record_is_rejected(record_count):
    path = write_file("a.jsonl", '{"text": "a"}\n' * record_count + '{"text":' * 3000 + '"b"' + "}" * 3000)
    with pytest.raises(DataError, match=f"a.jsonl:{record_count + 1}: "):
        read_texts(path)


@pytest.mark.parametrize(
    ("name", "content", "expected", "warning"),
    [
        (
            "a.csv",
            "review_text\nthe ship was good; I liked it\nbad; sad\n",
            ["the ship was good; I liked it", "bad; sad"],
            None,
        ),
        ("a.csv", "Review Text\ngood, I think\nbad, he said\n", ["good, I think", "bad, he said"], "as the header"),
        ("a.csv", "Speeches\nid,body\n1,a b\n2,c d\n", ["a b", "c d"], "title"),
        ("a.csv", "id,body,tags\n" + "1,a b,w;x;y;z\n" * 50, ["a b"] * 50, None),
        (
            "a.tsv",
            "pos\tgreat movie\nneg\tterrible film\npos\tloved it\n",
            ["great movie", "terrible film", "loved it"],
            "as a record",
        ),
        ("a.tsv", "pos\tgreat movie loved it\nneg\tterrible film\n", ["terrible film"], "as the header"),
        (
            "a.csv",
            'Id,Q1\nResponse ID,Your view?\n"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}"\nR_1,a b\n',
            ["a b"],
            "Qualtrics",
        ),
        (
            "a.tsv",
            'label\ttext\nx\t"Stop\ny\twe said\nz\tthen go"\n',
            ['"Stop', "we said", 'then go"'],
            "quotes are read as text",
        ),
        ("a.csv", "id,text\n1,a b\nid,text\n2,c d\n", ["a b", "c d"], "repeat the header"),
        (
            "a.csv",
            """id,text\n1,"['foxes', ""didn't"", 'caf\\xe9']"\n2,['a' 'b']\n3,"[['c', 'd'], ['e']]"\n4,[]\n""",
            ["foxes didn't café", "a b", "c d\ne", ""],
            "lists",
        ),
        ("a.csv", "id,text\n1,foxes ran\\nowls flew\n", ["foxes ran\nowls flew"], "read as line ends"),
        ("a.csv", "id,text\n1,see C:\\new and \\alpha\n", ["see C:\\new and \\alpha"], "not read as a line end"),
        (
            "wiki_00",
            '<doc id="1">\n<a href="Red%20fox">fox</a> &lt;a href="Owl"&gt;owl&lt;/a&gt;\n</doc>\n',
            ["fox owl"],
            None,
        ),
    ],
)
def test_guess_is_correct_or_reported_once(name, content, expected, warning, caplog):
    assert read_texts(write_file(name, content)) == expected
    assert [warning in message for message in get_warnings(caplog)] == [True] * bool(warning)


def test_text_option_determines_header(caplog):
    path = write_file("a.tsv", "pos\tgreat movie\nneg\tterrible film\n")
    assert read_texts(path, text="2") == ["great movie", "terrible film"]
    assert read_texts(path, text="great movie") == ["terrible film"]
    assert not get_warnings(caplog)


def test_description_is_plain_data():
    path = write_file("a.csv", "day;n;ok;body\n2020-01-01;1,5;TRUE;a b\n")
    types = {"file": "text", "folder": "text", "day": "date", "n": "number", "ok": "boolean"}
    expected = {"text_field": "body", "fields": types, "separator": ";", "quoting": "doubled", "header": True}
    assert json.loads(json.dumps(Corpus.of(path).reader.describe_records())) == expected


def test_unusual_arrow_types_are_described_and_selected():
    columns = {
        "text": pyarrow.array(["a b", "c"], pyarrow.string_view()),
        "tags": pyarrow.array([[("k", "v")], None], pyarrow.map_(pyarrow.string(), pyarrow.string())),
        "score": pyarrow.array([0.1, None], pyarrow.float32()),
        "ok": [True, None],
        "elapsed": pyarrow.array([1, 2], pyarrow.duration("ns")),
        "price": pyarrow.array([1, 2]).cast(pyarrow.decimal128(25, 2)),
    }
    for corpus in (pyarrow.table(columns), write_parquet(pyarrow.table(columns))):
        assert Corpus.of(corpus).reader.get_field_names() == ["tags.key", "tags.value", *list(columns)[2:]]
        where = ["tags.value=v", "score=0.1", "ok=true", "price=1"]
        assert sorted(ngram2vec.build_vocab(Corpus.of(corpus, where=where), min_count=1)) == ["a", "b"]


def test_simverb_is_read_as_published():
    path = write_file("simverb.txt", "run\tjog\tV\t9.1\tSYNONYMS\ntake\tgive\tV\t1.5\tANTONYMS\n")
    assert read_similarities(path).judgements == [("run", "jog", 9.1), ("take", "give", 1.5)]


def test_repeated_parquet_values_are_decoded_in_small_batches():
    texts = pyarrow.array([*map(str, range(500)), "word " * 6000]).take([*range(500), *[500] * 2000])
    batches = Corpus.of(write_parquet(pyarrow.table({"text": texts}))).reader.iter_batches((), Resources(1))
    sizes = [len(batch.text) for batch in batches]
    assert sum(sizes) > 60e6
    assert max(sizes) < 17e6


def test_parquet_page_beyond_budget_is_rejected():
    texts = pyarrow.array(["word " * 20_000]).take([0] * 1024)
    path = write_parquet(pyarrow.table({"text": texts}), use_dictionary=False, data_page_size=1 << 30)
    with pytest.raises(BudgetError, match=r"the pages of a\.parquet"):
        ngram2vec.build_vocab(path, resources=Resources(1, 0.46))


def test_long_field_is_read_only_on_request():
    text = io.StringIO()
    csv.writer(text).writerows([("text", "id", "translation"), *(("a b", n, f"{n} " * 2000) for n in range(1000))])
    reader = Corpus.of(write_file("a.csv", text.getvalue())).reader
    assert reader.get_field_names() == ["id"]
    with pytest.raises(BudgetError, match="the values of the fields translation"):
        reader.read_documents(["translation"], Resources(1, 0.3))


def test_first_memory_estimate_of_json_table_is_sufficient():
    path = write_file("a.json", pd.DataFrame({"text": ["word " * 2000] * 1500}).to_json())
    with pytest.raises(BudgetError) as error:
        ngram2vec.build_vocab(path, resources=Resources(1, 0.4))
    estimate = re.search(r"memory_size=([\d.]+)", str(error.value))[1]
    assert list(ngram2vec.build_vocab(path, resources=Resources(1, estimate))) == ["word"]
