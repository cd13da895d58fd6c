"""The on-disk cache of compiled kernels.

An entry is loaded only if its sources, toolchain and target CPU match, and only its owner (this user or root) can write
it. An entry file holds a SHA-256 checksum, a line of imported symbols, and the object file.
"""

import contextlib
import functools
import hashlib
import importlib.util
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ngram2vec.jit import linker
from ngram2vec.jit.linker import ObjectCode

SOURCE_DIRECTORIES = Path(__file__).parent, Path(__file__).parents[1] / "kernels"
KEY_DIGITS = 24
CHECKSUM_BYTES = hashlib.sha256().digest_size
DIRECTORY_MODE, ENTRY_MODE = 0o755, 0o644
ROOT_UID = 0


def _read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:  # Interactive code has no source file.
        return b""


def _read_kernel_sources() -> dict[str, bytes]:
    return {
        os.fspath(path): _read_source(path)
        for directory in SOURCE_DIRECTORIES
        for path in sorted(directory.glob("*.py"))
    }


# Read before any kernel module is imported, so these sources are never newer than the code that runs.
_initial_sources = _read_kernel_sources()
_imported_sources: dict[str, bytes] = {}


def record_source(function: Callable[..., Any]) -> None:
    """Record the source of the module of `function`. Call this at import time: an upgrade may replace the file."""
    path = function.__code__.co_filename
    if path not in _imported_sources:
        _imported_sources[path] = _read_source(Path(path))


def compute_key(function: Callable[..., Any], type_key: object) -> str | None:
    """Return the cache key, or None if an imported source is unreadable or may differ from the code that runs."""
    if any(not source or source != _initial_sources.get(path, source) for path, source in _imported_sources.items()):
        return None
    digest = hashlib.sha256(f"{_get_build_id()} {function.__module__} {function.__qualname__} {type_key}".encode())
    digest.update(_imported_sources[function.__code__.co_filename])
    return f"{function.__name__}-{digest.hexdigest()[:KEY_DIGITS]}"


def load_code(key: str | None) -> ObjectCode | None:
    """Return the cached code for `key`, or None if the entry is missing, untrusted or corrupt."""
    if not key or not (directory := find_trusted_directory()):
        return None
    with contextlib.suppress(OSError), open(directory / f"{key}.o", "rb") as file:
        checksum, content = file.read(CHECKSUM_BYTES), file.read()
        if _is_trusted(os.fstat(file.fileno())) and checksum == _compute_checksum(key, content):
            imports, _, object_file = content.partition(b"\n")
            return ObjectCode(imports.decode().split(), object_file)
    return None


def save_code(key: str | None, code: ObjectCode) -> None:
    """Store `code` atomically under `key`, unless the kernel sources have changed since this module was imported."""
    if not key or not (directory := find_trusted_directory()) or _read_kernel_sources() != _initial_sources:
        return
    content = " ".join(code.imports).encode() + b"\n" + code.object_file
    temporary_path = directory / f"{key}.{os.urandom(4).hex()}"
    with contextlib.suppress(OSError):  # A failed write only costs a recompilation.
        try:
            with open(temporary_path, "xb", opener=functools.partial(os.open, mode=ENTRY_MODE)) as file:
                file.write(_compute_checksum(key, content) + content)
            temporary_path.replace(directory / f"{key}.o")
        finally:
            temporary_path.unlink(missing_ok=True)


@functools.cache
def find_trusted_directory() -> Path | None:
    """Return the first cache directory that other users cannot write, creating it if necessary, or None.

    The candidates are $NGRAM2VEC_CACHE and then the default directory, each followed by its `user-UID` subdirectory.
    """
    configured, default = os.environ.get("NGRAM2VEC_CACHE"), _get_default_directory()
    roots = [*([Path(configured)] if configured else []), *([default] if default else [])]
    for directory in (path for root in roots for path in (root, root / f"user-{os.geteuid()}")):
        with contextlib.suppress(OSError):
            directory.mkdir(DIRECTORY_MODE, parents=True, exist_ok=True)
            if _is_trusted(directory.stat()):
                return directory.resolve()
    return None


def _get_default_directory() -> Path | None:
    # Without a home directory, ~ is not expanded.
    roots = os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")
    return next((Path(root, "ngram2vec") for root in roots if os.path.isabs(root)), None)


def _is_trusted(status: os.stat_result) -> bool:
    return status.st_uid in (os.geteuid(), ROOT_UID) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


@functools.cache
def _get_build_id() -> str:
    """Identify the sources, toolchain and CPU that all kernels depend on, so versions and hosts can share a cache."""
    sources = hashlib.sha256(b"".join(_initial_sources.values()) + _read_numba_version()).hexdigest()
    toolchain = llvmlite.__version__, llvm.llvm_version_info, llvm.get_process_triple()
    return f"{sources} {toolchain} {linker.get_target_cpu()} {linker.is_bounds_check_enabled()}"


def _read_numba_version() -> bytes:
    """Return the content of Numba's version file. Importing Numba or importlib.metadata would be too slow."""
    spec = importlib.util.find_spec("numba")
    if not spec or not spec.origin:
        return b""
    return _read_source(Path(spec.origin).with_name("_version.py")) or str(os.stat(spec.origin).st_mtime_ns).encode()


def _compute_checksum(key: str, content: bytes) -> bytes:
    """Hash `key` together with `content`, so that a renamed entry fails validation."""
    return hashlib.sha256(key.encode() + content).digest()
