"""Overwrite protection: checks, before a job starts, which existing files its outputs may replace."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ngram2vec.formats import file_types, sidecars
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.outputs import check_writable, is_stream

OVERWRITE_REMEDY = "specify another path, or pass \0--force to replace it"


def check_outputs(targets: Iterable[OutputTarget], sources: Iterable[PathLike] = (), force: bool = False) -> set[str]:
    """Raise if a target is unwritable, or would replace an input, another target or a file of a different type.

    `force` skips the type check. Return the existing paths that match their type but may be user files; write those
    through `iter_matching_blocks`.
    """
    targets = list(targets)
    targets += file_types.build_targets(
        file_types.SIDECAR, *(sidecars.get_sidecar_path(path) for path, type_ in targets if type_ is file_types.NPY)
    )
    _check_disjoint_paths([path for path, _ in targets], list(sources))
    files = [target for target in targets if not is_stream(target.path)]
    for path, _ in files:
        check_writable(path)
    existing = [] if force else [target for target in files if has_content(target.path)]
    for path, type_ in existing:
        if not type_.matches(read_head(path)):
            raise UsageError(f"the output {path} exists and is not {type_.description}; {OVERWRITE_REMEDY}")
    return {
        path
        for path, type_ in existing
        if not type_.is_distinctive and sidecars.read_metadata(path).get("kind") != file_types.CLEAN_TEXT_SIDECAR_KIND
    }


def iter_matching_blocks(path: PathLike, blocks: Iterable[Any]) -> Iterator[Any]:
    """Yield `blocks`, and raise UsageError unless the existing content of `path` is a prefix of their bytes."""
    mismatch_error = UsageError(f"the output {path} exists and differs from this job's text; {OVERWRITE_REMEDY}")
    with inputs.open_decompressed(path) as existing:
        for block in blocks:
            data = bytes(block)
            if not data.startswith(existing.read(len(data))):
                raise mismatch_error
            yield block
        if existing.read(1):
            raise mismatch_error


def has_content(path: PathLike) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def read_head(path: PathLike) -> bytes:
    try:
        with inputs.open_decompressed(path) as file:
            return file.read(file_types.HEAD_BYTES) or b"\0"
    except DataError:  # A corrupt compressed file must match no file type.
        return b"\0"


def _check_disjoint_paths(outputs: list[str], sources: list[PathLike]) -> None:
    if not outputs:
        return
    inputs_by_id = {
        _get_file_id(0 if path == "-" else path): path
        for source in sources
        for path in (source, *_iter_linked_paths(source, set()))
    }
    written: set[str] = set()
    for output in outputs:
        target = "-" if output == "-" else os.path.realpath(output)
        if target in written and target != os.devnull:
            raise UsageError(f"{output} is specified for two outputs; use a distinct path for each")
        written.add(target)
        for candidate in [] if is_stream(output) else [target, *map(str, Path(target).parents)]:
            if (file_id := _get_file_id(candidate)) and file_id in inputs_by_id:
                relation = "would replace" if candidate == target else "would become part of"
                raise UsageError(f"the output {output} {relation} the input {inputs_by_id[file_id]}; use another path")


def _iter_linked_paths(directory: PathLike, visited_ids: set[tuple[int, int] | None]) -> Iterator[str]:
    """Recursively yield the non-hidden symlinks and subdirectories of `directory`, which may resolve outside it."""
    if directory == "-" or not os.path.isdir(directory) or (file_id := _get_file_id(directory)) in visited_ids:
        return
    visited_ids.add(file_id)
    with os.scandir(directory) as entries:
        children = [entry for entry in entries if entry.name[0] != "." and (entry.is_symlink() or entry.is_dir())]
    for entry in children:
        yield entry.path
        yield from _iter_linked_paths(entry.path, visited_ids)


def _get_file_id(path: PathLike | int) -> tuple[int, int] | None:
    if not (os.path.isfile(path) or os.path.isdir(path)):
        return None
    status = os.stat(path)
    return status.st_dev, status.st_ino
