"""Tests of phrase detection and joining."""

import math
import random
from collections import Counter

import pandas as pd
import pytest
from helpers import any_resources, read_file, run_shell, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec.pipeline.preparation import prepare_corpus


@pytest.fixture
def speeches():
    generator = random.Random(0)
    parts = [
        "of the",
        "the",
        "the",
        "of",
        "and",
        "and",
        "peace and",
        "security",
        "human rights",
        "United Nations",
        "19 45",
    ]
    parts += [f"w{number}" for number in range(10)]
    return write_file("raw", "".join(" ".join(generator.choices(parts, k=15)) + ".\n" for _ in range(500)))


def test_phrase_detection_needs_no_stop_list(speeches, run_command):
    run_command("corpus2phrases --clean --threshold 0.8 raw phrases.tsv")
    table = pd.read_csv("phrases.tsv", sep="\t")
    assert set(table["phrase"]) == {"human rights", "united nations"}
    assert table.set_index("phrase")["count"]["human rights"] == read_file("raw").count(b"human rights")
    assert table["score"].tolist() == [1, 1]


def test_phrase_options_produce_identical_tokens(speeches, run_command):
    run_command("corpus2phrases --clean raw phrases.tsv")
    expected = run_command("corpus2vocab --clean --phrases raw -").out
    assert "human_rights " in expected and "of_the" not in expected and "and_security" not in expected
    assert run_command("corpus2vocab --clean --phrase_list phrases.tsv raw -").out == expected
    run_command("clean_corpus --phrases raw joined")
    assert run_command("corpus2vocab joined -").out == expected
    run_command("corpus2vectors --clean --phrases --dim 5 raw out")
    assert read_file("out/vocab").decode() == expected and read_file("out/phrases.tsv") == read_file("phrases.tsv")
    assert "is the label human_rights" in run_command("distance out 'Human Rights'").err


def test_modified_phrase_list_invalidates_cache(speeches, run_command):
    for phrase in ("United Nations", "human_rights"):
        run_command(f"corpus2vectors --clean --dim 5 --phrase_list {write_file('list', phrase)} raw out")
    assert b"human_rights" in read_file("out/vocab") and b"united_nations" not in read_file("out/vocab")


def test_corpus_without_phrases_writes_empty_table(corpus, run_command):
    run_command("corpus2vectors --phrases --dim 5 corpus.txt out")
    assert read_file("out/phrases.tsv") == b"phrase\tcount\tscore\n"


def generate_lines(expressions, line_count=1500):
    """Return lines of independent words, each with one of `expressions` in the middle."""
    generator = random.Random(0)
    filler = [f"w{number}" for number in range(300)] + ["of", "the"] * 40 + ["weapons"]
    return [
        " ".join([*generator.choices(filler, k=30), generator.choice(expressions), *generator.choices(filler, k=30)])
        for _ in range(line_count)
    ]


@pytest.mark.parametrize("max_chunk_size", [97, 1 << 20])
def test_phrase_detection_stops_at_removed_text(max_chunk_size):
    expressions = ["thanks. Regards", "chapter 12 verse", "pre- war", "red (fox", "St. Louis", "human   rights"]
    lines = generate_lines(expressions, 150)
    corpus = ngram2vec.Corpus.of(write_file("raw", "\n".join(lines)), clean=True, numbers="drop")
    rows = ngram2vec.find_phrases(corpus, resources=ngram2vec.Resources(2, max_chunk_size=max_chunk_size))
    text = "\n".join(lines)
    assert {row[:2] for row in rows} == {("st louis", text.count("St.")), ("human rights", text.count("human"))}


def test_phrase_joining_stops_at_removed_text(run_command):
    write_file("raw", "\n".join([*generate_lines(["human rights"], 100), "Human. Rights, human 1 rights"]))
    for options in ("--phrases", f"--phrase_list {write_file('list', 'human rights')}"):
        out = run_command(f"clean_corpus --numbers drop {options} raw -").out
        assert out.count("human_rights") == 100 and out.endswith("\nhuman rights human rights\n")
    for options in ("", "--phrases", "--phrases --win 3"):  # the stored clean text is replaced, and then reused
        run_command(f"corpus2vectors --clean --numbers drop --min_count 1 --dim 5 {options} raw out")
    assert {"human_rights 100", "human 2"} <= set(read_file("out/vocab").decode().splitlines())


