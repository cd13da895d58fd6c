"""Score vectors for every combination of several options."""

if not __package__:
    __import__("_checkout")  # an import statement would be deferred under PYTHON_LAZY_IMPORTS=all

from dataclasses import dataclass

import ngram2vec
from ngram2vec.analysis.options import AnalogyOptions
from ngram2vec.cli import methods
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.runtime.options import Options, define_option
lazy from ngram2vec.formats.sweep_table import format_rows


@dataclass(frozen=True, kw_only=True)
class TaskOptions(Options):
    similarity: str | None = define_option(None, "A word similarity test set; may be repeated", "FILE")
    analogy: str | None = define_option(None, "An analogy test set; may be repeated", "FILE")


OPTIONS = OptionTable.from_groups(
    TaskOptions, AnalogyOptions, methods.build_method_options(as_lists=True), CorpusOptions, OverwriteOptions
)
USAGE = f"""{__doc__}

Usage:
  ngram2vec sweep [options] {WHERE_USAGE} [--similarity FILE]... [--analogy FILE]... <corpus> <output_dir>

It prints a TSV row per combination, and keeps the table in <output_dir>/sweep.tsv. Trials share counts and models,
and a second run resumes. A LIST is comma-separated; all defaults are those of corpus2vectors.

{methods.format_method_defaults()}

Options:
{OPTIONS.help}

Example:
  ngram2vec sweep --win 2,5 --dim 100,300 --eig 0,0.5 --similarity simlex999.txt corpus.txt runs
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    options = methods.build_pipeline_kwargs(args) | args.get_explicit_options(*TaskOptions.get_options(), "all_known")
    resources = args.start_job()
    rows = ngram2vec.sweep_settings(
        args.open_corpus(), args["<output_dir>"], **options, force=args.force, resources=resources
    )
    row_count = 0
    for line in format_rows(rows):
        print(line.decode(errors="replace"), end="", flush=True)
        row_count += 1
    return f"{row_count} settings"


if __name__ == "__main__":
    main()
