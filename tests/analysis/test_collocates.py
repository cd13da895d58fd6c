import csv
import io
import math
from collections import Counter

import pytest
from helpers import any_resources, run_shell, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec


def count_pairs(lines, window):
    return Counter(
        (line[index], line[other])
        for line in lines
        for index in range(len(line))
        for other in range(max(index - window, 0), min(index + window + 1, len(line)))
        if index != other
    )


@given(
    st.lists(st.lists(st.sampled_from("aabbcdefg"), max_size=12), max_size=12),
    st.integers(1, 4),
    st.integers(1, 3),
    any_resources,
)
def test_association_measures_match_nltk(lines, window, min_count, resources):
    measures = pytest.importorskip("nltk.metrics").BigramAssocMeasures
    lines = [*lines, list("axaya")]
    pairs, counts = count_pairs(lines, window), Counter(word for line in lines for word in line)
    totals = Counter(word for word, _ in pairs.elements())
    rows = ngram2vec.find_collocates(lines, "a", win=window, min_count=min_count, resources=resources)
    assert {row["collocate"]: row["count"] for row in rows} == {
        other: count for (word, other), count in pairs.items() if word == "a" and min(count, counts[other]) >= min_count
    }
    for row in rows:
        table = row["count"], (totals["a"], totals[row["collocate"]]), pairs.total()
        assert row["expected"] == pytest.approx(math.prod(table[1]) / pairs.total())
        assert row["pmi"] == pytest.approx(measures.pmi(*table))
        assert row["log_likelihood"] == pytest.approx(measures.likelihood_ratio(*table), abs=1e-9)
        assert row["log_dice"] == pytest.approx(14 + math.log2(measures.dice(*table)))


@pytest.mark.parametrize("name", ["counts", "counts.npz"])
def test_counts_give_the_same_table_as_their_corpus(run_command, corpus, name):
    run_command("corpus2vocab --min_count 1 corpus.txt vocab")
    run_command(f"corpus2counts --win 3 corpus.txt vocab words.vocab contexts.vocab {name}")
    assert run_command(f"collocates {name} t0w0 t1w5").out == run_command("collocates --win 3 corpus.txt t0w0 t1w5").out
    assert "weighted counts" not in run_command(f"info {name}").out


@pytest.mark.parametrize("name", ["counts", "counts.npz"])
@pytest.mark.parametrize("weights", ["--weight linear", "--sub 0.001 --weighted_sub"])
def test_weighted_counts_are_labelled_and_rejected(run_command, assert_fails, corpus, name, weights):
    run_command("corpus2vocab corpus.txt vocab")
    assert (
        "weighted counts"
        in run_command(f"corpus2counts {weights} corpus.txt vocab words.vocab contexts.vocab {name}").err
    )
    assert "weighted counts" in run_command(f"info {name}").out
    assert_fails(f"collocates {name} t0w0", "holds weights", "give the corpus")
    run_command(f"merge --output sum.npz words.vocab contexts.vocab {name} words.vocab contexts.vocab {name}")
    assert_fails("collocates sum.npz t0w0", "holds weights")


def test_weighted_counts_are_detected_by_metadata_or_fractional_values(run_command, assert_fails):
    write_file("words.vocab", "a\nb\n"), write_file("contexts.vocab", "a\nb\n")
    write_file("foreign", "0 1 2.5\n1 0 2\n")
    assert_fails("collocates foreign a", "holds weights")
    run_command(f"corpus2vocab --min_count 1 {write_file('adjacent', 'a b')} vocab")
    run_command("corpus2counts --weight linear adjacent vocab w.words.vocab w.contexts.vocab w.npz")
    assert_fails("collocates --min_count 1 w.npz a", "holds weights")


def test_model_directory_is_not_read_as_a_corpus(run_command, assert_fails, corpus):
    run_command("corpus2vectors --dim 5 corpus.txt out")
    assert_fails("collocates out t0w0", "counts.npz holds weights")
    assert_fails("collocates --win 2 out t0w0", "--win", status=2)
    assert_fails("collocates corpus.txt t0w0x", "close spellings: t0w0")


def test_negative_associations_rank_last(run_command, corpus):
    rows = ngram2vec.find_collocates(corpus, "t0w0", sort="log_likelihood", top=1000)
    signed = [math.copysign(row["log_likelihood"], row["pmi"]) for row in rows]
    assert signed == sorted(signed, reverse=True)
    assert signed[-1] < -10


@pytest.mark.process
def test_phrase_is_found_in_piped_raw_text():
    write_file("raw", "Human rights, said the Chair. =1+1\n" * 6)
    output = run_shell("cat raw | ngram2vec collocates --clean --win 1 - 'Human Rights'").stdout
    (row,) = csv.DictReader(io.StringIO(output), delimiter="\t")
    assert (row["word"], row["collocate"], row["count"]) == ("human_rights", "said", "6")


@given(
    st.lists(st.tuples(st.sampled_from([1990, 1999, 2001]), st.text("aabbcd \n", max_size=16)), max_size=12),
    st.integers(1, 4),
    any_resources,
)
def test_collocates_of_each_group_equal_those_of_its_text_alone(documents, window, resources):
    records = [{"year": year, "text": " ".join(text)} for year, text in [*documents, (1990, "ax"), (2001, "ya")]]
    settings = {"win": window, "min_count": 1}
    assert ngram2vec.find_collocates(records, "a", by="year", step=10, resources=resources, **settings) == [
        row | {"group": str(decade)}
        for decade in (1990, 2000)
        for texts in [[record["text"] for record in records if 0 <= record["year"] - decade < 10]]
        for row in ngram2vec.find_collocates(texts, "a", **settings)
    ]


def test_by_adds_a_group_column_and_requires_a_corpus(run_command, assert_fails, stage_files):
    write_file("texts.csv", "side,text\nx,old ship\ny,new ship\n")
    lines = run_command("collocates --min_count 1 --text text --by side texts.csv ship").out.splitlines()
    assert [line.split("\t")[1:3] for line in lines] == [["group", "collocate"], ["x", "old"], ["y", "new"]]
    assert_fails("collocates --by side counts t0w0", "--by applies to a corpus", status=2)
    assert_fails("collocates --step 10 texts.csv ship", "--by", status=2)
