"""Log messages and progress reports. The library only logs; the command line configures the handlers."""

import contextlib
import logging
import re
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

lazy from tqdm import tqdm

log = logging.getLogger("ngram2vec")

BAR_DELAY_SECONDS = 1.0
LOG_INTERVAL_SECONDS = 30.0
WAIT_NOTICE_SECONDS = 10.0
# C0 and C1 controls and DEL, except tab and LF, plus the Unicode bidirectional embeddings, overrides and isolates.
CONTROL_CHARACTERS = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    """Replace each control character in `text` with its Python escape sequence."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


@contextlib.contextmanager
def log_long_wait(description: str) -> Iterator[None]:
    """Log "waiting for `description`" if the `with` block takes longer than `WAIT_NOTICE_SECONDS`."""
    timer = threading.Timer(WAIT_NOTICE_SECONDS, log.info, [f"waiting for {description}"])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class Progress:
    """A progress report: a bar on a terminal, or else a log line every `LOG_INTERVAL_SECONDS`."""

    def __init__(self, label: str, total: int | None = None, unit: str = "B") -> None:
        self._label, self._total, self._unit = label, total, unit
        self._completed = 0
        self._bar: Any = None
        self._is_terminal = log.isEnabledFor(logging.INFO) and sys.stderr is not None and sys.stderr.isatty()
        self._next_report_time = time.monotonic() + (BAR_DELAY_SECONDS if self._is_terminal else LOG_INTERVAL_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, amount: int) -> None:
        self._completed += amount
        if self._bar is not None:
            self._bar.update(amount)
        elif time.monotonic() >= self._next_report_time:
            self._report_progress()

    def _report_progress(self) -> None:
        if self._is_terminal:
            self._bar = tqdm(
                desc=self._label,
                total=self._total,
                initial=self._completed,
                unit=self._unit,
                unit_scale=True,
                leave=False,
            )
        else:
            percentage = f" ({self._completed / self._total:.0%})" if self._total else ""
            log.info(f"{self._label}: {self._completed:,} {self._unit}{percentage}")
            self._next_report_time = time.monotonic() + LOG_INTERVAL_SECONDS
