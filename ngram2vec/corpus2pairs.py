"""List each word of a corpus with each of its contexts."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.counting.options import PairsFileOptions
lazy from ngram2vec.formats import file_types

OPTIONS = OptionTable.from_groups(
    Contexts, PairsFileOptions, CorpusOptions, OverwriteOptions, exclude=["weight", "weighted_sub"]
)
USAGE = f"""{__doc__}

Usage:
  corpus2pairs [options] {WHERE_USAGE} <corpus> <vocab> <pairs>

<pairs> is written as `word context` lines. To compute counts directly, use corpus2counts.

Options:
{OPTIONS.help}

Example:
  corpus2pairs --win 5 --sub 1e-5 --ngram_context 2 corpus.txt vocab pairs
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    contexts, file_options = args.build_options(Contexts), args.build_options(PairsFileOptions)
    resources = args.start_job(
        [args["<corpus>"], args["<vocab>"]],
        file_types.build_targets(file_types.PAIRS, *file_options.get_paths(args["<pairs>"])),
    )
    pair_count = ngram2vec.write_pairs(
        args.open_corpus(),
        args["<vocab>"],
        args["<pairs>"],
        contexts,
        files=file_options.threads_num,
        resources=resources,
    )
    return f"{pair_count:,} pairs"


if __name__ == "__main__":
    main()
