"""Weight counts by pointwise mutual information or another association measure."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.weighting.options import MeasureOptions
lazy from ngram2vec.formats.ppmi_file import PpmiFiles
lazy from ngram2vec.formats.vocab_file import LabelFiles
lazy from ngram2vec.pipeline import memory

OPTIONS = OptionTable.from_groups(MeasureOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  counts2ppmi [options] <words_vocab> <contexts_vocab> <counts> <output>

The outputs are <output>.npz, <output>.words.vocab and <output>.contexts.vocab. For PMI the matrix stores e^PMI, so
that the shift can be chosen later; `ngram2vec convert --to scipy` exports PPMI values.

Options:
{OPTIONS.help}

Example:
  counts2ppmi --cds 0.75 words.vocab contexts.vocab counts ppmi
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    paths = args["<words_vocab>"], args["<contexts_vocab>"], args["<counts>"]
    kwargs = args.build_kwargs(MeasureOptions)  # Validate the options before reading the counts.
    resources = args.start_job(paths, PpmiFiles.from_path(args["<output>"]).get_targets(LabelFiles(*paths[:2])))
    with memory.estimate_matrix_job(*paths[:2], resources):
        matrix = ngram2vec.weigh(ngram2vec.load_counts(*paths, resources=resources), **kwargs, resources=resources)
    ngram2vec.save_ppmi(matrix, args["<output>"], resources=resources)
    return matrix.describe()


if __name__ == "__main__":
    main()
