import itertools
import random

import numpy as np
import pytest
from change_corpora import CHANGED_WORD, build_regions, generate_speeches, parse_table
from helpers import generate_topic_corpus, read_file, run_shell, write_file, write_jsonl

import ngram2vec
from ngram2vec.analysis.change import inference, measurement, permutations, sampling
from ngram2vec.analysis.change.groups import UnitGroups


def test_word_with_a_second_sense_ranks_first(run_command):
    first, *others = parse_table(
        run_command(f"change --by year --step 20 --min_count 20 --neighbours 3 {write_jsonl(generate_speeches())}")
    )
    assert first["word"] == CHANGED_WORD
    assert 0 < float(first["low"]) < float(first["change"]) < float(first["high"])
    assert float(first["q"]) < 0.001
    assert sum(float(row["q"]) <= 0.05 for row in others) <= 2
    tokens = [record["text"].split() for record in generate_speeches() if record["year"] < 2000]
    assert int(first["count_1980"]) == sum(words.count(CHANGED_WORD) for words in tokens)
    assert {word[:2] for word in first["neighbours_1980"].split()} == {"t0"}
    assert {word[:2] for word in first["contexts_2000"].split()} == {"t5"}


@pytest.mark.parametrize(("fraction", "unit"), [(0.5, None), (0.2, None), (0.5, "country")])
def test_p_values_and_intervals_are_calibrated_for_random_groups(fraction, unit):
    rows = []
    for seed in range(6):
        records, generator = generate_speeches(seed=seed, is_changed=lambda year: False), random.Random(seed)
        labels = {key: int(generator.random() < fraction) for key in range(len(records))}
        records = [record | {"group": labels[index // 8 if unit else index]} for index, record in enumerate(records)]
        rows += ngram2vec.measure_change(records, by="group", unit=unit, min_count=10, permutations=199, seed=seed)
    rows = [row for row in rows if row["p"] is not None]
    changes = np.array([row["change"] for row in rows])
    assert 0.03 < np.mean([row["p"] <= 0.05 for row in rows]) < 0.07
    assert 0.93 < np.mean([row["low"] <= 0 <= row["high"] for row in rows]) < 0.97
    assert abs(changes.mean()) < 0.1 * changes.std()


def test_effect_within_a_few_units_is_not_significant():
    records = [
        record | {"group": index // 120}
        for index, record in enumerate(generate_speeches(is_changed=lambda year: False))
    ]
    for record in records[:16]:
        record["text"] += f"\nt5w0 t5w1 {CHANGED_WORD} t5w2 t5w4" * 5
    by_speech, by_country = (
        ngram2vec.measure_change(records, by="group", words=[CHANGED_WORD], unit=unit)[0]["p"]
        for unit in ("document", "country")
    )
    assert by_speech < 0.01 < 0.05 < by_country


def test_steps_locate_the_period_of_a_change(run_command):
    pytest.importorskip("matplotlib")
    path = write_jsonl(generate_speeches())
    output = run_command(f"change --by year --step 10 --words {CHANGED_WORD},t1w0,t1w0x --plot steps.svg {path}")
    changed, stable, absent = parse_table(output)
    assert [float(changed[f"low_{decade}"]) > 0 for decade in (1990, 2000, 2010)] == [False, True, False]
    assert float(stable["p"]) > 0.01
    assert (absent["word"], absent["change"]) == ("t1w0x", "")
    assert "close spellings: t1w0" in output.err
    rows = ngram2vec.measure_change(generate_speeches(), by="year", step=10, words=[CHANGED_WORD])
    _, points = ngram2vec.plot_change(rows).axes[0].lines
    assert points.get_ydata().tolist() == [rows[0][f"change_{decade}"] for decade in (1990, 2000, 2010)]
    assert b"<svg" in read_file("steps.svg")


@pytest.mark.parametrize("dim", [8, 70])
def test_second_sense_is_found_at_other_dimensions(monkeypatch, dim):
    monkeypatch.setattr(measurement, "DEFAULT_DIM", dim)
    first, *_ = ngram2vec.measure_change(generate_speeches(), by="year", step=20, min_count=20, neighbours=3)
    assert first["word"] == CHANGED_WORD and first["low"] > 0
    assert {word[:2] for word in first["contexts_2000"]} == {"t5"}


def test_step_skips_a_period_without_the_word():
    records = [
        record | {"text": record["text"].replace(CHANGED_WORD, "other")} if 1990 <= record["year"] < 2000 else record
        for record in generate_speeches()
    ]
    (row,) = ngram2vec.measure_change(records, by="year", step=10, words=[CHANGED_WORD])
    assert row["change_1990"] is None
    assert row["low_2000"] > 0 > row["low_2010"]


def test_excluded_groups_do_not_affect_a_step_in_either_order():
    records = build_regions("ABCD")
    forward, backward = (
        ngram2vec.measure_change(records, by="region", groups=groups, words=[CHANGED_WORD])[0]
        for groups in ("A,B,C", "C,B,A")
    )
    for name in inference.EFFECT_COLUMNS:
        assert forward[name] == pytest.approx(backward[name], rel=1e-3)
        assert forward[f"{name}_C"] == pytest.approx(backward[f"{name}_B"], rel=1e-3)
        assert forward[f"{name}_B"] == pytest.approx(backward[f"{name}_A"], rel=1e-3)


def test_unordered_groups_are_each_compared_with_the_rest():
    pytest.importorskip("matplotlib")
    names = ["Africa", "Asia", "LatAm", "SIDS"]
    records = build_regions(names)
    (row,) = ngram2vec.measure_change(records, by="region", words=[CHANGED_WORD])
    for name in ("Africa", "Asia"):
        pooled = [record | {"region": int(record["region"] == name)} for record in records]
        (expected,) = ngram2vec.measure_change(pooled, by="region", words=[CHANGED_WORD])
        assert [row[f"{key}_{name}"] for key in inference.EFFECT_COLUMNS] == pytest.approx(
            [expected[key] for key in inference.EFFECT_COLUMNS], rel=1e-3
        )
    _, points = ngram2vec.plot_change([row]).axes[0].lines
    assert points.get_xydata().tolist() == [[index, row[f"change_{name}"]] for index, name in enumerate(names)]


@pytest.mark.parametrize(("group_count", "unit_count", "min_p"), [(2, 6, 2 / 924), (3, 4, 6 / 34650)])
def test_p_is_bounded_where_equal_groups_can_be_exchanged(group_count, unit_count, min_p):
    records = []
    for index, record in enumerate(generate_speeches(is_changed=lambda year: False)):
        author = index % (group_count * unit_count)
        text = record["text"] + f"\nt{author % group_count}w0 marker t{author % group_count}w1"
        records.append({"author": author, "group": author % group_count, "text": text})
    (row,) = ngram2vec.measure_change(records, by="group", unit="author", words=["marker"])
    assert min_p * 0.999 <= row["p"] < 0.01


def test_extrapolated_p_values_are_marked_in_the_last_column(run_command):
    first, *_, last = parse_table(
        run_command(f"change --by year --step 20 --neighbours 1 {write_jsonl(generate_speeches())}")
    )
    assert list(first)[-1] == "p_extrapolated"
    assert (first["p_extrapolated"], last["p_extrapolated"]) == ("True", "False")
    assert float(first["p"]) < 1 / 1000


def test_unknown_keyword_is_named_as_a_parameter():
    with pytest.raises(ngram2vec.UsageError, match=r"^measure_change has no parameter 'vectors'$"):
        ngram2vec.measure_change(["a"], ["b"], vectors="vectors.txt")


def test_separate_corpora_match_grouping_by_field(run_command):
    records = sorted(generate_speeches(), key=lambda record: record["year"] >= 2000)
    write_jsonl(records[:120], "1980.jsonl")
    write_jsonl(records[120:], "2000.jsonl")
    by_field = parse_table(run_command(f"change --by year --step 20 --top 1 {write_jsonl(records)}"))[0]
    by_file = parse_table(run_command("change --top 1 1980.jsonl 2000.jsonl"))[0]
    for column in ("word", "count_1980", "count_2000"):
        assert by_file[column] == by_field[column]
    assert float(by_file["change"]) == pytest.approx(float(by_field["change"]), rel=0.05)


def test_default_unit_is_a_line_of_a_file_or_a_file_of_a_directory(run_command):
    lines = generate_topic_corpus(400).splitlines(keepends=True)
    write_file("one.txt", "".join(lines[:200]) + "\n\n")
    for index in range(5):
        write_file(f"many/{index}.txt", "".join(lines[200 + 40 * index : 240 + 40 * index]))
    assert "one (200), many (5)" in run_command("change --min_count 5 one.txt many").err


@pytest.mark.process
def test_output_is_independent_of_jobs_memory_budget_and_piped_input():
    command = "ngram2vec change --by year --step 10 --min_count 10 --top 50 --neighbours 2 --format jsonl"
    first = run_shell(f"{command} -j 1 {write_jsonl(generate_speeches())}").stdout
    assert run_shell(f"cat a.jsonl | {command} -j 5 --memory_size 0.5 -").stdout == first
    assert run_shell(f"{command} --seed 7 a.jsonl").stdout != first


def test_result_is_independent_of_chunk_size(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_RUN_SLICES", 100)
    options = {"by": "year", "step": 20, "min_count": 10, "permutations": 99, "neighbours": 2, "top": 20}
    rows, spilled = (
        ngram2vec.measure_change(
            generate_speeches(80), **options, resources=ngram2vec.Resources(3, max_chunk_size=max_chunk_size)
        )
        for max_chunk_size in (10**9, 400)
    )
    assert spilled == rows


@pytest.mark.parametrize(
    ("options", "count", "cause", "status"),
    [
        ("--by year --step 20", 23, "needs 4 units with text in each group, and '2000' has 3", 1),
        ("--by year --step 5000", 40, "a test needs two", 1),
        ("--by country --step 10", 40, "one country is 'C0'", 1),
        ("--by party", 40, "party", 1),
        ("--by year --groups 1980,1066", 40, "no group '1066'", 1),
        ("", 40, "--by", 2),
    ],
)
def test_invalid_grouping_is_rejected(assert_fails, options, count, cause, status):
    assert_fails(f"change {options} {write_jsonl(generate_speeches(count))}", cause, status=status)


def test_q_values_exclude_missing_p_values():
    q = inference.compute_q_values(np.array([0.04, np.nan, 0.01, 0.03, 0.5]))
    np.testing.assert_allclose(q, [0.16 / 3, np.nan, 0.04, 0.16 / 3, 0.5])
    assert np.isnan(inference.compute_q_values(np.array([np.nan]))).all()


@pytest.mark.parametrize("count", [12, 40_000])
def test_permutations_preserve_group_sizes_and_the_labels_of_a_paired_unit(count):
    groups = np.array([*(index % 3 for index in range(count)), 0, 2], np.int32)
    unit_groups = UnitGroups(list("abc"), groups, np.append(np.arange(count), [count, count]))
    table = permutations.sample_permutations(unit_groups, 99, 0, ngram2vec.Resources())
    labels = table.labels[table.starts[:, None] + np.arange(100)].T
    assert labels[0].tolist() == groups.tolist()
    for previous, current in itertools.pairwise(labels):
        assert np.bincount(current).tolist() == np.bincount(groups).tolist()
        assert sorted(current[-2:]) == [0, 2]
        assert (previous != current).any()
