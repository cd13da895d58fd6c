"""Tests of `ngram2vec explore`: its data equal the results of the other commands, and its file is written safely."""

import json
import random

import numpy as np
import pytest
from explorer_data import decode_tables
from helpers import make_labels, read_file, run_shell, write_file
from scipy.spatial.distance import cdist

import ngram2vec
from ngram2vec.analysis import queries
from ngram2vec.analysis.evidence import matches
from ngram2vec.analysis.explorer import layout
from ngram2vec.analysis.options import QueryOptions

GROUPING = {"by": "year", "step": 10, "min_count": 20}
WORD_COUNT = 120


@pytest.fixture(scope="module")
def tables(model, records):
    return decode_tables(model.explore(records, max_words=WORD_COUNT, **GROUPING).html)


def get_labels(tables, ids):
    return [tables["words"]["labels"][index] for index in np.ravel(ids) if index >= 0]


def assert_close(actual, expected):
    """Compare at the precision of the page's floats."""
    np.testing.assert_allclose(np.ravel(actual), np.array(expected, float).ravel(), rtol=1e-4, atol=1e-6)


def list_passages(tables, word):
    table = tables["passages"]
    columns = dict(zip(table["field_names"], table["field_values"], strict=True))
    columns |= {name: table[name] for name in ("left", "match", "right")}
    indices = np.flatnonzero(table["id"] == tables["words"]["labels"].index(word))
    return [{name: values[index] for name, values in columns.items()} for index in indices]


def test_page_has_the_most_frequent_words_and_their_counts(tables, model):
    counts = dict(zip(model.vocab, model.vocab.counts, strict=True))
    words = tables["words"]["labels"][:WORD_COUNT]
    assert [counts[word] for word in words] == tables["words"]["count"].tolist()
    assert tables["words"]["count"].tolist() == sorted(counts.values(), reverse=True)[:WORD_COUNT]
    assert tables["model"]["word_count"] == len(counts) > WORD_COUNT


def test_neighbours_and_intervals_equal_distance_on_the_whole_model(tables, model):
    words = tables["words"]["labels"][:WORD_COUNT]
    answers = queries.answer_queries(words, model.vectors, QueryOptions(return_num=10))
    labels, *columns = zip(*(row for _, answer in answers for row in answer), strict=True)
    assert get_labels(tables, tables["neighbours"]["id"]) == list(labels)
    assert not set(labels) <= set(words)
    for name, expected in zip(["cosine", "low", "high", "fraction"], columns, strict=True):
        assert_close(tables["neighbours"][name], expected)


def test_collocates_equal_the_command(tables, records):
    rows = ngram2vec.find_collocates(records, tables["words"]["labels"][:WORD_COUNT], top=10)
    table = tables["collocates"]
    assert get_labels(tables, table["id"]) == [row["collocate"] for row in rows]
    for name in ("count", "log_dice"):
        assert_close(table[name][table["id"] >= 0], [row[name] for row in rows])


def test_frequencies_and_keywords_equal_the_command(tables, records):
    rows = ngram2vec.find_keywords(records, words=tables["words"]["labels"][:WORD_COUNT], **GROUPING)
    assert tables["frequencies"].keys() == {"count", "per_million", "per_million_low", "per_million_high"}
    for name, values in tables["frequencies"].items():
        assert_close(values, [row[name] for row in rows])
    rows = [row for row in ngram2vec.find_keywords(records, **GROUPING) if row["q"] <= 0.05 and row["log_ratio"] > 0]
    table = tables["keywords"]
    assert get_labels(tables, table["id"]) == [row["word"] for row in rows] != []
    assert [tables["groups"]["names"][group] for group in table["group"]] == [row["group"] for row in rows]
    totals = dict(zip(tables["words"]["labels"], tables["words"]["count"], strict=False))
    assert table["is_exclusive"].tolist() == [row["count"] == totals[row["word"]] for row in rows]
    assert table["is_exclusive"].any()
    for name in ("count", "per_million", "log_ratio", "low", "high", "q"):
        assert_close(table[name], [row[name] for row in rows])


