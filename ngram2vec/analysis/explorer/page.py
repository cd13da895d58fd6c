"""The HTML file of an explorer: the sources in `assets/`, inlined, and an element with the data of each table."""

import base64
import graphlib
import gzip
import hashlib
import html
import json
import re
from importlib.resources import files
from string import Template

import numpy as np

from ngram2vec.analysis.explorer.tables import Table
from ngram2vec.formats import file_types
from ngram2vec.formats.overwrite import check_outputs
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources

IMPORT_STATEMENT = re.compile(r'^import [^;]* from "\./(.*)";\n', re.MULTILINE)
EXPORT_KEYWORD = re.compile("^export ", re.MULTILINE)
DROPPED_BITS = 10  # Of a float32's mantissa. The remaining 13 bits hold the 4 significant digits of a download.
FRAME_ATTRIBUTES = 'sandbox="allow-scripts allow-forms allow-downloads" style="width: 100%; height: 760px; border: 0"'


class Explorer:
    """A self-contained interactive page. `build_explorer` and `Model.explore` return instances.

    A notebook displays it in a sandboxed frame, and then stores all its data.

    Attributes
    ----------
    html : str
        The HTML document.
    word_count : int
        The number of words that the page can search.
    has_passages : bool
        Whether the page contains passages of the corpus.

    Examples
    --------
    >>> explorer = ngram2vec.build_explorer(ngram2vec.Vectors.of(["ship", "boat"], [[1, 0], [3, 4]]))
    >>> explorer.word_count, explorer.has_passages
    (2, False)
    """

    def __init__(self, title: str, data_elements: list[str], word_count: int, has_passages: bool) -> None:
        self.word_count, self.has_passages, self._title = word_count, has_passages, html.escape(title)
        assets = {path.name: path.read_text("utf-8") for path in files(__package__).joinpath("assets").iterdir()}
        script, style = _bundle_modules(assets), assets["page.css"]
        self.html = Template(assets["page.html"]).substitute(
            title=self._title,
            script_hash=_compute_hash(script),
            style_hash=_compute_hash(style),
            style=f"<style>{style}</style>",
            data="\n".join(data_elements),
            script=f'<script type="module">{script}</script>',
        )

    def __repr__(self) -> str:
        return f"<Explorer of {self.word_count:,} words{', with passages' if self.has_passages else ''}>"

    def _repr_html_(self) -> str:
        return f'<iframe title="{self._title}" {FRAME_ATTRIBUTES} srcdoc="{html.escape(self.html)}"></iframe>'

    def save(self, path: PathLike, *, force: bool = False) -> int:
        """Write the page atomically.

        Parameters
        ----------
        path : str or path-like
            The output file. An earlier explorer there is replaced.
        force : bool, default False
            Also replace a file that is not an explorer.

        Returns
        -------
        int
            The size of the file in bytes.

        Raises
        ------
        UsageError
            If `path` exists and is not an explorer.

        Examples
        --------
        >>> size = ngram2vec.train_model("corpus.txt", dim=8).explore().save("explorer.html")
        """
        check_outputs(file_types.build_targets(file_types.EXPLORER, path), force=force)
        with Outputs(Resources()) as outputs:
            return outputs.write(path, [self.html.encode(errors="replace")])


def _bundle_modules(assets: dict[str, str]) -> str:
    """Concatenate the JavaScript modules in import order. They share one scope, so top-level names must be unique."""
    imports = {name: IMPORT_STATEMENT.findall(assets[name]) for name in sorted(assets) if name.endswith(".js")}
    script = "\n".join(assets[name] for name in graphlib.TopologicalSorter(imports).static_order())
    return EXPORT_KEYWORD.sub("", IMPORT_STATEMENT.sub("", script))


def encode_table(name: str, table: Table) -> str:
    """Return the HTML elements that `assets/data.js` decodes: one per array, and one with the other values as JSON.

    Their content is gzip in base64, so no user text is ever parsed as markup.
    """
    values = {key: value for key, value in table.items() if not isinstance(value, np.ndarray)}
    elements = [
        _format_element(
            f'data-table="{name}"',
            json.dumps(values, separators=(",", ":"), ensure_ascii=False).encode(errors="replace"),
        )
    ]
    for key, array in table.items():
        if key not in values:
            flat = np.ravel(array)
            if flat.dtype == np.float32:
                flat = ((flat.view(np.uint32) + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS << DROPPED_BITS).view("f4")
            # Bytes of equal significance are stored together, because they compress better.
            planes = flat.astype(flat.dtype.newbyteorder("<")).view(np.uint8).reshape(-1, flat.itemsize).T.tobytes()
            elements.append(
                _format_element(f'data-table="{name}" data-column="{key}" data-type="{flat.dtype}"', planes)
            )
    return "\n".join(elements)


def _format_element(attributes: str, content: bytes) -> str:
    text = base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()
    return f'<script type="application/gzip" {attributes}>{text}</script>'


def _compute_hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
