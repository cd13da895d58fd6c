"""Reserve file names in a directory for single-stage commands, unless user files have those names."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

import os

from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
lazy from ngram2vec.formats import manifest

OPTIONS = OptionTable.from_groups(OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec claim [options] <output_dir> <name>...

A stage overwrites any file of its own output type. This command applies the stricter check of corpus2vectors, for
Makefiles and scripts. It creates <output_dir>, and succeeds for names that were already claimed.

Options:
{OPTIONS.help}

Example:
  ngram2vec claim out vocab vectors.txt
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    resources, output_directory = args.start_job(), args["<output_dir>"]
    os.makedirs(output_directory, exist_ok=True)
    with manifest.lock_directory(output_directory):
        manifest.register_files(output_directory, args["<name>"], args.force, resources)
    return f"{len(args['<name>'])} names claimed in {output_directory}"


if __name__ == "__main__":
    main()