def test_change_equals_the_command(tables, records, model):
    rows = ngram2vec.measure_change(records, model=model, neighbours=5, top=1000, **GROUPING)
    table, names = tables["change"], tables["groups"]["names"]
    assert get_labels(tables, table["id"]) == [row["word"] for row in rows]
    assert rows[0]["word"] == "king" and table["is_significant"].tolist() == [row["q"] <= 0.05 for row in rows]
    assert_close(table["q"], [row["q"] for row in rows])
    for column in ("change", "low", "high"):
        assert_close(table[column], [row[column] for row in rows])
        assert_close(table[f"group_{column}"], [[row.get(f"{column}_{name}") for name in names] for row in rows])
    for column in ("neighbours", "contexts"):
        actual = [get_labels(tables, ids) for ids in table[column].reshape(-1, 5)]
        assert actual == [row[f"{column}_{name}"] for row in rows for name in names]


@pytest.mark.parametrize("max_chunk_size", [200, 10**9])
def test_passages_equal_the_command_in_raw_text(monkeypatch, max_chunk_size):
    monkeypatch.setattr(matches, "MIN_SAMPLE_SIZE", 1)  # Frequent words are then sampled with a stride.
    generator, tokens = random.Random(0), ["The", "ship,", "“Sea”", "l'eau", "north-east", "和平", "é", "--", "x" * 40]
    texts = [" ".join(generator.choices(tokens, k=generator.choice([1, 9, 400]))) for _ in range(12)]
    records = [{"text": f"{text}\nonce{index}", "source": f"s{index}"} for index, text in enumerate(texts)]
    model = ngram2vec.train_model(records, dim=4, min_count=1, clean=True)
    tables = decode_tables(model.explore(records, resources=ngram2vec.Resources(max_chunk_size=max_chunk_size)).html)
    for word in model.vectors:
        rows = ngram2vec.find_examples(records, word, clean=True, top=3, width=10, kwic=True)
        assert list_passages(tables, word) == [
            {name: row[name] for name in ("source", "left", "match", "right")} for row in rows
        ]


@pytest.mark.parametrize("clean", [False, True])
def test_passages_of_a_model_with_phrases_are_verbatim(clean):
    lines = [f"w{index % 7} new york is_a city of human rights w{index % 5}" for index in range(60)]
    model = ngram2vec.train_model(
        lines, dim=4, min_count=1, clean=clean, phrase_list=write_file("list", "new york\nhuman rights\n")
    )
    tables = decode_tables(model.explore(lines).html)
    for word in ("new_york", "city", "human_rights"):
        passages = list_passages(tables, word)
        assert [passage["match"] for passage in passages] == [word.replace("_", " ")] * 3
        assert all("{left} {match} {right}".format(**passage) in lines for passage in passages)


def test_ngrams_and_words_that_the_corpus_lacks_have_no_evidence(text):
    lines = text.splitlines()[:600]
    model = ngram2vec.train_model(lines, dim=4, min_count=3, ngram_word=2)
    tables = decode_tables(model.explore([line for line in lines if "t0w0" not in line.split()]).html)
    counts = dict(zip(tables["words"]["labels"], tables["words"]["count"], strict=False))
    assert counts["t0w0"] == 0 and np.isnan(counts["t1w0@$t1w1"]) and counts["t1w0"] > 0
    assert not list_passages(tables, "t0w0")


def test_corpus_without_pairs_has_no_collocates(model):
    tables = decode_tables(model.explore(["king", "queen"] * 10).html)
    assert (tables["collocates"]["id"] == -1).all() and len(list_passages(tables, "king")) == 3


def test_tables_do_not_depend_on_threads_or_on_a_one_shot_corpus(tables, model, records):
    resources = ngram2vec.Resources(3, max_chunk_size=3000)
    explorer = model.explore(iter(records), max_words=WORD_COUNT, **GROUPING, resources=resources)
    np.testing.assert_equal(decode_tables(explorer.html), tables)


