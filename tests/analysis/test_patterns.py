"""Word patterns such as `terror*`."""

import fnmatch
import logging

import pytest
from helpers import any_resources, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec

RAW_TEXT = "Terror grows.\nTerrorists hide; terrorism grows.\nNo counter-terror unit grows.\nThe terrorists’ den.\n"
TOKENS = st.text("ab.é[", min_size=1, max_size=4)
PATTERNS = st.text("ab.é[*", min_size=1, max_size=4)


def find_passages(corpus, query, **options):
    return [row["passage"] for row in ngram2vec.find_examples(corpus, query, width=0, top=999, **options)]


@given(st.lists(st.lists(TOKENS, max_size=8), max_size=8), st.lists(PATTERNS, min_size=1, max_size=2), any_resources)
def test_examples_agree_with_fnmatch(lines, patterns, resources):
    lines = [*lines, [pattern.replace("*", "a") for pattern in patterns]]
    globs = [pattern.replace("[", "[[]") for pattern in patterns]
    windows = [line[start : start + len(globs)] for line in lines for start in range(len(line) - len(globs) + 1)]
    expected = [" ".join(window) for window in windows if all(map(fnmatch.fnmatchcase, window, globs, strict=True))]
    assert find_passages(lines, " ".join(patterns), resources=resources) == expected


def test_examples_expand_a_pattern_in_cleaned_text_and_report_the_matches(run_command):
    output = run_command(f"examples --clean --width 0 {write_file('raw.txt', RAW_TEXT)} 'Terror*'")
    assert [line.split("\t")[-1] for line in output.out.splitlines()[1:]] == [
        "Terror",
        "Terrorists",
        "terrorism",
        "terrorists’",
    ]
    assert "'terror*' matches terrorists, terror, terrorism\n" in output.err
    assert find_passages("raw.txt", "counter-*", clean=True) == ["counter-terror"]
    assert find_passages("raw.txt", "“The *ists", clean=True) == ["The terrorists’"]
    assert find_passages("raw.txt", "grows", near="terror*", clean=True) == ["Terror grows.", "terrorism grows."]


def test_a_pattern_without_a_match_is_an_error(assert_fails):
    write_file("raw.txt", RAW_TEXT)
    assert_fails("examples --clean raw.txt 'horror*'", "does not have 'horror*'")
    assert_fails("collocates --clean --min_count 1 raw.txt 'horror*'", "'horror*' does not occur")


def test_a_token_that_contains_the_wildcard_can_be_queried(caplog):
    lines = ["int* x", "integer y", "int z * 2"]
    assert find_passages(lines, "int*") == ["int*"]
    assert "to expand it, write 'int**'" in caplog.text
    assert find_passages(lines, "*") == ["*"]
    assert find_passages(lines, "int**") == ["int*", "integer", "int"]
    assert [row["collocate"] for row in ngram2vec.find_collocates(lines, "int*", min_count=1)] == ["x"]


@pytest.mark.parametrize(
    ("queries", "words"),
    [
        (["Terror*", "terrorism"], ["terrorists", "terror", "terrorism"]),
        (["terror* grows"], ["terror grows", "terrorism grows"]),
    ],
)
def test_collocates_of_a_pattern_are_those_of_its_matches(queries, words, caplog):
    caplog.set_level(logging.INFO, "ngram2vec")
    lines = RAW_TEXT.replace("Terror grows", "Terror grows fast").splitlines()
    expected = ngram2vec.find_collocates(lines, words, clean=True, min_count=1)
    assert len({row["word"] for row in expected}) == len(words)
    assert ngram2vec.find_collocates(lines, queries, clean=True, min_count=1) == expected
    assert "'terror*' matches terrorists, terror, terrorism" in caplog.text


def test_a_pattern_matches_no_ngram_of_counts():
    lines = RAW_TEXT.lower().splitlines()
    vocab = ngram2vec.build_vocab(lines, ngram=2, min_count=1)
    counts = ngram2vec.count_corpus(lines, vocab, ngram2vec.Contexts(ngram_word=2))
    rows = ngram2vec.find_collocates(counts, "terror*", min_count=1)
    assert {row["word"] for row in rows} == {"terror", "terrorists", "terrorism", "terrorists’"}


def test_other_commands_reject_a_pattern_instead_of_stripping_its_wildcard(run_command, corpus):
    pytest.importorskip("matplotlib")
    run_command("corpus2vectors --clean --method svd --dim 4 corpus.txt out")
    write_file("words", "t0w1*\n")
    for command in (
        "distance out 't0w1*'",
        "distance --guess out 't0w2 - t0w1*'",
        "align --targets words out out",
        "plot map out map.png 't0w1*'",
    ):
        output = run_command(command, status=1)
        assert "'t0w1*' is a pattern" in output.err
        assert not output.out


def test_a_wildcard_in_a_test_set_is_an_unknown_word(corpus):
    vectors = ngram2vec.embed(corpus, clean=True, method="svd", dim=4)
    score = ngram2vec.evaluate_similarity(vectors, write_file("pairs", "t0w0 t0w1 9\nt0w0 t1w1 1\nt0w0* t0w2 5\n"))
    assert (score.seen, score.total) == (2, 3)
