"""The training loop of SGNS and GloVe: loss reporting, checkpoints and divergence detection."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ngram2vec.core.vector_blocks import BLOCK_ELEMENTS, VectorBlock, compute_norms
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats import checkpoint as checkpoints
from ngram2vec.formats.trained_files import TrainedFiles
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.errors import Error
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.report import Progress, log
from ngram2vec.runtime.resources import Resources
from ngram2vec.training.options import TrainingOptions

MAX_PARAMETER_MAGNITUDE = 1e17  # the squared norm of a vector with larger values can overflow float32

# Options enter the fingerprint of a checkpoint through these templates. They are a stored format: if their text
# changes, existing checkpoints no longer resume.
SGNS_FINGERPRINT = "SgnsOptions(dim={dim!r}, iters={iters!r}, rate={rate!r}, seed={seed!r}, negative={negative!r})"
GLOVE_FINGERPRINT = "GloveOptions(dim={dim!r}, iters={iters!r}, rate={rate!r}, seed={seed!r}, x_max={x_max!r})"
CONTEXTS_FINGERPRINT = (
    "Contexts(feature={feature!r}, win={win!r}, sub={sub!r}, dynamic_win={dynamic_win!r}, dirty={dirty!r}, "
    "overlap={overlap!r}, ngram_word={ngram_word!r}, ngram_context={ngram_context!r}, chars={chars!r}, "
    "ngram_char_low={ngram_char_low!r}, ngram_char_up={ngram_char_up!r}, position={position!r}, weight={weight!r}, "
    "weighted_sub={weighted_sub!r}, seed={seed!r})"
)


class Trained(NamedTuple):
    """The result of `train_sgns`, `train_sgns_on_corpus` and `train_glove`.

    Attributes
    ----------
    words : Vectors
        The word (input) vectors.
    contexts : Vectors
        The context (output) vectors.
    losses : list of float
        The mean loss of each epoch, including the epochs restored from a checkpoint.

    Examples
    --------
    >>> counts = ngram2vec.count_corpus("corpus.txt", ngram2vec.build_vocab("corpus.txt"))
    >>> trained = ngram2vec.train_glove(counts, ngram2vec.GloveOptions(dim=8, iters=2))
    >>> trained.words["ship"].shape, len(trained.losses)
    ((8,), 2)
    """

    words: Vectors
    contexts: Vectors
    losses: list[float]

    @property
    def nbytes(self) -> int:
        return self.words.nbytes + self.contexts.nbytes

    def describe(self) -> str:
        return f"loss {self.losses[-1]:.4f}"


class TrainingSpec(NamedTuple):
    """The input of `run_epochs`. `train_epoch(epoch)` updates `arrays`, and yields each batch's loss and size."""

    options: TrainingOptions
    fingerprint_template: str
    arrays: dict[str, Array]
    train_epoch: Callable[[int], Iterable[tuple[float, float]]]
    epoch_size: int
    progress_unit: str
    data_digest: str
    log_interval: int = 1  # epochs per log line


def run_epochs(spec: TrainingSpec, output: PathLike | None, resources: Resources) -> list[float]:
    """Train and return the mean loss per epoch. With an `output` prefix, resume from its checkpoint and update it."""
    checkpoint = None if output is None else TrainedFiles.from_prefix(output).checkpoint
    shapes = [array.shape for array in spec.arrays.values()]
    options_text = spec.fingerprint_template.format_map(spec.options.to_dict())
    fingerprint = hashlib.sha256(f"{options_text} {shapes} {spec.data_digest}".encode()).hexdigest()
    losses = checkpoints.restore_checkpoint(checkpoint, fingerprint, spec.arrays) if checkpoint else []
    if losses:
        log.info(f"resuming after epoch {len(losses)} from {checkpoint}")
    assert spec.options.iters
    for epoch in range(len(losses), spec.options.iters):
        total_loss = total_size = 0.0
        with Progress(f"epoch {epoch + 1}", spec.epoch_size, spec.progress_unit) as progress:
            for loss, size in spec.train_epoch(epoch):
                total_loss, total_size = total_loss + loss, total_size + size
                progress.advance(round(size))
        extremes = [extreme for array in spec.arrays.values() for extreme in (array.min(), array.max())]
        if not (np.isfinite(total_loss) and np.abs(extremes).max() < MAX_PARAMETER_MAGNITUDE):
            raise Error(f"training diverged in epoch {epoch + 1}; lower \0--rate")
        losses.append(total_loss / max(total_size, 1e-300))
        if checkpoint:
            checkpoints.save_checkpoint(checkpoint, fingerprint, losses, spec.arrays, resources)
        if (epoch + 1) % spec.log_interval == 0 or epoch + 1 == spec.options.iters:
            size_text = f"{total_size:,.0f} {spec.progress_unit}"
            log.info(f"epoch {epoch + 1}/{spec.options.iters}: loss {losses[-1]:.5f} over {size_text}")
    return losses


def save_trained(trained: Trained, output: PathLike | None, resources: Resources) -> Trained:
    """If `output` is given, write the vectors and delete the checkpoint. Return `trained`."""
    if output is not None:
        files = TrainedFiles.from_prefix(output)
        with Outputs(resources) as outputs:
            files.write(outputs, trained.words, trained.contexts)
        Path(files.checkpoint).unlink(missing_ok=True)
    return trained


def wrap_vectors(vocab: Vocab, rows: Array, resources: Resources) -> Vectors:
    """Wrap `rows` without copying, because a copy could exceed the memory budget."""
    block_rows = max(1, BLOCK_ELEMENTS // rows.shape[1])
    blocks = ((start, rows[start : start + block_rows]) for start in range(0, len(rows), block_rows))
    vector_blocks = [VectorBlock(start, compute_norms(block), block, block.shape[1]) for start, block in blocks]
    return Vectors(vocab, vector_blocks, resources)
