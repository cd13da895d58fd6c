"""Suites that time each reader and corpus analysis command through the CLI, a pipe, Make and Python."""

import json
from pathlib import Path

from corpora import grow_corpus
from harness import Bench, Measurement
from tables import Table

LINES_PER_RECORD, YEAR_COUNT = 40, 40
READERS = {"CSV": "csv", "JSON lines": "jsonl", "Parquet": "parquet", "WikiExtractor": "wiki"}
RESTORE_MODEL = "rm -rf model; cp -pR base model; "
BY_DECADE, BY_DECADE_KEYWORDS = "--by year --step 10", "by='year', step=10, clean=True"
# Each job has its arguments and its Python call, with {} for the corpus. `model` is trained on 1 MB of other text.
JOBS = {
    "`corpus2vectors --dim 50`": ("corpus2vectors --dim 50 {} out", "embed({}, 'out', dim=50, clean=True)"),
    "`update`": ("update model {}", "load_model('model').update({})"),
    "`collocates`": ("collocates {} ship", "find_collocates({}, 'ship', clean=True)"),
    "`examples`": ("examples {} the", "find_examples({}, 'the', clean=True)"),
    "`keywords`": (f"keywords {BY_DECADE} {{}}", f"find_keywords({{}}, {BY_DECADE_KEYWORDS})"),
    "`axis`": (
        f"axis --positive man --negative woman {BY_DECADE} model {{}}",
        f"score_axis('model', {{}}, positive=['man'], negative=['woman'], {BY_DECADE_KEYWORDS})",
    ),
    "`explore`": ("explore --output out.html model {}", "build_explorer('model', {}, clean=True).save('out.html')"),
    "`change`": (f"change {BY_DECADE} {{}}", f"measure_change({{}}, {BY_DECADE_KEYWORDS})"),
    "`--bootstrap 2`": (
        "corpus2vectors --dim 50 --bootstrap 2 --unit document {} out",
        "embed({}, 'out', dim=50, bootstrap=2, unit='document', clean=True)",
    ),
}


def _write_records(bench: Bench, megabytes: int) -> None:
    """Write data.* in each reader's format, with synthetic years, from the raw novels (not used for tuning)."""
    import pandas

    bench.run_command('cat "$DATA"/novels/* > novels')
    grow_corpus(bench, bench.work_directory / "novels", "raw", megabytes)
    lines = (bench.work_directory / "raw").read_text("utf-8").splitlines()
    texts = ["\n".join(lines[start : start + LINES_PER_RECORD]) for start in range(0, len(lines), LINES_PER_RECORD)]
    frame = pandas.DataFrame({"year": [1980 + index % YEAR_COUNT for index in range(len(texts))], "text": texts})
    frame.to_csv(bench.work_directory / "data.csv", index=False)
    frame.to_json(bench.work_directory / "data.jsonl", orient="records", lines=True, force_ascii=False)
    frame.to_parquet(bench.work_directory / "data.parquet", row_group_size=10_000)
    with Path(bench.work_directory, "data.wiki").open("w", encoding="utf-8") as file:
        file.writelines(f'<doc id="{index}">\n{text}\n</doc>\n' for index, text in enumerate(texts))


def _time_interfaces(bench: Bench, command: str, python_call: str, suffix: str) -> list[Measurement | str]:
    name, _, arguments = command.partition(" ")
    # `update` inherits --clean from the model, which it changes.
    program, setup = (f"ngram2vec {name} --clean", "") if name != "update" else ("ngram2vec update", RESTORE_MODEL)
    file_command = f"{program} {arguments.format(f'data.{suffix}')}"
    pipe_command = f"cat data.{suffix} | {program} --format {suffix} {arguments.format('-')}"
    (bench.work_directory / "Makefile").write_text(f"table: data.{suffix}\n\t{file_command} > $@\n")
    python_code = json.dumps(f"import ngram2vec; ngram2vec.{python_call.format(repr(f'data.{suffix}'))}")
    variants = file_command, "" if suffix == "parquet" else pipe_command, "make", f"python -c {python_code}"
    return [variant and bench.time_command(setup + variant, "out out.html table vocab") for variant in variants]


def _benchmark_interfaces(bench: Bench, megabytes: int) -> None:
    _write_records(bench, megabytes)
    bench.run_command("tail -c 1000000 novels | corpus2vectors --clean --errors replace --dim 50 - base")
    table = Table(f"at {megabytes:,} MB, with --clean", "command", "pipe", "Make", "Python")
    for name, suffix in READERS.items():
        table.add_row(
            f"vocabulary of {name}",
            *_time_interfaces(
                bench, "corpus2vocab {} vocab", "build_vocab(ngram2vec.Corpus.of({}, clean=True))", suffix
            ),
        )
    for name, (command, python_call) in JOBS.items():
        bench.run_command(RESTORE_MODEL)
        table.add_row(f"{name} of CSV", *_time_interfaces(bench, command, python_call, "csv"))
    bench.remove_files("*")


def benchmark_small_input(bench: Bench) -> None:
    """Time each reader and each command that takes a corpus through the CLI, a pipe, Make and Python, on 1 MB."""
    _benchmark_interfaces(bench, 1)


def benchmark_medium_input(bench: Bench) -> None:
    """Run the jobs of `interfaces_small` on 100 MB."""
    _benchmark_interfaces(bench, 100)


def benchmark_large_input(bench: Bench) -> None:
    """Run the jobs of `interfaces_small` on 1 GB."""
    _benchmark_interfaces(bench, 1000)
