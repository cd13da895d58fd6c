"""Factorise a PPMI matrix by truncated SVD."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import ClusterOptions, OptionTable, OverwriteOptions
from ngram2vec.core.options import DeviceOptions
from ngram2vec.factorization.options import SvdOptions
lazy from ngram2vec.formats.ppmi_file import PpmiFiles
lazy from ngram2vec.formats.svd_files import SvdFiles

OPTIONS = OptionTable.from_groups(SvdOptions, DeviceOptions, ClusterOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  ppmi2svd [options] <ppmi> <output>

The input is <ppmi>.npz. The outputs are <output>.ut.npy, <output>.s.npy, <output>.vt.npy and two vocabularies.

Options:
{OPTIONS.help}

Example:
  ppmi2svd --dim 100 --neg 2 ppmi svd
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    ppmi_files = PpmiFiles.from_path(args["<ppmi>"])
    resources = args.start_job(ppmi_files.paths, SvdFiles.from_path(args["<output>"]).get_targets(ppmi_files.labels))
    factors = ngram2vec.factorize(args["<ppmi>"], **args.build_kwargs(SvdOptions), resources=resources)
    ngram2vec.save_svd(factors, args["<output>"], resources=resources)
    return f"{len(factors.words):,} words in {len(factors.s)} dimensions, residual {factors.residual:.1e},"


if __name__ == "__main__":
    main()
