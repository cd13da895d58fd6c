"""Output files of a trainer: `<prefix>.words` and `<prefix>.contexts` as word2vec text, each with an `.npy` copy."""

import os
from typing import NamedTuple

from ngram2vec.core.vectors import Vectors
from ngram2vec.formats import file_types, npy_vectors, sidecars, word2vec_text
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.formats.npy_vectors import NpyFiles
from ngram2vec.formats.vocab_file import LabelFiles
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.outputs import Outputs


class TrainedFiles(NamedTuple):
    labels: LabelFiles
    words: str
    contexts: str
    checkpoint: str  # This file exists only until training completes.

    @classmethod
    def from_prefix(cls, prefix: PathLike) -> TrainedFiles:
        return cls(LabelFiles.from_prefix(prefix), f"{prefix}.words", f"{prefix}.contexts", f"{prefix}.checkpoint.npz")

    @property
    def paths(self) -> list[str]:
        return [
            path for text_path in (self.contexts, self.words) for path in (*NpyFiles.from_path(text_path), text_path)
        ]

    def get_targets(self, sources: LabelFiles | None = None) -> list[OutputTarget]:
        return [
            *self.labels.get_targets(sources),
            *file_types.build_targets(
                file_types.NPY, NpyFiles.from_path(self.words).array, NpyFiles.from_path(self.contexts).array
            ),
            *file_types.build_targets(file_types.WORD2VEC, self.words, self.contexts),
            OutputTarget(self.checkpoint, file_types.CHECKPOINT),
        ]

    def write(self, outputs: Outputs, words: Vectors, contexts: Vectors) -> None:
        for text_path, vectors in ((self.contexts, contexts), (self.words, words)):
            word2vec_text.write_text(outputs, text_path, vectors)
            npy_vectors.write_npy(outputs, text_path, vectors, text=sidecars.compute_fingerprint(text_path, outputs))


def select_fastest_copy(text_path: str) -> str:
    """Return the `.npy` copy if `text_path` is missing or matches the copy's sidecar, and otherwise `text_path`.

    The fingerprints are compared because another program may have replaced either file.
    """
    npy_path = NpyFiles.from_path(text_path).array
    if not os.path.exists(npy_path):
        return text_path
    if not os.path.exists(text_path):
        return npy_path
    return (
        npy_path
        if sidecars.read_metadata(npy_path).get("text") == sidecars.compute_fingerprint(text_path)
        else text_path
    )
