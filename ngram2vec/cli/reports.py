"""The word lists and the output of a command that prints a table and optionally plots it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ngram2vec.analysis.change.options import FALSE_DISCOVERY_RATE
from ngram2vec.cli import printing
from ngram2vec.cli.arguments import Arguments
lazy from ngram2vec.analysis.plots import figures
lazy from ngram2vec.formats import file_types
lazy from ngram2vec.runtime.resources import Resources


def split_words(args: Arguments, flag: str) -> list[str] | None:
    """Return the comma-separated words of the option `flag`, or None if it is absent."""
    return None if args[flag] is None else list(filter(None, map(str.strip, args.get_text(flag).split(","))))


def build_plot_targets(path: str | None) -> list[file_types.OutputTarget]:
    """Return the output targets of the plot at `path`, after checking that it can be drawn."""
    if not path:
        return []
    figures.check_matplotlib()
    figures.get_image_format(path)
    return file_types.build_targets(file_types.PLOT, path)


def write_report(
    rows: Sequence[Mapping[str, Any]], plot_path: str | None, draw_figure: Callable[[], Any], resources: Resources
) -> None:
    try:
        printing.print_table(rows)
    finally:  # Save the plot even if standard output is closed early, as by `| head`.
        if plot_path:
            figures.save_plot(draw_figure(), plot_path, resources)


def format_significant_count(rows: Sequence[Mapping[str, Any]]) -> str:
    count = sum(row["q"] is not None and row["q"] <= FALSE_DISCOVERY_RATE for row in rows)
    return f"{count:,} of them with q at most {FALSE_DISCOVERY_RATE}"
