"""An open-addressing hash table from byte strings to consecutive ids, with counting and sort-key kernels."""

from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import load_int64, mix_bits, prefetch, shift_right
from ngram2vec.kernels.text import PADDING_BYTES, Spans, append_span
from ngram2vec.runtime import Array

ABSENT = -1
BATCH_SIZE = 128  # The number of lookups whose cache misses overlap.
MAX_INLINE_BYTES = 15  # A string up to this size is its own key, so the stored bytes are not compared.
SLOT_MASK = 2**32 - 1
MAX_CACHED_LABELS = 1 << 16  # For a larger table, keys are prefetched as well as slots.
LONG_TAG, TAG_SHIFT = 127, 56  # The top byte of a key is the size of an inline string, or LONG_TAG.
PREFETCH_KEYS = 16
KEY_BYTES, SIZE_BITS = 7, 4  # The fields of a sort key, which must fit in 63 bits.
TRUNCATED_SIZE = KEY_BYTES + 1  # The size field of a label that extends past its sort key.
FINGERPRINT_COUNT = 1 << 18
SALT, MULTIPLIER = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D


class TableArrays(NamedTuple):
    # The length is a power of two, and probing is linear. A slot is 0 if empty, or else id + 1 with hash bits above it.
    slots: Array
    keys: Array  # Two 64-bit words for each id.
    data: Array  # The concatenated strings.
    offsets: Array


@helper
def _mask_low_bytes(word: int, count: int) -> int:
    return word if count >= 8 else word & ((1 << (8 * count)) - 1)


@helper
def _compute_key(data: Array, start: int, size: int) -> tuple[int, int]:
    """Return a 128-bit key as two words: a short string's bytes and size, or a long string's hash and size."""
    if size <= MAX_INLINE_BYTES:
        high = _mask_low_bytes(load_int64(data, start + 8), max(size - 8, 0))
        return _mask_low_bytes(load_int64(data, start), size), high | (size << TAG_SHIFT)
    digest = size
    for offset in range(0, size - 8, 8):
        digest = mix_bits(digest ^ load_int64(data, start + offset), MULTIPLIER) ^ SALT
    return digest ^ load_int64(data, start + size - 8), size | (LONG_TAG << TAG_SHIFT)


@helper
def _hash_key(low: int, high: int) -> int:
    return mix_bits(mix_bits(low ^ SALT, MULTIPLIER) ^ high, MULTIPLIER)


@helper
def _has_equal_bytes(left: Array, left_start: int, right: Array, right_start: int, size: int) -> bool:
    """Compare `size` bytes of `left` and `right`, where `size` is at least 8."""
    difference = load_int64(left, left_start + size - 8) ^ load_int64(right, right_start + size - 8)
    for offset in range(0, size - 8, 8):
        difference |= load_int64(left, left_start + offset) ^ load_int64(right, right_start + offset)
    return difference == 0


@helper
def _probe_slots(slots: Array, slot: int, hash_code: int) -> int:
    """Return the first slot from `slot` that is empty or matches the high bits of `hash_code`. No key is read."""
    mask = len(slots) - 1
    while (slots[slot] != 0) & ((slots[slot] ^ hash_code) > mask):
        slot = (slot + 1) & mask
    return slot


@kernel
def look_up_spans(
    table: TableArrays, count: int, insert: bool, spans: Spans, ids: Array, scratch: Array
) -> tuple[int, int]:
    """Set ids[i] to the id of span i in `table`, which holds `count` strings, or to ABSENT.

    If `insert` is true, new strings get consecutive ids from `count`, and the kernel stops early when table.keys or
    table.data is full. `scratch` is int64 of shape (BATCH_SIZE, 3). Return the number of spans processed and the new
    string count.
    """
    slots, keys, data, offsets = table
    mask = len(slots) - 1
    is_large = count > MAX_CACHED_LABELS
    for first in range(0, len(ids), BATCH_SIZE):
        batch_size = min(BATCH_SIZE, len(ids) - first)
        for item in range(batch_size):
            start = spans.starts[first + item]
            low, high = _compute_key(spans.data, start, spans.ends[first + item] - start)
            hash_code = _hash_key(low, high) & SLOT_MASK
            scratch[item, 0], scratch[item, 1], scratch[item, 2] = low, high, hash_code
            prefetch(slots, hash_code & mask)
        if is_large:
            for item in range(batch_size):
                hash_code = scratch[item, 2]
                slot = _probe_slots(slots, hash_code & mask, hash_code)
                scratch[item, 2] = (hash_code & ~mask) | slot
                prefetch(keys, 2 * max((slots[slot] & mask) - 1, 0))
        for item in range(batch_size):
            low, high, hash_code = scratch[item, 0], scratch[item, 1], scratch[item, 2]
            index, slot = first + item, hash_code & mask
            start, size = spans.starts[index], spans.ends[index] - spans.starts[index]
            label_id = (slots[slot] & mask) - 1
            while label_id != ABSENT and not (
                (keys[label_id, 0] == low) & (keys[label_id, 1] == high)
                and (size <= MAX_INLINE_BYTES or _has_equal_bytes(data, offsets[label_id], spans.data, start, size))
            ):
                slot = _probe_slots(slots, (slot + 1) & mask, hash_code)
                label_id = (slots[slot] & mask) - 1
            if label_id == ABSENT and insert:
                if count == len(keys) or offsets[count] + size + PADDING_BYTES > len(data):
                    return index, count
                label_id, count = count, count + 1
                slots[slot] = (hash_code & ~mask) | count
                keys[label_id, 0], keys[label_id, 1] = low, high
                offsets[count] = append_span(data, offsets[label_id], spans, index)
            ids[index] = label_id
    return len(ids), count


