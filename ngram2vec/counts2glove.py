"""Train GloVe on counts."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.training.options import GloveOptions
lazy from ngram2vec.formats.trained_files import TrainedFiles
lazy from ngram2vec.formats.vocab_file import LabelFiles

OPTIONS = OptionTable.from_groups(GloveOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  counts2glove [options] <words> <contexts> <counts> <output>

The outputs are <output>.words and <output>.contexts in word2vec text format, each also as .npy with a .vocab file.
Rerunning an interrupted command resumes from <output>.checkpoint.npz.

Options:
{OPTIONS.help}

Example:
  counts2glove --x_max 10 words.vocab contexts.vocab counts.npz glove
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    input_paths = args["<words>"], args["<contexts>"], args["<counts>"]
    options = args.build_options(GloveOptions)
    resources = args.start_job(
        input_paths, TrainedFiles.from_prefix(args["<output>"]).get_targets(LabelFiles(*input_paths[:2]))
    )
    return ngram2vec.train_glove(input_paths, options, output=args["<output>"], resources=resources).words.describe()


if __name__ == "__main__":
    main()
