"""The figure class that the plot functions return. Importing this module requires matplotlib."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A `Figure` that IPython can display. IPython registers its own formatter only once pyplot is in use."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()
