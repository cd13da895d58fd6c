"""Tests of the record readers: every format and dialect yields the same documents."""

import csv
import gzip
import io
import json

import pandas as pd
import pyarrow
import pytest
from helpers import any_resources, get_matrix_entries, read_file, run_shell, write_file
from hypothesis import given, settings
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Contexts, Corpus, DataError, Resources
from ngram2vec.corpus.readers import record_files

RECORDS = [
    {"who": "Ann Lee", "year": 1989, "speech": 'we said "no", then; yes\nand a café\r\nover there'},
    {"who": "Bob", "year": 1990, "speech": "over\tthere we said yes \\ and 和平 , no"},
    {"who": "Ann Lee", "year": 2001, "speech": ""},
    {"who": "Cid", "year": 2010, "speech": '"no" and a café we said'},
]
TEXTS = [record["speech"] for record in RECORDS]


def format_csv(records=RECORDS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([records[0], *(record.values() for record in records)])
    return text.getvalue()


def format_json_lines(records=RECORDS, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def to_parquet(frame):
    return frame.to_parquet(row_group_size=2)


def format_r_table(separator, escape):
    def format_cell(value):
        return (
            '"{}"'.format(value.replace('"', escape + '"') or "NA").replace('"NA"', "NA")
            if isinstance(value, str)
            else str(value)
        )

    rows = [list(RECORDS[0]), *([str(number), *record.values()] for number, record in enumerate(RECORDS, 1))]
    return "".join(separator.join(map(format_cell, row)) + "\n" for row in rows)


FRAME = pd.DataFrame(RECORDS)
FILES = {
    "plain.csv": format_csv(),
    "excel.CSV": "\ufeff" + format_csv(delimiter=";"),
    "hint.csv": "sep=|\r\n" + format_csv(delimiter="|"),
    "titled.csv": "Speeches,,\n\n" + format_csv() + "\n  \n",
    "mac.csv": format_csv(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "pandas.csv": FRAME.to_csv(),
    "r.csv": format_r_table(",", '"'),
    "tabs.csv": format_csv(delimiter="\t"),
    "plain.tsv": format_csv(delimiter="\t").rstrip(),
    "plain.jsonl": format_json_lines(),
    "windows.ndjson": "\ufeff" + format_json_lines(ensure_ascii=False).replace("\n", "\r\n\r\n").rstrip(),
    "lines.json": format_json_lines(),
    "jq.json": format_json_lines(indent=2),
    "list.json": json.dumps(RECORDS),
    "pretty.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "declared.json": json.dumps({"columns": list(RECORDS[0]), "data": RECORDS}),
    "mixed.jsonl": format_json_lines(
        [{**record, "year": [record["year"], str(record["year"])][n % 2]} for n, record in enumerate(RECORDS)]
    ),
    "nulls.jsonl": format_json_lines([{**record, "speech": record["speech"] or None} for record in RECORDS]),
    **{f"{orient}.json": FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table")},
    "plain.parquet": to_parquet(FRAME),
    "categories.parquet": to_parquet(FRAME.astype({"speech": "category", "year": float})),
    "plain.jsonl.gz": gzip.compress(format_json_lines().encode()),
    "PLAIN.CSV.GZ": gzip.compress(format_csv().encode()),
    "plain.parquet.gz": gzip.compress(to_parquet(FRAME)),
}


def count_entries(corpus, resources=None, feature="ngram-ngram", **options):
    vocab = ngram2vec.build_vocab(Corpus.of(corpus, **options), min_count=1, resources=resources)
    return get_matrix_entries(
        ngram2vec.count_corpus(Corpus.of(corpus, **options), vocab, Contexts(feature=feature), resources=resources)
    )


@pytest.mark.parametrize("max_chunk_size", [5, 10**9])
@pytest.mark.parametrize("name", FILES)
def test_format_counts_match_plain_text(name, max_chunk_size):
    path, resources = write_file(name, FILES[name]), Resources(2, max_chunk_size=max_chunk_size)
    assert count_entries(path, resources) == count_entries(write_file("plain.txt", "\n".join(TEXTS)))
    assert count_entries(path, resources, "word-text") == count_entries(TEXTS, None, "word-text")
    filtered = count_entries(path, resources, "word-text", where=["year>=1990", "who != Cid"], id="who")
    assert filtered == {("Bob", token): TEXTS[1].split().count(token) for token in TEXTS[1].split()}


@pytest.mark.parametrize("corpus", [RECORDS, FRAME, FRAME.set_index("who"), pyarrow.table(FRAME)], ids=type)
def test_in_memory_records_match_plain_text(corpus):
    assert count_entries(corpus) == count_entries(TEXTS)
    assert {row for row, _ in count_entries(corpus, None, "word-text", id="who", where="year<2005")} == {
        "Ann_Lee",
        "Bob",
    }
    assert {row for row, _ in count_entries(corpus, None, "word-text", where="year>2005")} == {"#4"}


def test_record_generator_is_read_once():
    vectors = ngram2vec.embed(iter(RECORDS), feature="word-text", id="who", where="year>1", min_count=1, dim=2, sub=0)
    assert set(vectors) == {"Ann_Lee", "Bob", "Cid"}


cells = st.text(st.sampled_from('ab ,;\t"\n\r\\é{}[]'), max_size=12)


@settings(max_examples=30)
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=8), st.sampled_from(",;\t"), any_resources)
def test_readers_round_trip_standard_library_writers(rows, separator, resources):
    records = [{"note": note, "text": f"x y {text}"} for note, text in rows]
    expected = count_entries([record["text"] for record in records], None, "word-text")
    for name, text in (
        ("a.csv", format_csv(records, delimiter=separator)),
        ("a.json", json.dumps(records)),
        ("a.jsonl", format_json_lines(records)),
    ):
        assert count_entries(write_file(name, text), resources, "word-text") == expected, name


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        (
            "raw.tsv",
            'id\ttext\n1\ta 5" nail\n2\t"No," he said\n3\t"open quote\n4\tb c\n',
            ['a 5" nail', '"No," he said', '"open quote', "b c"],
        ),
        ("r.tsv", '"n"\t"text"\n"1"\t5\t"he said \\"no\\" twice"\n"2"\t6\tNA\n', ['he said "no" twice']),
        (
            "one.csv",
            "review\ngood, very good\nbad film, and long, too\n",
            ["good, very good", "bad film, and long, too"],
        ),
        ("headless.csv", "4,a good film it was\n0,a bad film\n", ["a good film it was", "a bad film"]),
        ("pandas.tsv", "id\ttext\n1\ta b\rc d\n2\te f\n", ["a b", "c d", "e f"]),
        ("ends.csv", "id,text\n1,a b,\n2,b c,\n", ["a b", "b c"]),
        ("strings.json", '["a b", "b, c ]"]', ["a b", "b, c ]"]),
        ("tokens.jsonl", '{"tokens": ["a", "b"], "n": 1}\n{"tokens": ["b", "c"], "n": 2}\n', ["a b", "b c"]),
        ("nested.jsonl", '{"post": {"body": "a b"}}\n{"post": {"body": "b c"}}\n', ["a b", "b c"]),
        ("one.json", '{"id": 1, "text": "a b"}', ["a b"]),
        ("wiki_00", '<doc id="1" title="A "b"">\na b\n\nb c\n</doc>\n<doc id="2" title="C">\n</doc>\n', ["a b", "b c"]),
    ],
)
def test_irregular_dialects_are_detected(name, content, texts):
    assert count_entries(write_file(name, content)) == count_entries(texts)


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.csv", "id,text\n" + '1,"a\nb"\n' * 20 + "2,c,d\n", 42, "expected 2 cells, found 3"),
        ("a.csv", "id,text\n" + "1,a b\n" * 20 + '2,"c d\n3,e\n', 22, "not closed"),
        ("a.csv", "id,text\n" + "1,a b\n" * 20 + '2,"c" d\n', 22, "twice"),
        ("a.csv", b"id,text\n" + b"1,a b\n" * 20 + b"2,caf\xe9\n", 22, "--encoding"),
        ("a.jsonl", '{"text": "a"}\n' * 20 + '{"text": "b"\n{"text": "c"}\n', 21, "not JSON"),
        ("a.jsonl", '{"text": "a"}\n' * 20 + '{"text": "cut', 21, "not JSON"),
        ("a.jsonl", '{"text": "a"}\n' * 20 + "[1]\n", 21, "expected a record"),
        ("a.jsonl", '{"text": "a"}\n' * 20 + '{"body": "b"}\n', 21, "no field 'text'"),
        ("a.jsonl", '{"text": "a"}\n' * 20 + '{"text": "\\ud83d"}\n', 21, "--errors replace"),
        ("a.jsonl", '{"text": "a"}\n' * 20 + '{"text": "\\u0000"}\n', 21, "NUL"),
        ("a.json", "[\n" + '{"text": "a"},\n' * 20, 21, "may be truncated"),
        ("a.conllu", "1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n\n" * 20 + "1 a\n", 41, "expected 10 cells"),
        ("wiki_00", '<doc id="1">\na\n</doc>\n' * 20 + '<doc id="2">\nb\n', 61, "no </doc>"),
    ],
)
def test_invalid_record_error_reports_line_number(name, content, line, cause, block_bytes, assert_fails, monkeypatch):
    monkeypatch.setattr(record_files, "BLOCK_BYTES", block_bytes)
    assert_fails(f"corpus2vocab {write_file(name, content)} vocab", f"{name}:{line}: ", cause)


