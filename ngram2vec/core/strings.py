"""Operations on `Spans`, which are arrays of byte strings, and a hash table that assigns ids to them.

The data of every `Spans` ends with at least PADDING_BYTES of padding, which kernels may read.
"""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from ngram2vec.kernels import hash_table, text
from ngram2vec.kernels.hash_table import TableArrays
from ngram2vec.kernels.splitting import PADDING_VALUE
from ngram2vec.kernels.text import PADDING_BYTES, Spans
from ngram2vec.runtime import Array

TABLE_BYTES_PER_LABEL = 112  # peak during a resize, excluding two copies of the text
TYPICAL_LABEL_BYTES = 8
# Slots per label. A lower load factor needs fewer probes, but is faster only while the slots fit in the CPU cache.
SMALL_TABLE_CAPACITY, SMALL_TABLE_SLOTS, LARGE_TABLE_SLOTS = 1 << 18, 4, 2


def pad_bytes(data: bytes) -> Array:
    return np.frombuffer(bytearray(data) + bytes(PADDING_BYTES), np.uint8)


def copy_with_padding(data: Array) -> Array:
    """Return a copy of `data` followed by the 2 * PADDING_BYTES of padding that the scanner requires."""
    copy = np.empty(len(data) + 2 * PADDING_BYTES, np.uint8)
    copy[: len(data)], copy[len(data) :] = data, PADDING_VALUE
    return copy


def allocate_spans(data: Array, count: int) -> Spans:
    """Return `count` uninitialized spans over `data`."""
    return Spans(data, np.empty(count, np.int64), np.empty(count, np.int64))


def select_spans(spans: Spans, indices: Array | slice) -> Spans:
    return Spans(spans.data, spans.starts[indices], spans.ends[indices])


def from_sizes(data: Array, sizes: Array) -> Spans:
    ends = np.cumsum(sizes, dtype=np.int64)
    return Spans(data, ends - sizes, ends)


def encode_strings(texts: Iterable[str]) -> Spans:
    return from_bytes([string.encode(errors="surrogateescape") for string in texts])


def from_bytes(encoded: Sequence[bytes]) -> Spans:
    return from_sizes(pad_bytes(b"".join(encoded)), np.fromiter(map(len, encoded), np.int64, len(encoded)))


def split_lines(data: Array) -> Spans:
    """Return the LF-terminated lines of the padded array `data`, without their terminators."""
    ends = np.flatnonzero(data[:-PADDING_BYTES] == text.LF)
    return Spans(data, np.append(0, ends + 1)[:-1], ends)


def decode_spans(spans: Spans) -> list[str]:
    """Decode `spans`, which must not contain a line feed."""
    return to_lines(spans).split("\n")[:-1]


def decode_multiline_spans(spans: Spans) -> list[str]:
    """Decode `spans` that may contain line feeds. This is slower than `decode_spans`."""
    data, ranges = spans.data.data, zip(spans.starts.tolist(), spans.ends.tolist(), strict=True)
    return [str(data[start:end], "utf-8", "replace") for start, end in ranges]


def to_lines(spans: Spans) -> str:
    return pack_spans(spans, b"\n").data[:-PADDING_BYTES].tobytes().decode()


def fold_case(string: str) -> str:
    """Return `string` lowercased and NFC-normalized, so that composed and decomposed accents compare equal."""
    return unicodedata.normalize("NFC", string.lower())


def pack_spans(spans: Spans, terminator: bytes = b"") -> Spans:
    """Copy `spans` into a contiguous buffer, with `terminator` after each string and outside its span."""
    size = int(spans.ends.sum() - spans.starts.sum()) + len(terminator) * len(spans.starts)
    packed = allocate_spans(np.empty(size + PADDING_BYTES, np.uint8), len(spans.starts))
    text.pack_spans(spans, pad_bytes(terminator), len(terminator), packed)
    return packed


def add_prefix(prefix: bytes, spans: Spans) -> Spans:
    packed = pack_spans(spans, prefix)  # the terminator of each string becomes the prefix of the next
    data = np.concatenate([np.frombuffer(prefix, np.uint8), packed.data])
    return Spans(data, packed.starts, packed.ends + len(prefix))


def add_suffix(spans: Spans, suffix: bytes) -> Spans:
    packed = pack_spans(spans, suffix)
    return packed._replace(ends=packed.ends + len(suffix))


def concatenate_spans(parts: Sequence[Spans]) -> Spans:
    data = np.concatenate([*(pack_spans(part).data[:-PADDING_BYTES] for part in parts), pad_bytes(b"")])
    return from_sizes(data, np.concatenate([np.empty(0, np.int64), *(part.ends - part.starts for part in parts)]))


def interleave_spans(parts: Sequence[Spans]) -> Spans:
    """Return the strings of the equally long `parts` in round-robin order."""
    combined = concatenate_spans(parts)
    return select_spans(combined, np.arange(len(combined.starts)).reshape(len(parts), len(parts[0].starts)).T.ravel())


