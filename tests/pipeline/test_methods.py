"""Tests that the CLI, memory checks and sweeps are derived from a method's entry in `METHODS`."""

import shutil

import pytest
from helpers import ROOT, read_file, run_shell, write_file

import ngram2vec

METHOD_SOURCE = """
from ngram2vec.runtime.options import define_option
import ngram2vec

head_field = define_option(3, "How many contexts to keep", "N", low=1)
HeadOptions = dataclass(frozen=True, kw_only=True)(
    type("HeadOptions", (Options,), {"__annotations__": {"head": int}, "head": head_field})
)


def compute_raw(run):
    from ngram2vec.training.epochs import Trained

    counts = run.take_result(steps.COUNTS)
    vectors = ngram2vec.Vectors.of(counts.words, counts.matrix[:, : run.config[HeadOptions].head].toarray())
    return Trained(vectors, vectors, [0.0])


RAW = steps.define_trainer_step("raw", (HeadOptions,), steps.COUNTS, compute_raw)
estimate_bytes = lambda config, *_: config[HeadOptions].head * 10**6
METHODS["raw"] = Method("raw", RAW, AddContextsOptions, estimate_bytes, {"win": 3}, ("win", "head"))
"""


@pytest.mark.process
def test_new_method_needs_only_a_step_and_a_registry_entry(corpus):
    shutil.copytree(ROOT / "ngram2vec", "ngram2vec", ignore=shutil.ignore_patterns("__pycache__"))
    registry_path = "ngram2vec/pipeline/methods.py"
    write_file(registry_path, read_file(registry_path) + METHOD_SOURCE.encode())
    command = "python -m ngram2vec"
    help_text = run_shell(f"{command} corpus2vectors --help").stdout
    assert all(part in help_text for part in ("raw:     --win 3", "For raw: how many contexts to keep [default: 3]"))
    run_shell(f"{command} corpus2vectors --method raw --head 7 corpus.txt out")
    assert ngram2vec.load_vectors("out").vector_size == 7
    assert "is not an option" in run_shell(f"{command} corpus2vectors --head 7 corpus.txt out", status=2).stderr
    assert (
        "insufficient"
        in run_shell(
            f"{command} corpus2vectors --method raw --head 900 --memory_size 1 corpus.txt big", status=1
        ).stderr
    )
    write_file("set", "t0w0 t0w1 9\nt0w0 t1w1 1\n")
    rows = run_shell(f"{command} sweep --method raw --head 20,40 --similarity set corpus.txt runs").stdout
    assert [line.split("\t")[:2] for line in rows.splitlines()] == [["win", "head"], ["3", "20"], ["3", "40"]]


@pytest.mark.parametrize(("method", "option"), [("sgns", "negative"), ("glove", "x_max")])
def test_sweep_supports_sgns_and_glove(run_command, assert_fails, corpus, method, option):
    write_file("set", "t0w0 t0w1 9\nt0w0 t1w1 1\nt2w0 t2w3 8\nt3w0 t4w1 2\n")
    command = f"sweep -j 1 --method {method} --dim 4,8 --{option} 2,3 --iters 2 --similarity set corpus.txt runs"
    out, err = run_command(command)
    header, *rows = (row.split("\t") for row in out.splitlines())
    assert (len(rows), err.count("-counts: ")) == (4, 1 if method == "glove" else 0)
    last_row = dict(zip(header, rows[-1], strict=True))
    standalone = ngram2vec.embed(corpus, method=method, dim=8, iters=2, **{option: 3}, resources=ngram2vec.Resources(1))
    assert float(last_row["set:spearman"]) == pytest.approx(
        ngram2vec.evaluate_similarity(standalone, "set").spearman, abs=1e-4
    )
    assert_fails(f"{command} --cds 1,0.5", "--cds", status=2)
    if pytest.importorskip("matplotlib"):
        run_command("plot sweep runs sweep.png")
