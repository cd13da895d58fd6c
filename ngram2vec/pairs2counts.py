"""Count the pairs of a pairs file."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from dataclasses import dataclass

import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.runtime.options import Options, define_option
lazy from ngram2vec.formats import file_types


@dataclass(frozen=True, kw_only=True)
class MakeVocabOptions(Options):
    make_vocab: bool = define_option(False, "Write the two vocabularies in the same pass, instead of reading them")


OPTIONS = OptionTable.from_groups(MakeVocabOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  pairs2counts [options] <pairs> <vocab_word> <vocab_context> <counts>

<counts> is written as `row column count` lines, or as binary CSR if its name ends in .npz.

Options:
{OPTIONS.help}

Example:
  corpus2pairs corpus.txt vocab - | pairs2counts --make_vocab - words.vocab contexts.vocab counts
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    vocab_paths = [args["<vocab_word>"], args["<vocab_context>"]]
    input_vocabs, output_vocabs = (
        ([], vocab_paths) if args.build_options(MakeVocabOptions).make_vocab else (vocab_paths, [])
    )
    resources = args.start_job(
        [args["<pairs>"], *input_vocabs],
        file_types.build_targets(file_types.VOCABULARY, *output_vocabs)
        + file_types.build_targets(file_types.COUNTS, args["<counts>"]),
    )
    counts = ngram2vec.count_pairs(args["<pairs>"], *input_vocabs, resources=resources)
    words, contexts = output_vocabs or (None, None)
    ngram2vec.save_counts(counts, words, contexts, args["<counts>"], resources=resources)
    return counts.describe()


if __name__ == "__main__":
    main()
