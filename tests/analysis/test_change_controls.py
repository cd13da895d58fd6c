import random

import numpy as np
import pytest
from change_corpora import CHANGED_WORD, build_regions, generate_speeches, parse_table
from helpers import generate_topic_corpus, run_shell, write_file, write_jsonl

import ngram2vec
from ngram2vec.analysis.change import inference


def add_placebo(records, seed=0, is_likely=lambda year: year >= 2000):
    """Add a `group` that depends on the year alone, 80 to 20."""
    generator = random.Random(seed)
    return [record | {"group": int(is_likely(record["year"]) != (generator.random() < 0.2))} for record in records]


@pytest.fixture(scope="module")
def model():
    return ngram2vec.train_model(generate_topic_corpus(3000, seed=9).splitlines(), method="svd", dim=70, min_count=1)


@pytest.mark.parametrize("control", ["year", "date", "decade"])
def test_control_removes_a_change_that_follows_the_year_nonlinearly(model, control):
    def is_middle(year):
        return 1990 <= year < 2010

    records = [
        record | {"date": f"{record['year']}-09-21", "decade": f"{record['year'] // 10}0s"}
        for record in add_placebo(generate_speeches(480, is_changed=is_middle), is_likely=is_middle)
    ]
    uncontrolled, controlled = (
        ngram2vec.measure_change(records, by="group", words=[CHANGED_WORD], control=fields, model=model)[0]
        for fields in ((), control)
    )
    assert uncontrolled["p"] < 0.001 and controlled["p"] > 0.05
    assert controlled["low"] < 0 < controlled["high"] < uncontrolled["change"]


def test_p_values_are_calibrated_for_a_placebo_that_depends_on_the_year(model):
    rows = []
    for seed in range(6):
        records = [
            record | {"text": record["text"].replace("t0w", "t1w") if record["year"] >= 2000 else record["text"]}
            for record in add_placebo(generate_speeches(seed=seed), seed)
        ]
        rows += ngram2vec.measure_change(records, by="group", control="year", model=model, min_count=10, seed=seed)
    assert 0.03 < np.mean([row["p"] <= 0.05 for row in rows]) < 0.07
    assert 0.93 < np.mean([row["low"] <= 0 <= row["high"] for row in rows]) < 0.98


@pytest.mark.parametrize("fraction", [0.5, 0.3])
def test_p_values_are_calibrated_with_a_model_and_large_random_groups(model, fraction):
    rows = []
    for seed in range(4):
        generator = random.Random(seed)
        records = [record | {"group": int(generator.random() < fraction)} for record in generate_speeches(400, seed)]
        rows += ngram2vec.measure_change(records, by="group", model=model, min_count=10, seed=seed)
    assert 0.03 < np.mean([row["p"] <= 0.05 for row in rows]) < 0.07
    assert 0.93 < np.mean([row["low"] <= 0 <= row["high"] for row in rows]) < 0.98


def test_change_between_groups_survives_two_controls(run_command):
    records = [record | {"size": index % 7} for index, record in enumerate(build_regions("AB"))]
    records = [record | {"genre": "xyz"[index % 3]} for index, record in enumerate(records)]
    output = run_command(f"change --by region --control size --control genre --neighbours 2 {write_jsonl(records)}")
    first, *_ = parse_table(output)
    assert first["word"] == CHANGED_WORD and float(first["q"]) < 0.01
    assert "controls: size as a trend with 7 knots, genre as 3 categories" in output.err


def test_control_from_metadata_equals_control_from_field(run_command):
    records = [record | {"id": f"d{index}"} for index, record in enumerate(build_regions("AB"))]
    sizes = {record["id"]: index % 7 for index, record in enumerate(records)}
    write_file("sizes.csv", "id,size\n" + "".join(f"{key},{size}\n" for key, size in sorted(sizes.items())))
    command = "change --by region --control size --neighbours 2"
    actual = run_command(f"{command} --metadata sizes.csv {write_jsonl(records)}")
    expected = run_command(f"{command} {write_jsonl([record | {'size': sizes[record['id']]} for record in records])}")
    assert "controls: size as a trend" in actual.err
    assert actual.out == expected.out


def test_controlled_result_is_independent_of_threads_and_chunk_size(model):
    options = {"by": "group", "control": ["year"], "unit": "country", "min_count": 10, "model": model}
    rows, spilled = (
        ngram2vec.measure_change(iter(add_placebo(generate_speeches(120))), **options, resources=resources)
        for resources in (ngram2vec.Resources(1), ngram2vec.Resources(3, max_chunk_size=400))
    )
    assert spilled == rows


@pytest.mark.parametrize(
    ("options", "cause", "status"),
    [
        ("--by year --step 20 --control year", "--control year is collinear", 2),
        ("--by year --step 20 --control parity --control session", "--control session is collinear", 1),
        ("--by year --step 10 --control era", "--control era is collinear", 1),
        ("--by total --control parity --control era", "--control parity together with --control era is collinear", 1),
        ("--by era --control party", "party", 1),
        ("--by year --step 10 --reference 1970", "no group '1970'", 1),
    ],
)
def test_invalid_control_or_reference_is_named(assert_fails, options, cause, status):
    records = [
        {
            "year": year,
            "session": year - 1945,
            "era": "late" if year >= 2000 else "early",
            "parity": "odd" if year % 2 else "even",
            "total": year % 2 + (year >= 2000),
            "text": text,
        }
        for year, text in ((record["year"], record["text"]) for record in generate_speeches(80))
    ]
    assert_fails(f"change --quiet --unit document {options} {write_jsonl(records)}", cause, status=status)


