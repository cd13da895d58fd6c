"""Count the words and n-grams of a corpus."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import ClusterOptions, OptionTable, OverwriteOptions
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.counting.options import VocabOptions
lazy from ngram2vec.formats import file_types

OPTIONS = OptionTable.from_groups(VocabOptions, CorpusOptions, ClusterOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  corpus2vocab [options] {WHERE_USAGE} <corpus> <output>

<corpus> is a file, a directory or -. It contains whitespace-separated tokens, raw text (with --clean), or records.
<output> is written as `token count` lines.

Options:
{OPTIONS.help}

Example:
  corpus2vocab --ngram 2 --min_count 5 corpus.txt vocab
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    resources = args.start_job([args["<corpus>"]], file_types.build_targets(file_types.VOCABULARY, args["<output>"]))
    vocab = ngram2vec.build_vocab(args.open_corpus(), **args.build_kwargs(VocabOptions), resources=resources)
    ngram2vec.save_vocab(vocab, args["<output>"], resources=resources)
    return vocab.describe()


if __name__ == "__main__":
    main()
