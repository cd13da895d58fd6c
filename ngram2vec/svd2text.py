"""Write the vectors of an SVD in word2vec's format."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from dataclasses import dataclass

import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.core.options import SpellingOptions
from ngram2vec.runtime.options import Options, define_option
lazy from ngram2vec.formats import file_types
lazy from ngram2vec.formats.svd_files import SvdFiles


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Options):
    dim: int | None = define_option(None, "Keep only the first N dimensions", "N", low=1)
    binary: bool = define_option(False, "Write word2vec's binary format")


OPTIONS = OptionTable.from_groups(SpellingOptions, ExportOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  svd2text [options] <svd> <output>

Options:
{OPTIONS.help}

Example:
  svd2text --eig 0 svd vectors.txt
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    scaling, export = args.build_options(SpellingOptions), args.build_options(ExportOptions)
    resources = args.start_job(
        SvdFiles.from_path(args["<svd>"]).paths, file_types.build_targets(file_types.WORD2VEC, args["<output>"])
    )
    factors = ngram2vec.load_svd(args["<svd>"], with_contexts=scaling.add_contexts, resources=resources)
    vectors = factors.vectors(scaling.eig, scaling.add_contexts, export.dim, resources, spelling=scaling.spelling)
    ngram2vec.save_vectors(vectors, args["<output>"], "binary" if export.binary else "text")
    return vectors.describe()


if __name__ == "__main__":
    main()
