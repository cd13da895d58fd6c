"""Reader and writer of bootstrap replicates, `replicate<n>.npy`, whose rows align with the directory's vectors."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from ngram2vec.core.replicates import Replicates
from ngram2vec.core.vector_blocks import compute_block_elements
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats import label_checksums, npy, record, sidecars
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.report import log


def get_step_name(number: int) -> str:
    return f"replicate{number}"


def get_replicate_path(directory: PathLike, number: int) -> str:
    return os.path.join(directory, f"{get_step_name(number)}.npy")


def write_replicate(outputs: Outputs, path: str, replicate: Vectors, labels: Vocab) -> None:
    """Write one row per entry of `labels`, with zeros for the labels that `replicate` lacks."""
    ids = replicate.vocab.table.find(labels.spans)
    batch_size = max(1, compute_block_elements(outputs.resources) // replicate.vector_size)

    def gather_rows(start: int) -> Array:
        batch_ids = ids[start : start + batch_size]
        return np.where(batch_ids[:, None] >= 0, replicate.get_rows(np.maximum(batch_ids, 0)), 0)

    rows: Iterator[Array] = outputs.resources.threads.map(gather_rows, range(0, len(ids), batch_size))
    outputs.write(path, npy.encode_blocks((len(labels), replicate.vector_size), np.float32, rows))
    sidecars.write_sidecar(outputs, path, {"labels": label_checksums.compute_checksums(words=labels)})


def read_replicates(directory: PathLike, vectors: Vectors) -> Sequence[Vectors]:
    """Return the replicates that `record.json` lists for `vectors`, or () if they are outdated or missing."""
    steps = record.read_steps(directory)
    if record.BOOTSTRAP_STEP not in steps:
        return ()
    inputs = dict(steps[record.BOOTSTRAP_STEP]["inputs"])
    numbers = range(1, inputs.pop(record.BOOTSTRAP_STEP) + 1)
    paths = [get_replicate_path(directory, number) for number in numbers]
    has_same_inputs = all(steps.get(get_step_name(number), {}).get("inputs") == inputs for number in numbers)
    is_current = inputs[record.VECTORS_STEP] == record.compute_cache_key(steps[record.VECTORS_STEP])
    if not (is_current and has_same_inputs and all(map(os.path.exists, paths))):
        remedy = "train on the whole corpus with" if record.get_updates(steps) else "pass"
        log.warning(f"the replicates in {directory} are outdated or missing; {remedy} --bootstrap to rebuild them")
        return ()
    arrays = [npy.open_array(path, 2) for path in paths]
    for path, array in zip(paths, arrays, strict=True):
        label_checksums.check_array_labels(path, words=vectors.vocab)
        if len(array) != len(vectors):
            raise DataError(f"{path} does not match these vectors; pass \0--bootstrap to rebuild it")
    return Replicates(vectors.vocab, arrays, vectors.resources.account_allocated(vectors.nbytes))
