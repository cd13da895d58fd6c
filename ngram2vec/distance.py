"""Show the nearest neighbours of words, phrases and sums such as `king - man + woman`."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

import sys

import ngram2vec
from ngram2vec.analysis.options import QueryOptions
from ngram2vec.cli import printing
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable
from ngram2vec.core.options import DeviceOptions
from ngram2vec.formats.options import VectorOptions
from ngram2vec.runtime.report import log
lazy from ngram2vec.analysis import queries
lazy from ngram2vec.cli.prompt import iter_query_batches

OPTIONS = OptionTable.from_groups(QueryOptions, VectorOptions, DeviceOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec distance [options] <path> [<word>...]

<path> is a vectors file, an output directory of corpus2vectors, or the prefix of a stage's files. Without <word>, each
line of standard input is a query. The output is `query<TAB>neighbour<TAB>cosine`. For a directory built with
the --bootstrap option, the 95% bounds of the cosine follow, then the fraction of replicates with that neighbour.

Options:
{OPTIONS.help}

Example:
  ngram2vec distance --return_num 5 out whale "new york" king - man + woman
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    options = args.build_options(QueryOptions)
    resources = args.start_job([args["<path>"], *([] if args["<word>"] else ["-"])])
    vectors = ngram2vec.load_vectors(args["<path>"], **args.build_kwargs(VectorOptions), resources=resources)
    is_prompt = not args["<word>"] and sys.stdin.isatty()
    query_count = unknown_count = 0
    for batch in [queries.split_arguments(args.get_words())] if args["<word>"] else iter_query_batches(is_prompt):
        query_count += len(batch)
        for query, result in queries.answer_queries(batch, vectors, options):
            if isinstance(result, queries.UnknownWordError):
                log.warning(result)
                unknown_count += 1
            else:
                query_column = [] if is_prompt else [query]
                printing.print_rows([*query_column, label, *map("{:.3f}".format, scores)] for label, *scores in result)
    if unknown_count and not is_prompt:
        raise ngram2vec.DataError(f"{unknown_count} of {query_count} queries had an unknown word")
    return f"{query_count:,} {'query' if query_count == 1 else 'queries'} of {vectors.describe()}"


if __name__ == "__main__":
    main()
