"""Suites that check `ngram2vec change` against a known ground truth: null splits and injected semantic change."""

import json
import random
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from harness import Bench
from scipy.stats import rankdata, spearmanr
from tables import Table, report_speed

import ngram2vec
from ngram2vec.analysis.change import comparison, groups, inference, measurement, sampling
from ngram2vec.analysis.change import table as change_table
from ngram2vec.analysis.change.options import ChangeOptions
from ngram2vec.analysis.occurrences import ContextSpace
from ngram2vec.kernels.change import STATISTIC_COUNT

SPLIT_COUNT, SPLIT_FRACTIONS = 20, (0.5, 0.2)
# Words per split. With many more, they would occur in each other's contexts, and the null would be false.
DOWNSAMPLED_WORD_COUNT = 10
SPEECH_ARGUMENTS = """--clean --name_fields '{country}_{session}_{year}.txt' "$DATA/ungd" """
NULL_TABLE = Table("no change", "p <= 0.05", "p with frequency", "splits with a q <= 0.05", "intervals with 0")
SPEECH_STRIDE, NOVEL_CHARACTERS = 6, 250_000
RANDOM_PLACEBO = "0.2 throughout, no control"  # This is the test of --model for large groups.
# The probability of group 1, given the quantile of a document's year.
PLACEBO_PROBABILITIES = {
    RANDOM_PLACEBO: lambda quantiles: np.full(len(quantiles), 0.2),
    "rising from 0.1 to 0.9": lambda quantiles: 0.1 + 0.8 * quantiles,
    "0.2, then 0.8": lambda quantiles: np.where(quantiles < 0.5, 0.2, 0.8),
    "0.2, 0.8, then 0.2": lambda quantiles: np.where(abs(quantiles - 0.5) < 0.25, 0.8, 0.2),
}
Documents = list[dict]


def load_documents(bench: Bench, name: str, article_count: int = 2000) -> Documents:
    """Return the cleaned UN speeches of the 1980s if `name` is "ungd", or else the first `article_count` articles."""
    if name == "ungd":
        paths = sorted((bench.data_directory / "ungd").rglob("[A-Z]*_198?.txt"))
        raw_documents = [(path.name.partition("_")[0], path.read_text("utf-8")) for path in paths]
    else:
        raw_documents = [
            ("", text)
            for text, _ in zip(_iter_articles(bench.data_directory / "enwiki"), range(article_count), strict=False)
        ]
    texts = _clean_texts(bench, [text for _, text in raw_documents])
    return [{"country": country, "text": text} for (country, _), text in zip(raw_documents, texts, strict=True)]


def _clean_texts(bench: Bench, texts: list[str]) -> list[str]:
    separator = "documentends"
    ngram2vec.clean_text([f"{text}\n\n{separator}" for text in texts], bench.work_directory / "clean.txt")
    return (bench.work_directory / "clean.txt").read_text("utf-8").split(separator)[:-1]


def load_dated_documents(bench: Bench, name: str) -> tuple[Documents, ngram2vec.Model]:
    """Return every sixth UN speech or the opening of each novel, with its year, and the model that `change` trains."""
    paths = sorted((bench.data_directory / name).rglob("[A-Z]*_[12]???.txt"))[:: SPEECH_STRIDE if name == "ungd" else 1]
    texts = _clean_texts(bench, [path.read_text("utf-8-sig", errors="replace")[:NOVEL_CHARACTERS] for path in paths])
    documents = [{"year": int(path.stem[-4:]), "text": text} for path, text in zip(paths, texts, strict=True)]
    options = {"method": "svd", "dim": measurement.DEFAULT_DIM, "tol": measurement.SVD_TOLERANCE}
    return documents, ngram2vec.train_model(documents, **options)


def _iter_articles(directory: Path) -> Iterator[str]:
    for path in sorted(filter(Path.is_file, directory.rglob("*"))):
        yield from re.findall(r"<doc [^\n]*>\n(.*?)</doc>", path.read_text("utf-8"), re.DOTALL)


def split_documents(documents: Documents, seed: int, fraction: float, by_country: bool = False) -> Documents:
    """Assign a random `fraction` of the documents, or of the countries, to group 1 and the rest to group 0."""
    keys = [document["country"] if by_country else index for index, document in enumerate(documents)]
    distinct_keys = sorted(set(keys))
    second_group_keys = set(random.Random(seed).sample(distinct_keys, round(fraction * len(distinct_keys))))
    return [document | {"group": int(key in second_group_keys)} for key, document in zip(keys, documents, strict=True)]


