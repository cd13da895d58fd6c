"""Suites that score vectors, and that check sweeps on real text."""

import csv
import io

from harness import ENGLISH, Bench
from tables import CHECKS, QUALITY, SCORE_COLUMNS, Table, report_speed

import ngram2vec
from ngram2vec.weighting.options import MEASURES


def evaluate_methods(bench: Bench) -> None:
    """Score each method with word and bigram contexts. The suites sgns and glove cover those with word contexts."""
    for contexts, options in (("words", ""), ("words, bigrams", "--ngram_context 2")):
        for method in ("svd", "sgns", "glove") if options else ("svd",):
            bench.run_command(f"rm -rf run; corpus2vectors --method {method} {options} {ENGLISH} run")
            if method == "svd":
                QUALITY.add_row("PPMI", contexts, *bench.compute_scores("PPMI", "run/ppmi"))
            name = {"svd": "PPMI + SVD", "sgns": "SGNS", "glove": "GloVe"}[method]
            QUALITY.add_row(name, contexts, *bench.compute_scores("VECTORS", "run"))


def evaluate_measures(bench: Bench) -> None:
    """Score the SVD of each association measure, with the defaults of corpus2vectors and with --sub 0."""
    table = Table("measure", "options", *SCORE_COLUMNS)
    for options in ("", "--sub 0"):
        for measure in MEASURES:
            bench.run_command(f"corpus2vectors --method svd --measure {measure} {options} {ENGLISH} run")
            table.add_row(measure, options or "defaults", *bench.compute_scores("SVD", "run/svd"))
            if measure == "cca":
                table.add_row(measure, f"{options} --eig 0".strip(), *bench.compute_scores("SVD", "run/svd", "--eig 0"))


def evaluate_small_corpora(bench: Bench) -> None:
    """Score SGNS and GloVe on samples of english.txt, with size-dependent defaults and with large-corpus settings."""
    table = Table("tokens", "method", "defaults", *SCORE_COLUMNS)
    for tokens, byte_count in (("0.5M", 2_700_000), ("2M", 10_800_000)):
        bench.run_command(f"head -c {30_000_000 + byte_count} {ENGLISH} | tail -c {byte_count} > sample.txt")
        for method, large_corpus_options in (("sgns", "--iters 5"), ("glove", "--x_max 10")):
            for options in (large_corpus_options, ""):
                bench.run_command(f"corpus2vectors --method {method} {options} sample.txt run")
                table.add_row(tokens, method, options or "by size", *bench.compute_scores("VECTORS", "run"))


def benchmark_sweep(bench: Bench) -> None:
    """Time and verify a sweep of 54 settings of win, cds, dim and eig, without and with the Google analogies."""
    single_run = bench.time_command(f"corpus2vectors --method svd {ENGLISH} run", "run")
    similarity_options = " ".join(
        f'--similarity "$SETS/similarity/{name}.txt"' for name in ("ws353", "bruni_men", "sim999")
    )
    command = "ngram2vec sweep --method svd --win 2,5 --cds 0.5,0.75,1 --dim 100,200,300 --eig 0,0.5,1"
    command += f" {similarity_options} {ENGLISH} runs"
    report_speed("sweep of 54 settings", bench.time_command(command, "runs"), "one corpus2vectors", single_run, 1 / 8)
    run = bench.time_command(f'{command} --analogy "$SETS/analogy/google.txt"', "runs")
    report_speed("sweep of 54 settings, with analogies", run, "one corpus2vectors", single_run, 1 / 8)
    assert bench.testsets
    max_difference = 0.0
    for row in csv.DictReader(io.StringIO(run.output), delimiter="\t"):
        settings = {
            "win": int(row["win"]),
            "dim": int(row["dim"]),
            "cds": float(row["cds"]),
            "eig": float(row["eig"]),
        }
        vectors = ngram2vec.embed(
            bench.data_directory / "english.txt", bench.work_directory / "run", method="svd", **settings
        )
        scores = {
            f"{name}:spearman": ngram2vec.evaluate_similarity(
                vectors, bench.testsets / f"similarity/{name}.txt"
            ).spearman
            for name in ("ws353", "bruni_men", "sim999")
        }
        scores["google:mul"] = ngram2vec.evaluate_analogies(vectors, bench.testsets / "analogy/google.txt").mul
        max_difference = max(
            max_difference, *(abs(round(score or 0, 4) - float(row[name])) for name, score in scores.items())
        )
    CHECKS.add_row("a sweep's scores", f"within {max_difference:.4f} of those of separate runs")
    bench.remove_files("runs")
