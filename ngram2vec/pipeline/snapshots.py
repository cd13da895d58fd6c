"""Detection of changes to a corpus: between runs by a content digest, and during a run by file metadata."""

import hashlib
import os
from typing import Any, NamedTuple

from ngram2vec.corpus.readers.base import Reader
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.resources import Resources

RANGE_BYTES = 1 << 22
TASK_BYTES = 8 * RANGE_BYTES


class FileChangeDetector(NamedTuple):
    """The `stat` results of a corpus's files, for a job that reads them more than once."""

    paths: tuple[str, ...]
    statuses: list[os.stat_result]

    @classmethod
    def from_reader(cls, reader: Reader) -> FileChangeDetector:
        paths = tuple(dict.fromkeys(reader.paths))  # the members of an archive have the same path
        return cls(paths, [os.stat(path) for path in paths])

    def check_unchanged(self) -> list[str]:
        """Raise if an inode, size or mtime changed. Return the paths of which only the ctime changed."""
        touched_paths = []
        for path, old in zip(self.paths, self.statuses, strict=True):
            new = os.stat(path)
            if (new.st_ino, new.st_size, new.st_mtime_ns) != (old.st_ino, old.st_size, old.st_mtime_ns):
                raise _build_change_error(path)
            if new.st_ctime_ns != old.st_ctime_ns:
                touched_paths.append(path)
        return touched_paths


class Snapshot(NamedTuple):
    reader: Reader
    detector: FileChangeDetector
    digest: str  # of the content, since an edit can preserve the size and the mtime; empty if not computed

    @classmethod
    def from_reader(cls, reader: Reader, resources: Resources, hash_content: bool = True) -> Snapshot:
        detector = FileChangeDetector.from_reader(reader)
        if not hash_content:
            return cls(reader, detector, "")
        if reader.paths:
            ranges = (
                (path, start, min(status.st_size - start, RANGE_BYTES))
                for path, status in zip(detector.paths, detector.statuses, strict=True)
                for start in range(0, status.st_size, RANGE_BYTES)
            )
            digests = resources.backend.map(_hash_ranges, batch_by_size(ranges, lambda item: item[2], TASK_BYTES))
        else:
            digests = resources.threads.map(_hash_bytes, reader.iter_content())
        return cls(reader, detector, hashlib.sha256(b"".join(digests)).hexdigest())

    def check_unchanged(self, resources: Resources) -> None:
        touched_paths = self.detector.check_unchanged()
        if touched_paths and self.digest and Snapshot.from_reader(self.reader, resources).digest != self.digest:
            raise _build_change_error(touched_paths[0])


def _build_change_error(path: str) -> DataError:
    return DataError(f"{path} changed while this job was reading it; run the job again once it is final")


def _hash_bytes(data: Any) -> bytes:
    return hashlib.sha256(data).digest()


def _hash_ranges(ranges: list[tuple[str, int, int]]) -> bytes:
    digests = b""
    for path, start, size in ranges:
        with open(path, "rb") as file:
            file.seek(start)
            digests += _hash_bytes(file.read(size))
        if start == 0:  # a file boundary is a line boundary, so it must affect the digest
            digests += b"\n"
    return digests
