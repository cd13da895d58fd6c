import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import compute_topic_purity, read_file, write_file

import ngram2vec
from ngram2vec.pipeline.workspace import open_workspace


def parse_executed_steps(output):
    return re.findall(r"^corpus2vectors: (\w+): .* s$", output.err, re.MULTILINE)


def test_pipeline_output_equals_and_interoperates_with_stage_commands(run_command, corpus):
    run_command("corpus2vectors --dim 10 corpus.txt out")
    run_command("corpus2vocab corpus.txt vocab")
    run_command("corpus2counts --win 5 --weight linear --sub 1e-5 --weighted_sub corpus.txt vocab w c counts")
    run_command("counts2ppmi --cds 0.75 w c counts by_text")
    run_command("counts2ppmi --cds 0.75 out/words.vocab out/contexts.vocab out/counts.npz ppmi")
    assert read_file("by_text.npz") == read_file("ppmi.npz") == read_file("out/ppmi.npz")
    run_command("refine_svd --dim 10 counts ppmi refined")
    run_command("svd2text --spelling 1 refined vectors.txt")
    assert read_file("vectors.txt") == read_file("out/vectors.txt")
    step = json.loads(read_file("out/record.json"))["steps"]["counts"]
    assert (step["version"], step["inputs"]["win"]) == (ngram2vec.__version__, 5)


def test_pipeline_reruns_only_outdated_steps(run_command, corpus):
    def run_pipeline(options=""):
        return parse_executed_steps(run_command(f"corpus2vectors --dim 10 {options} corpus.txt out"))

    all_steps = ["vocab", "counts", "ppmi", "refined", "vectors"]
    assert run_pipeline() == all_steps
    assert run_pipeline("-j 1 --memory_size 1 --eig 0.5 --neg 1") == []
    assert run_pipeline("--eig 0") == ["vectors"]
    assert run_pipeline("--eig 0 --cds 1") == all_steps[2:]
    assert run_pipeline("--win 2") == all_steps[1:]
    os.remove("out/refined.vt.npy")
    assert run_pipeline("--win 2") == all_steps[3:]
    run_command("ppmi2svd --dim 3 out/ppmi out/refined")
    assert run_pipeline("--win 2") == all_steps[3:]
    original_stat = os.stat(corpus)
    write_file(corpus, read_file(corpus).replace(b"t0w1 ", b"t1w1 ", 1))
    os.utime(corpus, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert run_pipeline("--win 2") == all_steps


def test_paths_lists_and_generators_give_the_same_vectors(corpus, text):
    from_path = ngram2vec.embed(Path(corpus), dim=8)
    assert compute_topic_purity(from_path) == 1
    for lines in (text.splitlines(), (line.split() for line in text.splitlines())):
        np.testing.assert_array_equal(ngram2vec.embed(lines, dim=8).vectors, from_path.vectors)
    np.testing.assert_array_equal(
        ngram2vec.embed([text.upper().replace(" ", ", ")], "out", dim=8, clean=True).vectors, from_path.vectors
    )
    assert read_file("out/clean.txt") == read_file(corpus)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "sgns", "sub": 0},
        {"method": "glove"},
        {"measure": "cca"},
        {"win": "line"},
        {"ngram_context": 2, "position": "side"},
    ],
    ids=str,
)
def test_non_default_configs_recover_topics(corpus, options):
    assert compute_topic_purity(ngram2vec.embed(corpus, dim=16, **options)) > 0.9


def test_invalid_options_are_rejected_early(assert_fails, corpus):
    for options in (
        "--method sgns --cds 1",
        "--x_max 5",
        "--method lsa",
        "--measure npmi --neg 2",
        "--dim 0",
        "--method sgns --weight harmonic",
    ):
        assert_fails(f"corpus2vectors {options} corpus.txt out", status=2)
    assert_fails("corpus2vectors missing.txt out", "missing.txt")


def test_locked_output_directory_rejects_second_job(assert_fails, corpus):
    with open_workspace("out", ngram2vec.Resources()):
        assert_fails("corpus2vectors corpus.txt out", "another job")


@pytest.mark.parametrize(("method", "model_count", "step_count"), [("svd", 4, 11), ("refined", 8, 15)])
def test_sweep_reuses_steps_resumes_and_equals_separate_runs(method, model_count, step_count, run_command, corpus):
    generator = np.random.default_rng(0)
    words = generator.choice(list(ngram2vec.build_vocab(corpus)), (200, 4))
    write_file("sim.txt", "".join(f"{a} {b} {generator.random() + (a[1] == b[1])}\n" for a, b, _, _ in words))
    write_file("questions", "".join(f"{' '.join(question)}\n" for question in words))
    command = (
        "sweep --win 2,3 --cds 0.75,1 --dim 4,8 --eig 0,1 --tol 1e-6 --similarity sim.txt --analogy "
        f"questions --method {method} corpus.txt runs"
    )
    out, err = run_command(command)
    assert [len(re.findall(f"-{step}: ", err)) for step in ("counts", "ppmi", method)] == [2, 4, model_count]
    header, *rows = (row.split("\t") for row in out.splitlines())
    assert len(rows) == 16
    for row in (dict(zip(header, cells, strict=True)) for cells in rows[::5]):
        vectors = ngram2vec.embed(
            corpus,
            win=int(row["win"]),
            cds=float(row["cds"]),
            dim=int(row["dim"]),
            eig=float(row["eig"]),
            tol=1e-6,
            method=method,
        )
        score = ngram2vec.evaluate_similarity(vectors, "sim.txt")
        assert (float(row["sim:spearman"]), row["sim:seen"]) == (pytest.approx(score.spearman, abs=1e-4), "200")
        assert float(row["sim:spearman_low"]) < score.spearman < float(row["sim:spearman_high"])
    rerun = run_command(command)
    assert rerun.out == out == read_file("runs/sweep.tsv").decode()
    assert rerun.err.count("up to date") == step_count
    write_file("sim.txt", read_file("sim.txt").partition(b"\n")[2])
    assert "\t199\t199\t" in run_command(command).out
    if pytest.importorskip("matplotlib"):
        run_command("plot sweep runs sweep.svg")
        assert b"<svg" in read_file("sweep.svg")
