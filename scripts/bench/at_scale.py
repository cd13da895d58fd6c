"""Suites for large jobs: scaling, small memory budgets, termination by signals, and a Dask cluster."""

import contextlib
import hashlib
import os
import random
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from corpora import MB, grow_corpus
from harness import ENGLISH, Bench
from tables import CHECKS, Table, report_speed


def benchmark_scaling(bench: Bench) -> None:
    """Time the stages of the default method at --win 2 --memory_size 4, on 1, 10 and 46 times english.txt."""
    steps = {
        "corpus2vocab": "{} vocab",
        "corpus2counts": "{} vocab words contexts counts.npz",
        "counts2ppmi": "--cds 0.75 words contexts counts.npz ppmi",
        "refine_svd": "counts.npz ppmi refined",
        "svd2text": "--spelling 1 refined vectors.txt",
    }
    rate_columns = "counting, ns per token", "PMI, ns per nonzero", "fit, ns per nonzero"
    table = Table("tokens", "words", "nonzeros", *steps, "all", *rate_columns, "files")
    outputs = "vocab words contexts counts.npz ppmi.* refined.* vectors.txt"
    for copies in (1, 10, 46):
        corpus = bench.grow_english_corpus(copies)
        bench.remove_files(outputs)
        vocab, counts, ppmi, fit, export = (
            bench.time_command(f"{name} --memory_size 4 {files.format(corpus)}") for name, files in steps.items()
        )
        token_count = vocab.parse_total("tokens")
        word_count, nnz = counts.parse_total("words"), counts.parse_total("counts")
        output_bytes = sum(
            path.stat().st_size for pattern in outputs.split() for path in bench.work_directory.glob(pattern)
        )
        rates = (vocab.seconds + counts.seconds) / token_count, ppmi.seconds / nnz, fit.seconds / nnz
        runs = vocab, counts, ppmi, fit, export, vocab + counts + ppmi + fit + export
        sizes = f"{token_count / 1e6:,.0f}M", f"{word_count:,}", f"{nnz / 1e6:,.0f}M"
        table.add_row(*sizes, *runs, *(f"{rate * 1e9:.0f}" for rate in rates), f"{output_bytes / 1e9:.1f} GB")
        bench.remove_files(f"{outputs} {corpus if copies > 10 else ''}")


def benchmark_contexts(bench: Bench) -> None:
    """Time other context types, Chinese, gzip and a pipe, relative to word contexts on input of the same size."""
    grow_corpus(
        bench,
        bench.data_directory / "chinese.txt",
        "chinese",
        round((bench.data_directory / "english.txt").stat().st_size / MB),
    )
    bench.run_command(f"gzip -1 < {ENGLISH} > english.gz")
    jobs = {
        "plain words": (ENGLISH, 1, ""),
        "Chinese": ("chinese", 1, ""),
        "gzip": ("english.gz", 1, ""),
        "a pipe": (f"<(cat {ENGLISH})", 1, ""),
        "offsets": (ENGLISH, 1, "--position offset"),
        "characters": (ENGLISH, 1, "--chars"),
        "bigram contexts": (ENGLISH, 2, "--ngram_context 2"),
        "bigram words and contexts": (ENGLISH, 2, "--ngram_word 2 --ngram_context 2"),
    }
    table, baseline_runs = Table("input", "corpus2vocab", "corpus2pairs", "corpus2counts", "pairs", "nonzeros"), []
    for name, (corpus, order, options) in jobs.items():
        runs = [
            bench.time_command(f"corpus2vocab --ngram {order} {corpus} vocab"),
            bench.time_command(f"corpus2pairs {options} {corpus} vocab pairs", "pairs"),
            bench.time_command(f"corpus2counts {options} {corpus} vocab words contexts counts.npz", "counts.npz"),
        ]
        baseline_runs = baseline_runs or runs
        times = (
            f"{run.seconds:.2f} s, {run.seconds / baseline.seconds:.1f}x"
            for run, baseline in zip(runs, baseline_runs, strict=True)
        )
        table.add_row(
            name, *times, f"{runs[1].parse_total('pairs') / 1e6:.0f}M", f"{runs[2].parse_total('counts') / 1e6:.0f}M"
        )
    bench.remove_files("chinese english.gz pairs counts.npz")


def benchmark_memory_budget(bench: Bench) -> None:
    """Time english.txt at --memory_size 0.5 and 16, and check that vocabularies, counts and PMI are byte-identical."""
    jobs = {
        "vocabulary to trigrams": f"corpus2vocab --ngram 3 {ENGLISH} @.vocab",
        "bigram contexts": f"corpus2counts --ngram_context 2 {ENGLISH} @.vocab @.words @.contexts @.npz",
        "their pairs": f"corpus2pairs --ngram_context 2 {ENGLISH} @.vocab pairs",
        "pairs to counts": "pairs2counts --make_vocab pairs @.words @.contexts @.counts",
        "their PMI": "counts2ppmi --cds 0.75 @.words @.contexts @.counts @.ppmi",
        "its SVD, 200 dimensions": "ppmi2svd --dim 200 @.ppmi svd",
        "corpus2vectors, words": f"corpus2vectors {ENGLISH} run",
    }
    table = Table("task", "at 0.5 GB", "at 16 GB", "slowdown")
    for name, command in jobs.items():
        small, large = (
            bench.time_command(f"{command.replace('@', size)} --memory_size {size}", "run") for size in ("0.5", "16")
        )
        table.add_row(name, small, large, f"{small.seconds / large.seconds:.2f}x")
    bench.run_command("for suffix in vocab words contexts npz counts ppmi.npz; do cmp 0.5.$suffix 16.$suffix; done")
    bench.remove_files("0.5.* 16.* pairs svd.*")


