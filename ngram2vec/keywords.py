"""Test which words are more frequent in a period or group than in the rest, and by how much."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from dataclasses import dataclass

import ngram2vec
from ngram2vec.analysis.contrasts.options import KeywordOptions
from ngram2vec.cli import reports
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.runtime.options import Options, define_option


@dataclass(frozen=True, kw_only=True)
class KeywordReportOptions(Options):
    words: str | None = define_option(None, "Tabulate only these comma-separated words, phrases or patterns", "LIST")
    plot: str | None = define_option(None, "Plot the keywords, or the frequencies of --words, as .png or .svg", "FILE")


OPTIONS = OptionTable.from_groups(KeywordOptions, KeywordReportOptions, CorpusOptions, OverwriteOptions, exclude=["id"])
USAGE = f"""{__doc__}

Usage:
  ngram2vec keywords [options] {WHERE_USAGE} <corpus>

The field of the groups, --by, is required. The output is a TSV table with a row per word and group, each group's
keywords first. `log_ratio` is log2 of the frequency in the group over that in the rest, `low` and `high` are its 95%
interval, `p` comes from permuting whole units, and `q` is the false discovery rate. `log_likelihood` is Dunning's
statistic, which ignores units. Without --unit, the unit is inferred.

Options:
{OPTIONS.help}

Example:
  ngram2vec keywords --clean --by year --step 10 --words 'ship*,king' --plot frequency.png speeches.csv
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    settings, plot_path = args.build_kwargs(KeywordOptions), args.build_options(KeywordReportOptions).plot
    resources = args.start_job([args["<corpus>"]], reports.build_plot_targets(plot_path))
    words = reports.split_words(args, "--words")
    rows = ngram2vec.find_keywords(args.open_corpus(), words=words, **settings, resources=resources)
    reports.write_report(rows, plot_path, lambda: ngram2vec.plot_keywords(rows), resources)
    return f"{len(rows):,} rows, {reports.format_significant_count(rows)},"


if __name__ == "__main__":
    main()
