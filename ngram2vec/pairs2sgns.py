"""Train skip-gram with negative sampling on a pairs file."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.training.options import SgnsOptions
lazy from ngram2vec.formats.trained_files import TrainedFiles
lazy from ngram2vec.formats.vocab_file import LabelFiles

OPTIONS = OptionTable.from_groups(SgnsOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  pairs2sgns [options] <pairs> <words> <contexts> <output>

The outputs are <output>.words and <output>.contexts in word2vec text format, each also as .npy with a .vocab file.
Rerunning an interrupted command resumes from <output>.checkpoint.npz.

Options:
{OPTIONS.help}

Example:
  pairs2sgns --dim 100 pairs words.vocab contexts.vocab sgns
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    input_paths = args["<pairs>"], args["<words>"], args["<contexts>"]
    options = args.build_options(SgnsOptions)
    resources = args.start_job(
        input_paths, TrainedFiles.from_prefix(args["<output>"]).get_targets(LabelFiles(*input_paths[1:]))
    )
    return ngram2vec.train_sgns(*input_paths, options, output=args["<output>"], resources=resources).words.describe()


if __name__ == "__main__":
    main()
