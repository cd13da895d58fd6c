"""Tests of typed --where conditions, path fields and --metadata."""

import json
import re

import pandas as pd
import pytest
from helpers import read_file, run_shell, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Corpus, DataError, Resources, UsageError
from ngram2vec.corpus.readers import names

DAYS = pd.to_datetime(["1989-12-31", "2000-06-01", "2020-01-15"])


def select_words(corpus, where=(), resources=None, **options):
    vocab = ngram2vec.build_vocab(Corpus.of(corpus, where=where, **options), min_count=1, resources=resources)
    return "".join(sorted(vocab))


def write_column(values):
    """Write a CSV file whose field `v` has `values`, in the documents a, b, c and so on."""
    return write_file(
        "a.csv", "text;v\n" + "".join(f"{word};{value}\n" for word, value in zip("abcde", values, strict=False))
    )


@pytest.mark.parametrize(
    ("values", "condition", "expected"),
    [
        (["12/31/1989", "01/15/2020", "06/02/2000"], "v>=2000-06-01", "bc"),
        (["31.12.1989", "06.02.2000", "15.01.2020"], "v>=2000-06-01", "c"),
        (["01/02/1989", "01/02/2020"], "v>=2000", "b"),
        (["2020-01-15", "2020-10-01", "2020-02-01"], "v>=2020-2-1", "bc"),
        (["2020-01-15T09:00:00Z", "2020-01-15 13:00"], "v>2020-01-15 9:30", "b"),
        (["2020-03-31", "2020-04-01", "2020-06-30", "2020-07-01"], "v=2020Q2", "bc"),
        (["9,5", "10,25", "NA"], "v>9.9", "b"),
        (["250.1", "250.10"], 'v="250.10"', "b"),
        (["01", "2"], "v=1", "a"),
        (["9", "10"], 'v>"10"', "a"),
        (["USA", "GBR", "FRA"], "v in USA,GBR", "ab"),
        (["USA", "GBR", "FRA"], "v not in (USA, GBR)", "c"),
        (["Korea, South", "Korea", "a=b"], """v in "Korea, South",'a=b'""", "ac"),
        (["1990", "1991.0", "1992"], "v in 1990,1991", "ab"),
        (["x in y", "x"], "v=x in y", "a"),
    ],
)
def test_condition_compares_by_type(values, condition, expected):
    assert select_words(write_column(values), condition) == expected


@pytest.mark.parametrize(
    "condition", ["v>=06/01/2000", "v=06/01/2000", "v>9,9", "v!=9,9", "v>Jan 5 2020", "v>2020-13-01"]
)
def test_ambiguous_operand_is_rejected(condition):
    with pytest.raises(UsageError, match="ambiguous"):
        Corpus.of([], where=condition)


@pytest.mark.parametrize(
    ("values", "condition", "cause"),
    [
        (["01/07/2000", "02/03/2000"], "v>=2000-06-01", "order of day and month"),
        (["1,234", "2"], "v>5", "must be numbers"),
        (["250.1", "250.10"], "v=250.10", "only as a number"),
        (["007", "7"], "v=7", "only as a number"),
        (["3", "20"], "v>=2000-06-01", "must be numbers"),
        (["3", "20"], "v>x", "type number"),
        (["USA", "GBR"], "v=USA,GBR", "the values 'USA', 'GBR'; for several values, write 'v in USA,GBR'"),
    ],
)
def test_ambiguous_or_empty_selection_is_rejected(values, condition, cause):
    with pytest.raises(DataError, match=cause):
        select_words(write_column(values), condition)


def test_field_name_may_contain_conjunction():
    assert select_words([{"text": "a", "R&D": 1}, {"text": "b", "R&D": 2}], "R&D>1") == "b"


def test_operand_without_match_is_reported_once(run_command):
    write_file("a.csv", "text,v\na b,USA\n")
    result = run_command("corpus2vectors -q --min_count 1 --dim 1 --sub 0 --where v!=USA,GBR a.csv out")
    assert result.err.count("v not in USA,GBR") == 1


@pytest.mark.filterwarnings("ignore:.*epoch")
@pytest.mark.parametrize("condition", ["day>=2000-06-01", "day>=2000", "day>1989-12"])
def test_stored_dates_are_compared_as_dates(condition):
    frame = pd.DataFrame({"text": list("abc"), "day": DAYS})
    corpora = [
        frame,
        write_file("a.json", frame.to_json(date_format="epoch")),
        write_file("a.jsonl", frame.to_json(orient="records", lines=True, date_format="epoch")),
        write_file("a.parquet", frame.to_parquet()),
    ]
    for frequency in "MD":
        periods = frame.assign(day=DAYS.to_period(frequency))
        corpora += [periods, write_file(f"{frequency}.parquet", periods.to_parquet())]
    for corpus in corpora:
        assert select_words(corpus, condition, Resources(1, max_chunk_size=5)) == "bc"


def test_unix_seconds_are_dates_only_in_a_time_field():
    records = [
        {"text": "a", "created_utc": 6 * 10**8, "n": 6 * 10**8},
        {"text": "b", "created_utc": 16 * 10**8, "n": 1},
    ]
    assert select_words(records, "created_utc>=2000") == select_words(records, "created_utc>=1000000000") == "b"
    assert select_words(records, "n>=2000") == "a"


