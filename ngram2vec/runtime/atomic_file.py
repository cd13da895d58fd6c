"""A temporary file that atomically replaces its target.

Where `O_TMPFILE` is supported, the file has no directory entry until it is committed, so SIGKILL leaves nothing behind.
"""

import contextlib
import ctypes
import errno
import functools
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ngram2vec.runtime import PathLike, interrupts

NEW_FILE_MODE = 0o666  # The kernel applies the umask.
MAX_NAME_LENGTH = 50  # The target's name is truncated to this, so that the temporary name fits in 255 bytes.
WRITEBACK_BYTES = 1 << 23
SYNC_FILE_RANGE_WRITE = 2


@dataclass(eq=False)
class AtomicFile:
    target: Path
    temporary_path: Path
    descriptor: int
    old_mode: int | None  # Permission bits of the existing target, or None if there is no target.
    dirty_bytes: int = 0  # Bytes written since the last writeback request.

    @classmethod
    def open(cls, path: PathLike) -> AtomicFile:
        target = Path(os.path.realpath(path))
        temporary_path = target.with_name(f".{target.name[:MAX_NAME_LENGTH]}.{os.urandom(4).hex()}.draft")
        if target.is_dir():
            raise IsADirectoryError(errno.EISDIR, "Is a directory; specify a file", os.fspath(path))
        old_mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        mode = NEW_FILE_MODE if old_mode is None else old_mode  # A private target's replacement stays private.
        try:
            descriptor = os.open(target.parent, os.O_TMPFILE | os.O_RDWR, mode)
        except OSError, AttributeError:  # NFS and macOS do not support O_TMPFILE.
            try:
                descriptor = os.open(temporary_path, os.O_CREAT | os.O_EXCL | os.O_RDWR, mode)
            except OSError as error:
                raise OSError(error.errno, f"{error.strerror}; check its parent directory", os.fspath(path)) from None
        atomic_file = cls(target, temporary_path, descriptor, old_mode)
        interrupts.cleanup_callbacks.add(atomic_file._unlink_temporary_path)
        return atomic_file

    def record_write(self, size: int) -> None:
        """Count `size` written bytes, and start writeback every `WRITEBACK_BYTES` so that `sync` blocks less."""
        self.dirty_bytes += size
        if self.old_mode is not None and self.dirty_bytes >= WRITEBACK_BYTES and (flush := _load_sync_file_range()):
            flush(self.descriptor, 0, 0, SYNC_FILE_RANGE_WRITE)
            self.dirty_bytes = 0

    def sync(self) -> None:
        """Call `fsync` if the target exists, so that a power failure after the rename cannot lose both versions."""
        if self.target.exists():
            sync_descriptor(self.descriptor, self.target)

    def link_temporary_path(self) -> None:
        if not self.temporary_path.exists():
            # Passing src_dir_fd makes Python call linkat, which follows the symlink. An absolute path ignores it.
            os.link(f"/proc/self/fd/{self.descriptor}", self.temporary_path, src_dir_fd=self.descriptor)
        if self.old_mode is not None:
            with contextlib.suppress(OSError):  # Some file systems, such as CIFS, do not support chmod.
                os.chmod(self.temporary_path, self.old_mode)

    def replace_target(self) -> None:
        os.replace(self.temporary_path, self.target)

    def set_timestamps(self, times: tuple[int, int] | None) -> None:
        """Set the access and modification times to `times`, or to the current time if it is None."""
        with contextlib.suppress(OSError):  # Some file systems do not support utime.
            os.utime(self.descriptor, times)

    def discard(self) -> None:
        os.close(self.descriptor)
        self._unlink_temporary_path()
        interrupts.cleanup_callbacks.discard(self._unlink_temporary_path)

    def _unlink_temporary_path(self) -> None:
        self.temporary_path.unlink(missing_ok=True)


def sync_descriptor(descriptor: int, path: PathLike) -> None:
    """Call `fsync` on `descriptor`, unless its file system does not support that. An error names `path`."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@functools.cache
def _load_sync_file_range() -> Any:
    """Return Linux's `sync_file_range`, which starts asynchronous writeback, or None. `os` has no binding for it."""
    function = getattr(ctypes.CDLL(None), "sync_file_range", None)
    if function:
        function.argtypes = ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint
    return function
