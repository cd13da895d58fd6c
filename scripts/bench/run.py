"""Benchmark commands against their peers, and print wall time, peak memory and speedup as Markdown tables.

Usage:
  run.py [options] <data> [<suite>...]

<data> is a directory with the corpora listed in docs/figures.md. The default <suite> is `stages`.

Suites:
{suites}

Options:
  --work DIR            The parent of the temporary output directory [default: .].
  --testsets DIR        A directory with similarity/ and analogy/.
  --glove DIR           The directory with GloVe's executables.
  --gensim PYTHON       A Python that has gensim and hyperhyper, which need 3.13 or earlier.
  --fasttext PROGRAM    fastText's executable.
  --earlier DIR         The directory with the programs of an earlier release.
  --repeats N           Runs of each job under 10 seconds; the median is reported [default: 3].
"""

import os
import sys
import tempfile
from pathlib import Path

import against_peers
import at_scale
import change
import contrasts
import evidence
import explorer
import hardware
import headline
import interfaces
import quality
import raw_text
import records
import research
import survey
import tagged_formats
import updating
from docopt import docopt
from harness import Bench

SUITES = {
    "stages": against_peers.benchmark_stages,
    "one_step": against_peers.benchmark_single_steps,
    "sgns": against_peers.benchmark_sgns,
    "glove": against_peers.benchmark_glove,
    "scale": at_scale.benchmark_scaling,
    "contexts": at_scale.benchmark_contexts,
    "budget": at_scale.benchmark_memory_budget,
    "kills": at_scale.check_signal_recovery,
    "cluster": at_scale.benchmark_cluster,
    "methods": research.evaluate_methods,
    "measures": research.evaluate_measures,
    "small_corpora": research.evaluate_small_corpora,
    "sweep": research.benchmark_sweep,
    "earlier": headline.benchmark_earlier_release,
    "billion": headline.benchmark_billion_tokens,
    "flat_spectrum": headline.benchmark_flat_spectrum,
    "counting": headline.benchmark_counting,
    "serial": headline.measure_serial_fraction,
    "cores": hardware.benchmark_cores,
    "gpu": hardware.benchmark_gpu,
    "lookups": evidence.benchmark_lookups,
    "vectorizer": evidence.benchmark_vectorizer,
    "bootstrap": evidence.benchmark_bootstrap,
    "interfaces_small": interfaces.benchmark_small_input,
    "interfaces_medium": interfaces.benchmark_medium_input,
    "interfaces_large": interfaces.benchmark_large_input,
    "no_change": change.calibrate_null,
    "calibrate_units": change.calibrate_units,
    "second_senses": change.measure_sense_recall,
    "decades": change.benchmark_decades,
    "no_contrast": contrasts.calibrate_contrasts,
    "contrasts": contrasts.benchmark_contrasts,
    "placebo_controls": change.calibrate_controls,
    "confounded_senses": change.measure_confounded_recall,
    "change_with_model": change.benchmark_regression,
    "explore": explorer.benchmark_explorer,
    "defaults": quality.evaluate_defaults,
    "chinese": quality.evaluate_chinese,
    "update": updating.benchmark_update,
    "prior": updating.evaluate_prior,
    "cbow": quality.evaluate_cbow,
    "fasttext": quality.benchmark_fasttext,
    "readers": raw_text.benchmark_readers,
    "record_formats": records.benchmark_record_formats,
    "record_scaling": records.benchmark_record_scaling,
    "tagged_formats": tagged_formats.benchmark_tagged_formats,
    "cleaning": raw_text.benchmark_cleaning,
    "phrases": raw_text.benchmark_phrases,
    "small": survey.survey_small_input,
    "medium": survey.survey_medium_input,
    "large": survey.survey_large_input,
}


def main() -> None:
    arguments = docopt(
        __doc__.format(suites="\n".join(f"  {name:<19}{suite.__doc__}" for name, suite in SUITES.items()))
    )
    if unknown := set(arguments["<suite>"]) - set(SUITES):
        sys.exit(f"unknown suite {unknown.pop()}; see --help")
    data_directory, *optional_paths = (
        arguments[name] and Path(os.path.abspath(arguments[name]))
        for name in ("<data>", "--testsets", "--glove", "--gensim", "--earlier", "--fasttext")
    )
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments["--work"]) as work_directory:
        bench = Bench(data_directory, Path(work_directory).absolute(), *optional_paths, int(arguments["--repeats"]))
        bench.run_command("ngram2vec warmup")
        for name in arguments["<suite>"] or ["stages"]:
            print(f"{name}: {SUITES[name].__doc__}", file=sys.stderr, flush=True)
            SUITES[name](bench)


if __name__ == "__main__":
    main()
