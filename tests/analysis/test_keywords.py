import csv
import io
import json
import math
from collections import Counter

import numpy as np
import pytest
from contrast_data import generate_speeches, list_assignments
from helpers import read_file, run_shell, write_file
from scipy.stats import chi2, chi2_contingency, false_discovery_control

import ngram2vec


def get_column(rows, name):
    return np.array([row[name] for row in rows], float)


def write_records(records):
    write_file("speeches.jsonl", "".join(json.dumps(record) + "\n" for record in records))


def test_columns_match_plain_reference():
    records = generate_speeches(0, country_count=9, word_count=20, group_count=3)
    rows = ngram2vec.find_keywords(records, by="group", unit="document", min_count=1)
    documents = [Counter(record["text"].split()) for record in records]
    sizes = np.array([document.total() for document in documents])
    assignments = list_assignments([int(record["group"][1]) for record in records], 199)
    assert len(rows) == 60
    for row in rows:
        counts = np.array([document[row["word"]] for document in documents])
        masks = [assignment == int(row["group"][1]) for assignment in assignments]
        table = [[counts[mask].sum(), (sizes - counts)[mask].sum()] for mask in (masks[0], ~masks[0])]
        rate, rest_rate = (count / (count + others) for count, others in table)
        assert (row["count"], row["per_million"]) == (table[0][0], pytest.approx(1e6 * rate))
        assert row["log_ratio"] == pytest.approx(math.log2(rate / rest_rate))
        assert row["log_likelihood"] == pytest.approx(chi2_contingency(table, False, "log-likelihood").statistic)

        capped, largest = counts.copy(), counts.argmax()
        others = np.delete(counts, largest)
        expected = math.ceil(others.sum() * sizes[largest] / np.delete(sizes, largest).sum())
        capped[largest] = min(counts[largest], max(others.max(), expected))

        def compute_root(values, mask):
            return math.sqrt(values[mask].sum() / sizes[mask].sum())

        magnitudes = [
            abs(compute_root(capped, mask) - compute_root(capped, ~mask))
            / math.sqrt(1 / sizes[mask].sum() + 1 / sizes[~mask].sum())
            for mask in masks
        ]
        if (p := np.mean(np.array(magnitudes) >= magnitudes[0])) > 0.05:
            assert row["p"] == pytest.approx(p, abs=0.0051)
        margins = []
        for mask in (masks[0], ~masks[0]):
            root, size = compute_root(capped, mask), sizes[mask].sum()
            error = np.linalg.norm((capped - root**2 * sizes)[mask]) / size / (2 * root)
            margins.append(max(sorted(magnitudes[1:])[-10] / math.sqrt(size), 1.96 * error))
        for mask, bound, (margin, rest_margin) in (
            (masks[0], row["low"], margins),
            (~masks[0], -row["high"], margins[::-1]),
        ):
            ratio = 2 ** (bound / 2)
            distance = min(
                compute_root(values, mask) - ratio * max(compute_root(values, ~mask), rest_margin)
                for values in (counts, capped)
            )
            expected = math.hypot(margin, ratio * rest_margin)
            assert distance == pytest.approx(expected, rel=1e-3) if ratio else distance <= expected
    np.testing.assert_allclose(get_column(rows, "q"), false_discovery_control(get_column(rows, "p")))


def test_null_is_calibrated_with_inferred_units_where_log_likelihood_is_not():
    rows = [
        row for seed in range(6) for row in ngram2vec.find_keywords(generate_speeches(seed, group_count=3), by="group")
    ]
    assert 0.03 <= np.mean(get_column(rows, "p") <= 0.05) <= 0.07
    assert 0.93 <= np.mean((get_column(rows, "low") <= 0) & (get_column(rows, "high") >= 0)) <= 0.985
    assert np.mean(get_column(rows, "log_likelihood") >= chi2.isf(0.05, 1)) > 0.3


@pytest.mark.parametrize("document_count", [60, 600])
def test_intervals_cover_a_true_ratio_and_a_true_frequency(document_count):
    generator, words = np.random.default_rng(0), [f"w{index}" for index in range(200)]
    records = []
    for index in range(document_count):
        counts = generator.poisson(generator.gamma(2, size=len(words)) * (4 if index < 30 else 1) / 4)
        tokens = [*np.repeat(words, counts), *["filler"] * (800 - counts.sum())]
        records.append({"group": index < 30, "text": " ".join(tokens)})
    rows = ngram2vec.find_keywords(records, by="group", unit="document", words=words)[1::2]
    assert np.mean([row["low"] <= 2 <= row["high"] for row in rows]) >= 0.92
    assert 0.91 <= np.mean([row["per_million_low"] <= 2500 <= row["per_million_high"] for row in rows]) <= 0.99
    assert np.mean(get_column(rows, "low") > 0) > 0.6