def check_signal_recovery(bench: Bench) -> None:
    """Send SIGKILL, SIGTERM or SIGINT at 120 random times to commands that overwrite outputs, and check the files."""
    bench.run_command(
        f"head -c 12000000 {ENGLISH} > part; corpus2vectors --dim 50 part in; corpus2pairs part in/vocab in/pairs"
    )
    bench.run_command("head -c 6000000 in/pairs | sed '$d' > in/few")
    vocabs = "in/words.vocab in/contexts.vocab"
    commands = {  # Each command maps to the extra options that produce the outputs to be overwritten.
        "corpus2vocab --ngram 2 part out/vocab": "--min_count 3",
        "corpus2pairs part in/vocab out/pairs.gz": "--win 1",
        "pairs2vocab in/pairs out/words out/contexts": "",
        "pairs2counts --make_vocab in/pairs out/words out/contexts out/counts": "",
        "corpus2counts part in/vocab out/words out/contexts out/counts.npz": "--position side",
        f"counts2ppmi {vocabs} in/counts.npz out/ppmi": "--cds 0.5",
        "ppmi2svd --dim 50 in/ppmi out/svd": "--neg 2",
        "svd2text in/svd out/vectors.txt": "--eig 0",
        f"pairs2sgns -j 1 --dim 30 in/few {vocabs} out/sgns": "--seed 1",
        f"counts2glove -j 1 --dim 16 --iters 3 {vocabs} in/counts.npz out/glove": "--seed 1",
        "corpus2vectors --dim 30 part out": "--win 1",
        "clean_corpus part out/clean": "",
    }
    generator, kill_count, max_exit_seconds = random.Random(0), 0, 0.0
    for command, previous_options in commands.items():
        command += " --memory_size 0.5 --tmp_dir spill"
        seconds = bench.run_command(f"rm -rf out old spill; mkdir out spill; {command}").seconds
        new_digests = _compute_digests(bench.work_directory / "out")
        bench.run_command(f"{command} {previous_options}; cp -a out old")
        old_digests, target_kill_count = _compute_digests(bench.work_directory / "out"), kill_count + 10
        while kill_count < target_kill_count:
            bench.run_command("rm -r out; cp -a old out")
            with subprocess.Popen(
                command.split(),
                cwd=bench.work_directory,
                env=bench.build_environment(),
                stderr=subprocess.DEVNULL,
                preexec_fn=_reset_sigint_handler,
            ) as process:
                time.sleep(generator.uniform(0.03, seconds))
                process.send_signal(generator.choice([signal.SIGINT, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
                signal_time = time.perf_counter()
                kill_count += process.wait() != 0
                max_exit_seconds = max(max_exit_seconds, time.perf_counter() - signal_time)
            corrupt_files = [
                name
                for name, digest in _compute_digests(bench.work_directory / "out").items()
                if digest not in (old_digests.get(name), new_digests.get(name))
            ]
            bench.run_command(command)
            if (
                corrupt_files
                or os.listdir(bench.work_directory / "spill")
                or _compute_digests(bench.work_directory / "out") != new_digests
            ):
                raise RuntimeError(
                    f"{command} left {corrupt_files or 'spill files, or its rerun gave different output'}"
                )
    outcome = "no corrupt output or leftover spill file, and every rerun was byte-identical to an uninterrupted run"
    CHECKS.add_row(
        f"{kill_count} kills of {len(commands)} commands", f"{outcome}; the slowest exit took {max_exit_seconds:.2f} s"
    )


def _reset_sigint_handler() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job of a shell inherits SIG_IGN.


def _compute_digests(directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each file except record.json, checkpoints and hidden markers, which differ between runs."""
    paths = (path for path in directory.iterdir() if not re.search(r"^record|checkpoint|^\.", path.name))
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def benchmark_cluster(bench: Bench) -> None:
    """Compare two single-threaded Dask workers on loopback with --jobs 2."""
    corpus = bench.grow_english_corpus(10)
    jobs = {
        "two Dask workers, counting 218M tokens": (
            f"corpus2vocab {{0}} {corpus} {{1}}.vocab; "
            f"corpus2counts {{0}} {corpus} {{1}}.vocab {{1}}.w {{1}}.c {{1}}.npz"
        ),
        "two Dask workers, SVD": "ppmi2svd {0} run/ppmi {1}.svd",
    }
    bench.run_command(f"corpus2vectors --win 2 {ENGLISH} run")
    with _start_dask_cluster(bench):
        for (name, command), outputs, target in zip(jobs.items(), ("npz", "svd.*"), (1 / 1.5, None), strict=True):
            cluster_run, local_run = (
                bench.time_command(
                    command.format(f"--memory_size 4 {backend_option}", prefix), f"{prefix}.{outputs}", 60
                )
                for backend_option, prefix in (("--scheduler scheduler.json", "many"), ("--jobs 2", "one"))
            )
            report_speed(name, cluster_run, "--jobs 2", local_run, target)
    bench.run_command("cmp one.npz many.npz")
    bench.remove_files("one.* many.*")


@contextlib.contextmanager
def _start_dask_cluster(bench: Bench) -> Iterator[None]:
    loopback_options = "--scheduler-file scheduler.json --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    commands = [
        f"dask scheduler --port 0 {loopback_options}",
        *[f"dask worker --nthreads 1 --no-nanny {loopback_options}"] * 2,
    ]
    processes = [
        subprocess.Popen(
            command.split(), cwd=bench.work_directory, env=bench.build_environment(), stderr=subprocess.DEVNULL
        )
        for command in commands
    ]
    try:
        bench.run_command(
            'python -c "import distributed; '
            "distributed.Client(scheduler_file='scheduler.json').wait_for_workers(2, 60)\""
        )
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()
        bench.remove_files("scheduler.json")
