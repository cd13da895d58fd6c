"""Factorise a PPMI matrix by a least squares fit that weights each entry by its count."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.core.options import DeviceOptions
from ngram2vec.factorization.als.options import FitOptions
from ngram2vec.factorization.options import SvdOptions
lazy from ngram2vec.formats.ppmi_file import PpmiFiles
lazy from ngram2vec.formats.svd_files import SvdFiles

START_OPTIONS = [SvdOptions.get_options()[name] for name in ("dim", "neg")]
OPTIONS = OptionTable.from_groups(START_OPTIONS, FitOptions, DeviceOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  refine_svd [options] <counts> <ppmi> <output>
  refine_svd [options] <counts> <ppmi> <svd> <output>

Without <svd>, the fit computes its own start in --dim dimensions, as corpus2vectors does. <ppmi> must be computed from
<counts>, and <svd> from <ppmi>; other inputs are rejected. The output files have the format of those of ppmi2svd.

Options:
{OPTIONS.help}

Example:
  refine_svd --dim 100 counts.npz ppmi refined && svd2text --spelling 1 refined vectors.txt
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    kwargs = args.build_kwargs(FitOptions) | args.get_explicit_options("dim", "neg")
    inputs = [args["<counts>"], *PpmiFiles.from_path(args["<ppmi>"]).paths]
    inputs += SvdFiles.from_path(args["<svd>"]).paths if args["<svd>"] else []
    resources = args.start_job(inputs, SvdFiles.from_path(args["<output>"]).get_targets())
    factors = ngram2vec.refine(args["<counts>"], args["<ppmi>"], args["<svd>"], **kwargs, resources=resources)
    ngram2vec.save_svd(factors, args["<output>"], resources=resources)
    return f"{len(factors.words):,} words in {len(factors.s)} dimensions"


if __name__ == "__main__":
    main()