def test_repulsion_approximates_the_sum_over_all_pairs():
    points = (np.random.default_rng(0).normal(0, 3, (500, 2)) @ [1, 1j]).astype(np.complex64)
    offsets = points[:, None] - points
    kernel = 1 / (1 + np.abs(offsets) ** 2)
    expected = (kernel**2 * offsets).sum(axis=1) / (kernel.sum() - len(points))
    assert np.linalg.norm(layout._compute_repulsion(points) - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize(("count", "cluster_count"), [(30, 5), (600, 20)])
def test_map_keeps_clusters_together_and_words_apart(count, cluster_count):
    generator, clusters = np.random.default_rng(0), np.arange(count) % cluster_count
    rows = generator.normal(size=(cluster_count, 30))[clusters] + 0.5 * generator.normal(size=(count, 30))
    tables = decode_tables(ngram2vec.build_explorer(ngram2vec.Vectors.of(make_labels(count), rows)).html)
    distances = cdist(*[tables["space"]["positions"].reshape(-1, 2)] * 2)
    assert np.mean(clusters[distances.argsort()[:, 1:4]] == clusters[:, None]) > 0.9
    assert np.median(np.sort(distances)[:, 1]) > 0.05 / np.sqrt(count)


@pytest.mark.parametrize("rows", [[[1]], [[1, 0], [1, 0]], [[1], [-1], [2]]])
def test_degenerate_vectors_have_finite_positions(rows):
    explorer = ngram2vec.build_explorer(ngram2vec.Vectors.of(make_labels(len(rows)), rows))
    positions = decode_tables(explorer.html)["space"]["positions"]
    assert len(positions) == 2 * len(rows) and ((positions >= 0) & (positions <= 1)).all()


@pytest.fixture
def model_files(model, records):
    model.save("out")
    lines = (json.dumps(record).replace("<", "(") + "\n" for record in records)  # Markup would cause a warning.
    write_file("speeches.jsonl", "".join(lines))


@pytest.mark.usefixtures("model_files")
def test_command_reports_passages_and_the_word_limit(run_command, tmp_path):
    messages = run_command(
        f"explore -q --max_words 50 --fields year --output a.html {tmp_path}/out {tmp_path}/speeches.jsonl"
    ).err
    assert "a.html holds passages" in messages and "the 50 most frequent of 162 words" in messages
    tables = decode_tables(read_file("a.html"))
    assert tables["passages"]["field_names"] == ["year"] and str(tmp_path) not in repr(tables)
    for arguments in ("--passages 0 out speeches.jsonl", "out", "out/vectors.txt"):
        assert run_command(f"explore -q --output out/a.html {arguments}").err == ""
        tables = decode_tables(read_file("out/a.html"))
        assert "passages" not in tables and tables["words"]["count"][0] > 100


@pytest.mark.usefixtures("model_files")
def test_command_refuses_invalid_arguments_and_keeps_other_files(run_command, assert_fails, model):
    write_file("report.html", "<!doctype html><p>A report")
    write_file("other.txt", "nothing in common\n")
    assert_fails("explore --output report.html out", "exists and is not an explorer", status=2)
    assert_fails("explore --force --output speeches.jsonl out speeches.jsonl", "would replace the input", status=2)
    assert_fails("explore --force --output out/vectors.txt out", "would replace the input", status=2)
    assert_fails("explore out", "--output", status=2)
    assert_fails("explore --output a.html --by year out", "--by requires a corpus", status=2)
    assert_fails("explore --output a.html --clean out", "--clean requires a corpus", status=2)
    assert_fails("explore --output a.html --step 10 out speeches.jsonl", "--step applies", status=2)
    assert_fails("explore -q --output a.html --by century out speeches.jsonl", "century")
    assert_fails("explore --output a.html out other.txt", "no word of the model occurs")
    assert_fails("explore --output a.html out/ppmi", "dense vectors", status=2)
    with pytest.raises(ngram2vec.UsageError, match="not an explorer"):
        model.explore().save("report.html")
    with pytest.raises(ngram2vec.UsageError, match="max_word is not an option"):
        model.explore(max_word=5)
    assert read_file("report.html") == b"<!doctype html><p>A report"
    run_command("explore --force --output report.html out")
    assert read_file("report.html") == ngram2vec.load_model("out").explore().html.encode()


@pytest.mark.process
@pytest.mark.usefixtures("model_files")
def test_command_reads_and_writes_pipes():
    command = "cat speeches.jsonl | ngram2vec explore --format jsonl --by year --step 20 --output - out -"
    tables = decode_tables(run_shell(command).stdout)
    assert tables["groups"]["names"] == ["1980", "2000"] and tables["passages"]["field_names"] == ["year", "speaker"]