def replace_words(documents: Documents, group: int, replacements: dict[str, tuple[str, float]], seed: int) -> Documents:
    """Apply `replacements`, {word: (replacement, probability)}, within `group`. An empty replacement deletes a word."""
    sample_uniform = random.Random(seed).random

    def replace_line(line: str) -> str:
        return " ".join(
            [
                replacements[word][0] if word in replacements and sample_uniform() < replacements[word][1] else word
                for word in line.split()
            ]
        )

    return [
        document | {"text": "\n".join(map(replace_line, document["text"].split("\n")))}
        if document["group"] == group
        else document
        for document in documents
    ]


def count_words(documents: Documents) -> Counter[str]:
    return Counter(word for document in documents for word in document["text"].split())


def _report_null_statistics(name: str, tables: list[list[dict]]) -> None:
    rows = [row for table in tables for row in table if row["p"] is not None]
    p = np.array([row["p"] for row in rows])
    correlation = spearmanr(p, [row["count_0"] + row["count_1"] for row in rows]).statistic
    false_positive_splits = sum(any(row["q"] is not None and row["q"] <= 0.05 for row in table) for table in tables)
    coverage = np.mean([row["low"] <= 0 <= row["high"] for row in rows])
    NULL_TABLE.add_row(
        name, f"{np.mean(p <= 0.05):.1%}", correlation, f"{false_positive_splits} of {len(tables)}", f"{coverage:.1%}"
    )


def calibrate_null(bench: Bench) -> None:
    """Measure false positives on 20 random splits, alternately 1:1 and 1:4, of 1980s UN speeches and 2,000 articles."""
    for name in ("ungd", "enwiki"):
        documents = load_documents(bench, name)

        def generate_splits(
            documents: Documents = documents, by_country: bool = False
        ) -> Iterator[tuple[int, Documents]]:
            return (
                (seed, split_documents(documents, seed, SPLIT_FRACTIONS[seed % 2], by_country))
                for seed in range(SPLIT_COUNT)
            )

        _report_null_statistics(
            name, [ngram2vec.measure_change(records, by="group", seed=seed) for seed, records in generate_splits()]
        )
        if name == "ungd":
            options = {"by": "group", "unit": "country"}
            tables = [
                ngram2vec.measure_change(records, **options, seed=seed)
                for seed, records in generate_splits(by_country=True)
            ]
            _report_null_statistics("ungd, split by country", tables)
        frequent_words, tables = [word for word, count in count_words(documents).items() if 500 <= count <= 5000], []
        for seed in range(2 * SPLIT_COUNT):
            words = random.Random(seed).sample(frequent_words, DOWNSAMPLED_WORD_COUNT)
            downsampled = replace_words(
                split_documents(documents, seed, SPLIT_FRACTIONS[seed % 2]), 0, dict.fromkeys(words, ("", 0.8)), seed
            )
            tables.append(ngram2vec.measure_change(downsampled, by="group", words=words, seed=seed))
        _report_null_statistics(f"{name}, {DOWNSAMPLED_WORD_COUNT} words five times rarer in one group", tables)


def generate_novel_splits(novels: list[str], directory: Path) -> Iterator[dict[str, Path]]:
    """Yield the paths of two files per split, each the concatenation of 20 random `novels`."""
    for seed in range(SPLIT_COUNT):
        sample, paths = random.Random(seed).sample(novels, 40), {group: directory / f"{group}.txt" for group in "01"}
        for start, path in enumerate(paths.values()):
            path.write_text("".join(sample[start::2]), "utf-8")
        yield paths


def generate_duplicate_splits(lines: list[str], copies_in_same_group: bool) -> Iterator[Documents]:
    """Yield 12,000 random `lines` and 20 more copies each of 100 of them, shuffled and in two random groups."""
    for seed in range(SPLIT_COUNT):
        generator = random.Random(seed)
        rows = [{"text": line, "group": generator.randrange(2)} for line in generator.sample(lines, 12_000)]
        rows += [row if copies_in_same_group else row | {"group": generator.randrange(2)} for row in rows[:100] * 20]
        generator.shuffle(rows)
        yield rows


