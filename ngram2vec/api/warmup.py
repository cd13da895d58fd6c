"""Populate the kernel cache by running every stage once on a small synthetic corpus."""

import itertools
from pathlib import Path

import numpy as np

from ngram2vec.analysis.evaluation import evaluate_analogies
from ngram2vec.analysis.text_vectors import compute_mean_vectors
from ngram2vec.api import files, stages, svd_stages
from ngram2vec.api.change import measure_change
from ngram2vec.api.contrasts import find_keywords, score_axis
from ngram2vec.api.evidence import find_collocates
from ngram2vec.api.model import embed, train_model
from ngram2vec.core.factors import Factors
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.pipeline.methods import METHODS
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.scratch import create_scratch_directory


def compile_kernels(resources: Resources) -> None:
    lines = [f"w{index % 97} w{index * 7 % 211} w{index * index % 307} w{index % 5}" for index in range(4000)]
    with create_scratch_directory(resources.tmp_dir) as directory:
        _run_stages(lines, directory, resources)
        _read_records(directory, resources)
        _run_morphology(resources)
        find_collocates(lines, "w1", resources=resources)
        measure_change(lines[::2], lines[1::2], min_count=5, neighbours=1, top=1, resources=resources)
        _run_contrasts(lines, resources)
        for method in METHODS:
            vectors = embed(lines, method=method, dim=4, min_count=1, clean=True, phrases=True, resources=resources)
        train_model(lines, dim=4, min_count=1, resources=resources).update(lines[:100])
        compute_mean_vectors(Corpus.of(lines), vectors.vocab, vectors.vectors, resources)
        (directory / "questions").write_text("w1 w2 w3 w4\n")
        evaluate_analogies(vectors, directory / "questions")


def _run_stages(lines: list[str], directory: Path, resources: Resources) -> None:
    contexts = Contexts(ngram_context=2, chars=True, sub=0.01, dynamic_win=True)
    paths = directory / "words", directory / "contexts", directory / "counts"
    vocab = stages.build_vocab(lines, ngram=2, min_count=1, resources=resources)
    stages.write_pairs(lines, vocab, directory / "pairs", contexts, resources=resources)
    files.save_counts(stages.count_pairs(directory / "pairs", resources=resources), *paths, resources=resources)
    stages.count_corpus(lines, vocab, contexts, resources=resources)
    weights = stages.weigh(files.load_counts(*paths, resources=resources), measure="npmi", resources=resources)
    for tolerance in (1e-3, 1e-8):  # These select the float32 and the float64 kernels.
        factors = svd_stages.factorize(weights, dim=4, tol=tolerance, resources=resources)
    files.save_vectors(factors.vectors(resources=resources), directory / "vectors")
    files.load_vectors(directory / "vectors", resources=resources)


def _run_contrasts(lines: list[str], resources: Resources) -> None:
    records = [{"text": line, "group": index % 2, "year": index % 3} for index, line in enumerate(lines)]
    model = train_model(lines, dim=4, resources=resources)
    list(model.iter_occurrences(lines, "w1"))
    find_collocates(records, "w1", by="group", resources=resources)
    measure_change(records, by="group", control="year", model=model, top=1, resources=resources)
    find_keywords(records, by="group", resources=resources)
    model.explore(records, max_words=10, resources=resources)
    for words in (None, "w3"):
        score_axis(model, records, positive="w1", negative="w2", words=words, by="group", resources=resources)


def _read_records(directory: Path, resources: Resources) -> None:
    for name, text in (("records.csv", "text\nsome unsegmented-looking text\n"), ("records.json", '[{"text": "a"}]')):
        (directory / name).write_text(text)
        stages.build_vocab(directory / name, min_count=1, resources=resources)
    stages.clean_text(
        ["It is wrapped. A word in it is bro-\nken at its margin."], directory / "clean", resources=resources
    )


def _run_morphology(resources: Resources) -> None:
    """Compile the morphology kernels. All forms of a stem share a vector, so that morphological pairs are found."""
    stems, suffixes = ["".join(letters) for letters in itertools.permutations("bcdf")], ("", "s", "ed")
    rows = np.repeat(np.random.default_rng(0).normal(size=(30, len(stems))), len(suffixes), axis=1).astype(np.float32)
    words = Vocab.from_words(stem + suffix for stem in stems for suffix in suffixes)
    Factors(words, None, list(rows), np.ones(len(rows)), []).vectors(resources=resources, spelling=1).infer("bcdfing")
