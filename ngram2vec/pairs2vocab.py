"""Count the words and the contexts of a pairs file."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
lazy from ngram2vec.formats import file_types
lazy from ngram2vec.formats.vocab_file import write_vocab
lazy from ngram2vec.runtime.outputs import Outputs

OPTIONS = OptionTable.from_groups(OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  pairs2vocab [options] <pairs> <words> <contexts>

<pairs> has `word context` lines, each with an optional weight.

Options:
{OPTIONS.help}

Example:
  pairs2vocab pairs words.vocab contexts.vocab
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    resources = args.start_job(
        [args["<pairs>"]], file_types.build_targets(file_types.VOCABULARY, args["<words>"], args["<contexts>"])
    )
    words, contexts = ngram2vec.build_pair_vocabs(args["<pairs>"], resources=resources)
    with Outputs(resources) as outputs:
        write_vocab(outputs, args["<words>"], words)
        write_vocab(outputs, args["<contexts>"], contexts)
    return f"{len(words):,} words and {len(contexts):,} contexts"


if __name__ == "__main__":
    main()
