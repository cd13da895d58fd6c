"""The manifest and the lock of an output directory.

The manifest lists the files that ngram2vec wrote. The pipeline chooses their names, so a user's file can have the same
name and type, and a check of the file type alone would not protect it.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ngram2vec.formats import record
from ngram2vec.formats.overwrite import has_content
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import Error, UsageError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

MANIFEST_NAME, LOCK_NAME = ".ngram2vec.files", ".ngram2vec.lock"


def find_untracked_files(directory: PathLike, names: Iterable[str]) -> list[str]:
    """Return the `names` of nonempty files that neither the manifest nor `record.json` lists."""
    tracked = _read_manifest(directory) | {
        name for step in record.read_steps(directory).values() for name in step["files"]
    }
    return [name for name in names if name not in tracked and has_content(Path(directory, name))]


def register_files(directory: PathLike, names: Iterable[str], force: bool, resources: Resources) -> None:
    """Add `names` to the manifest before the files are written, so that a killed job can resume."""
    names, steps = list(names), record.read_steps(directory)
    if (
        not force
        and (updates := record.get_updates(steps))
        and any(name in step["files"] for step in steps.values() for name in names)
    ):
        cause = f"{directory} holds a model with added text, most recently {updates[-1]['corpus']}"
        raise UsageError(f"{cause}; specify another directory, or pass \0--force to discard its updates")
    if not force and (untracked := find_untracked_files(directory, names)):
        remedy = "specify another directory, or pass \0--force to replace it"
        raise UsageError(
            f"{Path(directory, untracked[0])} exists and was not written by a run in that directory; {remedy}"
        )
    _write_manifest(directory, _read_manifest(directory).union(names), resources)


def prune_missing_files(directory: PathLike, resources: Resources) -> None:
    """Remove the manifest entries whose files do not exist."""
    _write_manifest(
        directory, {name for name in _read_manifest(directory) if Path(directory, name).exists()}, resources
    )


@contextlib.contextmanager
def lock_directory(directory: PathLike) -> Iterator[None]:
    """Lock `directory` exclusively. A lock file is used because NFS and Lustre lock directories per node."""
    path = Path(directory, LOCK_NAME)
    busy_error = Error(f"another job is working in {directory}; wait for it to finish, or specify another directory")
    with open(path, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise busy_error from None
        except OSError as error:
            log.warning(f"{directory} cannot be locked ({error.strerror}), so concurrent jobs are not excluded")
        if not (path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))):
            raise busy_error  # The previous owner unlinked this file, and another job may have locked its replacement.
        try:
            yield
        finally:
            path.unlink(missing_ok=True)  # This also releases the directory if a forked child keeps the file open.


def _read_manifest(directory: PathLike) -> set[str]:
    path = Path(directory, MANIFEST_NAME)
    return set(os.fsdecode(path.read_bytes()).splitlines()) if path.exists() else set()


def _write_manifest(directory: PathLike, names: set[str], resources: Resources) -> None:
    if not names:
        Path(directory, MANIFEST_NAME).unlink(missing_ok=True)
    elif names != _read_manifest(directory):
        with Outputs(resources) as outputs:
            outputs.write(Path(directory, MANIFEST_NAME), [os.fsencode(f"{name}\n") for name in sorted(names)])
