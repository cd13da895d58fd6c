"""Test which words are used differently between periods or groups, and by how much."""

if not __package__:
    __import__("_checkout")  # an import statement would be deferred under PYTHON_LAZY_IMPORTS=all

from dataclasses import dataclass

import ngram2vec
from ngram2vec.analysis.change.options import ChangeOptions
from ngram2vec.cli import reports
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.runtime.options import Options, define_option
lazy from ngram2vec.formats import word_lists


@dataclass(frozen=True, kw_only=True)
class ChangeReportOptions(Options):
    words: str | None = define_option(None, "Test only these comma-separated words, phrases or patterns", "LIST")
    targets: str | None = define_option(None, "Test only the words in this file, one per line", "FILE")
    columns: str | None = define_option(None, "The column of that file, by heading or by 1-based number", "NAME")
    model: str | None = define_option(None, "Use this model or these pretrained vectors, and train nothing", "MODEL")
    plot: str | None = define_option(None, "Plot the first words with their intervals, as .png or .svg", "FILE")


OPTIONS = OptionTable.from_groups(ChangeOptions, ChangeReportOptions, CorpusOptions, OverwriteOptions, exclude=["id"])
USAGE = f"""{__doc__}

Usage:
  ngram2vec change [options] {WHERE_USAGE} [--control FIELD]... <corpus>...

Each corpus is a group, or --by splits one corpus by a field. The output is a TSV table, most significant word first.
`change` averages 0 if the groups do not differ, `low` and `high` are its 95% interval, `p` comes from permuting whole
units, and `q` is the false discovery rate. With --words, --targets or --top, each group is also compared with the
previous group or, if the groups are unordered, with all others. Without --unit, the unit is inferred.
Under --control, `change` is the difference that remains after the controls, and `p` comes from sign flips by unit.

Options:
{OPTIONS.help}

Example:
  ngram2vec change --clean --by year --step 10 --top 12 --neighbours 3 --plot change.png speeches.csv
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    report, settings = args.build_options(ChangeReportOptions), args.build_kwargs(ChangeOptions)
    sources = [*args["<corpus>"], *filter(None, [report.targets, report.model])]
    resources = args.start_job(sources, reports.build_plot_targets(report.plot))
    words = reports.split_words(args, "--words")
    if report.targets:
        words = (words or []) + word_lists.read_words(report.targets, report.columns)

    settings |= args.get_explicit_options(*CorpusOptions.get_options())
    rows = ngram2vec.measure_change(*args["<corpus>"], words=words, model=report.model, **settings, resources=resources)
    reports.write_report(rows, report.plot, lambda: ngram2vec.plot_change(rows), resources)
    return f"{len(rows):,} words, {reports.format_significant_count(rows)},"


if __name__ == "__main__":
    main()
