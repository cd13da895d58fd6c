import csv
import io
import json
import random
import textwrap

import pytest
from helpers import any_resources, run_shell, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec.analysis.evidence import matches

LINES = st.lists(st.lists(st.sampled_from(["a", "b", "c", "dé", "-", "中文"]), max_size=14), max_size=10)


def get_passages(rows):
    return [row["passage"] for row in rows]


@given(LINES, st.integers(0, 3), any_resources)
def test_every_occurrence_of_a_phrase_is_returned_with_its_line(lines, width, resources):
    lines = [*lines, ["a", "b"]]
    rows = ngram2vec.find_examples(lines, "a b", width=width, top=999, resources=resources)
    assert [(row["document"], row["passage"]) for row in rows] == [
        (f"#{number}", " ".join(line[max(index - width, 0) : index + 2 + width]))
        for number, line in enumerate(lines, 1)
        for index in range(len(line))
        if line[index : index + 2] == ["a", "b"]
    ]


@given(LINES, st.sampled_from("ab"), st.integers(1, 4), any_resources)
def test_near_matches_within_the_window_on_the_same_line(lines, near, window, resources):
    lines = [*lines, ["a", near]]
    rows = ngram2vec.find_examples(lines, "a", near=near, win=window, width=0, top=999, resources=resources)
    assert [row["document"] for row in rows] == [
        f"#{number}"
        for number, line in enumerate(lines, 1)
        for index, word in enumerate(line)
        if word == "a" and near in line[max(index - window, 0) : index] + line[index + 1 : index + 1 + window]
    ]
    assert all(near in (words[0], words[-1]) and "a" in words for words in map(str.split, get_passages(rows)))


@pytest.mark.parametrize("max_chunk_size", [50, 10**9])
def test_passages_are_evenly_spaced_for_any_chunk_size(monkeypatch, max_chunk_size):
    monkeypatch.setattr(matches, "MIN_SAMPLE_SIZE", 1)
    lines = [f"word {number}" for number in range(1024)]
    rows = ngram2vec.find_examples(lines, "word", top=4, resources=ngram2vec.Resources(max_chunk_size=max_chunk_size))
    assert get_passages(rows) == ["word 128", "word 384", "word 640", "word 896"]


@pytest.mark.parametrize("line_width", [60, 10**6])
@pytest.mark.parametrize("max_chunk_size", [300, 10**9])
def test_passages_preserve_the_raw_text(line_width, max_chunk_size):
    filler = [
        "the well-known",
        "ﬁne &amp; good",
        "non- aligned",
        "non-aligned",
        "people’s",
        "3.5% —",
        "<br />",
        "国际社会",
    ]
    generator = random.Random(0)
    sentences = [
        f"We {' and '.join(generator.choices(filler, k=6))} saw (No{n}) “WHALE”, X{n}! Then it left." for n in range(99)
    ]
    write_file("raw.txt", textwrap.fill(" ".join(sentences), line_width).replace("<br\n/>", "<br>\n"))
    rows = ngram2vec.find_examples(
        "raw.txt", "Whale", clean=True, width=0, top=99, resources=ngram2vec.Resources(max_chunk_size=max_chunk_size)
    )
    assert get_passages(rows) == ["“WHALE”,"] * 99


def test_word_hyphenated_across_lines_is_found():
    paragraph = (
        "The nations of the world need to agree on their devel-\nopment before the end of this year. So that more\n"
    )
    write_file(
        "raw.txt", paragraph + "of the development can be done by all of the nations\nof the world than was done.\n"
    )
    rows = ngram2vec.find_examples("raw.txt", "development", clean=True, width=1)
    assert get_passages(rows) == ["their devel- opment before", "the development can"]
    assert [row["document"] for row in rows] == ["#1", "#3"]


