"""Training checkpoints: an npz archive of the arrays, the loss per epoch and a fingerprint of the data and options."""

import os

from ngram2vec.formats import npz
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

READ_BATCH_SIZE = 1 << 20


def save_checkpoint(
    path: PathLike, fingerprint: str, losses: list[float], arrays: dict[str, Array], resources: Resources
) -> None:
    members = {"fingerprint": fingerprint.encode(), "losses": losses, **arrays}
    with Outputs(resources) as outputs:
        npz.write_arrays(outputs.open(path), {name: npz.encode_array(value) for name, value in members.items()})


def restore_checkpoint(path: PathLike, fingerprint: str, arrays: dict[str, Array]) -> list[float]:
    """Fill `arrays` in place and return the loss per epoch, or return [] if no checkpoint matches `fingerprint`."""
    if not os.path.exists(path):
        return []
    with npz.open_archive(path) as archive:
        if npz.NpzMember(archive, "fingerprint", "S").read().item() != fingerprint.encode():
            log.warning(f"{path} was saved with different data or options; training restarts from the first epoch")
            return []
        for name, array in arrays.items():
            member, flat = npz.NpzMember(archive, name, "f"), array.reshape(-1)
            for start in range(0, len(flat), READ_BATCH_SIZE):
                flat[start : start + READ_BATCH_SIZE] = member.read(READ_BATCH_SIZE)
        return list(npz.NpzMember(archive, "losses", "f").read().tolist())