def test_ambiguous_input_error_reports_remedy(assert_fails, run_command):
    write_file("qa.csv", "id,question,answer\n1,what is it that you ask,it is what you asked for\n")
    assert_fails("corpus2vocab qa.csv vocab", "--text", "'id', 'question', 'answer'")
    assert_fails("corpus2vocab --text body qa.csv vocab", "no field 'body'", "'answer'")
    assert_fails("corpus2vocab --text answer --where 'yaer>1' qa.csv vocab", "no field 'yaer'")
    assert_fails("corpus2vocab --text answer --where 'id>1' qa.csv vocab", "--where")
    assert_fails("corpus2vocab --text answer --where 'question>1' qa.csv vocab", "cannot compare")
    assert_fails("corpus2vocab --where 'id>1 and id<5' qa.csv vocab", "one condition", status=2)
    assert_fails(f"corpus2vocab {write_file('dump', format_json_lines())} vocab", "--format jsonl")
    assert_fails(f"corpus2vocab {write_file('cut.parquet', to_parquet(FRAME)[:-9])} vocab", "truncated or corrupt")
    write_file("data/notes.md", "hello"), write_file("data/part.jsonl", format_json_lines())
    assert_fails("corpus2vocab data vocab", "notes.md", "part.jsonl", "--format")
    assert count_entries("data", format="jsonl") == count_entries(TEXTS)
    assert "id,question,answer 1\n" in run_command("corpus2vocab --format text --min_count 1 qa.csv -").out


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("n>=10", "bc"),
        ("n=9.0", "a"),
        ("n!=9", "bcd"),
        ("day<=1990-01-02", "ab"),
        ("day=1990-01", "ab"),
        ("ok=TRUE", "ac"),
        ("who='x y'", "a"),
        ("who=__import__('os').abort()", "d"),
    ],
)
def test_where_filters_documents(condition, expected):
    rows = [
        ("a", 9, "1990-01-01", True, "x y"),
        ("b", 10, "1990-01-02 12:00", False, "x"),
        ("c", 100, "1991-01-01", True, ""),
        ("d", None, None, None, "__import__('os').abort()"),
    ]
    frame = pd.DataFrame(rows, columns=["text", "n", "day", "ok", "who"])
    for corpus in (frame, write_file("a.csv", frame.to_csv()), write_file("a.json", frame.to_json(orient="records"))):
        assert "".join(ngram2vec.build_vocab(Corpus.of(corpus, where=condition), min_count=1)) == expected