@pytest.mark.process
def test_parquet_times_do_not_need_pandas():
    frame = pd.DataFrame(
        {"body": ["a a", "b b", "c c"], "at": DAYS.as_unit("ns") + pd.Timedelta(1), "quarter": DAYS.to_period("Q")}
    )
    write_file("a.parquet", frame.to_parquet()), write_file("blocked/pandas.py", "raise ImportError")
    command = "PYTHONPATH=blocked:$PYTHONPATH corpus2vocab --min_count 1 --where 'at>=2000' --where 'quarter<2020Q1'"
    assert run_shell(f"{command} a.parquet -").stdout == "b 2\n"


@pytest.mark.process
def test_plain_text_does_not_import_pyarrow():
    write_file("texts/1990.txt", "a b")
    corpus = "n.Corpus.of('texts', name_fields='{year}.txt', where='year>1')"
    script = f"import sys, ngram2vec as n; n.build_vocab({corpus}, min_count=1)"
    run_shell(f'''python -c "{script}; n.build_vocab(['a'], min_count=1); sys.exit('pyarrow' in sys.modules)"''')


@pytest.mark.parametrize("suffix", ["txt", "parquet", "jsonl"])
def test_hive_directories_are_fields(suffix):
    for word, directory in zip(
        "abc", ["year=1990/city=New%20York", "year=2000/city=__HIVE_DEFAULT_PARTITION__", "year=2010"], strict=True
    ):
        frame = pd.DataFrame({"text": [word]})
        content = {"txt": word, "parquet": frame.to_parquet(), "jsonl": json.dumps({"text": word})}[suffix]
        write_file(f"data/{directory}/part.{suffix}", content)
    assert select_words("data", "year>999") == "abc"
    assert select_words("data", "city=New York") == "a"
    assert select_words("data", ["city=", "year<2005"]) == "b"
    assert Corpus.of("data").reader.describe_records()["fields"]["year"] == "number"
    with pytest.raises(DataError, match="year has the values '1990', '2000', '2010'"):
        select_words("data", "year=1991")


def test_template_mismatch_does_not_backtrack():
    pattern = names.compile_template("_".join(f"{{f{index}}}" for index in range(30)) + ".txt")
    with pytest.raises(DataError, match="does not match"):
        names.parse_path_fields("x_" * 100 + ".csv", ".", pattern)


@given(st.text("a_-/", max_size=12))
def test_template_matches_like_backtracking_regex(path):
    reference = re.search(r"(?:^|/)(?P<x>[^/]+?)_(?P<y>[^/]+?)-/(?P<z>[^/]+?)_a\Z", path := f"{path}_a")
    match = names.compile_template("{x}_{y}-/{z}_a").search(path)
    assert (match and match.groupdict()) == (reference and reference.groupdict())


@pytest.fixture(params=["files", "csv", "records"])
def speeches(request):
    """The corpus and the options of three documents with the fields `country` and `year`."""
    records = [
        {"text": word, "country": country, "year": year}
        for word, country, year in [("a", "USA", 1990), ("b", "FRA", 1990), ("c", "USA", 2000)]
    ]
    if request.param == "files":
        for record in records:
            write_file("un/{country}_{year}.txt".format(**record), record["text"])
        return "un", {"name_fields": "{country}_{year}.txt"}
    return records if request.param == "records" else write_file(
        "un.csv", pd.DataFrame(records).to_csv(index=False)
    ), {}


@pytest.mark.parametrize("name", ["m.csv", "m.jsonl", "m.parquet"])
def test_metadata_columns_are_typed_fields(speeches, name):
    table = pd.DataFrame(
        {"Country": ["FRA", "USA", "GBR"], "seats": [9, 10, 11], "region": ["Europe", "America", "Europe"]}
    )
    write_file(
        name,
        {
            "m.csv": table.to_csv(index=False),
            "m.jsonl": table.to_json(orient="records", lines=True),
            "m.parquet": table.to_parquet(),
        }[name],
    )
    corpus, options = speeches[0], speeches[1] | {"metadata": name}
    assert select_words(corpus, ["seats>9", "year>1990"], **options) == "c"
    assert select_words(corpus, "region in Europe", **options) == "b"
    assert Corpus.of(corpus, **options).reader.get_field_names()[-2:] == ["seats", "region"]


def test_metadata_key_must_be_unambiguous(speeches, caplog):
    corpus, options = speeches[0], speeches[1] | {"metadata": "m.csv"}
    write_file("m.csv", "country,year,speaker\nUSA,1990,Bush\nUSA,2000,Clinton\n")
    with pytest.raises(DataError, match=r"shares 2 columns.*join"):
        select_words(corpus, "speaker=Bush", **options)
    with pytest.raises(DataError, match="rows 1 and 2 differ but have the same country 'USA'"):
        select_words(corpus, "speaker=Bush", **options, join="country")
    assert select_words(corpus, "speaker=Bush", **options, join="country,year") == "a"
    assert caplog.text.count("no row for the country, year 'FRA', '1990'") == 1
    write_file("m.csv", "country,speaker\nUS,Bush\n")
    with pytest.raises(DataError, match="or for any other document"):
        select_words(corpus, "speaker=Bush", **options)


def test_changed_metadata_invalidates_cache(run_command):
    write_file("texts/1.txt", "a b"), write_file("texts/2.txt", "c d")
    for keep, expected in (("1", b"a 1\nb 1\n"), ("2", b"c 1\nd 1\n")):
        write_file("m.csv", f"file,keep\n1.txt,{keep}\n2.txt,{3 - int(keep)}\n")
        run_command("corpus2vectors --min_count 1 --dim 1 --sub 0 --metadata m.csv --where keep=1 texts out")
        assert read_file("out/words.vocab") == expected
