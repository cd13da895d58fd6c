"""Measure the wall time and peak memory of shell commands, each in its own process."""

import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SIMILARITY_SETS = "ws353_similarity ws353_relatedness bruni_men radinsky_mturk luong_rare sim999"
MAX_REPEATED_SECONDS = 10  # `time_command` does not repeat a command that takes longer.
MAX_INTERLEAVED_SECONDS = 60  # The same limit for `time_interleaved`.
# A child process inherits its parent's peak RSS, so the command is spawned from this minimal launcher.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, setsigdef=[13]), 0)
sys.stderr.write(f"\\n{time.perf_counter() - started}\\n{usage.ru_maxrss}")
sys.exit(status != 0)
"""
ENGLISH = '"$DATA/english.txt"'
SCRIPTS = Path(__file__).resolve().parents[1]


@dataclass(frozen=True, order=True)
class Measurement:
    seconds: float
    gigabytes: float
    output: str = ""
    log: str = ""

    def __add__(self, other: Measurement) -> Measurement:
        """Combine two consecutive runs: sum the times, take the larger peak, and keep the output of `other`."""
        return Measurement(self.seconds + other.seconds, max(self.gigabytes, other.gigabytes), other.output, other.log)

    def parse_total(self, unit: str) -> int:
        """Return the last count of `unit` in the log, which is that of the command's summary line."""
        return int(re.findall(rf"([\d,]+) {unit}", self.log)[-1].replace(",", ""))

    def __str__(self) -> str:
        return f"{format_duration(self.seconds)}, {self.gigabytes:.2f} GB"


def format_duration(seconds: float) -> str:
    return f"{seconds:,.{2 if seconds < 10 else 1 if seconds < 100 else 0}f} s"


@dataclass
class Bench:
    """Runs commands through bash in `work_directory`, with the variables of `build_environment` set."""

    data_directory: Path
    work_directory: Path
    testsets: Path | None
    glove: Path | None
    gensim: Path | None
    earlier: Path | None
    fasttext: Path | None
    repeats: int

    def build_environment(self) -> dict[str, str]:
        paths = {
            "DATA": self.data_directory,
            "SETS": self.testsets,
            "GLOVE": self.glove,
            "GENSIM": self.gensim,
            "EARLIER": self.earlier,
            "FASTTEXT": self.fasttext,
            "SCRIPTS": SCRIPTS,
            "PEER": SCRIPTS / "bench/peers.py",
        }
        search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return {**os.environ, **{name: str(path) for name, path in paths.items() if path}, "PATH": search_path}

    def run_command(self, command: str) -> Measurement:
        """Run `command` once. The reported memory is the peak RSS of its largest process."""
        argv = [sys.executable, "-S", "-c", LAUNCHER, "bash", "-eo", "pipefail", "-c", command]
        process = subprocess.run(
            argv, cwd=self.work_directory, env=self.build_environment(), capture_output=True, text=True, check=False
        )
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{process.stderr[-2000:]}")
        log, seconds, max_rss = process.stderr.rsplit("\n", 2)
        return Measurement(
            float(seconds), int(max_rss) * (1 if sys.platform == "darwin" else 1024) / 1e9, process.stdout, log
        )

    def time_command(
        self, command: str, outputs: str = "", max_repeated_seconds: float = MAX_REPEATED_SECONDS
    ) -> Measurement:
        """Return the median of `repeats` runs. Files that match the globs in `outputs` are removed before each run."""
        runs: list[Measurement] = []
        while len(runs) < self.repeats and not (runs and runs[0].seconds > max_repeated_seconds):
            self.remove_files(outputs)
            os.sync()
            runs.append(self.run_command(command))
        return sorted(runs)[len(runs) // 2]

    def time_interleaved(self, *commands: str, outputs: str = "") -> list[Measurement]:
        """Return the median run of each command. Runs are interleaved so that background load affects all equally."""
        runs: list[list[Measurement]] = [[] for _ in commands]
        for _ in range(self.repeats):
            for command, command_runs in zip(commands, runs, strict=True):
                if not (command_runs and command_runs[0].seconds > MAX_INTERLEAVED_SECONDS):
                    self.remove_files(outputs)
                    os.sync()
                    command_runs.append(self.run_command(command))
        return [sorted(command_runs)[len(command_runs) // 2] for command_runs in runs]

    def get_earlier_version(self) -> str:
        return self.run_command('"$EARLIER/ngram2vec" --version').output.strip()

    def remove_files(self, patterns: str) -> None:
        for path in (path for pattern in patterns.split() for path in self.work_directory.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def grow_english_corpus(self, copies: int) -> str:
        """Return the name of a corpus `copies` times the size of english.txt, generating it if it does not exist."""
        name = f"english{copies}.txt"
        if not (self.work_directory / name).exists():
            self.run_command(f'python "$SCRIPTS/grow_corpus.py" "$DATA/english.txt" {copies} {name}')
        return name

    def compute_scores(self, representation: str, path: str, options: str = "") -> tuple[float, float, float]:
        """Return the mean Spearman correlation, and 3CosMul accuracy on in-vocabulary Google and MSR questions."""
        similarity_paths = " ".join(f'"$SETS/similarity/{name}.txt"' for name in SIMILARITY_SETS.split())
        model_arguments = f"--json {options} {representation} {shlex.quote(path)}"
        similarity = self.run_command(f"ws_eval {model_arguments} {similarity_paths}").output.splitlines()
        analogies = self.run_command(
            f'analogy_eval --all_known {model_arguments} "$SETS"/analogy/{{google,msr}}.txt'
        ).output.splitlines()
        google, msr = (json.loads(line)["mul"] for line in analogies)
        return statistics.mean(json.loads(line)["spearman"] for line in similarity), google, msr