@pytest.mark.parametrize("control", [(), "genre"])
def test_reference_compares_each_group_with_it(model, control):
    records = [record | {"genre": "xyz"[index % 3]} for index, record in enumerate(build_regions("ABCD"))]
    options = {"by": "region", "words": [CHANGED_WORD], "model": model, "control": control}
    (row,) = ngram2vec.measure_change(records, reference="D", **options)
    assert row["reference"] == "D" and "change_D" not in row
    assert [row[f"low_{name}"] > 0 for name in "ABC"] == [False, True, False]
    (expected,) = ngram2vec.measure_change(records, groups="D,B", **options)
    for name in inference.EFFECT_COLUMNS:
        assert row[f"{name}_B"] == pytest.approx(expected[name], rel=1e-3)


@pytest.mark.parametrize("reference", [1980, 2010])
def test_plot_marks_the_reference(model, reference):
    pytest.importorskip("matplotlib")
    options = {"by": "year", "step": 10, "words": [CHANGED_WORD], "model": model}
    (row,) = ngram2vec.measure_change(generate_speeches(), reference=reference, **options)
    _, points, marker = ngram2vec.plot_change([row]).axes[0].lines
    np.testing.assert_array_equal(
        points.get_ydata(), [row.get(f"change_{decade}", np.nan) for decade in range(1980, 2020, 10)]
    )
    assert marker.get_xydata().tolist() == [[(reference - 1980) / 10, 0]]


def test_model_is_read_from_a_directory_or_a_file(model, run_command):
    model.save("model")
    ngram2vec.save_vectors(model.vectors, "vectors.bin", "binary")
    options = {"by": "year", "step": 20, "min_count": 20, "top": 1}
    (expected,) = ngram2vec.measure_change(generate_speeches(), model=model.vectors, **options)
    assert expected["word"] == CHANGED_WORD and expected["low"] > 0
    path = write_jsonl(generate_speeches())
    for source in ("model", "vectors.bin"):
        (row,) = parse_table(run_command(f"change --by year --step 20 --min_count 20 --top 1 --model {source} {path}"))
        assert float(row["change"]) == pytest.approx(expected["change"], rel=0.01)


def test_corpus_is_cleaned_and_joined_as_that_of_the_model():
    write_file("phrases.txt", "new york\n")
    lines = [f"{line} new york" for line in generate_topic_corpus(500).splitlines()]
    ngram2vec.train_model(lines, "model", method="svd", dim=8, clean=True, phrase_list="phrases.txt")
    records = [record | {"text": f"{record['text']} New York.".upper()} for record in generate_speeches(40)]
    (row,) = ngram2vec.measure_change(records, by="year", step=20, words=["New_Y*"], model="model")
    assert (row["word"], row["count_1980"], row["count_2000"]) == ("new_york", 20, 20)


def test_model_of_lemmas_is_applied_to_the_lemmas_of_a_file_or_a_pipe(run_command):
    def format_document(record):
        tokens = "".join(f"{word.upper()}\tN\t{word}\n" for word in record["text"].split())
        return f'<doc year="{record["year"]}">\n{tokens}</doc>\n'

    write_file("corpus.vert", "".join(map(format_document, generate_speeches(80))))
    ngram2vec.train_model("corpus.vert", "model", method="svd", dim=8, token="lemma")
    command = f"change --model model --by year --step 20 --words {CHANGED_WORD}"
    expected = run_command(f"{command} --token lemma corpus.vert").out
    assert run_command(f"{command} corpus.vert").out == expected
    assert run_shell(f"cat corpus.vert | python -m ngram2vec {command} --format vertical -").stdout == expected


def test_model_of_other_words_is_rejected(model):
    records = [record | {"text": record["text"].upper()} for record in generate_speeches(40)]
    with pytest.raises(ngram2vec.DataError, match=r"has vectors for 0\.0% of the tokens"):
        ngram2vec.measure_change(records, by="year", step=20, model=model)


def test_each_match_of_a_pattern_is_tested_and_reported(run_command):
    records = [
        record | {"text": f"{record['text']}war on terror t0w0 war on terrorism"} for record in generate_speeches(40)
    ]
    records = [record | {"text": f"{record['text']}\nterrorist t0w0 terrorists"} for record in records]
    output = run_command(
        f"change --clean --by year --step 20 --words 'Terror*,terrorist,war on terror*,peace*' {write_jsonl(records)}"
    )
    counts = [(row["word"], row["count_1980"]) for row in parse_table(output)]
    expected = [(word, "20") for word in ("terrorist", "terrorists", "war_on_terror", "war_on_terrorism")]
    assert sorted(counts) == [("peace*", ""), *expected]
    assert "'terror*' matches terrorist, terrorists" in output.err
