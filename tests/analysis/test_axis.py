import csv
import io
import json

import numpy as np
import pytest
from contrast_data import generate_speeches, list_assignments
from helpers import make_labels, read_file, write_file
from scipy.stats import t

import ngram2vec
from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.contrasts.mean_scores import estimate_mean_scores
from ngram2vec.analysis.contrasts.options import AxisOptions
from ngram2vec.analysis.contrasts.statistics import ContrastTest

WORDS = list(make_labels(150))
ROWS = np.random.default_rng(0).normal(size=(len(WORDS), 6))
UNIT_ROWS = ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True)
DIFFERENCE = (UNIT_ROWS[0] + UNIT_ROWS[1]) / 2 - UNIT_ROWS[2]
DIRECTION = DIFFERENCE / np.linalg.norm(DIFFERENCE)
SCORES = dict(zip(WORDS, UNIT_ROWS @ DIRECTION, strict=True))
POLES = {"positive": ["w0", "w1"], "negative": "w2"}


@pytest.fixture
def vectors():
    return ngram2vec.Vectors.of(WORDS, ROWS)


def read_table(output):
    return list(csv.DictReader(io.StringIO(output.out), delimiter="\t"))


def test_word_scores_are_cosines_in_descending_order(vectors):
    rows = ngram2vec.score_axis(vectors, **POLES)
    assert [row["word"] for row in rows] == sorted(WORDS, key=SCORES.get, reverse=True)
    assert {row["word"]: row["score"] for row in rows} == pytest.approx(SCORES, abs=1e-6)
    assert all(row["low"] is None and row["high"] is None for row in rows)
    assert ngram2vec.score_axis(vectors, top=2, **POLES) == rows[:2] + rows[-2:]


def test_pattern_is_one_entry_and_missing_words_are_reported(vectors, run_command, assert_fails):
    ngram2vec.save_vectors(vectors, "vectors.txt")
    output = run_command("axis --positive 'w0,w14*,absent' --negative w2 --words 'w13*,unknown' vectors.txt")
    difference = (UNIT_ROWS[0] + UNIT_ROWS[[14, *range(140, 150)]].mean(axis=0)) / 2 - UNIT_ROWS[2]
    expected = UNIT_ROWS[[13, *range(130, 140)]].mean(axis=0) @ difference / np.linalg.norm(difference)
    pattern_row, missing_row = read_table(output)
    assert (float(pattern_row["score"]), missing_row["score"]) == (pytest.approx(expected, abs=1e-3), "")
    for message in ("'w14*' matches w14, w140", "lacks 'absent', of the positive list", "'unknown'", "no replicates"):
        assert message in output.err
    assert_fails("axis --positive w0 --negative absent vectors.txt", "no word of --negative: 'absent'")
    assert_fails("axis --positive w0 --negative w0 vectors.txt", "define no axis")
    assert_fails("axis --positive w0 vectors.txt", "--negative", status=2)
    assert_fails("axis --positive w0 --negative w1 --by year vectors.txt", "--by requires a corpus", status=2)
    assert_fails("axis --positive w0 --negative w1 --words w3 vectors.txt vectors.txt", "requires --by", status=2)


def test_words_and_documents_have_intervals_from_replicates(corpus):
    write_file("phrases.txt", "t0w2 t0w3\n")
    model = ngram2vec.train_model(corpus, "out", dim=8, bootstrap=3, clean=True, phrase_list="phrases.txt", min_count=1)

    def compute_scores(space):
        rows = space[["t0w0", "t1w0", "t0w1", "t0w2_t0w3"]]
        positive, negative, *others = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        first, second = np.array(others) @ (positive - negative) / np.linalg.norm(positive - negative)
        return [first, (first + second) / 2]

    poles = {"positive": "T0W0", "negative": "t1w0"}
    rows = ngram2vec.score_axis("out", words="t0w1", **poles)
    rows += ngram2vec.score_axis("out", ["", "T0W2 T0W3, t0w1 unknown!", "unknown"], **poles)
    actual = [[row[name] for row in rows[:2]] for name in ("score", "low", "high")]
    np.testing.assert_allclose(actual, np.clip(model.vectors.interval(compute_scores), -1, 1), atol=1e-4)
    assert [(row["document"], row["count"], row["score"] is None) for row in rows[1:]] == [
        ("#2", 2, False),
        ("#3", 0, True),
    ]


def test_file_of_a_directory_is_one_document(vectors):
    write_file("texts/a.txt", "w0 w5\n\nw6\n")
    write_file("texts/b.txt", "w2\n")
    scores = {row["document"]: row["score"] for row in ngram2vec.score_axis(vectors, "texts", **POLES)}
    expected = {"a.txt": np.mean([SCORES[word] for word in ("w0", "w5", "w6")]), "b.txt": SCORES["w2"]}
    assert scores == pytest.approx(expected, abs=1e-6)


