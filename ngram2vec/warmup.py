"""Precompile all kernels, so that later jobs start without compilation."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

import logging

from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable
from ngram2vec.runtime.errors import Error
from ngram2vec.runtime.report import log
lazy from ngram2vec.api.warmup import compile_kernels
lazy from ngram2vec.jit.cache import find_trusted_directory
lazy from ngram2vec.runtime.outputs import check_writable

OPTIONS = OptionTable.from_groups()
USAGE = f"""{__doc__}

Usage:
  ngram2vec warmup [options]

Kernels are cached per CPU type in $NGRAM2VEC_CACHE, by default ~/.cache/ngram2vec.

Options:
{OPTIONS.help}

Example:
  NGRAM2VEC_CACHE=/opt/ngram2vec-cache ngram2vec warmup
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    resources = args.start_job()
    if not (cache_directory := find_trusted_directory()):
        raise Error("no kernel cache directory is writable only by the current user; set NGRAM2VEC_CACHE to one")
    check_writable(cache_directory / "kernel.o")
    previous_level = log.level
    log.setLevel(logging.ERROR)  # Suppress messages about the synthetic corpus.
    compile_kernels(resources)
    log.setLevel(previous_level)
    return f"kernels ready in {cache_directory}"


if __name__ == "__main__":
    main()