RECORDS = [
    {"year": 1990, "name": "=cmd()", "text": "No ship here?\nA Ship!"},
    {"year": 2000, "name": "b", "text": "Boats."},
    {"year": 2010, "name": "c\td", "text": "The ship."},
]


def test_records_from_a_generator_keep_their_fields():
    assert ngram2vec.find_examples(iter(RECORDS), "ship", clean=True, text="text", where="year!=2000")[1:] == [
        {"document": "#1", "year": "1990", "name": "=cmd()", "line": 2, "passage": "A Ship!"},
        {"document": "#3", "year": "2010", "name": "c\td", "line": 1, "passage": "The ship."},
    ]


@pytest.mark.process
def test_piped_fields_are_escaped_as_text():
    write_file("records", "\n".join(map(json.dumps, RECORDS)))
    output = run_shell("cat records | ngram2vec examples --clean --format jsonl --id year - ship").stdout
    rows = csv.DictReader(io.StringIO(output), delimiter="\t")
    assert [(row["document"], row["name"]) for row in rows] == [("1990", "'=cmd()")] * 2 + [("2010", "c\td")]


def test_directory_corpus_reports_file_and_line(run_command, assert_fails):
    write_file("texts/a_1990.txt", "one ship\n"), write_file("texts/b_2000.txt", "no\n\ntwo ship")
    assert run_command("examples --name_fields '{}_{year}.txt' texts ship").out.splitlines() == [
        "document\tfile\tyear\tline\tpassage",
        "#1\ta_1990.txt\t1990\t1\tone ship",
        "#4\tb_2000.txt\t2000\t3\ttwo ship",
    ]
    assert_fails("examples texts Ship", "does not have 'Ship'", "--clean")
    assert_fails("examples --near no texts ship", "within 5 tokens of 'no'")


@given(LINES, st.integers(0, 3), any_resources)
def test_kwic_columns_match_reference(lines, width, resources):
    lines = [*lines, ["a", "b"]]
    rows = ngram2vec.find_examples(lines, "a b", kwic=True, width=width, top=999, resources=resources)
    assert [(row["left"], row["match"], row["right"]) for row in rows] == [
        (" ".join(line[max(index - width, 0) : index]), "a b", " ".join(line[index + 2 : index + 2 + width]))
        for line in lines
        for index in range(len(line))
        if line[index : index + 2] == ["a", "b"]
    ]


def test_kwic_sorts_by_the_nearest_words_ignoring_case_and_punctuation(run_command, assert_fails):
    write_file("texts.csv", 'left,text\n1,"a Zebra Ship, sails"\n2,"the old ship (Docks)"\n3,an old ships anchor\n')

    def read_rows(side):
        output = run_command(f"examples --clean --text text --kwic --sort {side} texts.csv 'ship*'").out
        return [
            (row["left_"], row["left"], row["match"], row["right"])
            for row in csv.DictReader(io.StringIO(output), delimiter="\t")
        ]

    expected = [
        ("3", "an old", "ships", "anchor"),
        ("2", "the old", "ship", "(Docks)"),
        ("1", "a Zebra", "Ship,", "sails"),
    ]
    assert read_rows("left") == read_rows("right") == expected
    write_file("texts.csv", "left,text\n1,b a ship b a\n2,a b ship a b\n")
    assert [[row[0] for row in read_rows(side)] for side in ("left", "right")] == [["1", "2"], ["2", "1"]]
    assert_fails("examples --sort left texts.csv ship", "--sort requires --kwic", status=2)


def test_kwic_match_excludes_the_near_word_and_splits_chinese():
    (row,) = ngram2vec.find_examples(["one sea and ship two"], "ship", near="sea", width=1, kwic=True)
    assert (row["left"], row["match"], row["right"]) == ("one sea and", "ship", "two")
    (row,) = ngram2vec.find_examples(["我们热爱和平的世界"], "和平", clean=True, kwic=True)
    assert (row["left"], row["match"], row["right"]) == ("我们热爱", "和平", "的世界")
