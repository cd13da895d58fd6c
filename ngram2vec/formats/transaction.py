"""Atomic replacement of several files of a directory, by a redo log.

The new files are written to a hidden subdirectory. Renaming that subdirectory commits them, and they are then moved
over the old files. If the writer is killed after the commit, the next reader of `record.json` moves the remainder.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ngram2vec.runtime import PathLike
from ngram2vec.runtime.atomic_file import sync_descriptor
from ngram2vec.runtime.errors import DataError

STAGING_NAME, COMMITTED_NAME = ".ngram2vec.staging", ".ngram2vec.committed"


@contextlib.contextmanager
def open_transaction(directory: Path) -> Iterator[Path]:
    """Yield a directory whose files replace those of `directory` if the block succeeds. The caller holds the lock."""
    staging = directory / STAGING_NAME
    shutil.rmtree(staging, ignore_errors=True)  # left by a job that was killed before its commit
    staging.mkdir()
    try:
        _copy_mode(directory, staging)
        yield staging
        for path in staging.iterdir():
            _copy_mode(directory / path.name, path)
            _sync_path(path)
        _sync_path(staging)
        staging.rename(directory / COMMITTED_NAME)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _sync_path(directory)
    apply_committed_files(directory)


def apply_committed_files(directory: PathLike) -> None:
    """Finish a committed transaction, if there is one. It is idempotent, and concurrent calls need no lock."""
    committed = Path(directory, COMMITTED_NAME)
    try:
        for name in sorted(os.listdir(committed)):
            with contextlib.suppress(FileNotFoundError):
                os.replace(committed / name, Path(directory, name))
        committed.rmdir()
    except FileNotFoundError, NotADirectoryError:
        return
    except OSError as error:
        if os.path.exists(committed):
            remedy = f"run `ngram2vec info {directory}` with write access to finish it"
            raise DataError(f"{directory} has an interrupted update ({error.strerror}); {remedy}") from None


def _copy_mode(source: Path, target: Path) -> None:
    with contextlib.suppress(OSError):  # `source` may not exist, and some file systems do not support chmod.
        shutil.copymode(source, target)


def _sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_descriptor(descriptor, path)
    finally:
        os.close(descriptor)
