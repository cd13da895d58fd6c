"""Suites for `update` and `corpus2vectors --prior`."""

import statistics
from pathlib import Path

import numpy as np
from harness import SIMILARITY_SETS, Bench
from quality import report_scores
from scipy.optimize import minimize_scalar
from tables import CHECKS, Table, report_speed

import ngram2vec

CORPUS = "wiki66.txt"
BUDGET_GIGABYTES = 1
SPEECH_COUNT, SPEECH_SEED = 300, 1
PRIOR_TABLE = Table("vectors", "held-out nats per pair", "mean similarity", "council", "resolution", "assembly")


def benchmark_update(bench: Bench) -> None:
    """Add the last tenth of wiki66.txt to a model, and build a model from ten tenths."""
    bench.run_command(f'split -n l/10 -d "$DATA/{CORPUS}" tenth && cat tenth0[0-8] > old.txt')
    whole = bench.time_command(f'corpus2vectors "$DATA/{CORPUS}" whole', "whole")
    bench.run_command("corpus2vectors old.txt model && cp model/vectors.txt old.vectors && cp model/vocab old.vocab")
    update = bench.run_command("ngram2vec update model tenth09")
    report_speed("`update` with the last tenth", update, "`corpus2vectors` on the whole", whole, 2)
    old, new = (ngram2vec.load_vectors(bench.work_directory / name) for name in ("old.vectors", "model"))
    words = [word for word in ngram2vec.load_vocab(bench.work_directory / "old.vocab")[:10_000] if word in old]
    CHECKS.add_row("mean cosine of old and new vectors", float((old[words] * new[words]).sum(axis=1).mean()))
    report_scores(bench, CORPUS, "one run", "whole", whole)
    report_scores(bench, CORPUS, "one update", "model", update)
    bench.remove_files("whole model old.*")
    runs = [bench.run_command(f"corpus2vectors --memory_size {BUDGET_GIGABYTES} tenth00 model")]
    for index in range(1, 10):
        runs.append(bench.run_command(f"ngram2vec update --memory_size {BUDGET_GIGABYTES} model tenth0{index}"))
    report_scores(bench, CORPUS, f"ten tenths, in {BUDGET_GIGABYTES} GB", "model", sum(runs[1:], runs[0]))
    bench.remove_files("model tenth*")


def evaluate_prior(bench: Bench) -> None:
    """Train on 300 speeches of ungd/ with a prior from wiki66.txt, and predict the contexts of 300 others."""
    assert bench.testsets
    bench.run_command(f'corpus2vectors "$DATA/{CORPUS}" prior')
    report_prior(bench.data_directory / "ungd", bench.work_directory / "prior", bench.testsets)
    bench.remove_files("prior")


def report_prior(speech_directory: Path, prior_path: Path, testsets: Path) -> None:
    paths = sorted(speech_directory.rglob("[A-Z]*.txt"))
    indices = np.random.default_rng(SPEECH_SEED).permutation(len(paths))[: 2 * SPEECH_COUNT]
    texts = [paths[index].read_text("utf-8", "replace") for index in indices]
    training, held_out = (ngram2vec.Corpus.of(part, clean=True) for part in (texts[::2], texts[1::2]))
    alone = ngram2vec.train_model(training)
    counts = ngram2vec.count_corpus(held_out, alone.vocab, alone.contexts)
    spaces = {
        "speeches": alone.vectors,
        "prior": ngram2vec.load_vectors(prior_path),
        "`--prior`": ngram2vec.embed(training, prior=prior_path),
    }
    words = [word for word in counts.words if all(word in space for space in spaces.values())]
    ids = counts.words.get_indices(words)
    matrix = counts.matrix[ids][:, ids].astype(np.float32).toarray()
    for name, space in spaces.items():
        vectors = ngram2vec.Vectors.of(words, space[words])
        test_sets = (testsets / f"similarity/{test_set}.txt" for test_set in SIMILARITY_SETS.split())
        PRIOR_TABLE.add_row(
            name,
            compute_prediction_gain(vectors.vectors, matrix),
            statistics.mean(ngram2vec.evaluate_similarity(vectors, test_set).spearman for test_set in test_sets),
            *(" ".join(dict(vectors.most_similar(word, topn=5))) for word in ("council", "resolution", "assembly")),
        )


def compute_prediction_gain(unit_rows: np.ndarray, counts: np.ndarray) -> float:
    """Return the log-likelihood per pair of `p(c | w) ~ p(c) exp(scale * cosine)` over that of p(c), at the best scale.

    Pairs of a word with itself are excluded.
    """
    counts, cosines = counts.copy(), unit_rows @ unit_rows.T
    np.fill_diagonal(counts, 0)
    np.fill_diagonal(cosines, -1)
    row_fractions, column_fractions = (counts.sum(axis=axis) / counts.sum() for axis in (1, 0))
    mean_cosine = (counts * cosines).sum() / counts.sum()

    def compute_loss(scale: float) -> float:
        return float(
            row_fractions @ np.log(np.exp(np.float32(scale) * cosines) @ column_fractions) - scale * mean_cosine
        )

    return -float(minimize_scalar(compute_loss, bounds=(0, 30), options={"xatol": 0.05}).fun)
