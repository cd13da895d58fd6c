"""List the words that occur near a word more often than chance would have them."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from dataclasses import dataclass

import ngram2vec
from ngram2vec.analysis.evidence.options import CollocateOptions
from ngram2vec.cli import printing
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.runtime.options import Options, define_option
lazy from ngram2vec.analysis.evidence.association import COLUMNS


@dataclass(frozen=True, kw_only=True)
class CountsVocabOptions(Options):
    words_vocab: str | None = define_option(None, "Word vocabulary of a counts file, if not in its directory", "FILE")
    contexts_vocab: str | None = define_option(None, "Context vocabulary of a counts file, likewise", "FILE")


OPTIONS = OptionTable.from_groups(CollocateOptions, CountsVocabOptions, CorpusOptions, exclude=["id"])
USAGE = f"""{__doc__}

Usage:
  ngram2vec collocates [options] {WHERE_USAGE} <corpus> <word>...

<corpus> may also be a file of unweighted counts. The output is a TSV table with each pair's count, its expected count
under independence, PMI in bits, Dunning's log-likelihood ratio and logDice. <word> may be a phrase, or a pattern such
as 'terror*', which expands to the matching words.

Options:
{OPTIONS.help}

Example:
  ngram2vec collocates --clean --sort log_likelihood speeches.csv climate "human rights"
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    kwargs = args.get_explicit_options(
        *CollocateOptions.get_options(), *CountsVocabOptions.get_options(), *CorpusOptions.get_options()
    )
    resources = args.start_job(
        [args["<corpus>"], *args.get_explicit_options(*CountsVocabOptions.get_options()).values()]
    )
    rows = ngram2vec.find_collocates(args["<corpus>"], args.get_words(), **kwargs, resources=resources)
    printing.print_table(rows, [COLUMNS[0], "group", *COLUMNS[1:]] if "by" in kwargs else COLUMNS)
    return f"{len(rows):,} collocates"


if __name__ == "__main__":
    main()
