"""The reading plan: the files, format and fields of a corpus, and the warnings about how it is read."""

import functools
import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ngram2vec.corpus.markup import diagnose_markup
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.runtime.chunks import Source
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.corpus.readers.records import RecordReader

SAMPLE_BYTES, MAX_SAMPLED_SOURCES = 1 << 16, 100
MAX_STORED_NAMES = 20  # per list of files


@dataclass(eq=False)
class ReadingPlan:
    """The decisions about a corpus. Those that depend on its text are made in the first pass, so a pipe has them too.

    All copies of a `Corpus` share one instance, so each message is logged once.
    """

    files: list[str] = field(default_factory=list)  # relative paths
    skipped: dict[str, list[str]] = field(default_factory=dict)  # relative paths by reason
    sample: bytes = b""  # the start of the text, before cleaning
    is_checked: bool = False
    _is_logged: bool = False

    def iter_sampled_sources(self, reader: Reader, sources: Iterator[Source]) -> Iterator[Source]:
        """Yield the `sources` of `reader`, and check the start of their text for markup."""
        for source in sources:
            yield (
                source
                if self.is_checked
                else replace(source, open=functools.partial(self._open_and_sample, reader, source))
            )
        self._check_sample(reader)

    def complete(self, reader: Reader, resources: Resources) -> None:
        """Sample the text of a rereadable `reader` now, for a job that may be cached or read it on a cluster."""
        if self.is_checked:
            return
        serial_resources = resources.copy_without_cluster()
        serial_resources.jobs = 1
        for source in itertools.islice(reader.iter_sources(serial_resources), MAX_SAMPLED_SOURCES):
            self._open_and_sample(reader, source).close()
            if self.is_checked:
                break
        self._check_sample(reader)

    def log_summary(self, reader: Reader) -> None:
        """Log the plan once, unless the corpus is one plain text file, a Python object or a concatenation."""
        if self._is_logged or not reader.path or (len(self.files) == 1 and reader.options.format == "text"):
            return
        self._is_logged = True
        decisions: dict[str, Any] = {"files": f"{len(self.files):,}"}
        if reader.options.format != "text":  # `describe_records` would parse the first records again
            assert isinstance(reader, RecordReader)
            decisions |= {"text_field": reader.layout.text_field, **reader.decisions}
            decisions.pop("skipped_tags", None)  # a warning has listed them
        details = "; ".join(f"{key.replace('_', ' ')}: {value}" for key, value in decisions.items())
        log.info(f"{reader.name} is read as {reader.options.format} ({details})")

    def to_dict(self, reader: Reader) -> dict[str, Any]:
        """Return the plan as JSON-serializable data, with at most `MAX_STORED_NAMES` names in each list of files."""
        skipped = [
            {"reason": reason, "count": len(paths), "files": paths[:MAX_STORED_NAMES]}
            for reason, paths in self.skipped.items()
        ]
        return {
            "format": reader.options.format if self.files else "python",
            "file_count": len(self.files),
            "files": self.files[:MAX_STORED_NAMES],
            "skipped": skipped,
            **reader.describe_records(),
            "notices": list(reader.notices.values()),
        }

    def _open_and_sample(self, reader: Reader, source: Source) -> io.BufferedReader:
        file = source.open()
        self.sample += file.peek(1)[:SAMPLE_BYTES] + b"\n"
        if len(self.sample) >= SAMPLE_BYTES:
            self._check_sample(reader)
        return file

    def _check_sample(self, reader: Reader) -> None:
        if not self.is_checked:
            self.is_checked = True
            if message := diagnose_markup(self.sample.decode(errors="replace")):
                reader.warn_once("markup", f"{reader.name}: {message}")
            self.sample = b""