def test_name_fields_are_parsed_from_paths(assert_fails):
    write_file("un/s1/USA_01_1946.txt", "a b\nc")
    write_file("un/s2/EU_50_1995.txt", "d")
    write_file("un/s2/USA_50_1995.txt", "e f")
    options = {"name_fields": "{country}_{session}_{year}.txt"}
    assert set(count_entries("un", None, "word-text", **options, id="year", where="country=USA")) == {
        *(("1946", word) for word in "abc"),
        *(("1995", word) for word in "ef"),
    }
    assert {row for row, _ in count_entries("un", None, "word-text", document="file")} == {"#1", "#2", "#3"}
    assert {row for row, _ in count_entries("un", None, "word-text", id="file", where="folder=s1")} == {
        "s1/USA_01_1946.txt"
    }
    assert_fails("corpus2vocab --name_fields '{year}-{x}.txt' un vocab", "USA_01_1946.txt", "does not match")
    assert_fails("corpus2vocab --where year=1 un vocab", "no field 'year'", "--name_fields")


def test_where_is_stored_in_record_and_invalidates_cache(run_command):
    write_file("a.csv", format_csv())
    command = "corpus2vectors --min_count 1 --dim 2 --sub 0 --clean --where year>1 --where who!={} a.csv out"
    run_command(command.format("Bob"))
    assert json.loads(read_file("out/record.json"))["steps"]["clean"]["inputs"]["where"] == ["year>1", "who!=Bob"]
    assert "vocab: up to date" in run_command(command.format("Bob")).err
    assert "in 3 documents" in run_command(command.format("Cid")).err


