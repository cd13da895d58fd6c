"""Atomic outputs: a path has either its old or its complete new content, and a set of files is committed together."""

import contextlib
import errno
import io
import itertools
import os
import re
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, Self

from ngram2vec.runtime import PathLike, compression, interrupts
from ngram2vec.runtime.atomic_file import AtomicFile
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import escape_control_characters, log_long_wait
from ngram2vec.runtime.resources import Resources

STALE_TIMESTAMPS = 1, 1  # Access and modification times, in seconds since the epoch.


class Outputs:
    """A set of files that are committed, in the order of opening, when the `with` block exits without an exception.

    Open the main file last, apart from its sidecar: Make uses its modification time for the whole set.
    """

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._atomic_files: dict[str, AtomicFile] = {}
        self._files: list[IO[bytes]] = []

    def __enter__(self) -> Self:
        return self

    def open(self, path: PathLike) -> IO[bytes]:
        if is_stream(path):
            name = "standard output" if path == "-" else path
            with log_long_wait(f"a reader of {name}"):
                descriptor = os.dup(1) if path in ("-", "/dev/stdout") else os.open(path, os.O_WRONLY | os.O_APPEND)
            raw: _OutputWriter = (
                _TerminalWriter(descriptor, name) if os.isatty(descriptor) else _StreamWriter(descriptor, name)
            )
        else:
            check_not_read_only(path)
            atomic_file = self._atomic_files[os.fspath(path)] = AtomicFile.open(path)
            raw = _AtomicFileWriter(atomic_file, path)
        self._files.append(io.BufferedWriter(raw))
        return self._files[-1]

    def write(self, path: PathLike, blocks: Iterable[Any]) -> int:
        """Write `blocks` to `path`, compressed if its suffix names a compression format. Return the bytes written."""
        if format_name := compression.get_suffix_format(path):
            blocks = compression.compress_blocks(blocks, format_name, self.resources)
        return self.write_round_robin([path], blocks)

    def write_round_robin(self, paths: Sequence[PathLike], blocks: Iterable[Any]) -> int:
        """Write block i, uncompressed, to `paths[i % len(paths)]`. Return the total number of bytes written."""
        files = [self.open(path) for path in paths]
        size = sum(file.write(block) for file, block in zip(itertools.cycle(files), blocks, strict=False))
        for file in files:
            file.close()  # The reader of a FIFO may wait for EOF before it opens the next one.
        return size

    def get_descriptor(self, path: PathLike) -> int:
        """Return a file descriptor for reading the content written to `path` before it is committed."""
        return self._atomic_files[os.fspath(path)].descriptor

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                for file in self._files:
                    file.close()
                for atomic_file in self._atomic_files.values():
                    atomic_file.sync()
                with interrupts.exit_lock:
                    _commit_files(list(self._atomic_files.values()))
        finally:
            for file in self._files:
                with contextlib.suppress(OSError):
                    file.close()
            for atomic_file in self._atomic_files.values():
                atomic_file.discard()


def _commit_files(atomic_files: list[AtomicFile]) -> None:
    """Rename each file to its target. Marker files let readers detect a set that SIGKILL left partially renamed."""
    for atomic_file in atomic_files:
        atomic_file.link_temporary_path()  # Operations that are likely to fail precede any change to the targets.
    markers = [Path(_get_marker_path(atomic_file.target)) for atomic_file in atomic_files]
    main_files = [atomic_file for atomic_file in atomic_files if atomic_file.target.suffix != ".json"][-1:]
    if len(atomic_files) > 1:
        for marker in markers:
            os.close(os.open(marker, os.O_CREAT | os.O_WRONLY, 0o666))
        for atomic_file in main_files:
            atomic_file.set_timestamps(STALE_TIMESTAMPS)  # Make considers the set stale until the markers are removed.
    for atomic_file in atomic_files:
        atomic_file.replace_target()
    for marker in markers:
        marker.unlink(missing_ok=True)
    for atomic_file in main_files:
        atomic_file.set_timestamps(None)


def check_writable(path: PathLike) -> None:
    check_not_read_only(path)
    AtomicFile.open(path).discard()


def check_not_read_only(path: PathLike) -> None:
    """Raise `PermissionError` if `path` is read-only. A rename checks only the directory's permissions."""
    write_bits = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
    if os.path.isfile(path) and not (os.stat(path).st_mode & write_bits and os.access(path, os.W_OK)):
        raise PermissionError(
            errno.EACCES, "Is read-only; specify another output, or make it writable", os.fspath(path)
        )


def is_stream(path: PathLike) -> bool:
    """Return whether `path` is a pipe, device or descriptor, which is written in place instead of replaced."""
    if re.match(r"-$|/dev/(stdout$|stderr$|fd/)|/proc/", os.fspath(path)):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def is_committed(path: PathLike) -> bool:
    return not os.access(_get_marker_path(os.path.realpath(path) if os.path.islink(path) else path), os.F_OK)


def check_committed(path: PathLike) -> None:
    if not is_committed(path):
        raise DataError(f"{path}: the job that was replacing this set of files was killed; rerun that job")


class _OutputWriter(io.FileIO):
    """A raw writer that adds the output's name to write errors."""

    def __init__(self, descriptor: int, name: PathLike) -> None:
        super().__init__(descriptor, "w")
        self.name = os.fspath(name)

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            error.filename = self.name
            raise


class _AtomicFileWriter(_OutputWriter):
    def __init__(self, atomic_file: AtomicFile, name: PathLike) -> None:
        super().__init__(os.dup(atomic_file.descriptor), name)
        self._atomic_file = atomic_file

    def write(self, data: Any) -> int:
        size = super().write(data)
        self._atomic_file.record_write(size)
        return size


class _StreamWriter(_OutputWriter):
    """A writer that never seeks, because the shell may have opened the underlying file in append mode."""

    def seekable(self) -> bool:
        return False


class _TerminalWriter(_StreamWriter):
    """A writer that escapes control characters, so that the terminal does not interpret those in user text."""

    def write(self, data: Any) -> int:
        escaped = escape_control_characters(bytes(data).decode(errors="surrogateescape")).encode(
            errors="surrogateescape"
        )
        while escaped:
            escaped = escaped[super().write(escaped) :]
        return len(data)


def _get_marker_path(path: PathLike) -> str:
    directory, slash, name = os.fspath(path).rpartition("/")
    return f"{directory}{slash}.{name}.unfinished"
