"""Score words, documents or groups on the axis between two lists of words."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from dataclasses import dataclass

import ngram2vec
from ngram2vec.analysis.contrasts.options import AxisOptions
from ngram2vec.cli import reports
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.runtime.options import Options, define_option


@dataclass(frozen=True, kw_only=True)
class AxisReportOptions(Options):
    positive: str | None = define_option(None, "The comma-separated words of the positive pole; required", "LIST")
    negative: str | None = define_option(None, "The comma-separated words of the negative pole; required", "LIST")
    words: str | None = define_option(None, "Score only these words or, with --by, their contexts", "LIST")
    plot: str | None = define_option(None, "Plot the scores with their intervals, as .png or .svg", "FILE")


OPTIONS = OptionTable.from_groups(AxisReportOptions, AxisOptions, CorpusOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec axis [options] {WHERE_USAGE} <model> [<corpus>]

<model> is an output directory of corpus2vectors, or a vectors file. The output is a TSV table of the model's words, of
the documents of <corpus>, or with --by of its groups. `score` is a mean cosine with the axis, and `low` and `high` are
its 95% interval. For words and documents that interval needs a model with bootstrap replicates. For groups it covers
the sampling of units, and each group is also tested against the rest. No interval covers the choice of the two lists.
A word may be a phrase, or a pattern such as 'terror*'.

Options:
{OPTIONS.help}

Example:
  ngram2vec axis --positive man,boy --negative woman,girl --by year --step 10 --plot axis.png out speeches.csv
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    settings = args.build_kwargs(AxisOptions) | args.get_explicit_options(*CorpusOptions.get_options())
    positive, negative = (reports.split_words(args, flag) or [] for flag in ("--positive", "--negative"))
    plot_path, corpus = args.build_options(AxisReportOptions).plot, args["<corpus>"]
    resources = args.start_job(filter(None, [args["<model>"], corpus]), reports.build_plot_targets(plot_path))
    settings |= {"positive": positive, "negative": negative, "words": reports.split_words(args, "--words")}
    rows = ngram2vec.score_axis(args["<model>"], corpus, **settings, resources=resources)
    reports.write_report(rows, plot_path, lambda: ngram2vec.plot_axis(rows), resources)
    return f"{len(rows):,} scores"


if __name__ == "__main__":
    main()