def test_encoding_options_apply_to_records():
    assert count_entries(
        write_file("a.tsv", format_csv(delimiter="\t").encode("utf-16")), encoding="utf-16"
    ) == count_entries(TEXTS)
    assert count_entries(write_file("a.jsonl", '{"text": "a \\ud83d"}\n'), errors="replace") == count_entries(
        ["a \ufffd"]
    )
    with pytest.raises(DataError, match="row 2"):
        count_entries(write_file("a.parquet", to_parquet(pd.DataFrame({"text": ["a", "b\0"]}))))


@pytest.mark.process
@pytest.mark.parametrize("name", ["plain.csv", "plain.jsonl", "plain.parquet"])
def test_piped_records_match_file_input(name):
    write_file(name, FILES[name])
    options = "--feature word-text --id who --min_count 1 --dim 2 --sub 0"
    run_shell(f"corpus2vectors {options} {name} a; gzip < {name} | corpus2vectors {options} --format {name[6:]} - b")
    assert read_file("a/vectors.txt") == read_file("b/vectors.txt")


@pytest.mark.process
def test_cluster_vocab_matches_local_vocab(shared_cluster, text):
    lines = text.splitlines()
    for part in range(4):
        records = [{"n": n, "body": "\n".join(lines[n : n + 2])} for n in range(part * 700, part * 700 + 700, 2)]
        write_file(f"parts/{part}.jsonl", format_json_lines(records))
    for options in ("--feature word-text --id n", "--clean --phrases"):
        command = f"corpus2vectors --dim 5 --where 'n>=900' {options} parts"
        run_shell(f"{command} here; {command} there --scheduler {shared_cluster.address}")
        assert read_file("here/words.vocab") == read_file("there/words.vocab")


def test_published_samples_match_pandas(data_directory):
    samples = data_directory / "corpora/samples"
    assert count_entries(samples / "inaug.csv") == count_entries(pd.read_csv(samples / "inaug.csv")["texts"])
    assert count_entries(samples / "inaug.json") == count_entries(pd.read_json(samples / "inaug.json")["texts"])
    assert count_entries(samples / "dail.tsv") == count_entries(pd.read_csv(samples / "dail.tsv", sep="\t")["speech"])
