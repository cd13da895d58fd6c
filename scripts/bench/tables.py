"""Print benchmark results as Markdown tables, one row at a time."""

from harness import Measurement


class Table:
    _last_printed_header = ""

    def __init__(self, *column_names: str) -> None:
        self._header, self._separator = _format_row(column_names), _format_row(("---",) * len(column_names))

    def add_row(self, *cells: object) -> None:
        if Table._last_printed_header != self._header:
            print(f"\n{self._header}\n{self._separator}")
            Table._last_printed_header = self._header
        print(_format_row(tuple(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)), flush=True)


def _format_row(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


SCORE_COLUMNS = ("mean similarity", "Google", "MSR")
SPEED = Table("task", "ngram2vec", "peer", "peer's time", "ratio", "target")
QUALITY = Table("vectors", "contexts", *SCORE_COLUMNS)
CHECKS = Table("check", "result")


def report_speed(task: str, ours: Measurement, peer: str, theirs: Measurement, target: float | None) -> None:
    """Print a row with the speedup `theirs.seconds / ours.seconds`, marked as missed if it is below `target`."""
    ratio = theirs.seconds / ours.seconds
    target_label = "" if target is None else f"{target:.3g}x" + ", missed" * (ratio < target)
    SPEED.add_row(task, ours, peer, theirs, f"{ratio:.{1 if ratio >= 2 else 2}f}x", target_label)
