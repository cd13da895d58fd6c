"""Reader and writer of dense vectors in `<prefix>.npy`, with their labels in `<prefix>.vocab`."""

from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core.vectors import Vectors, build_dense_vectors
from ngram2vec.formats import file_types, label_checksums, npy, sidecars, vocab_file
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import load_array


class NpyFiles(NamedTuple):
    labels: str
    array: str

    @classmethod
    def from_path(cls, path: PathLike) -> NpyFiles:
        prefix = str(path).removesuffix(".npy")
        return cls(f"{prefix}.vocab", f"{prefix}.npy")

    def get_targets(self) -> list[OutputTarget]:
        return [OutputTarget(self.labels, file_types.LABELS), OutputTarget(self.array, file_types.NPY)]


def read_npy(path: PathLike, resources: Resources) -> Vectors:
    files = NpyFiles.from_path(path)
    matrix = npy.open_array(files.array, 2)
    vocab = vocab_file.read_labels(files.labels, len(matrix), resources)
    label_checksums.check_array_labels(files.array, words=vocab)
    return build_dense_vectors(vocab, matrix.shape[1], lambda start, stop: load_array(matrix[start:stop]), resources)


def write_npy(outputs: Outputs, path: PathLike, vectors: Vectors, **metadata: Any) -> None:
    """Write `vectors`. Each keyword in `metadata` is stored as a key of the sidecar."""
    files = NpyFiles.from_path(path)
    vocab_file.write_labels(outputs, files.labels, vectors.vocab)
    rows = (block.load() for block in vectors.blocks)
    outputs.write(files.array, npy.encode_blocks((len(vectors), vectors.vector_size), np.float32, rows))
    sidecars.write_sidecar(
        outputs, files.array, {"labels": label_checksums.compute_checksums(words=vectors.vocab), **metadata}
    )