def test_group_columns_match_plain_reference(vectors):
    records = generate_speeches(0, country_count=9, group_count=3)
    resources = ngram2vec.Resources(jobs=2, max_chunk_size=300)
    rows = ngram2vec.score_axis(vectors, records, by="group", unit="document", resources=resources, **POLES)
    sums = np.array([sum(map(SCORES.get, record["text"].split())) for record in records])
    sizes = np.array([len(record["text"].split()) for record in records])
    assignments = list_assignments([int(record["group"][1]) for record in records], 199)

    def compute_mean(mask):
        return sums[mask].sum() / sizes[mask].sum()

    def compute_variance(mask):
        return np.square(sums - compute_mean(mask) * sizes)[mask].sum() / sizes[mask].sum() ** 2

    assert len(rows) == 3
    for group, row in enumerate(rows):
        masks = [assignment == group for assignment in assignments]
        mean, members = compute_mean(masks[0]), np.flatnonzero(masks[0])
        deviations = np.array([compute_mean(members[members != member]) - mean for member in members])
        effective_count = sizes[members].sum() ** 2 / np.square(sizes[members]).sum()
        margin = t.ppf(0.975, effective_count - 1) * np.sqrt(np.square(deviations).sum() * (1 - 1 / len(members)))
        assert [row["score"], row["low"], row["high"]] == pytest.approx([mean, mean - margin, mean + margin], abs=1e-6)
        differences = np.array([compute_mean(mask) - compute_mean(~mask) for mask in masks])
        errors = np.sqrt([compute_variance(mask) + compute_variance(~mask) for mask in masks])
        magnitudes = np.abs(differences) / errors
        assert row["difference"] == pytest.approx(differences[0], abs=1e-6)
        assert row["difference_high"] == pytest.approx(
            differences[0] + np.sort(magnitudes[1:])[-10] * errors[0], abs=1e-6
        )
        assert max(row["p"], 0.05) == pytest.approx(max(np.mean(magnitudes >= magnitudes[0]), 0.05), abs=0.0051)


def test_word_by_group_is_the_mean_cosine_of_the_models_occurrence_vectors():
    records = generate_speeches(0, country_count=8, word_count=30)
    model = ngram2vec.train_model(records, dim=6, min_count=1)
    rows = ngram2vec.score_axis(model, records, by="group", unit="document", words=["w1*", "w12"], **POLES)
    poles = model.vectors[["w0", "w1", "w2"]]
    direction = [0.5, 0.5, -1] @ (poles / np.linalg.norm(poles, axis=1, keepdims=True))
    for row in rows:
        words = ["w12"] if row["word"] == "w12" else ["w1", *WORDS[10:20]]
        batches = model.iter_occurrences([record for record in records if record["group"] == row["group"]], words)
        cosines = np.concatenate([batch.vectors for batch in batches]) @ direction / np.linalg.norm(direction)
        assert (row["count"], row["score"]) == (len(cosines), pytest.approx(cosines.mean(), abs=1e-5))
    assert len(rows) == 4


def test_null_is_calibrated_with_inferred_units(vectors):
    rows = [
        row
        for seed in range(20)
        for row in ngram2vec.score_axis(vectors, generate_speeches(seed), by="group", words=WORDS, seed=seed, **POLES)
    ]
    assert 0.025 <= np.mean([row["p"] <= 0.05 for row in rows]) <= 0.075
    assert 0.925 <= np.mean([row["difference_low"] <= 0 <= row["difference_high"] for row in rows]) <= 0.975


def test_difference_interval_covers_zero_if_a_small_group_varies_more():
    generator, is_small = np.random.default_rng(0), np.arange(200) < 20
    counts = generator.integers(1, 20, (600, 200))
    sums = counts * generator.normal(size=counts.shape) * np.where(is_small, 0.1, 0.02)
    unit_groups, resources = UnitGroups(["a", "b"], is_small.astype(np.int32), np.arange(200)), ngram2vec.Resources()
    columns = estimate_mean_scores(
        sums, counts, ContrastTest.from_groups(unit_groups, AxisOptions(), resources), resources
    )
    assert 0.92 <= np.mean((columns["difference_low"] <= 0) & (columns["difference_high"] >= 0)) <= 0.98


@pytest.mark.parametrize("options", ["", "--by group", "--by group --words w3,w4", "--by year --step 10"])
def test_command_finds_a_shifted_group_and_plots_labels_as_text(vectors, run_command, options):
    pytest.importorskip("matplotlib")
    ngram2vec.save_vectors(vectors, "vectors.txt")
    records = generate_speeches(0)
    for record in records:
        record["year"] = 1990 + 10 * (record["group"] == "g1")
        record["text"] += " w0 w3 w1 w4" * 40 * (record["group"] == "g1")
        record["group"] += "$\\x$"
    write_file("speeches.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    arguments = f"--positive w0,w1 --id group --negative w2 --plot axis.svg {options} vectors.txt speeches.jsonl"
    rows = read_table(run_command(f"axis {arguments}"))
    if options:
        assert float(rows[1]["difference_low"]) > 0 and float(rows[1]["q"]) < 0.01
    else:
        assert rows[0]["document"].startswith("g1")
    assert (b"1990" if "year" in options else b"$\\x$") in read_file("axis.svg")
