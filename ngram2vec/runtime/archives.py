"""Streaming access to the members of zip and tar archives. No member is written to disk."""

import contextlib
import functools
import io
import os
import re
import stat
import threading
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, cast
lazy import tarfile
lazy import zipfile

from ngram2vec.runtime import inputs, streams
from ngram2vec.runtime.compression import BLOCK_BYTES, FORMAT_SIGNATURES
from ngram2vec.runtime.errors import DataError

ARCHIVE_NAME = re.compile(rf"\.(zip|tgz|tbz2?|txz|tar(\.({'|'.join(FORMAT_SIGNATURES)}))?)\Z", re.IGNORECASE)
# Prose compresses by a factor of 3 to 5, and annotated XML by up to 50.
MAX_EXPANSION_FACTOR, MIN_EXPANSION_LIMIT_BYTES = 200, 1 << 26
MIN_RETAINED_STREAMS = 3  # with this many idle tar streams, a new stream replaces one of them
MAX_TAR_HEADER_BYTES = 1 << 20  # tarfile loads an extended header into memory


class ArchiveMember(NamedTuple):
    archive: Archive
    name: str
    size: int
    position: int  # the index of a zip member, or the byte offset of a tar member's data
    is_regular: bool

    def open(self, name: str) -> io.BufferedReader:
        """Open the member as a decompressed stream, which messages call `name`."""
        file = streams.to_stream(self.archive.iter_member_blocks(self), name)
        return inputs.to_decompressed_stream(file, file.peek(1), name)


def is_archive(path: str) -> bool:
    return bool(ARCHIVE_NAME.search(path))


def list_members(path: str) -> list[ArchiveMember]:
    """Return all members but directories. Raise `DataError` if the archive is corrupt or expands too much."""
    archive = (ZipArchive if path.lower().endswith(".zip") else TarArchive)(os.path.abspath(path), path)
    return archive.list_members()


class Archive:
    """An archive that threads can read concurrently. A pickled copy has no open files."""

    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.name)

    def list_members(self) -> list[ArchiveMember]:
        raise NotImplementedError

    def iter_member_blocks(self, member: ArchiveMember) -> Iterator[bytes]:
        raise NotImplementedError

    @functools.cached_property
    def _max_expanded_bytes(self) -> int:
        return max(MIN_EXPANSION_LIMIT_BYTES, MAX_EXPANSION_FACTOR * os.path.getsize(self.path))

    def _check_expansion(self, size: int) -> None:
        if size > self._max_expanded_bytes:
            cause = f"it expands to over {MAX_EXPANSION_FACTOR} times its size"
            raise DataError(f"{self.name}: {cause}; if you trust it, extract it and give the directory")

    @contextlib.contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except DataError, MemoryError:
            raise
        except Exception as error:  # Each codec raises its own exception types.
            raise DataError(f"{self.name}: the archive is truncated, corrupt or encrypted ({error})") from None


class ZipArchive(Archive):
    """Members are listed in the order of a directory. zipfile never returns more than a member's declared size."""

    _opened: tuple[int, zipfile.ZipFile] | None = None

    def list_members(self) -> list[ArchiveMember]:
        with self._convert_errors():
            entries = self._get_zip_file().infolist()
        self._check_expansion(sum(entry.file_size for entry in entries))
        members = [
            ArchiveMember(self, entry.filename, entry.file_size, index, not stat.S_ISLNK(entry.external_attr >> 16))
            for index, entry in enumerate(entries)
            if not entry.is_dir()
        ]
        return sorted(members, key=lambda member: member.name.split("/"))

    def iter_member_blocks(self, member: ArchiveMember) -> Iterator[bytes]:
        with self._convert_errors():
            zip_file = self._get_zip_file()
            with zip_file.open(zip_file.infolist()[member.position]) as file:
                yield from iter(lambda: file.read(BLOCK_BYTES), b"")

    def _get_zip_file(self) -> zipfile.ZipFile:
        with self._lock:
            if not self._opened or self._opened[0] != os.getpid():  # a forked child shares its parent's file offset
                self._opened = os.getpid(), zipfile.ZipFile(self.path)
            return self._opened[1]


class TarStream:
    """The decompressed bytes of a tar file, which can only be read forward."""

    def __init__(self, path: str) -> None:
        self._file, self._offset = inputs.open_decompressed(path), 0
        self.process_id = os.getpid()

    def tell(self) -> int:
        return self._offset

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self._offset += len(data)
        return data

    def seek(self, offset: int) -> None:
        if self._file.seekable():
            self._offset = self._file.seek(offset)
        while self._offset < offset and self.read(min(offset - self._offset, BLOCK_BYTES)):
            pass


class TarHeaderStream(TarStream):
    """A stream for tarfile that limits the size of each header, and retains the last block that was read."""

    header_offset, last_block = 0, b""

    def read(self, size: int) -> bytes:
        if self.tell() + size > self.header_offset + MAX_TAR_HEADER_BYTES:
            raise ValueError(f"a header exceeds {MAX_TAR_HEADER_BYTES:,} bytes")
        self.last_block = super().read(size)
        return self.last_block


class TarArchive(Archive):
    """Members are listed in stored order, so that a pass decompresses the archive once per concurrent reader."""

    def __init__(self, path: str, name: str) -> None:
        super().__init__(path, name)
        self._idle_streams: list[TarStream] = []

    def list_members(self) -> list[ArchiveMember]:
        members, stream = [], TarHeaderStream(self.path)
        with self._convert_errors(), tarfile.TarFile(fileobj=cast(IO[bytes], stream), stream=True) as tar_file:
            while entry := tar_file.next():
                stream.header_offset = tar_file.offset
                self._check_expansion(tar_file.offset)
                if not entry.isdir():
                    is_regular = entry.isreg() and not entry.issparse()
                    members.append(ArchiveMember(self, entry.name, entry.size, entry.offset_data, is_regular))
            # tarfile takes a missing or invalid header for the end, and ignores a concatenated archive.
            if len(stream.last_block) < tarfile.BLOCKSIZE:
                raise EOFError("no end marker")
            while stream.last_block:
                if stream.last_block.strip(b"\0"):
                    raise ValueError(f"unexpected data after byte {tar_file.offset:,}")
                self._check_expansion(stream.tell())
                stream.header_offset = stream.tell()
                stream.read(BLOCK_BYTES)
        return members

    def iter_member_blocks(self, member: ArchiveMember) -> Iterator[bytes]:
        stream, stop = self._acquire_stream(member.position), member.position + member.size
        stream.seek(member.position)
        try:
            while stream.tell() < stop:
                if not (block := stream.read(min(stop - stream.tell(), BLOCK_BYTES))):
                    raise DataError(f"{self.name} was truncated while it was being read")
                yield block
        finally:
            self._idle_streams.append(stream)  # without the lock, because garbage collection can run this at any time

    def _acquire_stream(self, offset: int) -> TarStream:
        """Return the idle stream that is nearest before `offset`, or else a new one.

        Threads request members slightly out of order, so lagging streams are retained for the late requests.
        """
        with self._lock:
            usable = [each for each in self._idle_streams if each.tell() <= offset and each.process_id == os.getpid()]
            if not usable:
                if len(self._idle_streams) >= MIN_RETAINED_STREAMS:
                    self._idle_streams.remove(max(self._idle_streams, key=TarStream.tell))
                return TarStream(self.path)
            self._idle_streams.remove(stream := max(usable, key=TarStream.tell))
            return stream
