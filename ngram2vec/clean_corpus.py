"""Convert raw text in any script to lower-case, space-separated tokens."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
lazy from ngram2vec.formats import file_types
lazy from ngram2vec.pipeline.preparation import prepare_corpus
lazy from ngram2vec.pipeline.preprocessing import write_clean_text

OPTIONS = OptionTable.from_groups(CorpusOptions, OverwriteOptions, exclude=["clean"])
USAGE = f"""{__doc__}

Usage:
  clean_corpus [options] {WHERE_USAGE} <corpus> <output>

Hard-wrapped lines are joined into paragraphs, each written at the line number where it starts. Chinese, Japanese and
Thai are segmented.

Options:
{OPTIONS.help}

Example:
  clean_corpus novels/ - | corpus2vocab - vocab
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    output = args["<output>"]
    resources = args.start_job([args["<corpus>"]], file_types.build_targets(file_types.CLEAN_TEXT, output))
    corpus, resources = prepare_corpus(args.open_corpus(clean=True), resources)
    return f"{write_clean_text(corpus, output, output in args.unverified_outputs, resources):,} bytes"


if __name__ == "__main__":
    main()