def calibrate_units(bench: Bench) -> None:
    """Measure false positives on 20 random splits of dependent documents, with the sampling unit inferred."""
    novels = []
    for path in sorted((bench.data_directory / "novels").iterdir()):
        ngram2vec.clean_text([path.read_text("utf-8-sig", errors="replace")], bench.work_directory / "novel.txt")
        novels.append((bench.work_directory / "novel.txt").read_text("utf-8"))
    _report_null_statistics(
        "concatenated novels", list(map(ngram2vec.measure_change, generate_novel_splits(novels, bench.work_directory)))
    )

    speeches = load_documents(bench, "ungd")
    bloc_splits = (
        split_documents(speeches, seed, SPLIT_FRACTIONS[seed % 2], by_country=True) for seed in range(SPLIT_COUNT)
    )
    _report_null_statistics(
        "countries in blocs", [ngram2vec.measure_change(records, by="group") for records in bloc_splits]
    )

    lines = [
        line for line in (bench.data_directory / "wiki2.txt").read_text("utf-8").splitlines() if line.count(" ") >= 7
    ]
    lines = [" ".join(line.split()[:30]) for line in lines]
    for name, copies_in_same_group in (("copies in one group", True), ("copies in both groups", False)):
        splits = generate_duplicate_splits(lines, copies_in_same_group)
        _report_null_statistics(f"rows with {name}", [ngram2vec.measure_change(rows, by="group") for rows in splits])


def inject_second_senses(
    documents: Documents, fraction: float, seed: int, excluded_words: Collection[str] = ()
) -> tuple[Documents, list[str]]:
    """Give 40 words of 200 to 1,500 occurrences a second sense, and return the documents and those words.

    Each word replaces occurrences of another word in group 1, which then make up `fraction` of its occurrences there.
    """
    generator = random.Random(seed)
    total_counts, group_counts = (
        count_words(documents),
        count_words([document for document in documents if document["group"]]),
    )
    for word in excluded_words:
        del total_counts[word], group_counts[word]
    words = generator.sample(
        [word for word, count in total_counts.items() if 200 <= count <= 1500 and word.isalpha()], 40
    )
    replacements: dict[str, tuple[str, float]] = {}
    for word in words:
        required_count = group_counts[word] * fraction / (1 - fraction)
        candidates = [
            other
            for other, count in group_counts.items()
            if required_count <= count <= 5 * required_count and other not in words
        ]
        source_word = generator.choice([other for other in candidates if other not in replacements and other.isalpha()])
        replacements[source_word] = word, required_count / group_counts[source_word]
    return replace_words(documents, 1, replacements, seed), words


def measure_sense_recall(bench: Bench) -> None:
    """Count how many of 40 words with an injected second sense rank in the top 40, in three trials."""
    table = Table("40 words with a second sense", "in 50% of occurrences", "in 25%")
    for name in ("ungd", "enwiki"):
        documents, hit_counts = load_documents(bench, name), []
        for fraction in (0.5, 0.25):
            trials = (inject_second_senses(split_documents(documents, seed, 0.5), fraction, seed) for seed in range(3))
            results = ((ngram2vec.measure_change(modified, by="group", top=40), words) for modified, words in trials)
            hit_counts.append(", ".join(str(sum(row["word"] in words for row in rows)) for rows, words in results))
        table.add_row(name, *hit_counts)


def benchmark_decades(bench: Bench) -> None:
    """Time `change` on all words of the UN speeches by decade, with 999 permutations."""
    ours = bench.time_command(f"ngram2vec change --by year --step 10 {SPEECH_ARGUMENTS}")
    report_speed(
        "change, UN speeches by decade",
        ours,
        "corpus2vectors",
        bench.time_command(f"corpus2vectors {SPEECH_ARGUMENTS} run", "run"),
        1 / 3,
    )


def compute_year_quantiles(documents: Documents) -> np.ndarray:
    return rankdata([document["year"] for document in documents]) / (len(documents) + 1)


