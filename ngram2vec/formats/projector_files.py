"""Writer of the two TSV files of TensorFlow's Embedding Projector: the vectors and their labels."""

from typing import NamedTuple

from ngram2vec.core.vectors import Vectors
from ngram2vec.formats import file_types, word2vec_text
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.outputs import Outputs


class ProjectorFiles(NamedTuple):
    metadata: str
    tensor: str

    @classmethod
    def from_prefix(cls, prefix: PathLike) -> ProjectorFiles:
        return cls(f"{prefix}.metadata.tsv", f"{prefix}.tensor.tsv")

    def get_targets(self) -> list[OutputTarget]:
        return [OutputTarget(self.metadata, file_types.LABELS), OutputTarget(self.tensor, file_types.TENSOR)]


def write_projector(outputs: Outputs, prefix: PathLike, vectors: Vectors) -> None:
    files = ProjectorFiles.from_prefix(prefix)
    labels = ("".join(map(_format_label_line, chunk)).encode() for _, chunk in vectors.vocab.iter_chunks())
    outputs.write(files.metadata, labels)
    empty_labels = vectors.vocab.spans._replace(ends=vectors.vocab.spans.starts)
    blocks = word2vec_text.format_lines(vectors, empty_labels, outputs.resources)
    outputs.write(files.tensor, (block[1:].tobytes().replace(b"\n ", b"\n").replace(b" ", b"\t") for block in blocks))


def _format_label_line(label: str) -> str:
    """Escape a blank `label`, because the projector skips blank lines and would mislabel all later vectors."""
    return f"{label}\n" if label.replace("\ufeff", "").strip() else f"{label!a}\n"