def test_word_that_one_speech_repeats_is_no_keyword_even_in_a_small_group():
    records = generate_speeches(0, country_count=100)
    for index, record in enumerate(records):
        record["group"] = "small" if index < 8 else "large"
        record["text"] += " widespread" * 5 * (index < 8) + " common" * (index % 3 == 0)
    records[0]["text"] += " repeated common" * 500
    rows = ngram2vec.find_keywords(records, by="group", unit="document", min_count=20)
    small = {row["word"]: row for row in rows if row["group"] == "small"}
    assert next(iter(small)) == "widespread"
    assert small["widespread"]["q"] < 0.01 and small["widespread"]["high"] == math.inf
    for row in (small["repeated"], small["common"]):
        assert row["log_likelihood"] > 1000
        assert row["p"] > 0.2 and row["low"] <= 0


def test_p_is_not_extrapolated_below_the_probability_of_the_supporting_units():
    records = [{"group": index < 30, "text": "a b c " * 20 + "rare " * 30 * (index < 3)} for index in range(900)]
    rows = ngram2vec.find_keywords(records, by="group", unit="document", words="rare")
    assert all(math.comb(30, 3) / math.comb(900, 3) * 0.99 <= row["p"] < 0.01 for row in rows)


@pytest.mark.parametrize("words", [None, ["w1*", "w0 w1"]])
def test_result_does_not_depend_on_chunks_or_excluded_groups(words):
    records = generate_speeches(1, country_count=12, word_count=30, group_count=3)
    settings = {"by": "group", "unit": "document", "words": words, "min_count": 100}
    resources = ngram2vec.Resources(jobs=2, max_chunk_size=300)
    actual = ngram2vec.find_keywords(records, groups=["g0", "g1"], resources=resources, **settings)
    expected = ngram2vec.find_keywords([record for record in records if record["group"] != "g2"], **settings)
    assert sorted(map(str, actual)) == sorted(map(str, expected))  # Ties are in the order of each vocabulary.


def test_patterns_and_phrases_are_summed_and_reported(run_command):
    texts = "Terror and terrorism.", "Human rights, a human right, terrorists."
    write_records({"year": 1990 + index % 2, "text": f"{texts[index % 2]} x{index}"} for index in range(12))
    output = run_command("keywords --clean --by year --words 'Terror*,human right*,absent' speeches.jsonl")
    rows = list(csv.DictReader(io.StringIO(output.out), delimiter="\t"))
    assert [(row["word"], row["count"]) for row in rows] == [
        *[("terror*", "12"), ("terror*", "6"), ("human_right*", "0"), ("human_right*", "12")],
        *[("absent", "0")] * 2,
    ]
    assert rows[-1]["p"] == rows[-1]["log_ratio"] == ""
    assert "'terror*' matches terror, terrorism, terrorists" in output.err
    assert "'absent' does not occur" in output.err


@pytest.mark.process
def test_command_reads_a_pipe_and_plots_labels_as_text():
    pytest.importorskip("matplotlib")
    records = generate_speeches(0, country_count=20)
    for record in records[::6] + records[1::6]:
        record["text"] += " $\\x$" * 9
    write_records(records)
    run_shell("cat speeches.jsonl | ngram2vec keywords --format jsonl --by group --top 2 --plot k.svg - > table")
    header, first_row, *other_rows = read_file("table").decode().splitlines()
    assert header.split("\t") == [
        "word",
        "group",
        "count",
        "per_million",
        "log_ratio",
        "low",
        "high",
        "p",
        "q",
        "log_likelihood",
    ]
    assert (first_row.split("\t")[:3], len(other_rows)) == (["$\\x$", "g0", "180"], 3)
    assert b"$\\x$" in read_file("k.svg")


def test_invalid_arguments_name_their_cause(assert_fails):
    write_records(generate_speeches(0, country_count=4))
    assert_fails("keywords speeches.jsonl", "--by", status=2)
    assert_fails("keywords --by group --top 3 --words w1 speeches.jsonl", "--top", "--words", status=2)
    assert_fails("keywords --by group --plot k.pdf speeches.jsonl", ".png or .svg", status=2)
    assert_fails("keywords -q --by group --unit country speeches.jsonl", "needs 4 units")
    assert_fails("keywords -q --by group --unit document --min_count 9999 speeches.jsonl", "--min_count")
    assert_fails("keywords -q --by group --unit document --words , speeches.jsonl", "no word was given")
