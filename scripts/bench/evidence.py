"""Suites for collocates, examples, the bootstrap and Vectorizer."""

import re
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import Bench
from tables import Table, report_speed

import ngram2vec

WIKI = '"$DATA/wiki20.txt"'
REPLICATE_COUNT, TEXT_COUNT = 6, 100_000
VECTORIZE_SCRIPT = "import ngram2vec, numpy; numpy.save('ours', ngram2vec.Vectorizer('run').transform(open('texts')))"


def benchmark_lookups(bench: Bench) -> None:
    """Time `collocates` and `examples` for one word of wiki20.txt."""
    vocab, collocates, examples, nltk = bench.time_interleaved(
        f"corpus2vocab {WIKI} vocab",
        f"ngram2vec collocates {WIKI} human",
        f"ngram2vec examples {WIKI} human",
        f'python "$PEER" find_collocates_nltk {WIKI} human',
    )
    report_speed("collocates of a word", collocates, "corpus2vocab", vocab, 1 / 2)
    report_speed("collocates of a word", collocates, "NLTK's finder", nltk, 30)
    report_speed("examples of a word", examples, "corpus2vocab", vocab, 1 / 2)


def benchmark_vectorizer(bench: Bench) -> None:
    """Compare Vectorizer with gensim on 100,000 lines of wiki20.txt."""
    bench.run_command(f"corpus2vectors {WIKI} run; head -n {TEXT_COUNT} {WIKI} > texts")
    ours, theirs = bench.time_interleaved(
        f'python -c "{VECTORIZE_SCRIPT}"', '"$GENSIM" "$PEER" vectorize_texts_gensim run/vectors.txt texts theirs'
    )
    our_rows, their_rows = np.load(bench.work_directory / "ours.npy"), np.load(bench.work_directory / "theirs.npy")
    is_defined = np.isfinite(their_rows).all(axis=1)  # gensim returns NaN when it normalizes a zero vector.
    np.testing.assert_allclose(our_rows[is_defined], their_rows[is_defined], atol=1e-5)
    report_speed("Vectorizer on 100,000 texts", ours, "gensim's get_mean_vector", theirs, 10)
    bench.remove_files("run")


def compute_exclusion_fraction(low: np.ndarray, high: np.ndarray, samples: np.ndarray) -> float:
    """Return the fraction of intervals `[low[i], high[i]]` that contain no value of `samples[:, i]`.

    Intervals with NaN bounds or with only NaN samples are ignored.
    """
    is_defined = ~np.isnan(low) & ~np.isnan(samples).all(axis=0)
    contains_sample = ((low <= samples) & (samples <= high)).any(axis=0)
    return float(np.mean(~contains_sample[is_defined]))


def benchmark_bootstrap(bench: Bench) -> None:
    """Compare bootstrap replicates of wiki20.txt with full runs on lines sampled with replacement."""
    full_run = bench.time_command(f"corpus2vectors {WIKI} run", "run")
    # The baseline resamples lines, so the unit must not be inferred.
    bootstrap_run = bench.run_command(f"corpus2vectors --bootstrap {REPLICATE_COUNT} --unit document {WIKI} run")
    replicate_seconds = statistics.median(map(float, re.findall(r"replicate\d+: .* in ([\d.]+) s", bootstrap_run.log)))
    report_speed(
        "a bootstrap replicate", replace(bootstrap_run, seconds=replicate_seconds), "corpus2vectors", full_run, 2
    )

    vectors, lines = (
        ngram2vec.load_vectors(bench.work_directory / "run"),
        (bench.data_directory / "wiki20.txt").read_bytes().splitlines(True),
    )
    words = [word for word in vectors.index_to_key[100:5000:16] if word.isalpha()]
    pairs = [(word, other) for word in words for other, _ in vectors.most_similar(word)]

    def embed_resampled_corpus(seed: int) -> ngram2vec.Vectors:
        line_indices = np.random.default_rng(seed).integers(len(lines), size=len(lines))
        Path(bench.work_directory, "resampled").write_bytes(b"".join(lines[index] for index in line_indices))
        return ngram2vec.embed(bench.work_directory / "resampled")

    def compute_cosines(model: ngram2vec.Vectors) -> list[float]:
        return [model.similarity(a, b) if a in model and b in model else np.nan for a, b in pairs]

    _, low, high = vectors.interval(compute_cosines)
    table = Table(
        "replicates",
        "standard deviation of a neighbour's cosine",
        "top-10 neighbours retained",
        "`--bootstrap` intervals that exclude every replicate",
    )
    baselines = map(embed_resampled_corpus, range(REPLICATE_COUNT))
    for name, replicates in (("`--bootstrap`", vectors.replicates), ("from scratch", baselines)):
        cosines, is_retained = [], []
        for replicate in replicates:
            cosines.append(compute_cosines(replicate))
            results = replicate.find_most_similar([([word], []) for word in words], 10)
            neighbours = dict(zip(words, map(dict, results), strict=True))
            is_retained += [other in neighbours[word] for word, other in pairs]
        table.add_row(
            name,
            f"{np.nanmean(np.std(cosines, axis=0, ddof=1)):.4f}",
            f"{np.mean(is_retained):.0%}",
            f"{compute_exclusion_fraction(low, high, np.array(cosines)):.1%}",
        )
    bench.remove_files("run resampled")
