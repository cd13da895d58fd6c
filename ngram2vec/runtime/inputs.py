"""Opening of files and pipes as byte streams, with transparent decompression and transcoding to UTF-8."""

import codecs
import contextlib
import fcntl
import io
import itertools
import os
import re
import selectors
import stat
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from ngram2vec.runtime import PathLike, compression, report
from ngram2vec.runtime.compression import SIGNATURE_BYTES
from ngram2vec.runtime.errors import DataError, UsageError, check_choice
from ngram2vec.runtime.outputs import check_committed
from ngram2vec.runtime.report import log, log_long_wait
from ngram2vec.runtime.streams import to_stream

# This handler decodes invalid bytes as NUL, which the scanner reports with its line number.
NUL_ERROR_HANDLER = "ngram2vec-nul"
codecs.register_error(NUL_ERROR_HANDLER, lambda error: ("\0", error.end))

PIPE_BYTES = 1 << 20
BINARY_FORMATS = {
    "zip": (
        rb"PK\x03\x04",
        "a zip archive, as .xlsx and .docx files are; save it as text or CSV, or name a corpus *.zip",
    ),
    "tar": (
        rb"(?s:.{257})ustar(?:\x00| +\x00)",
        "a tar archive; as a corpus, it must be a file named *.tar, *.tar.gz or the like",
    ),
    "office": (rb"\xd0\xcf\x11\xe0\xa1\xb1", "an .xls or .doc file; save it as text or CSV"),
    "fasttext": (rb"\xba\x16\x4f\x2f", "a fastText model; give its .vec file"),
    "pickle": (rb"\x80[\x02-\x05]", "a pickle, which is never loaded; from gensim, use save_word2vec_format"),
    "npy": (rb"\x93NUMPY", "a NumPy array; as vectors, its name must end in .npy"),
    "pdf": (rb"%PDF-\d\.\d", "a PDF; extract its text, as pdftotext does"),
    "parquet": (rb"PAR1\x15", "a Parquet table; as a corpus, it needs the suffix .parquet or \0--format parquet"),
}
BINARY_SIGNATURE_PATTERN = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), pattern) for name, (pattern, _) in BINARY_FORMATS.items())
)


type WarnFunction = Callable[[str, str], None]  # Logs a message once per topic, its first argument.


class Decoding(NamedTuple):
    encoding: str
    replaces_errors: bool  # Whether invalid bytes become U+FFFD instead of raising an error.


def get_display_name(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def is_pipe(path: PathLike) -> bool:
    """Return whether `path` is a stream that can be read only once."""
    return (
        path == "-" or os.fspath(path) == "/dev/stdin" or not (os.path.isdir(path) or _is_regular_file(os.stat(path)))
    )


def get_seekable_size(path: PathLike) -> int | None:
    """Return the size in bytes of an uncompressed regular file, or None for a pipe or a compressed file."""
    if is_pipe(path):
        return None
    with open(path, "rb", buffering=0) as file:
        return None if compression.detect_format(file.read(SIGNATURE_BYTES)) else os.fstat(file.fileno()).st_size


def open_input(path: PathLike, thread_count: int = 0) -> io.BufferedReader:
    """Open `path` like `open_decompressed`, but raise `DataError` if it belongs to a partially committed output set."""
    if path != "-":
        check_committed(path)
    return open_decompressed(path, thread_count)


def open_decompressed(path: PathLike, thread_count: int = 0) -> io.BufferedReader:
    """Open `path`, detecting compression by its signature. Only an uncompressed regular file is seekable.

    If `thread_count` is nonzero, an xz file is decoded by the `xz` program, which processes blocks in parallel.
    """
    name = get_display_name(path)
    if _is_regular_file(os.stat(0 if path == "-" else path)):
        file: io.BufferedReader = io.BufferedReader(_open_raw(path))
        signature = file.peek(SIGNATURE_BYTES)
    else:
        with log_long_wait(f"a writer of {name}"):
            raw = _open_raw(path)
        blocks, signature = _iter_pipe_blocks(raw, name), b""
        while len(signature) < SIGNATURE_BYTES and (block := next(blocks, b"")):
            signature += block
        file = to_stream(itertools.chain([signature], blocks), name)
    return to_decompressed_stream(file, signature, name, thread_count)


def to_decompressed_stream(
    file: io.BufferedReader, signature: bytes, name: str, thread_count: int = 0
) -> io.BufferedReader:
    format_name = compression.detect_format(signature)
    return to_stream(compression.decompress_file(file, format_name, name, thread_count), name) if format_name else file


def _open_raw(path: PathLike) -> io.FileIO:
    return io.FileIO(0, closefd=False) if path == "-" else io.FileIO(os.fspath(path))


def _iter_pipe_blocks(pipe: io.FileIO, name: str) -> Iterator[bytes]:
    """Yield blocks from a pipe or terminal. Log once if no data arrives in `WAIT_NOTICE_SECONDS` (0 on a terminal)."""
    with pipe, selectors.PollSelector() as selector:
        with contextlib.suppress(OSError, AttributeError):  # A larger pipe buffer is only an optimization.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        selector.register(pipe, selectors.EVENT_READ)
        timeout: float | None = 0 if pipe.isatty() else report.WAIT_NOTICE_SECONDS
        while True:
            if not selector.select(timeout):
                log.info(f"waiting for input from {name}")
                timeout = None
            elif (block := pipe.read(PIPE_BYTES)) == b"":
                return
            elif block:
                yield block


def to_utf8_stream(
    file: io.BufferedReader, name: str, decoding: Decoding | None = None, warn: WarnFunction | None = None
) -> io.BufferedReader:
    """Return `file` transcoded to UTF-8 according to `decoding`. Raise `DataError` for a known binary format."""
    if match := BINARY_SIGNATURE_PATTERN.match(file.peek(1)):
        file.close()
        raise DataError(f"{name} is not text but {BINARY_FORMATS[str(match.lastgroup)][1]}")
    return _transcode_stream(file, name, *decoding, warn) if decoding else file


def parse_decoding(encoding: str, errors: str) -> Decoding | None:
    """Validate `encoding` and `errors`. Return None for strict UTF-8, which requires no transcoding."""
    check_choice("\0--errors", errors, ("strict", "replace"))
    try:
        "".encode(encoding)
    except LookupError, TypeError:
        raise UsageError(f"\0--encoding {encoding} is not a known text encoding") from None
    is_strict_utf8 = codecs.lookup(encoding).name == "utf-8" and errors == "strict"
    return None if is_strict_utf8 else Decoding(encoding, errors == "replace")


def _transcode_stream(
    file: IO[bytes], name: str, encoding: str, replaces_errors: bool, warn: WarnFunction | None
) -> io.BufferedReader:
    def iter_utf8_blocks() -> Iterator[bytes]:
        replacement_count = 0
        with io.TextIOWrapper(file, encoding, NUL_ERROR_HANDLER, newline="") as text:
            try:
                while block := text.read(1 << 18):
                    if replaces_errors:
                        replacement_count += block.count("\0")
                        block = block.replace("\0", "\ufffd")
                    yield block.encode(errors="surrogatepass")
            except UnicodeError as error:
                raise DataError(f"{name}:1: {error}; check \0--encoding") from None
        if replacement_count:
            message = f"{name}: replaced {replacement_count:,} invalid byte sequences with U+FFFD"
            if warn:
                warn(message, message)
            else:
                log.warning(message)

    return to_stream(iter_utf8_blocks(), name)


def _is_regular_file(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode)
