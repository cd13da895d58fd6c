"""Reader and writer of `<ppmi>.npz` and its two label files.

A matrix without metadata is assumed to contain ratios, as the original ngram2vec wrote them.
"""

import os
from collections.abc import Callable
from typing import NamedTuple

from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.formats import csr_file, file_types, label_checksums, vocab_file
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.formats.vocab_file import LabelFiles
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources


def get_prefix(path: PathLike) -> str:
    return os.fspath(path).removesuffix(".npz")


class PpmiFiles(NamedTuple):
    labels: LabelFiles
    matrix: str

    @classmethod
    def from_path(cls, path: PathLike) -> PpmiFiles:
        return cls(LabelFiles.from_prefix(get_prefix(path)), f"{get_prefix(path)}.npz")

    @property
    def paths(self) -> list[str]:
        return [*self.labels, self.matrix]

    def get_targets(self, sources: LabelFiles | None = None) -> list[OutputTarget]:
        return [*self.labels.get_targets(sources), OutputTarget(self.matrix, file_types.WEIGHTED)]


def read_ppmi(
    path: PathLike,
    resources: Resources,
    is_weights: bool = False,
    reserve: Callable[[tuple[int, int], int, int, Resources], Resources] | None = None,
) -> LabelledMatrix:
    """Read the matrix and its labels. If `is_weights`, a matrix without metadata contains weights, not ratios.

    `reserve(shape, nnz, label_bytes, resources)` is called before any entry is read, and returns the remaining
    resources.
    """
    label_files, matrix_path = PpmiFiles.from_path(path)
    shape, nnz, holds, settings, checksums = csr_file.read_metadata(matrix_path)
    if holds == "counts":
        raise DataError(f"{matrix_path} holds counts; run counts2ppmi on it first")
    holds = holds or ("weights" if is_weights else "ratios")
    words = vocab_file.read_labels(label_files.words, shape[0], resources)
    contexts = vocab_file.read_labels(
        label_files.contexts, shape[1], resources.reserve(words.nbytes, "the vocabularies")
    )
    if checksums:
        label_checksums.check_labels(checksums, matrix_path, words=words, contexts=contexts)
    label_bytes = words.nbytes + contexts.nbytes
    remaining = (
        reserve(shape, nnz, label_bytes, resources) if reserve else resources.reserve(label_bytes, "the vocabularies")
    )
    backend = remaining.backend
    blocks = backend.call(csr_file.read_blocks, backend.resolve_path(matrix_path), shape, holds == "weights")
    return LabelledMatrix(words, contexts, blocks, holds, settings, matrix_path)


def write_ppmi(matrix: LabelledMatrix, path: PathLike, resources: Resources) -> None:
    resources.backend.call(_write_ppmi_locally, matrix, resources.backend.resolve_path(path))


def _write_ppmi_locally(matrix: LabelledMatrix, path: PathLike, resources: Resources) -> None:
    files = PpmiFiles.from_path(path)
    with Outputs(resources) as outputs:
        files.labels.write(outputs, matrix.words, matrix.contexts)
        csr_file.write_csr(outputs, files.matrix, matrix)
