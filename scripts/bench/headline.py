"""Suites that time the main path from text to vectors, interleaved with an earlier release or with peers."""

import json

from corpora import write_flat_ids
from harness import Bench, format_duration
from tables import Table, report_speed

WIKI = '"$DATA/wiki20.txt"'
PROJECTED_CORES = 16
SERIAL_TABLE = Table("step", "on one thread", "outside tasks", "in tasks, under the GIL", "serial fraction")


def _compare_releases(bench: Bench, task: str, arguments: str, target: float) -> None:
    bench.run_command('"$EARLIER/ngram2vec" warmup')
    command = f"corpus2vectors {arguments} run"
    ours, theirs = bench.time_interleaved(command, f'"$EARLIER"/{command}', outputs="run")
    report_speed(task, ours, bench.get_earlier_version(), theirs, target)


def benchmark_earlier_release(bench: Bench) -> None:
    """Compare text to vectors, on text and on ids with a flat spectrum, with an earlier release."""
    for corpus in ("wiki20.txt", "wiki66.txt"):
        _compare_releases(bench, f"text to vectors, `{corpus}`", f'"$DATA/{corpus}"', 2)
    write_flat_ids(bench.work_directory / "flat", 100)
    _compare_releases(bench, "flat ids to vectors, 50 dimensions", "--dim 50 flat", 5)
    bench.remove_files("*")


def benchmark_billion_tokens(bench: Bench) -> None:
    """Compare text to vectors at --win 2 --memory_size 4, on 46 times english.txt, with an earlier release."""
    _compare_releases(bench, "a billion tokens", f"--win 2 --memory_size 4 {bench.grow_english_corpus(46)}", 2)
    bench.remove_files("*")


def benchmark_flat_spectrum(bench: Bench) -> None:
    """Compare text to an exact SVD of 50 dimensions, at window 2, on 100 MB of uniform ids and on wiki20.txt."""
    write_flat_ids(bench.work_directory / "flat", 100)
    commands = (f"corpus2vectors --method svd --win 2 --dim 50 {corpus} run" for corpus in ("flat", WIKI))
    flat, text = bench.time_interleaved(*commands, outputs="run")
    Table("uniform ids", "`wiki20.txt`").add_row(flat, text)
    bench.remove_files("*")


def benchmark_counting(bench: Bench) -> None:
    """Compare text to counts on wiki66.txt with GloVe, and text to SVD on 8M tokens with hyperhyper."""
    if bench.glove:
        text = '"$DATA/wiki66.txt"'
        ours, theirs = bench.time_interleaved(
            f"corpus2vocab {text} vocab; corpus2counts --win 5 {text} vocab words contexts counts.npz",
            f'"$GLOVE/vocab_count" -min-count 10 -verbose 0 < {text} > glove.vocab; '
            f'"$GLOVE/cooccur" -window-size 5 -memory 4 -vocab-file glove.vocab -verbose 0 < {text} > cooccur.bin',
            outputs="counts.npz cooccur.bin",
        )
        report_speed("text to counts, window 5, `wiki66.txt`", ours, "GloVe vocab_count + cooccur", theirs, 12)
    if bench.gensim:
        bench.run_command(f"awk '{{ print; n += NF }} n >= 8e6 {{ exit }}' {WIKI} > wiki8")
        ours, theirs = bench.time_interleaved(
            "corpus2vectors --method svd --win 2 --min_count 3 wiki8 run",
            '"$GENSIM" "$PEER" train_svd_hyperhyper wiki8 bunch',
            outputs="run bunch",
        )
        report_speed("`--method svd --win 2 --min_count 3`, 8M tokens", ours, "hyperhyper", theirs, 10)
    bench.remove_files("*")


def measure_serial_fraction(bench: Bench) -> None:
    """Measure the serial fraction of each step of corpus2vectors on wiki20.txt."""
    run = bench.time_command(
        f'python "$SCRIPTS/bench/serial.py" corpus2vectors {WIKI} run', "run", max_repeated_seconds=60
    )
    for step, (total_seconds, outside_seconds, gil_seconds) in json.loads(run.output).items():
        serial_seconds = outside_seconds + gil_seconds
        SERIAL_TABLE.add_row(
            step,
            format_duration(total_seconds),
            format_duration(outside_seconds),
            format_duration(gil_seconds),
            f"{serial_seconds / total_seconds:.1%}",
        )
    # Apply Amdahl's law to the last row, which is the total.
    speedup = total_seconds / (serial_seconds + (total_seconds - serial_seconds) / PROJECTED_CORES)
    SERIAL_TABLE.add_row(
        f"projected to {PROJECTED_CORES} cores, not measured", f"at most {speedup:.1f}x as fast", "", "", ""
    )
    bench.remove_files("run")
