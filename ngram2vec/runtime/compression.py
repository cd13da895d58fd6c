"""Streaming decompression and parallel, deterministic compression in the gz, bz2, xz and zst formats."""

import contextlib
import io
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from typing import IO, Any
lazy import bz2
lazy import lzma
lazy from compression import zstd

lazy from xopen import xopen

from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

# The bz2 signature includes the first block header, because plain text can begin with "BZh".
FORMAT_SIGNATURES = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
SIGNATURE_PATTERN = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), pattern) for name, pattern in FORMAT_SIGNATURES.items())
)
SIGNATURE_BYTES = 10
DECODER_BYTES = 1 << 30  # Memory allowed per xz decoder thread, because xz blocks can be large.
# Below level 3, xopen writes gzip with ISA-L, whose output is not deterministic.
COMPRESSION_LEVELS = {"gz": 3, "bz2": 9, "xz": 1, "zst": 3}
BLOCK_BYTES = 1 << 20
MEMBER_BYTES = 1 << 21  # Constant, so that the compressed bytes depend only on the content.


def get_decoder_thread_count(resources: Resources) -> int:
    """Return the number of xz decoder threads that fit in `resources`, or 0 to decode in this process."""
    thread_count = min(resources.jobs, resources.available_bytes // DECODER_BYTES)
    return thread_count if thread_count > 1 else 0


def detect_format(signature: bytes) -> str | None:
    match = SIGNATURE_PATTERN.match(signature)
    return match.lastgroup if match else None


def get_suffix_format(path: PathLike) -> str | None:
    """Return the compression format that the suffix of `path` names, or None."""
    suffix = os.path.splitext(path)[1][1:]
    return suffix if suffix in FORMAT_SIGNATURES else None


def decompress_file(file: IO[bytes], format_name: str, name: str, thread_count: int) -> Iterator[bytes]:
    try:
        with file:
            if format_name == "xz" and thread_count and file.seekable() and shutil.which("xz"):
                with _open_xz_process(file, thread_count) as stream:
                    yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
            elif format_name in ("bz2", "xz"):
                yield from _decompress_members(file, format_name)
            else:
                with xopen(file, "rb", threads=0, format=format_name) as stream:
                    yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
    except Exception as error:  # Each codec raises its own exception types.
        raise DataError(f"{name}: the {format_name} file is truncated or corrupt ({error}); recreate it") from None


def _decompress_members(file: IO[bytes], format_name: str) -> Iterator[bytes]:
    """Yield the decompressed blocks of every member of a bz2 or xz file.

    `bz2.open` and `lzma.open` treat a corrupt member header or xz stream padding as the end of the file.
    """
    remainder = b""
    while remainder or (remainder := file.read(BLOCK_BYTES)):
        if not (remainder := remainder.lstrip(b"\0")):
            continue
        decoder = bz2.BZ2Decompressor() if format_name == "bz2" else lzma.LZMADecompressor(lzma.FORMAT_XZ)
        yield decoder.decompress(remainder, BLOCK_BYTES)
        while not decoder.eof:
            block = file.read(BLOCK_BYTES) if decoder.needs_input else b""
            if decoder.needs_input and not block:
                raise EOFError("unexpected end of file inside a member")
            yield decoder.decompress(block, BLOCK_BYTES)
        remainder = decoder.unused_data


@contextlib.contextmanager
def _open_xz_process(file: IO[bytes], thread_count: int) -> Iterator[Any]:
    """Run `xz -dc` on `file` and yield its standard output. Closing the pipe terminates the process.

    xopen would terminate it with SIGTERM, but child processes of a command inherit a signal mask that blocks SIGTERM.
    """
    os.lseek(file.fileno(), file.tell(), os.SEEK_SET)
    with subprocess.Popen(
        ["xz", "-dc", f"-T{thread_count}"], stdin=file, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        yield process.stdout
    if process.returncode:
        raise OSError(f"xz exited with status {process.returncode}")


def compress_blocks(blocks: Iterable[Any], format_name: str, resources: Resources) -> Iterator[bytes]:
    """Compress `blocks` in parallel as independent members. All four formats allow concatenated members."""
    return resources.threads.map(lambda member: _compress_member(member, format_name), _split_members(blocks))


def _split_members(blocks: Iterable[Any]) -> Iterator[bytes]:
    pending = bytearray()
    for block in blocks:
        pending += memoryview(block)
        while len(pending) > MEMBER_BYTES:
            yield bytes(pending[:MEMBER_BYTES])
            del pending[:MEMBER_BYTES]
    yield bytes(pending)


def _compress_member(data: bytes, format_name: str) -> bytes:
    if format_name == "zst":  # xopen cannot enable the zstd checksum, which is required to detect corruption.
        parameter = zstd.CompressionParameter
        return zstd.compress(
            data, options={parameter.compression_level: COMPRESSION_LEVELS["zst"], parameter.checksum_flag: 1}
        )
    member = io.BytesIO()
    with xopen(member, "wb", COMPRESSION_LEVELS[format_name], threads=0, format=format_name) as stream:
        stream.write(data)
    return member.getvalue()
