"""Updating a model: equivalence with the whole corpus, coordinates, repeated text, refusals and interruptions."""

import errno
import gzip
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ENVIRONMENT,
    ROOT,
    compute_topic_purity,
    generate_topic_corpus,
    get_matrix_entries,
    get_vocab_entries,
    read_file,
    run_shell,
    write_file,
)

import ngram2vec
from ngram2vec.formats import manifest

OLD_TEXT = generate_topic_corpus(1500) + "t0w0 late t0w1\n" * 6
NEW_TEXT = generate_topic_corpus(150, seed=1) + "t0w2 late t0w1\n" * 4 + "t1w0 novel t1w1 t1w2\n" * 12 + "t1w0 rare\n"
# For each line of stdin, forks an `update` and prints its exit code. The child is killed before a given rename or
# removal of the transaction, or before it stages a given file. The parent has loaded the modules and kernels.
KILLING_PROGRAM = """
import json, os, signal, sys
from ngram2vec.update import main
def kill_at_event(event, arguments):
    global remaining_count
    if event in ("os.rename", "os.rmdir") and ".ngram2vec." in str(arguments[:2]) and ".draft" not in str(arguments[0]):
        remaining_count -= 1
        if remaining_count < 0:
            os.kill(os.getpid(), signal.SIGKILL)
    if event == "os.rename" and suffix and str(arguments[1]).endswith(suffix):
        os.kill(os.getpid(), signal.SIGKILL)
main.run(["-q", "--jobs", "1", "warm", "new.txt"])
for line in sys.stdin:
    remaining_count, suffix = json.loads(line)
    if not os.fork():
        sys.addaudithook(kill_at_event)
        main.run_process(["-q", "killed", "new.txt"])
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture
def model():
    write_file("new.txt", NEW_TEXT)
    return ngram2vec.train_model(write_file("old.txt", OLD_TEXT), "out", dim=10)


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.name != "record.json"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sub": 1e-3, "weight": "harmonic"},
        {"sub": 0, "weight": "flat", "method": "svd"},
        {"sub": 1e-3, "position": "offset", "win": 2},
        {"sub": 0, "chars": True},
        {"sub": 1e-3, "ngram_context": 2, "win": 2, "min_count": 4},
        {"sub": 1e-3, "max_vocab": 100},
        {"win": "line", "neg": 2},
        {"clean": True, "phrase_list": "phrases.txt", "add_contexts": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("max_chunk_size", [3000, 10**9])
def test_counts_of_retained_labels_equal_those_of_the_whole_corpus(options, max_chunk_size):
    write_file("phrases.txt", "t0w0 t0w1\n")
    options = {"dim": 6, "resources": ngram2vec.Resources(2, max_chunk_size=max_chunk_size), **options}
    model = ngram2vec.train_model(write_file("old.txt", OLD_TEXT), "out", **options)
    old_words, old_contexts = set(model.counts.words), set(model.counts.contexts)
    model.update(write_file("new.txt", NEW_TEXT))
    whole = ngram2vec.train_model(write_file("whole.txt", OLD_TEXT + NEW_TEXT), **options)

    def select_retained(counts):
        entries = get_matrix_entries(counts).items()
        return {pair: value for pair, value in entries if pair[0] in old_words and pair[1] in old_contexts}

    def select_unigrams(vocab):
        return [entry for entry in get_vocab_entries(vocab) if "@$" not in entry[0]]

    assert select_unigrams(model.vocab) == select_unigrams(whole.vocab)
    assert select_retained(model.counts) == select_retained(whole.counts) != {}
    assert model.counts.is_symmetric == whole.counts.is_symmetric
    np.testing.assert_allclose(model.counts.words.counts, model.counts.matrix.sum(axis=1), rtol=1e-12)


def test_words_join_by_their_total_count(model):
    report = model.update("new.txt")
    assert report.new_words == ["novel", "late"]
    assert report.token_count == len(NEW_TEXT.split())
    assert model.vectors.most_similar("novel", topn=1)[0][0].startswith("t1")
    entries = get_matrix_entries(model.counts)
    assert ("late", "t0w2") in entries
    assert ("late", "t0w0") in entries  # it occurred before `late` joined
    assert dict(get_vocab_entries(ngram2vec.load_vocab("out/totals.vocab"))) == Counter((OLD_TEXT + NEW_TEXT).split())


@pytest.mark.parametrize(
    ("weight", "sub", "max_chunk_size", "separator"),
    [("linear", 1e-3, 10**9, "\n"), ("harmonic", 0, 200, "\n\n"), ("flat", 1e-3, 200, " ")],
)
def test_only_pairs_of_two_words_outside_the_vocabulary_are_lost(weight, sub, max_chunk_size, separator, monkeypatch):
    monkeypatch.setattr("ngram2vec.formats.rare_pairs_file.SLICE_LENGTH", 7)
    texts = [generate_topic_corpus(70, seed=seed).replace("t1", "ü" * 9).replace("\n", separator) for seed in range(3)]
    options = {"dim": 2, "win": 3, "weight": weight, "sub": sub, "min_count": 5}
    resources = ngram2vec.Resources(2, max_chunk_size=max_chunk_size)
    model = ngram2vec.train_model(write_file("0.txt", texts[0]), "out", resources=resources, **options)
    expected = Counter()
    for index, text in enumerate(texts):
        if index:
            assert model.update(write_file(f"{index}.txt", text), resources=resources).new_words
        vocab = set(model.vocab)
        for tokens, distance in itertools.product(map(str.split, text.splitlines()), (1, 2, 3)):
            for pair in zip(tokens, tokens[distance:], strict=False):
                value = {"linear": (4 - distance) / 3, "harmonic": 1 / distance, "flat": 1}[weight]
                for entry in (pair, pair[::-1]) if vocab.intersection(pair) else ():
                    expected[entry] += value
    counts = dict(get_vocab_entries(model.vocab))
    factors = {word: min(1, sub * sum(counts.values()) / count) ** 0.5 if sub else 1 for word, count in counts.items()}
    expected = {(w, c): value * factors[w] * factors[c] for (w, c), value in expected.items() if {w, c} <= vocab}
    assert get_matrix_entries(model.counts) == pytest.approx(expected, rel=1e-12)
    assert model.counts.is_symmetric


def test_rare_pairs_are_sums_under_a_fixed_hash_in_any_order_of_the_text():
    lines = ["a b a b"] * 5 + ["b rare a", "a a rare", "a-word-of-over-15-bytes a"]
    ngram2vec.train_model(lines, "out", dim=1, win=2, sub=0)
    ngram2vec.train_model(lines[::-1], "reversed", dim=1, win=2, sub=0)
    assert read_file("reversed/rare_pairs.npz") == read_file("out/rare_pairs.npz")
    with np.load("out/rare_pairs.npz") as arrays:
        assert arrays["hashes"].tolist() == [930630907453896458, 1689050474776447637]  # stored models depend on them
        assert [arrays[name].tolist() for name in ("sizes", "indices", "data")] == [[1, 2], [0, 0, 1], [2, 5, 2]]


def test_rare_pairs_are_optional_and_checked(model):
    data = bytearray(read_file("out/rare_pairs.npz"))
    data[data.index(b"\n", data.index(b"\x93NUMPY")) + 1] ^= 1
    write_file("out/rare_pairs.npz", bytes(data))
    with pytest.raises(ngram2vec.Error, match=r"rare_pairs\.npz"):
        model.update("new.txt")
    Path("out/rare_pairs.npz").unlink()
    assert "late" in model.update("new.txt").new_words
    assert ("late", "t0w0") not in get_matrix_entries(model.counts)


@pytest.mark.parametrize(("method", "line_count"), [("refined", 150), ("refined", 1500), ("svd", 150)])
def test_vectors_keep_their_coordinates(method, line_count, run_command):
    model = ngram2vec.train_model(OLD_TEXT.splitlines(), "out", dim=8, method=method)
    words, old = [word for word in model.vectors if word != "late"], model.vectors
    for seed in (1, 2):
        model.update(generate_topic_corpus(line_count, seed=seed).splitlines())
    rows = model.vectors[words]
    cosines = (old[words] * rows).sum(axis=1) / np.linalg.norm(old[words], axis=1) / np.linalg.norm(rows, axis=1)
    assert cosines.mean() > 0.9
    assert compute_topic_purity(model.vectors) > 0.95
    np.testing.assert_allclose(model.factors.vectors(spelling=model.options["spelling"])[words], rows, atol=1e-4)
    run_command(f"svd2text --spelling {model.options['spelling']} out/{method} again.txt")
    assert read_file("again.txt") == read_file("out/vectors.txt")


def test_word_with_new_contexts_is_reported_as_moved(model, run_command):
    write_file("moved.txt", generate_topic_corpus(150, seed=1).replace("t5w1 ", "t0w30 ") * 4)
    assert "moved most (1 - cosine): t0w30 " in run_command("update out moved.txt").err


def test_unrelated_vocabulary_gets_vectors(model):
    model.update(generate_topic_corpus(300, 2, 10).replace("t", "x").splitlines())
    assert model.vectors.most_similar("x0w0", topn=1)[0][0].startswith("x")


def test_model_in_memory_equals_model_in_directory(model):
    in_memory = ngram2vec.train_model("old.txt", dim=10)
    assert in_memory.update("new.txt").new_words == model.update("new.txt").new_words
    assert in_memory.directory is None
    in_memory.save("saved")
    assert ngram2vec.load_model("saved").update("new.txt").token_count == 0
    for name in ("vectors.txt", "totals.vocab", "counts.npz", "rare_pairs.npz"):
        assert read_file(f"saved/{name}") == read_file(f"out/{name}")


def test_result_does_not_depend_on_resources(model):
    shutil.copytree("out", "copy")
    model.update("new.txt", resources=ngram2vec.Resources(1))
    ngram2vec.load_model("copy").update("new.txt", resources=ngram2vec.Resources(3, max_chunk_size=2000))
    assert read_files("copy") == read_files("out")


def test_every_backend_gives_the_same_counts(model, backend_resources):
    old_rare_pairs = read_file("out/rare_pairs.npz")
    shutil.copytree("out", "copy")
    model.update("new.txt")
    ngram2vec.load_model("copy").update("new.txt", resources=backend_resources)
    assert read_file("copy/totals.vocab") == read_file("out/totals.vocab")
    ngram2vec.train_model("old.txt", "trained", dim=2, resources=backend_resources)
    assert read_file("trained/rare_pairs.npz") == old_rare_pairs
    assert get_matrix_entries(ngram2vec.load_model("copy").counts) == get_matrix_entries(model.counts)


def test_text_is_added_once(model):
    write_file("incoming/a.txt", NEW_TEXT)
    model.update("incoming")
    files = read_files("out")
    write_file("new.txt.gz", gzip.compress(NEW_TEXT.encode()))
    for source in ("old.txt", "new.txt", "incoming", "incoming/a.txt", "new.txt.gz", NEW_TEXT.splitlines()):
        assert model.update(source, resources=ngram2vec.Resources(2, max_chunk_size=500)) == (0, [], [])
    write_file("incoming/b.txt", "t0w0 t0w1\n")
    with pytest.raises(ngram2vec.Error, match="1 of its 2 files were already added, such as incoming/a"):
        model.update("incoming")
    assert read_files("out") == files


def test_reading_options_are_inherited_and_can_be_overridden(run_command):
    def write_records(path, text):
        rows = (
            {"body": line.upper(), "note": "x y", "year": index % 2} for index, line in enumerate(text.splitlines())
        )
        return write_file(path, "".join(json.dumps(row) + "\n" for row in rows))

    ngram2vec.train_model(write_records("old.jsonl", OLD_TEXT), "out", dim=4, clean=True, text="body", where="year=0")
    write_records("new.jsonl", "t0w0, t0w1\nt0w0 t0w1 t0w2\n")
    assert "added 2 tokens" in run_command("update out new.jsonl").err
    assert "added 3 tokens" in run_command("update --where year=1 out new.jsonl").err
    assert "added 0 tokens" in run_command("update --where year=1 out new.jsonl").err


@pytest.mark.parametrize("path", ["1.0.0", "2.1.0/model"])
def test_model_of_earlier_release_is_updated(path, caplog):
    model = ngram2vec.load_model(shutil.copytree(ROOT / "tests/formats/stored" / path, "out"))
    words, old_count = model.vocab[:3], model.vocab.counts[0]
    report = model.update([" ".join([*words, "novel"])] * 10)
    assert "no totals of words under --min_count" in caplog.text
    assert "novel" in report.new_words
    assert "novel" in model.vectors
    assert model.vocab.counts[0] >= old_count


def test_training_does_not_discard_updates(model, assert_fails, run_command):
    model.update("new.txt")
    assert_fails("corpus2vectors --dim 10 old.txt out", "added text, most recently new.txt", "--force", status=2)
    with pytest.raises(ngram2vec.Error, match="added text"):
        ngram2vec.train_model("old.txt", dim=4).save("out")
    run_command("corpus2vectors --force --dim 10 old.txt out")
    assert "novel" not in ngram2vec.load_vectors("out")
    assert "novel" in ngram2vec.load_model("out").update("new.txt").new_words


def test_replicates_are_not_used_after_an_update(caplog):
    model = ngram2vec.train_model(OLD_TEXT.splitlines(), "out", dim=4, bootstrap=2, unit="document")
    assert len(model.replicates) == 2
    model.update(NEW_TEXT.splitlines())
    assert len(model.replicates) == len(ngram2vec.load_vectors("out").replicates) == 0
    assert "do not cover the added text" in caplog.text


@pytest.mark.parametrize(
    "options", ["--method glove", "--dirty", "--sampled_sub --sub 0.01", "--chars", "--feature word-text"]
)
def test_unsupported_model_is_refused(options, run_command, assert_fails):
    run_command(f"corpus2vectors --dim 4 {options} {write_file('old.txt', OLD_TEXT)} out")
    assert_fails(f"update out {write_file('new.txt', NEW_TEXT)}", "cannot update", "whole corpus", status=2)


def test_invalid_input_changes_nothing(model, assert_fails):
    assert_fails("update missing new.txt", "is not a model")
    assert_fails(f"update out {write_file('empty.txt', '')}", "empty")
    with manifest.lock_directory("out"):
        assert_fails("update out new.txt", "another job")
    vocab = read_file("out/vocab").splitlines(keepends=True)
    first, last = (line.split() for line in (vocab[0], vocab[-1]))
    write_file(
        "out/vocab", b"".join([b"%s %s\n" % (first[0], last[1]), *vocab[1:-1], b"%s %s\n" % (last[0], first[1])])
    )
    with pytest.raises(ngram2vec.Error, match="do not match the frequencies"):
        model.update("new.txt")
    Path("out/counts.npz").unlink()
    assert_fails("update out new.txt", "counts.npz is missing")


@pytest.fixture
def run_killed_update(model):
    """A function that passes a kill point to KILLING_PROGRAM, and returns the exit code of the update."""
    shutil.copytree("out", "warm")
    arguments = [sys.executable, "-c", KILLING_PROGRAM]
    with subprocess.Popen(
        arguments, env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:

        def run_update(kill_point):
            print(json.dumps(kill_point), file=server.stdin, flush=True)
            return int(server.stdout.readline())

        yield run_update


@pytest.mark.process
def test_kill_at_each_commit_point_leaves_old_or_new_model(run_killed_update, run_command):
    write_file("out/notes.txt", "the user's file")
    shutil.copytree("out", "expected")
    run_command("update expected new.txt")
    states = [read_files("out"), read_files("expected")]
    outcomes = []
    staged_points = [(1000, name) for name in ("/vocab", "/counts.npz", "/vectors.txt")]
    for index, kill_point in enumerate(itertools.chain(staged_points, zip(itertools.count(), itertools.repeat("")))):
        shutil.rmtree("killed", ignore_errors=True)
        shutil.copytree("out", "killed")
        if (exit_code := run_killed_update(kill_point)) == 0:
            break
        assert exit_code == -signal.SIGKILL
        if index % 3 < 2:  # otherwise the retried update is the first to open the directory
            ngram2vec.load_model("killed") if index % 3 else run_command("distance killed t0w0")
            visible = {path.name: path.read_bytes() for path in Path("killed").glob("[!.]*")}
            outcomes.append([all(visible[key] == state[key] for key in state if key[0] != ".") for state in states])
            assert ("novel" in ngram2vec.load_model("killed").vectors) == outcomes[-1][1]
        run_command("update killed new.txt")
        assert read_files("killed") == states[1]
    assert {tuple(outcome) for outcome in outcomes} == {(True, False), (False, True)}


@pytest.mark.process
@pytest.mark.parametrize("max_kilobytes", [1, 100])
def test_failed_write_leaves_old_model(model, max_kilobytes, run_command):
    shutil.copytree("out", "warm")
    run_command("update warm new.txt")  # compiles the kernels
    files, record = read_files("out"), read_file("out/record.json")
    assert "File too large" in run_shell(f"ulimit -f {max_kilobytes}; ngram2vec update out new.txt", 1).stderr
    assert (read_files("out"), read_file("out/record.json")) == (files, record)


@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOTSUP, errno.ENOSPC])
def test_update_tolerates_only_an_unsupported_fsync(model, code, monkeypatch, run_command):
    def fail_fsync(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail_fsync)
    run_command("update out new.txt", int(code == errno.ENOSPC))
    assert ("novel" in ngram2vec.load_vectors("out")) == (code != errno.ENOSPC)


@pytest.mark.process
def test_make_target_updates_the_model(model):
    run_shell(f"make -f {ROOT}/Makefile update OUT=out CORPUS=new.txt")
    assert "novel" in ngram2vec.load_vectors("out")
