"""Reader and writer of SVD factors: `<svd>.ut.npy`, `<svd>.s.npy`, `<svd>.vt.npy` and two label files."""

import base64
import os
import re
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core.factors import Factors
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats import file_types, label_checksums, npy, sidecars, vocab_file
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.formats.vocab_file import LabelFiles
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array


def get_prefix(path: PathLike) -> str:
    return re.sub(r"\.(ut|s|vt)\.npy$", "", os.fspath(path))


class SvdFiles(NamedTuple):
    labels: LabelFiles
    ut: str
    s: str
    vt: str

    @classmethod
    def from_path(cls, path: PathLike) -> SvdFiles:
        prefix = get_prefix(path)
        return cls(LabelFiles.from_prefix(prefix), f"{prefix}.ut.npy", f"{prefix}.s.npy", f"{prefix}.vt.npy")

    @property
    def paths(self) -> list[str]:
        return [*self.labels, self.vt, self.s, self.ut]

    def get_targets(self, sources: LabelFiles | None = None) -> list[OutputTarget]:
        return self.labels.get_targets(sources) + file_types.build_targets(file_types.NPY, self.vt, self.s, self.ut)


def is_omitted_svd(prefix: str) -> bool:
    """Return whether `prefix` is `svd` in a directory that has only refined factors."""
    directory, name = os.path.split(prefix)
    has_refined = os.path.exists(os.path.join(directory, "refined.s.npy"))
    return name == "svd" and has_refined and not os.path.exists(SvdFiles.from_path(prefix).s)


def read_svd(path: PathLike, with_contexts: bool, resources: Resources) -> Factors:
    files = SvdFiles.from_path(path)
    if is_omitted_svd(prefix := get_prefix(path)):
        remedy = f"run `ppmi2svd {prefix.removesuffix('svd')}ppmi {prefix}`, or corpus2vectors with --method svd"
        raise DataError(f"{prefix} does not exist, since the default method computes no SVD; {remedy}")
    values = load_array(npy.open_array(files.s, 1)).astype(np.float64)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise DataError(f"{files.s}: a singular value is negative or not finite")

    def read_axis(axis: str, matrix_path: str, labels_path: str) -> tuple[Vocab, list[StoredArray]]:
        matrix = npy.open_array(matrix_path, 2)
        if len(matrix) != len(values):
            cause = f"{matrix_path} has {len(matrix)} dimensions and {files.s} {len(values)}"
            raise DataError(f"{cause}; they are from different runs")
        vocab = vocab_file.read_labels(labels_path, matrix.shape[1], resources)
        label_checksums.check_array_labels(matrix_path, **{axis: vocab})
        return vocab, npy.split_rows(matrix)

    words, left = read_axis("words", files.ut, files.labels.words)
    contexts, right = read_axis("contexts", files.vt, files.labels.contexts) if with_contexts else (None, [])
    metadata = sidecars.read_metadata(files.ut)
    settings, is_refined = metadata.get("settings", {}), metadata.get("refined", False)
    rotation = None
    if "rotation" in metadata:
        rotation = np.frombuffer(base64.b64decode(metadata["rotation"]), "<f4").reshape(len(values), -1)
    return Factors(words, contexts, left, values, right, None, settings, is_refined, prefix, rotation)


def write_svd(factors: Factors, path: PathLike, resources: Resources) -> None:
    if factors.contexts is None:
        raise DataError("cannot save factors that were loaded without their contexts")
    files = SvdFiles.from_path(path)
    with Outputs(resources) as outputs:
        files.labels.write(outputs, factors.words, factors.contexts)
        checksums = label_checksums.compute_checksums(contexts=factors.contexts)
        _write_singular_vectors(outputs, files.vt, factors.right_vectors, {"labels": checksums})
        outputs.write(files.s, npy.encode_blocks(factors.s.shape, np.float64, [factors.s]))
        metadata = {
            "labels": label_checksums.compute_checksums(words=factors.words),
            "settings": factors.settings,
            "refined": factors.is_refined,
        }
        if factors.rotation is not None:
            metadata["rotation"] = base64.b64encode(factors.rotation.astype("<f4").tobytes()).decode()
        _write_singular_vectors(outputs, files.ut, factors.left_vectors, metadata)


def _write_singular_vectors(outputs: Outputs, path: str, vectors: list[StoredArray], metadata: dict[str, Any]) -> None:
    outputs.write(path, npy.encode_blocks((len(vectors), len(vectors[0])), vectors[0].dtype, map(load_array, vectors)))
    sidecars.write_sidecar(outputs, path, metadata)
