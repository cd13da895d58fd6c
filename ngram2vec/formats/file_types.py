"""Output file types, each with a predicate that recognizes it from `head`, the first HEAD_BYTES of a file."""

import os
import re
import struct
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from ngram2vec.runtime import PathLike

HEAD_BYTES, HEAD_LINES = 1 << 16, 300
UNSIGNED_NUMBER = rb"[0-9.]+(?:[eE][-+]?[0-9]+)?"
SIGNED_NUMBER = rb"-?" + UNSIGNED_NUMBER
COOCCUR_RECORD = struct.Struct("<iid")
MAX_COOCCUR_ID = 1 << 28  # Four ASCII letters read as an int32 exceed this value.
# Sidecars store this value under the key "kind". It is part of the file format and must not change.
CLEAN_TEXT_SIDECAR_KIND = "the output of clean_corpus"


class FileType(NamedTuple):
    description: str
    matches: Callable[[bytes], bool]
    is_distinctive: bool = True  # False if unrelated user files can also match.


class OutputTarget(NamedTuple):
    """The path and type of a file that a job will write."""

    path: str
    file_type: FileType


def build_targets(file_type: FileType, *paths: PathLike) -> list[OutputTarget]:
    return [OutputTarget(os.fspath(path), file_type) for path in paths]


def combine_types(description: str, *types: FileType) -> FileType:
    return FileType(description, lambda head: any(file_type.matches(head) for file_type in types))


def _split_lines(head: bytes) -> list[bytes]:
    """Return up to HEAD_LINES nonblank lines with whitespace collapsed, dropping a last line that may be truncated."""
    lines = head.removeprefix(b"\xef\xbb\xbf").splitlines()
    if len(head) >= HEAD_BYTES:
        lines = lines[:-1] or [lines[0].rpartition(b" ")[0]]
    return [b" ".join(line.split()) for line in lines[:HEAD_LINES] if line.strip()]


def _build_line_matcher(pattern: bytes) -> Callable[[bytes], bool]:
    def match_all_lines(head: bytes) -> bool:
        lines = _split_lines(head)
        return bool(lines) and b"\0" not in head and all(re.fullmatch(pattern, line) for line in lines)

    return match_all_lines


def _is_vocabulary(head: bytes) -> bool:
    words = [line.partition(b" ")[0] for line in _split_lines(head)]
    return _build_line_matcher(rb"\S+ " + UNSIGNED_NUMBER)(head) and len(set(words)) == len(words)


def _is_ranked_vocabulary(head: bytes) -> bool:
    """Return whether the counts are non-increasing, which distinguishes a vocabulary from id pairs or 1-D vectors."""
    rows = [line.split() for line in _split_lines(head)]
    if len(rows) < 3 or not _is_vocabulary(head) or all(word.isdigit() for word, _ in rows):
        return False
    try:
        return all(float(first[1]) >= float(second[1]) for first, second in pairwise(rows))
    except ValueError:
        return False


def _is_pairs(head: bytes) -> bool:
    return _build_line_matcher(rb"\S+ \S+")(head) and not _is_ranked_vocabulary(head)


def _is_word2vec(head: bytes) -> bool:
    header = re.match(rb"\d+ (\d{1,9})\r?\n", head)
    if not header:
        return False
    dim, body = int(header[1]), head[header.end() :]
    first_line, is_complete, _ = body.partition(b"\n")
    numbers = first_line.split()[1 : None if is_complete else -1]
    if all(re.fullmatch(rb"\d+:" + SIGNED_NUMBER, number) for number in numbers) and re.search(rb" \d+:", body):
        return True
    if all(re.fullmatch(SIGNED_NUMBER, number) for number in numbers) and (len(numbers) == dim or not is_complete):
        return True
    first_vector = body.partition(b" ")[2][: 4 * dim]
    return not first_vector.decode(errors="surrogateescape").replace("\n", "").isprintable()


