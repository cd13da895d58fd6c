"""Suites that time each command against peer implementations."""

import filecmp
import importlib.util
import re
from pathlib import Path

import numpy as np
from harness import ENGLISH, Bench, Measurement
from tables import CHECKS, QUALITY, report_speed

import ngram2vec
from ngram2vec.runtime.machine import get_cpu_limit

# Time of the Python 2 toolkit's five stages divided by that of the DuckDB job, measured once.
ORIGINAL_TO_DUCKDB_TIME_RATIO = 38


def time_glove_vocab(bench: Bench, corpus: str) -> Measurement:
    return bench.time_command(f'"$GLOVE/vocab_count" -min-count 10 -verbose 0 < {corpus} > glove.vocab')


def time_glove_counts(bench: Bench, corpus: str, options: str) -> Measurement:
    cooccur = f'"$GLOVE/cooccur" {options} -memory 4 -vocab-file glove.vocab -verbose 0 < {corpus} > cooccur.bin'
    return time_glove_vocab(bench, corpus) + bench.time_command(cooccur, "cooccur.bin")


def time_ngram2vec_counts(bench: Bench, corpus: str, options: str, memory_option: str = "") -> Measurement:
    count_command = f"corpus2counts {memory_option} {options} {corpus} vocab words contexts counts.npz"
    return bench.time_command(f"corpus2vocab {memory_option} {corpus} vocab") + bench.time_command(
        count_command, "counts.npz"
    )


def benchmark_stages(bench: Bench) -> None:
    """Time the six stage commands with window 2, cds 0.75 and 300 dimensions."""
    if bench.glove:
        large_corpus = bench.grow_english_corpus(10)
        ours = bench.time_command(f"corpus2vocab {large_corpus} vocab")
        report_speed("corpus2vocab, 218M tokens", ours, "GloVe vocab_count", time_glove_vocab(bench, large_corpus), 4)
    vocab = bench.time_command(f"corpus2vocab {ENGLISH} vocab")
    if bench.glove:
        report_speed("corpus2vocab", vocab, "GloVe vocab_count", time_glove_vocab(bench, ENGLISH), 1)
    pairs = bench.time_command(f"corpus2pairs {ENGLISH} vocab pairs", "pairs")
    pair_vocabs = bench.time_command("pairs2vocab pairs words contexts")
    counts = bench.time_command("pairs2counts pairs words contexts counts", "counts")
    duckdb = bench.time_command('python "$PEER" count_pairs_duckdb pairs words contexts duckdb.counts', "duckdb.counts")
    if not filecmp.cmp(bench.work_directory / "counts", bench.work_directory / "duckdb.counts", shallow=False):
        raise RuntimeError("duckdb.counts differs from the output of pairs2counts")
    ppmi = bench.time_command("counts2ppmi --cds 0.75 words contexts counts ppmi", "ppmi.*")
    for name, run, target in (
        ("corpus2pairs", pairs, 5),
        ("pairs2vocab", pair_vocabs, 4),
        ("pairs2counts", counts, 3),
        ("counts2ppmi", ppmi, 6),
    ):
        report_speed(name, run, "DuckDB, pairs to counts", duckdb, target)
    bench.remove_files("pairs duckdb.counts")

    svd = bench.time_command("ppmi2svd ppmi svd", "svd.*")
    solvers = {"arpack": ("SciPy ARPACK, float32", 5), "propack": ("SciPy PROPACK, float32", 5)}
    if importlib.util.find_spec("sparsesvd"):
        solvers["sparsesvd"] = ("sparsesvd", 12)
    for solver, (name, target) in solvers.items():
        report_speed(
            "ppmi2svd", svd, name, bench.time_command(f'python "$PEER" compute_svd {solver} ppmi exact'), target
        )
    total = vocab + pairs + pair_vocabs + counts + ppmi + svd
    report_speed("all six", total, "DuckDB, pairs to counts", duckdb, 25 / ORIGINAL_TO_DUCKDB_TIME_RATIO)
    relative_error, neighbour_overlap = _compare_svd_results(bench.work_directory)
    CHECKS.add_row("ppmi2svd's singular values", f"within {relative_error:.1e} of those of {name}")
    CHECKS.add_row(
        "ppmi2svd's ten nearest neighbours", f"{neighbour_overlap:.2%} of those of {name}, over 2,000 random words"
    )


def _compare_svd_results(directory: Path) -> tuple[float, float]:
    """Return the maximum relative error of the singular values, and the mean overlap of the 10 nearest neighbours."""
    values = [np.load(directory / f"{name}.s.npy") for name in ("svd", "exact")]
    neighbours = []
    for name, s in zip(("svd", "exact"), values, strict=True):
        rows = np.load(directory / f"{name}.ut.npy").T * np.sqrt(s)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)
        cosines = rows[np.random.default_rng(0).choice(len(rows), 2000, replace=False)] @ rows.T
        neighbours.append(np.sort(np.argpartition(-cosines, 11, axis=1)[:, :11]))
    neighbour_overlap = (
        np.mean([len(np.intersect1d(ours, theirs)) - 1 for ours, theirs in zip(*neighbours, strict=True)]) / 10
    )
    return float(np.abs(values[0] / values[1] - 1).max()), float(neighbour_overlap)


