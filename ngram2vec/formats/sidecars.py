"""JSON sidecars, which store metadata for formats that have no field for it.

A sidecar includes a fingerprint of its data file, and applies only while that fingerprint matches.
"""

import hashlib
import json
import os
from typing import Any, NamedTuple

from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs, is_stream

FORMAT_VERSION = 1
SAMPLE_COUNT, SAMPLE_BYTES = 16, 4096


class Sidecar(NamedTuple):
    metadata: dict[str, Any]
    is_current: bool  # False if another program has modified or replaced the data file.


def get_sidecar_path(path: PathLike) -> str:
    """Return `<name>.json` for an `.npy` file and the hidden `.<name>.json` for any other.

    Thus `cp svd.*` includes the sidecars of arrays, and `cat part*` excludes those of text files.
    """
    directory, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else path)
    return os.path.join(directory, f"{name}.json" if name.endswith(".npy") else f".{name}.json")


def write_sidecar(outputs: Outputs, path: PathLike, metadata: dict[str, Any]) -> None:
    """Write the sidecar of `path`, which `outputs` must already have written. Streams get no sidecar."""
    if not is_stream(path):
        record = {"format": FORMAT_VERSION, "file": _hash_file_samples(outputs.get_descriptor(path)), **metadata}
        if "settings" in record:
            record["settings"] = dict(sorted(record["settings"].items()))
        outputs.write(get_sidecar_path(path), [json.dumps(record).encode(), b"\n"])


def read_sidecar(path: PathLike) -> Sidecar | None:
    if path == "-" or not os.path.exists(get_sidecar_path(path)) or inputs.is_pipe(path):
        return None
    try:
        with open(get_sidecar_path(path), "rb") as file:
            metadata = json.load(file)
        if metadata["format"] > FORMAT_VERSION:
            raise ValueError("it was written by a later version")
        fingerprint = metadata["file"]
    except (ValueError, LookupError, TypeError) as error:
        raise DataError(f"{get_sidecar_path(path)} cannot be read ({error}); delete it or regenerate {path}") from None
    return Sidecar(metadata, fingerprint == compute_fingerprint(path))


def read_metadata(path: PathLike) -> dict[str, Any]:
    """Return the sidecar metadata of `path`, or an empty dict if the sidecar is missing or stale."""
    sidecar = read_sidecar(path)
    return sidecar.metadata if sidecar and sidecar.is_current else {}


def read_counts_record(path: PathLike) -> dict[str, Any]:
    """Return the provenance record of pairs, triples or GloVe counts. A file without one is marked `external`."""
    return dict(read_metadata(path).get("settings", {"external": True}))


def compute_fingerprint(path: PathLike, outputs: Outputs | None = None) -> str:
    """Return the fingerprint of `path`, or of its uncommitted content in `outputs` if that is given."""
    if outputs:
        return _hash_file_samples(outputs.get_descriptor(path))
    with open(path, "rb") as file:
        return _hash_file_samples(file.fileno())


def _hash_file_samples(descriptor: int) -> str:
    """Return the size and a hash of evenly spaced samples, which a copy preserves and which need no full read."""
    size = os.fstat(descriptor).st_size
    max_offset = max(size - SAMPLE_BYTES, 0)
    samples = (
        os.pread(descriptor, SAMPLE_BYTES, max_offset * index // (SAMPLE_COUNT - 1)) for index in range(SAMPLE_COUNT)
    )
    return f"{size}-{hashlib.sha256(b''.join(samples)).hexdigest()[:32]}"