def calibrate_controls(bench: Bench) -> None:
    """Measure false positives for 20 draws of each placebo label that depends on the year alone."""
    table = Table("placebo label", "p <= 0.05", "intervals with 0", "draws with a q <= 0.05", "p <= 0.05, no control")
    resources, options = ngram2vec.Resources(), ChangeOptions(by="group", unit="document", control=("year",))
    for name in ("ungd", "novels"):
        documents, model = load_dated_documents(bench, name)
        space = ContextSpace.from_vectors(
            model.vectors, model.vocab, model.contexts, resources, spare_columns=STATISTIC_COUNT, whiten=True
        )
        # Each document is one unit group, so every draw relabels the same sample of occurrences.
        corpus = ngram2vec.Corpus.of(split_documents(documents, 0, 0.5))
        unit_groups, lines = groups.assign_unit_groups(corpus, [corpus.reader], [], options, resources, options.control)
        assert len(unit_groups.units) == len(documents)
        is_candidate = change_table.build_candidate_mask(model.vocab, options.min_count, is_cleaned=True)
        sample = sampling.sample_occurrences(corpus, space, is_candidate, unit_groups, lines, 0, resources)
        word_ids = change_table.select_testable_words(is_candidate, sample.counts, options.min_count)
        test = comparison.PermutationTest(sample, space, options, uses_sign_flips=True)
        for shape, compute_probabilities in PLACEBO_PROBABILITIES.items():
            random_values = np.random.default_rng(0).random((SPLIT_COUNT, len(documents)))
            labels = (random_values < compute_probabilities(compute_year_quantiles(documents))).astype(np.int32)
            controls = () if shape == RANDOM_PLACEBO else unit_groups.controls
            draws = [unit_groups._replace(groups=draw, controls=controls) for draw in labels]
            _, low, high, p, _ = np.transpose(
                [test.estimate_change(word_ids, draw, resources).T for draw in draws], (1, 0, 2)
            )
            _, _, _, uncontrolled_p, _ = test.estimate_change(word_ids, draws[0]._replace(controls=()), resources).T
            is_tested = ~np.isnan(p)
            table.add_row(
                f"{name}, probability {shape}",
                f"{np.mean(p[is_tested] <= 0.05):.1%}",
                f"{np.mean(((low <= 0) & (high >= 0))[is_tested]):.1%}",
                f"{sum((inference.compute_q_values(draw) <= 0.05).any() for draw in p)} of {SPLIT_COUNT}",
                f"{np.mean(uncontrolled_p <= 0.05):.1%}",
            )


def measure_confounded_recall(bench: Bench) -> None:
    """Count the second senses of a group and of a period in the top 40, with the two confounded 80 to 20."""
    table = Table("in the top 40", "of 40 injected by group", "of 40 injected by period", "by period, no control")
    for name in ("ungd", "novels"):
        (documents, model), hit_counts = load_dated_documents(bench, name), []
        periods = compute_year_quantiles(documents) >= 0.5
        local_words = _find_local_words(documents, periods)
        for seed in range(3):
            labels = periods ^ (np.random.default_rng(seed).random(len(documents)) < 0.2)
            modified, period_words = inject_second_senses(_assign_groups(documents, periods), 0.5, seed, local_words)
            excluded_words = local_words | {*period_words}
            modified, group_words = inject_second_senses(_assign_groups(modified, labels), 0.5, seed, excluded_words)
            controlled, uncontrolled = (
                {
                    row["word"]
                    for row in ngram2vec.measure_change(modified, by="group", control=control, model=model, top=40)
                }
                for control in ("year", ())
            )
            hits = controlled & {*group_words}, controlled & {*period_words}, uncontrolled & {*period_words}
            hit_counts.append([str(len(words)) for words in hits])
        table.add_row(name, *map(", ".join, zip(*hit_counts, strict=True)))


def _find_local_words(documents: Documents, periods: np.ndarray) -> set[str]:
    """Return the words that occur in fewer than 10 documents of either period, such as the names in one novel."""
    early, late = Counter[str](), Counter[str]()
    for document, is_late in zip(documents, periods, strict=True):
        (late if is_late else early).update(set(document["text"].split()))
    return {word for word in early | late if min(early[word], late[word]) < 10}


def _assign_groups(documents: Documents, labels: np.ndarray) -> Documents:
    return [document | {"group": int(label)} for document, label in zip(documents, labels, strict=True)]


def benchmark_regression(bench: Bench) -> None:
    """Time `change --model` by decade against `change` of an earlier release, and with two controls against itself."""
    speeches = bench.work_directory / "speeches.jsonl"
    with speeches.open("w") as file:
        for path in sorted((bench.data_directory / "ungd").rglob("[A-Z]*_[12]???.txt")):
            text = path.read_text("utf-8")
            record = {"country": path.name.partition("_")[0], "year": int(path.stem[-4:]), "length": len(text)}
            print(json.dumps(record | {"text": text}), file=file)
    bench.run_command(f'"$EARLIER/ngram2vec" warmup; corpus2vectors --clean {speeches.name} model')
    command = f"ngram2vec change --clean --by year --step 10 {speeches.name}"
    earlier, pretrained, controlled = bench.time_interleaved(
        f'"$EARLIER"/{command}',
        f"{command} --model model",
        f"{command} --model model --control country --control length",
    )
    report_speed("change --model, UN speeches by decade", pretrained, bench.get_earlier_version(), earlier, 2)
    report_speed("change --model with two controls", controlled, "no controls", pretrained, 1 / 1.5)
