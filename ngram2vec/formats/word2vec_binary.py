"""Reader and writer of the word2vec binary format: a text header, then a label, a space and float32 values per row."""

import io
import itertools
import re
from collections.abc import Iterator

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.options import TextOptions
from ngram2vec.core.vector_blocks import VectorBlock
from ngram2vec.core.vectors import Vectors
from ngram2vec.formats.lines import MAX_TOKEN_BYTES, VECTORS
from ngram2vec.formats.word2vec_layout import LabelCollector, Word2vecLayout, collect_dense_vectors, format_header
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources

BLOCK_BYTES = 1 << 22
MEMORY_PER_INPUT_BYTE = 8  # Working memory for the intermediate copies of the input.


def read_binary(
    file: io.BufferedReader, layout: Word2vecLayout, name: str, options: TextOptions, resources: Resources
) -> Vectors:
    batches = _iter_row_batches(file, layout, name, options, resources)
    return collect_dense_vectors(batches, LabelCollector(name, resources), layout, lambda: name, resources)


def _iter_row_batches(
    file: io.BufferedReader, layout: Word2vecLayout, name: str, options: TextOptions, resources: Resources
) -> Iterator[tuple[Spans, Array]]:
    row_pattern = re.compile(rb"[\r\n]*([^ \t\r\n\0]+) (.{%d})" % (4 * layout.dim), re.DOTALL)
    pending, row_count = b"", 0
    while block := file.read(resources.get_task_size(MEMORY_PER_INPUT_BYTE, BLOCK_BYTES)):
        pending += block
        labels: list[str] = []
        rows: list[bytes] = []
        position = 0
        while match := row_pattern.match(pending, position):
            try:
                labels.append(match[1].decode(options.encoding, options.errors))
            except UnicodeDecodeError:
                cause = f"the label of row {row_count + len(rows) + 1:,} is not {options.encoding}"
                raise DataError(f"{name}: {cause}; {VECTORS.encoding_remedy}") from None
            rows.append(match[2])
            position = match.end()
        pending, row_count = pending[position:], row_count + len(rows)
        if len(pending) > MAX_TOKEN_BYTES + 4 * layout.dim:
            break
        yield strings.encode_strings(labels), np.frombuffer(b"".join(rows), "<f4").reshape(-1, layout.dim)
    if pending.strip():
        raise DataError(f"{name}: row {row_count + 1:,} is truncated or corrupt")


def write_binary(outputs: Outputs, path: PathLike, vectors: Vectors) -> None:
    def encode_block(block: VectorBlock) -> bytes:
        labels, rows = vectors.vocab.take(slice(block.start, block.stop)), np.ascontiguousarray(block.load(), "<f4")
        return b"".join(b"%s %s\n" % (label.encode(), row.data) for label, row in zip(labels, rows, strict=True))

    outputs.write(path, itertools.chain([format_header(vectors)], map(encode_block, vectors.blocks)))