def benchmark_single_steps(bench: Bench) -> None:
    """Time counting without a pairs file, evaluation, and reading and writing word2vec text."""
    if bench.glove:
        for name, corpus, target in (("22M", ENGLISH, 4), ("218M", bench.grow_english_corpus(10), 5)):
            ours = time_ngram2vec_counts(bench, corpus, "--win 5", "--memory_size 4")
            peer = time_glove_counts(bench, corpus, "-window-size 5")
            report_speed(f"text to counts, window 5, {name} tokens", ours, "GloVe vocab_count + cooccur", peer, target)
        bench.remove_files("cooccur.bin counts.npz")
    bench.run_command(f"corpus2vectors --method svd --win 2 {ENGLISH} run")
    reading = bench.time_command("ngram2vec convert --to npy run/vectors.txt dense", "dense.*")
    report_speed(
        "reading word2vec text",
        reading,
        "gensim",
        bench.time_command('"$GENSIM" "$PEER" read_vectors_gensim run/vectors.txt'),
        5,
    )
    writing = bench.time_command("ngram2vec convert --to text dense.npy ours.txt", "ours.txt")
    peer = bench.time_command('"$GENSIM" "$PEER" write_vectors_gensim dense theirs.txt', "theirs.txt")
    report_speed("writing word2vec text", writing, "gensim", peer, 5)
    if bench.testsets:
        (bench.work_directory / "google.txt").write_text(
            ": all\n" + (bench.testsets / "analogy/google.txt").read_text("utf-8"), "utf-8"
        )
        ours, peer = (
            bench.time_command("analogy_eval --all_known SVD run/svd google.txt"),
            bench.time_command('"$GENSIM" "$PEER" evaluate_analogies_gensim dense google.txt'),
        )
        if ours.output.split("\t")[1] != f"{float(peer.output):.3f}":
            raise RuntimeError(f"analogy accuracy differs: gensim {peer.output}, ngram2vec {ours.output}")
        report_speed("analogy_eval, Google set", ours, "gensim", peer, 5)
    (bench.work_directory / "two.txt").write_text("a b\n")
    startup = bench.time_command("corpus2vocab --min_count 1 two.txt two.vocab")
    for path in ("run/svd", "dense.npy"):
        ours = bench.time_command(f"ngram2vec distance {path} king")
        report_speed(
            f"distance, first answer from {Path(path).name}", ours, "corpus2vocab on two words", startup, 1 / 1.5
        )


def benchmark_sgns(bench: Bench) -> None:
    """Compare SGNS with gensim: window 5, 5 negatives, 5 epochs, subsampling 1e-4, 300 dimensions."""
    ours = bench.time_command(f"corpus2vectors --method sgns {ENGLISH} sgns", "sgns")
    peer = bench.time_command(f'"$GENSIM" "$PEER" train_sgns_gensim {ENGLISH} gensim.bin {get_cpu_limit()}')
    report_speed("SGNS", ours, "gensim", peer, 2)
    pair_count = sum(int(count.replace(",", "")) for count in re.findall(r"over ([\d,]+) pairs", ours.log))
    # A window size sampled from 1 to 5 gives 6 contexts per token on average, and fewer at line boundaries.
    max_peer_pairs = 6 * int(peer.output)
    CHECKS.add_row(
        "SGNS, pairs per second",
        f"{pair_count / ours.seconds:,.0f}, and for gensim at most {max_peer_pairs / peer.seconds:,.0f}.",
    )
    _report_quality(bench, {"SGNS": "sgns", "gensim's SGNS": "gensim.bin"})


def benchmark_glove(bench: Bench) -> None:
    """Compare GloVe with Stanford's: harmonic window 10, x_max 10, 5 iterations, 300 dimensions, words + contexts."""
    if not bench.glove:
        return
    time_ngram2vec_counts(bench, ENGLISH, "--win 10 --weight harmonic")
    time_glove_counts(bench, ENGLISH, "-window-size 10")
    ours = bench.time_command("counts2glove --x_max 10 --iters 5 words contexts counts.npz ours", "ours.*")
    training_options = f"-threads {get_cpu_limit()} -x-max 10 -iter 5 -vector-size 300 -binary 0 -model 2 -verbose 0"
    peer = bench.time_command(
        '"$GLOVE/shuffle" -memory 4 -verbose 0 < cooccur.bin > shuffled.bin; '
        f'"$GLOVE/glove" {training_options} -input-file shuffled.bin -vocab-file glove.vocab -save-file stanford'
    )
    report_speed("GloVe", ours, "Stanford shuffle + glove", peer, 5)
    ngram2vec.save_vectors(
        ngram2vec.load_vectors(bench.work_directory / "ours", add_contexts=True), bench.work_directory / "ours.txt"
    )
    bench.run_command(f"corpus2vectors --method glove {ENGLISH} default")
    _report_quality(bench, {"GloVe": "ours.txt", "Stanford's GloVe": "stanford.txt", "GloVe's defaults": "default"})
    bench.remove_files("cooccur.bin shuffled.bin")


def _report_quality(bench: Bench, paths: dict[str, str]) -> None:
    if bench.testsets:
        for name, path in paths.items():
            QUALITY.add_row(name, "words", *bench.compute_scores("VECTORS", path))
