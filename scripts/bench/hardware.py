"""Suites that measure the speedup from multiple cores and from a CUDA GPU."""

import filecmp
import json

import numpy as np
from harness import Bench, Measurement
from tables import CHECKS, Table, report_speed

from ngram2vec.factorization.options import SvdOptions
from ngram2vec.runtime.machine import get_cpu_limit

WIKI = '"$DATA/wiki20.txt"'


def _grow_wiki_corpus(bench: Bench) -> str:
    """Return the name of a corpus of 200M tokens, grown from wiki20.txt."""
    bench.run_command(f'test -f wiki200.txt || python "$SCRIPTS/grow_corpus.py" {WIKI} 10 wiki200.txt')
    return "wiki200.txt"


def benchmark_cores(bench: Bench) -> None:
    """Time corpus2vectors on 200M tokens with one thread, a quarter of the cores and all of them."""
    corpus, thread_counts = _grow_wiki_corpus(bench), sorted({1, max(get_cpu_limit() // 4, 1), get_cpu_limit()})
    runs = bench.time_interleaved(
        *(f"corpus2vectors --jobs {thread_count} {corpus} run" for thread_count in thread_counts), outputs="run"
    )
    table = Table("--jobs", "text to vectors", "speedup")
    for thread_count, run in zip(thread_counts, runs, strict=True):
        table.add_row(thread_count, run, f"{runs[0].seconds / run.seconds:.1f}x")
    bench.remove_files("run")


def benchmark_gpu(bench: Bench) -> None:
    """Compare --device cuda with the CPU and with CuPy's svds: SVD, weighted fit and queries. Requires a GPU."""
    bench.run_command(f"corpus2vectors --method svd {WIKI} run; head -n 10000 run/vocab | cut -d ' ' -f 1 > queries")
    bench.run_command(f"corpus2vectors --device cuda {_grow_wiki_corpus(bench)} large")

    def compare_devices(name: str, arguments: str, target: float | None = None) -> tuple[Measurement, Measurement]:
        """Time the command `name` on both devices. `{device}` in `arguments` stands for the device."""
        gpu_run, cpu_run = bench.time_interleaved(
            *(f"{name} --device {device} {arguments.format(device=device)}" for device in ("cuda", "cpu"))
        )
        report_speed(f"{name} --device cuda", gpu_run, f"{get_cpu_limit()} cores", cpu_run, target)
        return gpu_run, cpu_run

    for name, inputs, target in (("refine_svd", "large/counts.npz large/ppmi", 10), ("ppmi2svd", "run/ppmi", None)):
        bench.run_command(f"{name} --device cuda {inputs} first")
        compare_devices(name, f"{inputs} {{device}}", target)
        gpu_values, cpu_values = (np.load(bench.work_directory / f"{device}.s.npy") for device in ("cuda", "cpu"))
        error = np.abs(gpu_values / cpu_values - 1).max()
        CHECKS.add_row(f"{name}: the GPU's singular values", f"within {error:.1e} of the CPU's")
        is_identical = filecmp.cmp(*(bench.work_directory / f"{run}.ut.npy" for run in ("first", "cuda")), False)
        CHECKS.add_row(f"{name}: a second run on the GPU", "identical vectors" if is_identical else "different vectors")

    # The tolerance of svds is absolute, on the eigenproblem of the Gram matrix.
    tolerance = SvdOptions.tol * float(cpu_values[-1]) ** 2
    ours, theirs = bench.time_interleaved(
        "ppmi2svd --device cuda run/ppmi cuda", f'python "$PEER" compute_svd_cupy run/ppmi peer {tolerance}'
    )
    report_speed("ppmi2svd --device cuda", ours, "CuPy's svds", theirs, 4)
    error = np.abs(np.load(bench.work_directory / "peer.s.npy") / cpu_values - 1).max()
    CHECKS.add_row("the singular values of CuPy's svds", f"within {error:.1e} of the CPU's")

    compare_devices("ngram2vec distance", "run < queries")
    runs = compare_devices("analogy_eval", '--json SVD cpu "$SETS/analogy/google.txt"')
    CHECKS.add_row("3CosMul on the GPU and on the CPU", ", ".join(str(json.loads(run.output)["mul"]) for run in runs))
    bench.remove_files("*")
