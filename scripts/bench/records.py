"""Suites that time the record readers against an earlier release, and at ten times the rows and columns."""

from harness import Bench
from tables import Table, report_speed

SUFFIXES = "csv", "jsonl", "parquet"
VOCAB_COMMAND = "corpus2vocab --memory_size 0.5 {} vocab"


def _write_records(bench: Bench, name: str, texts: list[str], extra_column_count: int = 0) -> None:
    import pandas

    frame = pandas.DataFrame({"text": texts} | {f"c{index}": 1 for index in range(extra_column_count)})
    frame.to_csv(bench.work_directory / f"{name}.csv", index=False)
    frame.to_json(bench.work_directory / f"{name}.jsonl", orient="records", lines=True, force_ascii=False)
    frame.to_parquet(bench.work_directory / f"{name}.parquet", row_group_size=10_000)


def _read_lines(bench: Bench) -> list[str]:
    return (bench.data_directory / "wiki20.txt").read_text("utf-8").splitlines()


def benchmark_record_formats(bench: Bench) -> None:
    """Compare the vocabulary of CSV, JSON lines and Parquet with an earlier release."""
    version = bench.get_earlier_version()
    bench.run_command('"$EARLIER/ngram2vec" warmup')
    _write_records(bench, "data", _read_lines(bench))
    for suffix in SUFFIXES:
        command = VOCAB_COMMAND.format(f"data.{suffix}")
        ours, theirs = bench.time_interleaved(command, f'"$EARLIER"/{command}', outputs="vocab")
        report_speed(f"vocabulary of `wiki20.txt` as {suffix}", ours, version, theirs, 1)
    bench.remove_files("*")


def benchmark_record_scaling(bench: Bench) -> None:
    """Time the record readers at ten times the rows, and at ten times the columns."""
    lines = _read_lines(bench)
    inputs = {
        "a tenth of the rows": (lines[: len(lines) // 10], 0),
        "all rows": (lines, 0),
        "3,000 columns": (lines[:100], 3_000),
        "30,000 columns": (lines[:100], 30_000),
    }
    table = Table("vocabulary of `wiki20.txt`", *SUFFIXES)
    for label, (texts, column_count) in inputs.items():
        _write_records(bench, "data", texts, column_count)
        commands = (VOCAB_COMMAND.format(f"data.{suffix}") for suffix in SUFFIXES)
        table.add_row(label, *(bench.time_command(command, "vocab") for command in commands))
    bench.remove_files("*")