def _is_headerless(head: bytes) -> bool:
    is_numeric = _build_line_matcher(rb"\S+(?: " + SIGNED_NUMBER + rb")+")(head)
    is_rectangular = len({line.count(b" ") for line in _split_lines(head)}) == 1
    return is_numeric and is_rectangular and not _is_ranked_vocabulary(head) and not TEXT_COUNTS.matches(head)


def _is_cooccur(head: bytes) -> bool:
    if len(head) % COOCCUR_RECORD.size:
        return False
    ids = [index for word, context, _ in COOCCUR_RECORD.iter_unpack(head) for index in (word, context)]
    return 0 < min(ids) <= max(ids) < MAX_COOCCUR_ID


def _has_first_member(head: bytes, *members: bytes) -> bool:
    name_offset = 30  # The offset of the file name in a ZIP local header.
    return head.startswith(b"PK\3\4") and head[name_offset:].startswith(members)


def _is_counts_npz(head: bytes) -> bool:
    return _has_first_member(head, b"format.npy") and b'"holds": "counts"' in head


def _is_weighted_npz(head: bytes) -> bool:
    members = b"format.npy", b"data.npy", b"indices.npy", b"indptr.npy", b"shape.npy"
    return _has_first_member(head, *members) and not _is_counts_npz(head)


def _is_clean_text(head: bytes) -> bool:
    text = head.decode(errors="ignore")
    return text == text.lower() and not re.search(r"[\0\t\r]|  ", text)


def _is_plot(head: bytes) -> bool:
    return head.startswith((b"\x89PNG", b"<?xml")) and b"matplotlib.org" in head


VOCABULARY = FileType("a vocabulary", _is_vocabulary)
LABELS = combine_types("a vocabulary", VOCABULARY, FileType("a label list", _build_line_matcher(rb"\S+")))
PAIRS = FileType("a pairs file", _is_pairs)
TEXT_COUNTS = FileType("text counts", _build_line_matcher(rb"\d+ \d+ " + UNSIGNED_NUMBER))
COUNTS = combine_types("a counts file", TEXT_COUNTS, FileType("binary counts", _is_counts_npz))
TRIPLES = FileType("triples", _build_line_matcher(rb"\S+ \S+ " + SIGNED_NUMBER))
HYPERWORDS = FileType("hyperwords counts", _build_line_matcher(UNSIGNED_NUMBER + rb" \S+ \S+"))
COOCCUR = FileType("GloVe counts", _is_cooccur)
WEIGHTED = FileType("a weighted matrix", _is_weighted_npz)
NPY = FileType("a NumPy array", lambda head: head.startswith(b"\x93NUMPY"))
WORD2VEC = FileType("a word2vec file", _is_word2vec)
HEADERLESS = FileType("vectors without a header", _is_headerless)
TENSOR = FileType("rows of numbers", _build_line_matcher(SIGNED_NUMBER + rb"(?: " + SIGNED_NUMBER + rb")*"))
RARE_PAIRS = FileType("the pairs of rare words", lambda head: _has_first_member(head, b"hashes.npy"))
CHECKPOINT = FileType("a checkpoint", lambda head: _has_first_member(head, b"fingerprint.npy"))
SIDECAR = FileType("a sidecar file", lambda head: head.startswith(b'{"format": '))
RECORD = FileType("a pipeline record", lambda head: bool(re.match(rb'\s*\{\s*"format":', head)))
SWEEP_TABLE = FileType("a sweep table", lambda head: b":seen\t" in head.partition(b"\n")[0])
EXPLORER = FileType("an explorer", lambda head: b'<meta name="generator" content="ngram2vec">' in head)
PLOT = FileType("a plot", _is_plot)
CLEAN_TEXT = FileType("the output of clean_corpus", _is_clean_text, is_distinctive=False)
PHRASES = FileType("a table of phrases", lambda head: head.startswith(b"phrase\tcount\tscore\n"))
