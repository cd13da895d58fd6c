"""Suites for `ngram2vec keywords` and `ngram2vec axis`: calibration on random splits, and speed."""

import numpy as np
from change import SPEECH_ARGUMENTS, SPLIT_COUNT, SPLIT_FRACTIONS, load_documents
from harness import Bench
from scipy.sparse import vstack
from scipy.stats import chi2
from tables import Table, report_speed

import ngram2vec
from ngram2vec.analysis.change.groups import UnitGroups
from ngram2vec.analysis.contrasts import axis, keyness, mean_scores
from ngram2vec.analysis.contrasts.grouped_corpus import group_corpus
from ngram2vec.analysis.contrasts.options import AxisOptions, KeywordOptions
from ngram2vec.analysis.contrasts.semantic_axis import SemanticAxis
from ngram2vec.analysis.contrasts.statistics import ContrastTest
from ngram2vec.analysis.contrasts.word_counts import count_words_by_unit
from ngram2vec.core import csr

POSITIVE, NEGATIVE = "peace,cooperation,agreement", "war,conflict,violence"
SCORED_WORD_COUNT, RANDOM_AXIS_COUNT = 400, 25
AXIS_SPLIT_COUNT = 400  # Whole-group scores on different axes are correlated, so their rates need more splits.
NULL_TABLE = Table("no difference", "rows", "p <= 0.05", "intervals with 0", "splits with a q <= 0.05", "G²: p <= 0.05")


def calibrate_contrasts(bench: Bench) -> None:
    """Run `keywords` and `axis` on random splits of UN speeches by country, and of Wikipedia by article."""
    for name in ("ungd", "enwiki"):
        # The splits below replace these groups, so that the corpus is counted only once.
        records = [
            {"text": document["text"], "unit": unit, "group": sum(unit.encode()) % 2}
            for index, document in enumerate(load_documents(bench, name))
            for unit in [document["country"] or str(index)]
        ]
        calibrate_corpus(name, records, ngram2vec.embed(records, dim=50, method="svd"))


def calibrate_corpus(name: str, records: list[dict], vectors: ngram2vec.Vectors) -> None:
    resources, generator = ngram2vec.Resources(), np.random.default_rng(0)
    grouped = group_corpus(ngram2vec.Corpus.of(records), [], AxisOptions(by="group", unit="unit"), resources)
    vocab = ngram2vec.build_vocab(grouped.prepared.corpus, min_count=KeywordOptions.min_count)
    blocks, token_counts = count_words_by_unit(grouped, vocab, resources)
    unit_count = len(token_counts)
    counts = vstack([csr.to_csr(block.load(), unit_count) for block in blocks], format="csr")

    def build_model(positive: list[str], negative: list[str]) -> axis.AxisModel:
        return axis.AxisModel(SemanticAxis.from_words(positive, negative, vectors), vectors, ())

    words = generator.choice(list(vocab), SCORED_WORD_COUNT, replace=False).tolist()
    model = build_model(POSITIVE.split(","), NEGATIVE.split(","))
    random_poles = generator.choice(vocab[100:2000], (RANDOM_AXIS_COUNT, 2, 3), replace=False).tolist()
    token_scores = [axis.sum_token_scores(build_model(*poles), grouped, resources) for poles in random_poles]
    axis_scores = tuple(map(np.concatenate, zip(*token_scores, strict=True)))
    word_scores = axis.sum_occurrence_scores(model, grouped, words, AxisOptions.win, resources)
    for fraction in SPLIT_FRACTIONS:
        results: dict[str, list[dict]] = {label: [] for label in ("keywords", "axis --words", "axis")}
        for seed in range(AXIS_SPLIT_COUNT):
            groups = (generator.permutation(unit_count) < fraction * unit_count).astype(np.int32)
            unit_groups = UnitGroups(["0", "1"], groups, np.arange(unit_count))
            test = ContrastTest.from_groups(unit_groups, AxisOptions(seed=seed), resources)
            results["axis"].append(mean_scores.estimate_mean_scores(*axis_scores, test, resources))
            if seed < SPLIT_COUNT:
                results["axis --words"].append(mean_scores.estimate_mean_scores(*word_scores, test, resources))
                results["keywords"].append(keyness.estimate_keyness([counts], token_counts, test, resources))
        for label, splits in results.items():
            for split_count in sorted({SPLIT_COUNT, len(splits)}):
                report_null(f"{label}, {name}, {fraction:.0%} of {unit_count:,} units", splits[:split_count])


def report_null(label: str, splits: list[dict]) -> None:
    columns = {name: np.stack([split[name][:, 1] for split in splits]) for name in splits[0]}
    is_tested, prefix = ~np.isnan(columns["p"]), "difference_" if "difference" in columns else ""
    covers_zero = (columns[f"{prefix}low"] <= 0) & (columns[f"{prefix}high"] >= 0)
    NULL_TABLE.add_row(
        label,
        f"{is_tested.shape[1]:,}",
        f"{np.mean(columns['p'][is_tested] <= 0.05):.1%}",
        f"{np.mean(covers_zero[is_tested]):.1%}",
        f"{np.count_nonzero((columns['q'] <= 0.05).any(axis=1))} of {len(splits)}",
        "" if prefix else f"{np.mean(columns['log_likelihood'] >= chi2.isf(0.05, 1)):.1%}",
    )


def benchmark_contrasts(bench: Bench) -> None:
    """Time `keywords` and `axis` on the UN speeches by decade."""
    bench.run_command(f"corpus2vectors {SPEECH_ARGUMENTS} run")
    vocab, keywords, scores = bench.time_interleaved(
        f"corpus2vocab {SPEECH_ARGUMENTS} vocab",
        f"ngram2vec keywords --by year --step 10 {SPEECH_ARGUMENTS} > /dev/null",
        f"ngram2vec axis --positive {POSITIVE} --negative {NEGATIVE} --by year --step 10 run {SPEECH_ARGUMENTS}",
    )
    report_speed("keywords by decade", keywords, "corpus2vocab --clean", vocab, 1 / 3)
    report_speed("axis by decade", scores, "corpus2vocab --clean", vocab, 1 / 3)
    bench.remove_files("run")
