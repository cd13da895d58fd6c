"""Suites that time every command on many input types, and report each case's slowdown relative to the fastest."""

import sys
from collections import defaultdict
from typing import NamedTuple

from corpora import CONTAINERS, MB, TEXTS, write_corpora, write_test_sets
from harness import Bench, Measurement, format_duration
from tables import Table

MAX_SLOWDOWN = 3
SVD_TIMEOUT_SECONDS = 600
TIMEOUT_MARKER = "timeout"
REPORT_TIMEOUT = f"(test $? = 124 && printf {TIMEOUT_MARKER})"
MEMORY_OPTION = "--memory_size 8"
CONTEXT_OPTIONS = [
    "",
    "--win 10",
    "--win line",
    "--dynamic_win",
    "--dirty",
    "--sub 1e-5",
    "--feature word-word",
    "--feature word-text",
    "--position side",
    "--position offset",
    "--chars",
    "--ngram_context 2",
    "--ngram_context 2 --overlap",
    "--ngram_word 2 --ngram_context 2",
]
# These options generate the same pairs as the default.
WEIGHT_OPTIONS = ["--weight linear", "--weight harmonic", "--sub 1e-5 --weighted_sub"]


class Case(NamedTuple):
    name: str
    run: Measurement
    work_size: float

    @property
    def is_timed_out(self) -> bool:
        return self.run.output == TIMEOUT_MARKER