@kernel
def rehash_keys(table: TableArrays, count: int) -> None:
    """Insert the first `count` keys of `table` into table.slots, which must be zero-initialized."""
    slots, keys, mask = table.slots, table.keys, len(table.slots) - 1
    for label_id in range(count):
        prefetch_id = min(label_id + PREFETCH_KEYS, count - 1)
        prefetch(slots, _hash_key(keys[prefetch_id, 0], keys[prefetch_id, 1]) & mask)
        hash_code = _hash_key(keys[label_id, 0], keys[label_id, 1]) & SLOT_MASK
        slot = hash_code & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = (hash_code & ~mask) | (label_id + 1)


@kernel
def assign_partitions(keys: Array, bits: int, partitions: Array) -> None:
    """Set partitions[i] to the top `bits` bits of the hash of keys[i].

    Slots are chosen by the low bits, so the keys of one partition still fill a table uniformly.
    """
    for index in range(len(partitions)):
        partitions[index] = shift_right(_hash_key(keys[index, 0], keys[index, 1]), 64 - bits)


@helper
def hash_span(spans: Spans, index: int) -> int:
    """Return a non-negative 63-bit hash of one span. Models store these hashes, so the function must not change."""
    low, high = _compute_key(spans.data, spans.starts[index], spans.ends[index] - spans.starts[index])
    return shift_right(_hash_key(low, high), 1)


@helper
def _compute_fingerprint(spans: Spans, index: int) -> int:
    """Hash the size and the first and last bytes of a non-empty span to an integer below FINGERPRINT_COUNT."""
    start, end = spans.starts[index], spans.ends[index]
    return ((end - start) & 15) << 14 | (spans.data[start] & 127) << 7 | (spans.data[end - 1] & 127)


@kernel
def prefilter_spans(queries: Spans, spans: Spans, flags: Array) -> int:
    """Move the `spans` whose fingerprint matches one of `queries` to the front, and return their count.

    False positives are possible. For a few queries this is much faster than a table lookup. `flags` must be
    FINGERPRINT_COUNT zeros.
    """
    for index in range(len(queries.starts)):
        flags[_compute_fingerprint(queries, index)] = 1
    count = 0
    for index in range(len(spans.starts)):
        is_kept = flags[_compute_fingerprint(spans, index)]
        spans.starts[count], spans.ends[count] = spans.starts[index], spans.ends[index]
        count += is_kept
    return count


@kernel
def add_at(totals: Array, ids: Array, amounts: Array) -> None:
    """Add amounts[i] to totals[ids[i]] in index order, so that floating-point rounding is reproducible."""
    for index in range(len(ids)):
        totals[ids[index]] += amounts[index]


@kernel
def count_ids(totals: Array, ids: Array) -> None:
    """Increment totals[i] for each i in `ids`."""
    for index in ids:
        totals[index] += 1


@kernel
def compute_sort_keys(labels: Spans, depth: int, keys: Array) -> None:
    """Set keys[i] to an integer that sorts label i lexicographically by its KEY_BYTES bytes from offset `depth`.

    The key is those bytes, big-endian and zero-padded, followed by min(size - depth, TRUNCATED_SIZE) in SIZE_BITS bits.
    """
    for index in range(len(keys)):
        start = labels.starts[index] + depth
        size = min(labels.ends[index] - start, TRUNCATED_SIZE)
        key = 0
        for offset in range(KEY_BYTES):
            key = (key << 8) | (labels.data[start + offset] if offset < size else 0)
        keys[index] = (key << SIZE_BITS) | size
