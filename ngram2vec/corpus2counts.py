"""Count the contexts of each word of a corpus without writing a pairs file."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import ClusterOptions, OptionTable, OverwriteOptions
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
lazy from ngram2vec.formats.counts_file import CountsFiles

OPTIONS = OptionTable.from_groups(Contexts, CorpusOptions, ClusterOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  corpus2counts [options] {WHERE_USAGE} <corpus> <vocab> <words> <contexts> <counts>

<words>, <contexts> and <counts> equal the outputs of corpus2pairs, pairs2vocab and pairs2counts. If <counts> ends in
.npz, it is written in binary format, which is faster to write and to read.

Options:
{OPTIONS.help}

Example:
  corpus2counts --win 5 --weight linear corpus.txt vocab words.vocab contexts.vocab counts.npz
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    contexts = args.build_options(Contexts)
    paths = CountsFiles(args["<words>"], args["<contexts>"], args["<counts>"])
    resources = args.start_job([args["<corpus>"], args["<vocab>"]], paths.get_targets())
    counts = ngram2vec.count_corpus(args.open_corpus(), args["<vocab>"], contexts, resources=resources)
    ngram2vec.save_counts(counts, *paths, resources=resources)
    return counts.describe()


if __name__ == "__main__":
    main()
