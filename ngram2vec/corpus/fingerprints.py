"""Content hashes and hashed word counts of text. Neither needs a vocabulary or depends on the chunk boundaries."""

from collections.abc import Sequence

import numpy as np

from ngram2vec.corpus.corpus import Corpus
from ngram2vec.formats.lines import Lines
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

LINE_BYTES = 128  # peak bytes per line: its token count, hash, document, unit and group, with sorting buffers
BUCKET_BITS = 8
BUCKET_COUNT = 1 << BUCKET_BITS
MODULUS = 1 << 64
BASE = 0x9E3779B97F4A7C15  # odd, so it has an inverse modulo 2**64
BYTE_MASKS = np.array([(1 << 8 * byte_count) - 1 for byte_count in range(9)], np.uint64)


def hash_tokens(tokens: Spans) -> Array:
    """Return a 64-bit hash of each token's length and its first and last 8 bytes."""
    words = np.ndarray(len(tokens.data) - 7, "<u8", tokens.data, strides=(1,))
    lengths = tokens.ends - tokens.starts
    hashes = words[tokens.starts] & BYTE_MASKS[np.minimum(lengths, 8)]
    long_indices = np.flatnonzero(lengths > 8)
    hashes[long_indices] += (
        words[tokens.ends[long_indices] - 8] + lengths[long_indices].astype(np.uint64)
    ) * np.uint64(BASE)
    hashes *= np.uint64(BASE)
    hashes ^= hashes >> np.uint64(32)
    hashes *= np.uint64(BASE)
    return hashes


def scan_lines(corpus: Corpus, resources: Resources) -> tuple[Array, Array]:
    """Return each line's token count and the sum of `hash(token) * BASE**position` over its tokens.

    `position` counts from the start of the corpus; `hash_documents` removes that offset.
    """

    def scan_chunk(lines: Lines) -> tuple[Array, Array]:
        terms = hash_tokens(lines.tokens)
        terms *= np.cumprod(np.full(len(terms), BASE, np.uint64))
        return lines.field_counts, np.diff(np.cumulative_sum(terms, include_initial=True)[lines.line_starts])

    count_parts, sum_parts = [np.empty(0, np.int64)], [np.empty(0, np.uint64)]
    open_count, open_sum, position, line_count = 0, np.zeros(1, np.uint64), 0, 0
    for counts, sums in corpus.scan_chunks(scan_chunk, resources):
        sums *= np.uint64(pow(BASE, position, MODULUS))
        position += int(counts.sum())
        counts[0] += open_count  # the last line of a chunk continues in the next
        sums[:1] += open_sum
        count_parts.append(counts[:-1])
        sum_parts.append(sums[:-1])
        open_count, open_sum, line_count = int(counts[-1]), sums[-1:], line_count + len(counts) - 1
        resources.check_memory(LINE_BYTES * line_count, f"the first {line_count:,} lines")
    return np.concatenate(count_parts), np.concatenate(sum_parts)


def hash_documents(line_sums: Array, first_lines: Array, token_counts: Array) -> Array:
    """Return a hash of each document's token sequence, from the sums of `scan_lines` and the documents' lengths."""
    offsets = (np.cumsum(token_counts) - token_counts).astype(np.uint64)
    hashes: Array = np.add.reduceat(line_sums, first_lines) * np.uint64(pow(BASE, -1, MODULUS)) ** offsets
    return hashes


def count_buckets(corpus: Corpus, line_rows: Sequence[Array], resources: Resources) -> list[Array]:
    """Return a matrix of hashed word counts for each array of `line_rows`, in one pass over `corpus`.

    An array gives each line's row, or -1 to skip the line. It has one more entry than the corpus has lines.
    """

    def scan_chunk(lines: Lines) -> tuple[Array, Array]:
        return lines.field_counts, (hash_tokens(lines.tokens) >> np.uint64(64 - BUCKET_BITS)).astype(np.int32)

    matrices = [np.zeros((rows.max() + 2, BUCKET_COUNT), np.int64) for rows in line_rows]  # row -1 is discarded
    first_line = 0
    for token_counts, buckets in corpus.scan_chunks(scan_chunk, resources):
        for matrix, rows in zip(matrices, line_rows, strict=True):
            offsets = np.repeat(rows[first_line : first_line + len(token_counts)] * BUCKET_COUNT, token_counts)
            np.add.at(matrix.reshape(-1), offsets + buckets, 1)
        first_line += len(token_counts) - 1
    return [matrix[:-1] for matrix in matrices]
