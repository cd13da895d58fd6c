"""Add text to a model, in place."""

if not __package__:
    __import__("_checkout")  # an import statement would be deferred under PYTHON_LAZY_IMPORTS=all

from dataclasses import dataclass

from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable
from ngram2vec.core.options import DeviceOptions
from ngram2vec.corpus.options import WHERE_USAGE, ReadingOptions
from ngram2vec.runtime.options import Options, define_option
from ngram2vec.runtime.report import log
lazy from ngram2vec.pipeline.updating import update_model


@dataclass(frozen=True, kw_only=True)
class UpdateReportOptions(Options):
    top: int = define_option(10, "The number of new words and of moved words to report", "N")


OPTIONS = OptionTable.from_groups(UpdateReportOptions, ReadingOptions, DeviceOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec update [options] {WHERE_USAGE} <model> <corpus>

<model> is an output directory of corpus2vectors. <corpus> gets the model's cleaning, phrases and contexts, and its
reading options except those given here. The vectors keep their coordinates. Text that was already added is skipped,
and an interrupted job leaves the old model or the new one.

Options:
{OPTIONS.help}

Example:
  ngram2vec update out new.txt
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    top = args.build_options(UpdateReportOptions).top
    reading_options = args.get_explicit_options(*ReadingOptions.get_options())
    report = update_model(args["<model>"], args["<corpus>"], reading_options, args.start_job())
    if new_words := report.new_words[:top]:
        log.info(f"new words: {', '.join(new_words)}")
    if moved_words := [f"{word} {change:.3f}" for word, change in report.moved_words[:top]]:
        log.info(f"moved most (1 - cosine): {', '.join(moved_words)}")
    return f"added {report.token_count:,} tokens and {len(report.new_words):,} words to {args['<model>']}"


if __name__ == "__main__":
    main()
