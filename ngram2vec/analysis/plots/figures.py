"""Figure creation, font selection and file output for all plots."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

lazy from matplotlib import font_manager
lazy from matplotlib.backends.backend_agg import FigureCanvasAgg

from ngram2vec.core.vocab import NGRAM_SEPARATOR
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import Error, UsageError, import_extra
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.analysis.plots.notebook_figure import NotebookFigure

MAX_LABEL_CHARACTERS = 40
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#5b4b9a", "#56636b", "#8b4513")
UNDRAWABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # Control and non-XML characters.
PLAIN_TEXT = {"parse_math": False, "usetex": False}  # Labels are user text, never markup.


def check_matplotlib() -> None:
    import_extra("matplotlib", "plot", "run `pip install matplotlib`")


def get_image_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()[1:]) not in ("png", "svg"):
        raise UsageError(f"{path}: the file name of a plot must end in .png or .svg")
    return suffix


def save_plot(figure: Any, path: PathLike, resources: Resources | None = None) -> None:
    """Write a figure atomically as PNG or SVG.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The result of a `plot_` function.
    path : str or path-like
        The output file. Its suffix, .png or .svg, selects the format.
    resources : Resources, optional
        The thread count and memory budget.

    Raises
    ------
    UsageError
        If `path` has another suffix.

    Examples
    --------
    >>> ngram2vec.save_plot(ngram2vec.plot_spectrum(np.array([3.0, 2.0, 1.0])), "spectrum.svg")
    """
    buffer, image_format = io.BytesIO(), get_image_format(path)
    figure.savefig(buffer, format=image_format, metadata={"Date": None} if image_format == "svg" else None)
    with Outputs(resources or Resources()) as outputs:
        outputs.write(path, [buffer.getvalue()])


def create_figure(width: float, height: float, **options: Any) -> Any:
    check_matplotlib()
    return FigureCanvasAgg(NotebookFigure((width, height), dpi=110, **options)).figure


def style_axes(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", which="both", alpha=0.25)


def format_label(label: str) -> str:
    text = UNDRAWABLE.sub("\ufffd", label.replace(NGRAM_SEPARATOR, " "))
    return text if len(text) <= MAX_LABEL_CHARACTERS else text[: MAX_LABEL_CHARACTERS - 1] + "…"


def find_fonts(texts: Iterable[str]) -> list[str]:
    """Return installed font families that together cover every printable character of `texts`."""
    check_matplotlib()
    missing = {ord(character) for text in texts for character in text if character.isprintable()}
    families: list[str] = []
    # Scan the system fonts, because matplotlib's cached list omits recently installed fonts.
    installed = sorted(font_manager.findSystemFonts(), key=lambda path: "Regular" not in path)
    for path in [font_manager.findfont("DejaVu Sans"), *installed]:
        try:
            font = font_manager.get_font(path)
        except OSError, RuntimeError:
            continue
        if not families or (font.scalable and not missing.isdisjoint(font.get_charmap())):
            font_manager.fontManager.addfont(path)
            families.append(font.family_name)
            missing -= set(font.get_charmap())
        if not missing:
            return families
    raise Error(
        f"no installed font has {chr(min(missing))!r}; install Noto Sans CJK (fonts-noto-cjk), "
        "or Noto's font for its script"
    )
