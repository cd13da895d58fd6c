"""Show passages in which a word occurs, in their original spelling."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

import ngram2vec
from ngram2vec.analysis.evidence.options import ExampleOptions
from ngram2vec.cli import printing
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions, JoiningOptions

OPTIONS = OptionTable.from_groups(ExampleOptions, CorpusOptions, exclude=JoiningOptions.get_options())
USAGE = f"""{__doc__}

Usage:
  ngram2vec examples [options] {WHERE_USAGE} <corpus> <word>

The output is a TSV table of passages with their document and its fields, sampled evenly from all occurrences. <word>
may be a phrase, or a pattern such as 'terror*'.

Options:
{OPTIONS.help}

Example:
  ngram2vec examples --clean --near change --where 'year<1990' speeches.csv climate
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    kwargs = args.build_kwargs(ExampleOptions) | {"near": args.get_text("--near") or None}
    resources = args.start_job([args["<corpus>"]])
    rows = ngram2vec.find_examples(args.open_corpus(), args.get_text("<word>"), **kwargs, resources=resources)
    printing.print_table(rows)
    return f"{len(rows):,} passages"


if __name__ == "__main__":
    main()
