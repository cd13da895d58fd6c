"""Suites that compare the quality of the default vectors with that of peers, on Wikipedia."""

import statistics
from pathlib import Path

import numpy as np
from harness import SIMILARITY_SETS, Bench, Measurement
from scipy.stats import spearmanr
from tables import Table, report_speed

import ngram2vec

WIKI = '"$DATA/wiki20.txt"'
SCORE_TABLE = Table("corpus", "vectors", "mean similarity", "Google", "semantic", "MSR", "negations", "time")
NEGATING_PREFIXES = ("un", "non", "dis", "in")


def report_scores(bench: Bench, corpus: str, name: str, path: str, run: Measurement | None) -> None:
    assert bench.testsets
    vectors, testsets_directory = ngram2vec.load_vectors(bench.work_directory / path), bench.testsets
    similarities = (testsets_directory / f"similarity/{test_set}.txt" for test_set in SIMILARITY_SETS.split())
    analogies = (testsets_directory / f"analogy/{test_set}.txt" for test_set in ("google", "semantic", "msr"))
    SCORE_TABLE.add_row(
        f"`{corpus}`",
        name,
        statistics.mean(ngram2vec.evaluate_similarity(vectors, test_set).spearman for test_set in similarities),
        *(ngram2vec.evaluate_analogies(vectors, test_set, all_known=True).mul for test_set in analogies),
        count_negations(vectors, ngram2vec.build_vocab(bench.data_directory / corpus, min_count=100)),
        run or "",
    )


def count_negations(vectors: ngram2vec.Vectors, frequent_words: ngram2vec.Vocab) -> str:
    """Count the pairs such as `armed`, `unarmed` in which the prefixed word is among the base word's ten nearest."""
    bases = [word for word in frequent_words if len(word) > 3 and word in vectors]
    pairs = [(base, prefix + base) for base in bases for prefix in NEGATING_PREFIXES if prefix + base in vectors]
    nearest = vectors.find_most_similar([([base], []) for base, _ in pairs], 10)
    hit_count = sum(negation in dict(neighbours) for (_, negation), neighbours in zip(pairs, nearest, strict=True))
    return f"{hit_count} of {len(pairs)}"


def evaluate_defaults(bench: Bench) -> None:
    """Score the default method, --spelling 0 and --method svd on four corpora."""
    for corpus in ("wiki20.txt", "english.txt", "wiki66.txt", "wiki2.txt"):
        ours = bench.time_command(f'corpus2vectors "$DATA/{corpus}" run', "run")
        report_scores(bench, corpus, "default", "run", ours)
        report_scores(bench, corpus, "`--spelling 0`", "run/refined", None)
        bench.run_command("ppmi2svd run/ppmi run/svd")
        report_scores(bench, corpus, "`--method svd`", "run/svd", None)
    bench.remove_files("run")


def evaluate_chinese(bench: Bench) -> None:
    """Score vectors from the raw text of zhwiki/ on CA8."""
    assert bench.testsets
    bench.run_command('corpus2vectors --clean "$DATA/zhwiki" run; ppmi2svd run/ppmi run/svd')
    table = Table("vectors", "CA8, morphological", "CA8, semantic")
    for name, path in (("default", "run"), ("`--method svd`", "run/svd")):
        vectors = ngram2vec.load_vectors(bench.work_directory / path)
        parts = (bench.testsets / "analogy_zh/ca8" / part for part in ("morphological", "semantic"))
        table.add_row(name, *(_compute_accuracy(vectors, part) for part in parts))
    bench.remove_files("run")


def _compute_accuracy(vectors: ngram2vec.Vectors, directory: Path) -> str:
    """Return the formatted 3CosMul accuracy over the in-vocabulary questions of all files in `directory`."""
    scores = [ngram2vec.evaluate_analogies(vectors, path, all_known=True) for path in sorted(directory.glob("*.txt"))]
    seen_count = sum(score.seen for score in scores)
    return f"{sum((score.mul or 0) * score.seen for score in scores) / seen_count:.3f} of {seen_count:,}"


def evaluate_cbow(bench: Bench) -> None:
    """Score gensim's CBOW on wiki20.txt."""
    theirs = bench.time_command(f'"$GENSIM" "$PEER" train_cbow_gensim {WIKI} cbow.bin "$(getconf _NPROCESSORS_ONLN)"')
    report_scores(bench, "wiki20.txt", "gensim's CBOW", "cbow.bin", theirs)


def benchmark_fasttext(bench: Bench) -> None:
    """Compare time, scores and out-of-vocabulary vectors with fastText's skipgram on wiki20.txt."""
    assert bench.testsets
    ours = bench.time_command(f"corpus2vectors {WIKI} run", "run")
    options = '-dim 300 -minCount 10 -verbose 0 -thread "$(getconf _NPROCESSORS_ONLN)"'
    theirs = bench.time_command(f'"$FASTTEXT" skipgram {options} -input {WIKI} -output peer')
    report_speed("text to vectors, `wiki20.txt`", ours, "fastText's skipgram", theirs, 100)
    report_scores(bench, "wiki20.txt", "fastText's skipgram", "peer.vec", theirs)

    vectors = ngram2vec.load_vectors(bench.work_directory / "run")
    lines = (bench.testsets / "similarity/luong_rare.txt").read_text("utf-8").lower().splitlines()
    pairs = [(a, b, float(gold)) for a, b, gold in map(str.split, lines) if a not in vectors or b not in vectors]
    words = sorted({word for pair in pairs for word in pair[:2]})
    (bench.work_directory / "rare").write_text("\n".join(words) + "\n", "utf-8")
    output_lines = bench.run_command('"$FASTTEXT" print-word-vectors peer.bin < rare').output.splitlines()
    table = Table("vectors for out-of-vocabulary words", "pairs", "Spearman")
    for name, rows in (
        ("`infer`", vectors.infer_each(words)),
        ("fastText", np.array([line.split()[1:] for line in output_lines], float)),
    ):
        inferred = ngram2vec.Vectors.of(words, rows)
        cosines = [inferred.similarity(a, b) for a, b, _ in pairs]
        table.add_row(name, f"{len(pairs):,}", float(spearmanr(cosines, [gold for *_, gold in pairs]).statistic))