class Survey:
    def __init__(self, bench: Bench, megabytes: int) -> None:
        self._bench, self._megabytes, self._bytes = bench, megabytes, megabytes * MB
        self._cases: dict[tuple[str, str], list[Case]] = defaultdict(list)

    def run(self) -> None:
        write_corpora(self._bench, self._megabytes)
        for input_type, corpus in (CONTAINERS | TEXTS).items():
            self._time_corpus_commands(input_type, corpus)
            if input_type in TEXTS:  # CONTAINERS hold the English text, so their later steps would be duplicates.
                self._time_pairs_commands(input_type, corpus)
                self._time_counts_commands(input_type)
                self._time_svd_commands(input_type)
            self._bench.remove_files("pairs *.npz *.npy")
        self._time_options()
        self._time_interfaces()
        self._bench.remove_files("*")
        self._print_report()

    def _time_case(self, step: str, name: str, command: str, unit: str, work_size: float, outputs: str = "") -> None:
        self._record_case(step, unit, Case(name, self._bench.time_command(command, outputs), work_size))

    def _record_case(self, step: str, unit: str, case: Case) -> None:
        print(f"{step}, {case.name}: {case.run} for {case.work_size:,.0f} {unit}", file=sys.stderr, flush=True)
        self._cases[step, unit].append(case)

    def _time_corpus_commands(self, input_type: str, corpus: str) -> None:
        for step, files in {
            "clean_corpus": "clean",
            "corpus2vocab": "vocab",
            "corpus2counts": "vocab words contexts counts.npz",
            "corpus2pairs": "vocab pairs",
        }.items():
            self._time_case(
                step, input_type, f"{step} {MEMORY_OPTION} {corpus} {files}", "bytes", self._bytes, files.split()[-1]
            )
        self._time_case("info", input_type, f"ngram2vec info {MEMORY_OPTION} {corpus}", "bytes", self._bytes)
        self._bench.remove_files("clean")

    def _time_pairs_commands(self, input_type: str, corpus: str) -> None:
        pair_count = int(self._bench.run_command("wc -l < pairs").output)
        for step, command in {
            "pairs2vocab": "pairs2vocab {} pairs w c",
            "pairs2counts": "pairs2counts {} pairs w c n.npz",
            "pairs2sgns": "pairs2sgns {} --dim 16 --iters 1 pairs w c sgns",
            "pairs through a pipe": f"corpus2pairs {corpus} vocab - | pairs2counts {{}} --make_vocab - w c n.npz",
        }.items():
            self._time_case(step, input_type, command.format(MEMORY_OPTION), "pairs", pair_count, "n.npz sgns.*")
        self._bench.remove_files("pairs n.npz")

    def _time_counts_commands(self, input_type: str) -> None:
        counts, vocabs = "words contexts counts.npz", "--words_vocab words --contexts_vocab contexts"
        ppmi_run = self._bench.time_command(f"counts2ppmi {MEMORY_OPTION} --cds 0.75 {counts} ppmi", "ppmi.*")
        nnz = ppmi_run.parse_total("ratios")
        self._record_case("counts2ppmi", "nonzeros", Case(input_type, ppmi_run, nnz))
        for step, command in {
            "merge": f"ngram2vec merge {{}} --output out.npz {counts} {counts}",
            "convert, counts": f"ngram2vec convert {{}} --from counts {vocabs} --to triples counts.npz out.txt",
            "counts2glove": f"counts2glove {{}} --dim 16 --iters 1 {counts} out",
            "ppmi2svd": f"timeout {SVD_TIMEOUT_SECONDS} ppmi2svd {{}} --dim 50 ppmi svd || {REPORT_TIMEOUT}",
        }.items():
            self._time_case(step, input_type, command.format(MEMORY_OPTION), "nonzeros", nnz, "out.* svd.*")
        # Later steps need an SVD even if the timed run exceeded SVD_TIMEOUT_SECONDS.
        self._bench.run_command(f"test -e svd.s.npy || ppmi2svd {MEMORY_OPTION} --dim 50 --tol 0.1 ppmi svd")

    def _time_svd_commands(self, input_type: str) -> None:
        write_test_sets(self._bench)
        word_count = int(self._bench.run_command("wc -l < words").output)
        for step, command in {
            "svd2text": "svd2text {} svd vectors",
            "convert, vectors": "ngram2vec convert {} --to binary vectors vectors.bin",
            "ws_eval": "ws_eval {} SVD svd similarities",
            "analogy_eval": "analogy_eval {} SVD svd analogies",
            "distance": "cat queries | ngram2vec distance {} svd",
            "align": "ngram2vec align {} svd vectors.bin",
            "plot": "ngram2vec plot spectrum {} svd spectrum.png",
        }.items():
            self._time_case(step, input_type, command.format(MEMORY_OPTION), "words", word_count)

    def _time_options(self) -> None:
        for order in (1, 3, 2):
            command = f"corpus2vocab {MEMORY_OPTION} --ngram {order} english vocab"
            self._time_case(
                "corpus2vocab, options", f"--ngram {order}", command, "bytes and order", order * self._bytes
            )
        work_sizes: dict[str, float] = {}
        for options in CONTEXT_OPTIONS + WEIGHT_OPTIONS:
            name, corpus = options or "none", "triples" if options == "--win line" else "english"
            if options in CONTEXT_OPTIONS:
                run = self._bench.time_command(f"corpus2pairs {MEMORY_OPTION} {options} {corpus} vocab /dev/null")
                work_sizes[name] = run.parse_total("pairs") + self._bytes / 5
                self._record_case("corpus2pairs, options", "pairs and tokens", Case(name, run, work_sizes[name]))
            command = f"corpus2counts {MEMORY_OPTION} {options} {corpus} vocab words contexts out.npz"
            size = work_sizes.get(name, work_sizes["none"])
            self._time_case("corpus2counts, options", name, command, "pairs and tokens", size, "out.npz")

    def _time_interfaces(self) -> None:
        write_test_sets(self._bench)
        embed = 'python -c "import ngram2vec; ngram2vec.embed({}, win=2, dim=50)"'
        for name, command in {
            "command": "corpus2vectors --win 2 --dim 50 english out",
            "pipe": "cat english | corpus2vectors --win 2 --dim 50 - out",
            "Makefile": 'make -f "$SCRIPTS/../Makefile" vectors CORPUS=english OUT=out WIN=2 DIM=50',
            "Python, path": embed.format("'english'"),
            "Python, token lists": embed.format("map(str.split, open('english'))"),
            "sweep": "ngram2vec sweep --win 2 --dim 25,50 --eig 0,0.5 --similarity similarities english out",
        }.items():
            self._time_case("text to vectors", name, command, "bytes", self._bytes, "out")

    def _print_report(self) -> None:
        table = Table(f"step, at {self._megabytes:,} MB", "minimum time", "maximum rate", "largest slowdown")
        for (step, unit), cases in self._cases.items():
            min_seconds = min(case.run.seconds for case in cases)
            max_rate = max(case.work_size / case.run.seconds for case in cases)
            # The expected time is max(min_seconds, work_size / max_rate), so that neither a larger workload nor the
            # startup cost of a small one counts as a slowdown.
            slowdowns = sorted(
                ((case.run.seconds / max(min_seconds, case.work_size / max_rate), case) for case in cases), reverse=True
            )
            outliers = [slowdowns[0], *(entry for entry in slowdowns[1:] if entry[0] > MAX_SLOWDOWN)]
            description = "; ".join(_format_case(*entry) for entry in outliers)
            millions = float(f"{max_rate / MB:.3g}")
            table.add_row(step, format_duration(min_seconds), f"{millions:,g}M {unit}/s", description)


def _format_case(slowdown: float, case: Case) -> str:
    emphasis = "**" * (slowdown > MAX_SLOWDOWN)
    bound_prefix, timeout_prefix = ("over ", "timed out at ") if case.is_timed_out else ("", "")
    return f"{case.name} {emphasis}{bound_prefix}{slowdown:.1f}x{emphasis} ({timeout_prefix}{case.run})"


def survey_small_input(bench: Bench) -> None:
    """Time every command and context option on 1 MB of each input type, and through a pipe, Make and Python."""
    Survey(bench, 1).run()


def survey_medium_input(bench: Bench) -> None:
    """Run the jobs of `small` on 100 MB."""
    Survey(bench, 100).run()


def survey_large_input(bench: Bench) -> None:
    """Run the jobs of `small` on 1 GB. This takes at least an hour on two cores and needs 30 GB of disk."""
    Survey(bench, 1000).run()
