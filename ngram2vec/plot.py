"""Plot a map of words, the spectrum of an SVD, or the results of a sweep."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

import os

import ngram2vec
from ngram2vec.analysis.options import MapOptions
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.formats.options import VectorOptions
lazy from ngram2vec.analysis import queries
lazy from ngram2vec.analysis.plots import charts, figures, word_map
lazy from ngram2vec.formats import file_types, sweep_table

OPTIONS = OptionTable.from_groups(MapOptions, VectorOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec plot map [options] <path> <picture> <word>...
  ngram2vec plot spectrum [options] <svd> <picture>
  ngram2vec plot sweep [options] <table> <picture>

<picture> must end in .png or .svg. This command requires matplotlib.

Options:
{OPTIONS.help}

Example:
  ngram2vec plot map out map.png ship horse music
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    input_path, image_path = args["<path>"] or args["<svd>"] or args["<table>"], args["<picture>"]
    figures.check_matplotlib()
    figures.get_image_format(image_path)
    resources = args.start_job(
        [] if os.path.isdir(input_path) else [input_path], file_types.build_targets(file_types.PLOT, image_path)
    )

    def resolve_path(name: str) -> str:
        return os.path.join(input_path, name) if os.path.isdir(input_path) else input_path

    if args["map"]:
        vectors = ngram2vec.load_vectors(input_path, **args.build_kwargs(VectorOptions), resources=resources)
        figure = word_map.plot_map(
            vectors, queries.split_arguments(args.get_words()), args.build_options(MapOptions).neighbours
        )
    elif args["spectrum"]:
        figure = charts.plot_spectrum(
            ngram2vec.load_svd(resolve_path("svd"), with_contexts=False, resources=resources).s
        )
    else:
        figure = charts.plot_sweep(resolve_path(sweep_table.FILE_NAME))
    figures.save_plot(figure, image_path, resources)
    return f"wrote {image_path}"


if __name__ == "__main__":
    main()
