import numpy as np
import pytest
from helpers import generate_topic_corpus, make_labels, write_file

import ngram2vec
from ngram2vec import Vectors


def test_rotated_and_shuffled_copy_has_zero_change(run_command):
    generator = np.random.default_rng(0)
    rows, order = generator.normal(size=(200, 10)), generator.permutation(200)
    rotation = np.linalg.qr(generator.normal(size=(10, 10)))[0]
    ngram2vec.save_vectors(Vectors.of(make_labels(200), rows), "base")
    ngram2vec.save_vectors(Vectors.of(np.array(make_labels(200))[order], rows[order] @ rotation), "other")
    changes = dict(line.split("\t") for line in run_command("align --save aligned base other").out.splitlines())
    assert changes == dict.fromkeys(make_labels(200), "0.0000")
    np.testing.assert_allclose(ngram2vec.load_vectors("aligned")[make_labels(200)], rows, atol=1e-5)


def test_one_string_is_one_target():
    vectors = Vectors.of(["a", "b", "ab"], np.eye(3) + 1)
    assert [change.word for change in ngram2vec.align_spaces(vectors, vectors).compute_changes("ab")] == ["ab"]


@pytest.fixture
def periods(run_command):
    """Train the models `before` and `after`, in which two words swap topics and each has one unique word."""
    later = generate_topic_corpus(seed=1).replace("t0w1 ", "? ").replace("t5w1 ", "t0w1 ").replace("? ", "t5w1 ")
    for name, text in (("before", generate_topic_corpus() + "t1w0 old\n" * 10), ("after", later + "t1w0 new\n" * 10)):
        run_command(f"corpus2vectors --dim 8 {write_file(f'{name}.txt', text)} {name}")


@pytest.mark.parametrize("model", ["", "/refined", "/ppmi"])
def test_swapped_words_rank_first(run_command, periods, model):
    lines = run_command(f"align --min_count 100 --frequency --neighbours 3 before{model} after{model}").out.splitlines()
    rows = [line.split("\t") for line in lines]
    assert {row[0] for row in rows[:2]} == {"t0w1", "t5w1"}
    assert min(int(count) for row in rows for count in row[2:4]) >= 100
    (swapped,) = (row for row in rows if row[0] == "t0w1")
    assert (swapped[4][:2], swapped[5][:2], int(swapped[2])) == (
        "t0",
        "t5",
        generate_topic_corpus().split().count("t0w1"),
    )


def test_a_missing_word_is_reported_as_absent(run_command, periods):
    write_file("targets", "\ufeffold\r\nnew\r\n\r\nnever\r\nt0w1")
    rows = [
        line.split("\t") for line in run_command("align --targets targets --neighbours 1 before after").out.splitlines()
    ]
    assert [row[0] for row in rows] == ["t0w1", "old", "new", "never"]
    assert [row[1] for row in rows[1:]] == ["absent from other", "absent from base", "absent from both"]
    assert [bool(cell) for cell in rows[1][2:]] == [True, False]


def test_incompatible_spaces_are_rejected(assert_fails, periods):
    assert_fails("align before/ppmi after/refined", "sparse", status=2)
    assert_fails(f"align before {write_file('small', 't0w1 1 2')}", "8 and 2 dimensions")
    assert_fails("align --min_count 5 before small", "--other_vocab", status=2)


def test_ranking_adjusts_for_the_noise_of_rare_words(caplog):
    generator, words = np.random.default_rng(0), make_labels(2000)
    counts, rows = np.geomspace(100_000, 10, 2000).round(), generator.normal(size=(2000, 30))
    noisy = rows + generator.normal(size=rows.shape) * 8 / np.sqrt(counts[:, None])
    noisy[:5] += 0.2 * generator.normal(size=(5, 30))
    write_file("vocab", "".join(map("{} {:.0f}\n".format, words, counts, strict=True)))
    alignment = ngram2vec.align_spaces(Vectors.of(words, rows), Vectors.of(words, noisy))
    ranking = alignment.ranking(frequencies=[ngram2vec.load_vocab("vocab")] * 2)
    assert {change.word for change in ranking[:5]} == set(words[:5])
    assert len(ranking) == np.count_nonzero(counts >= 50)
    assert alignment.ranking()[0].word in words[1500:]
    assert "no frequencies are known" in caplog.text


def test_different_settings_are_reported(run_command, periods):
    assert "different settings" not in run_command("align before after").err
    run_command("corpus2vectors --dim 8 --win 2 after.txt after")
    assert "different settings, which shows as change: win 5 and 2" in run_command("align before after").err


@pytest.mark.parametrize("stage", ["", "/svd", "/ppmi"])
def test_targets_are_cleaned_by_each_model(run_command, stage):
    for seed, name in enumerate(["base", "other"]):
        corpus = write_file(f"{name}.txt", generate_topic_corpus(500, seed=seed))
        run_command(f"corpus2vectors --clean --method svd --dim 8 {corpus} {name}")
    write_file("targets", "T0w1.\nt0w1\n")
    output = run_command(f"align --targets targets --frequency --neighbours 2 base{stage} other{stage}").out
    rows = {word: columns for word, *columns in (line.split("\t") for line in output.splitlines())}
    assert rows["T0w1."] == rows["t0w1"]
    assert 0 <= float(rows["T0w1."][0]) <= 2