@pytest.mark.parametrize("max_chunk_size", [5000, 1 << 20])
def test_phrase_detection_finds_whole_expressions(max_chunk_size):
    expressions = ["weapons of mass destruction", "trinidad and tobago", "a1 a2 a3 a4 a5", "human rights"]
    lines = generate_lines([*expressions, "b1 b2 b3 b4 b5 b6"])
    resources = ngram2vec.Resources(2, max_chunk_size=max_chunk_size)
    rows = ngram2vec.find_phrases(write_file("raw", "\n".join(lines)), resources=resources)
    found = {phrase: (count, score) for phrase, count, score in rows}
    assert {phrase for phrase in found if phrase[0] != "b"} == set(expressions)
    assert all(len(phrase.split()) == 2 for phrase in found if phrase[0] == "b")  # no longer fragment of the six words
    text = "\n".join(lines)
    assert all(found[expression][0] == text.count(expression) for expression in expressions)
    counts, count = Counter(text.split()), text.count("weapons of mass destruction")
    score = math.log(count * counts.total() / (counts["weapons"] * text.count("of mass"))) / math.log(
        counts.total() / count
    )
    assert found["weapons of mass destruction"][1] == pytest.approx(score)


def test_phrase_detection_finds_nothing_in_independent_words():
    assert ngram2vec.find_phrases(generate_lines(["the"])) == []


def test_listed_phrase_with_punctuation_is_joined(run_command):
    write_file("list", "Simon & Garfunkel\nhuman rights\n")
    write_file("raw", "Simon & Garfunkel, human rights; human, rights\n")
    out = run_command("clean_corpus --phrase_list list raw -").out
    assert out == "simon_garfunkel human_rights human rights\n"


def join_phrases_reference(tokens, phrases):
    def find_matches(first):
        return [phrase for phrase in phrases if tokens[first : first + len(phrase)] == phrase]

    matches = {first: max(find_matches(first), key=len) for first in range(len(tokens)) if find_matches(first)}
    priority = {first: (len(phrase), -phrases.index(phrase), -first) for first, phrase in matches.items()}
    positions = {first: set(range(first, first + len(phrase))) for first, phrase in matches.items()}
    best = [
        start
        for start in matches
        if all(priority[start] >= priority[other] for other in matches if positions[start] & positions[other])
    ]
    joined_positions = {position for first in best for position in positions[first] - {first}}
    return "".join(
        ("_" if position in joined_positions else " ") + token for position, token in enumerate(tokens)
    ).split()


words = st.sampled_from("abc")


@given(
    st.lists(st.lists(words, max_size=12), min_size=1, max_size=5),
    st.lists(st.lists(words, min_size=2, max_size=4), min_size=1, max_size=4),
    any_resources,
)
def test_phrase_joining_matches_reference(lines, phrases, resources):
    write_file("list", "".join(" ".join(phrase) + "\n" for phrase in phrases))
    text = write_file("text", "".join(" \t".join(line) + "\r\n" for line in lines) * 150)
    corpus, _ = prepare_corpus(ngram2vec.Corpus.of(text, phrase_list="list"), resources)
    joined = b"".join(
        corpus.iter_blocks(ngram2vec.Resources(resources.jobs, max_chunk_size=max(resources.max_chunk_size, 500)))
    ).decode()
    assert [line.split() for line in joined.splitlines()] == [
        join_phrases_reference(line, phrases) for line in lines
    ] * 150


@pytest.mark.process
def test_phrase_list_and_corpus_accept_pipes(speeches):
    process = run_shell("cat raw | corpus2vocab --clean --phrases --phrase_list <(echo peace and security) - -")
    assert "human_rights" in process.stdout and "peace_and_security" in process.stdout