def join_elementwise(*parts: Spans) -> Spans:
    """Return spans whose string i is the concatenation of string i of each of `parts`."""
    return from_sizes(
        pack_spans(interleave_spans(parts)).data, np.sum([part.ends - part.starts for part in parts], axis=0)
    )


def grow_array(array: Array, size: int) -> Array:
    """Return `array` zero-padded to at least `size` elements. If it must grow, its length at least doubles."""
    missing = size - len(array)
    return np.pad(array, (0, max(missing, len(array)))) if missing > 0 else array


def argsort_by_count(labels: Spans, counts: Array) -> Array:
    """Return the indices that sort `labels` in vocabulary order: by descending count, then by bytes."""
    order = np.arange(len(counts))
    tied, groups, depth = order.copy(), -counts, 0
    while len(tied):
        keys = np.empty(len(tied), np.int64)
        hash_table.compute_sort_keys(select_spans(labels, order[tied]), depth, keys)
        permutation = np.lexsort((keys, groups))
        order[tied], keys, groups = order[tied][permutation], keys[permutation], groups[permutation]
        is_truncated = keys % (1 << hash_table.SIZE_BITS) == hash_table.TRUNCATED_SIZE
        is_tied_with_next = np.append((keys[1:] == keys[:-1]) & (groups[1:] == groups[:-1]) & is_truncated[1:], False)
        is_tied_with_previous = np.roll(is_tied_with_next, 1)
        is_tied = is_tied_with_next | is_tied_with_previous
        tied, groups = tied[is_tied], np.cumsum(~is_tied_with_previous)[is_tied]
        depth += hash_table.KEY_BYTES
    return order


class StringTable:
    """A hash table that assigns the ids 0, 1, ... to byte strings in insertion order.

    `find` is thread-safe while no thread calls `add`.
    """

    def __init__(self, capacity: int = 1024, text_bytes: int = 0) -> None:
        self._count = 0
        self._arrays = _allocate_table(capacity, text_bytes)

    def __len__(self) -> int:
        return self._count

    @classmethod
    def from_spans(cls, labels: Spans) -> StringTable:
        new = cls(len(labels.starts), int(labels.ends.sum() - labels.starts.sum()))
        new.add(labels)
        return new

    @property
    def labels(self) -> Spans:
        offsets = self._arrays.offsets[: self._count + 1]
        return Spans(self._arrays.data, offsets[:-1], offsets[1:])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays)

    @property
    def peak_bytes(self) -> int:
        """The peak memory usage, which occurs while the capacity is doubled."""
        return TABLE_BYTES_PER_LABEL * self._count + 2 * int(self._arrays.offsets[self._count])

    def find(self, spans: Spans) -> Array:
        """Return the id of each of `spans`, or -1 if it is absent."""
        ids = np.empty(len(spans.starts), np.int32)
        self._find_or_insert(spans, ids, insert=False)
        return ids

    def add(self, spans: Spans) -> Array:
        """Insert the `spans` that are absent, and return the ids of all."""
        ids = np.empty(len(spans.starts), np.int32)
        processed = self._find_or_insert(spans, ids, insert=True)
        while processed < len(ids):
            self._grow_arrays(int(spans.ends[processed] - spans.starts[processed]))
            processed += self._find_or_insert(select_spans(spans, slice(processed, None)), ids[processed:], insert=True)
        return ids

    def clear(self) -> None:
        self._count = 0
        self._arrays.slots.fill(0)

    def compute_partitions(self, bits: int) -> Array:
        """Return for each label a partition index below `2**bits` that depends only on its bytes."""
        partitions = np.empty(self._count, np.int32)
        hash_table.assign_partitions(self._arrays.keys, bits, partitions)
        return partitions

    def _find_or_insert(self, spans: Spans, ids: Array, insert: bool) -> int:
        scratch = np.empty((hash_table.BATCH_SIZE, 3), np.int64)
        processed, self._count = hash_table.look_up_spans(self._arrays, self._count, insert, spans, ids, scratch)
        return processed

    def _grow_arrays(self, requested_bytes: int) -> None:
        old, count = self._arrays, self._count
        used_bytes = int(old.offsets[count])
        new = _allocate_table(len(old.keys) * (2 if count == len(old.keys) else 1), 2 * (used_bytes + requested_bytes))
        new.keys[:count], new.offsets[: count + 1] = old.keys[:count], old.offsets[: count + 1]
        new.data[:used_bytes] = old.data[:used_bytes]
        hash_table.rehash_keys(new, count)
        self._arrays = new


def _allocate_table(capacity: int, text_bytes: int) -> TableArrays:
    capacity = max(capacity, 1)
    min_slots = capacity * (SMALL_TABLE_SLOTS if capacity < SMALL_TABLE_CAPACITY else LARGE_TABLE_SLOTS)
    slots = np.zeros(1 << (min_slots - 1).bit_length(), np.uint32)
    data = np.empty(max(text_bytes, TYPICAL_LABEL_BYTES * capacity) + PADDING_BYTES, np.uint8)
    return TableArrays(slots, np.empty((capacity, 2), np.int64), data, np.zeros(capacity + 1, np.int64))
