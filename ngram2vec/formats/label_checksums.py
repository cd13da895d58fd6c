"""Checks that a matrix is read with its original labels: by stored checksums, or by marginals if it has none."""

from typing import Any

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats import sidecars
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.errors import DataError

type LabelChecksums = dict[str, Any]  # Maps an axis name to the count and the digest of its labels.

MARGINAL_RTOL = 1e-5  # Version 0.0.0 accumulated counts in float32.
MIN_SPLIT_TIES = 20  # The probability that 20 ties all decrease by chance is 2^-20, about 1e-6.


def compute_checksums(**vocabs: Vocab) -> LabelChecksums:
    """Return the checksums of `vocabs`. The keyword names, `words` and `contexts`, are stored in files as keys."""
    return {axis: {"size": len(vocab), "sha256": vocab.digest} for axis, vocab in vocabs.items()}


def check_labels(checksums: LabelChecksums, matrix_path: PathLike, **vocabs: Vocab) -> None:
    """Raise DataError unless each of `vocabs` starts with the labels in `checksums`. Extra labels may follow."""
    for axis, vocab in vocabs.items():
        try:
            size, digest = int(checksums[axis]["size"]), checksums[axis]["sha256"]
        except LookupError, TypeError, ValueError:
            raise DataError(f"{matrix_path}: the checksum of its {axis} is corrupt; regenerate it") from None
        if (vocab if size == len(vocab) else vocab.take(slice(size))).digest != digest:
            raise _build_mismatch_error(vocab, matrix_path, axis)


def check_array_labels(path: PathLike, **vocabs: Vocab) -> None:
    """Check `vocabs` against the sidecar of an `.npy` file.

    A file without a sidecar, written by an earlier version or another program, is accepted.
    """
    if sidecar := sidecars.read_sidecar(path):
        if sidecar.is_current:
            check_labels(sidecar.metadata.get("labels", {}), path, **vocabs)
        elif sidecar.metadata.get("labels") == compute_checksums(**vocabs):
            # Only the array changed. If the labels differ too, another program rewrote both, which is valid.
            remedy = f"if it was replaced intentionally, delete {sidecars.get_sidecar_path(path)}"
            raise DataError(f"{path} is not the file that its labels were written with; {remedy}")


def check_marginals(matrix_path: PathLike, marginals: tuple[Array, Array], words: Vocab, contexts: Vocab) -> None:
    """Raise DataError if the `marginals` of counts without checksums show truncation or mismatched vocabularies.

    The vocabulary of the corpus, or of a superset of the pairs, is accepted although its counts differ.
    """
    for axis, vocab, marginal in (("words", words, marginals[0]), ("contexts", contexts, marginals[1])):
        if vocab.counts is None or (is_close := np.isclose(marginal, vocab.counts, rtol=MARGINAL_RTOL, atol=0)).all():
            continue
        if axis == "words" and _is_truncated(marginal, vocab.counts, is_close):
            word = vocab[int(np.argmin(is_close))]
            raise DataError(
                f"{matrix_path} is truncated: the counts of {vocab.source} are missing from {word!r} onward"
            )
        has_same_total = np.isclose(marginal.sum(), vocab.counts.sum(), rtol=1e-9, atol=0)
        # A vocabulary shared by both axes can match the marginal of only one.
        is_shared = axis == "contexts" and contexts.digest == words.digest
        if (has_same_total and not is_shared) or _has_different_ranking(marginal, vocab):
            raise _build_mismatch_error(vocab, matrix_path, axis)


def _is_truncated(row_sums: Array, totals: Array, is_close: Array) -> bool:
    """Return whether `row_sums` has complete rows, then at most one partial row, and then only zeros."""
    first_mismatch = int(np.argmin(is_close))
    return (
        first_mismatch > 0
        and row_sums[first_mismatch] < totals[first_mismatch]
        and not row_sums[first_mismatch + 1 :].any()
    )


def _has_different_ranking(marginal: Array, vocab: Vocab) -> bool:
    """Return whether the matrix ids are sorted by `marginal`, as from pairs2vocab, but `vocab` by different counts.

    Labels with equal counts are in byte order. If `vocab` had assigned the ids, `marginal` would increase as often as
    it decreases within those ties.
    """
    assert vocab.counts is not None
    deltas, is_tie = np.diff(marginal), np.diff(vocab.counts) == 0
    if (deltas > 0).any() or np.count_nonzero(deltas[is_tie]) < MIN_SPLIT_TIES or is_tie.all():
        return False
    return bool((strings.argsort_by_count(vocab.spans, vocab.counts) == np.arange(len(vocab))).all())


def _build_mismatch_error(vocab: Vocab, matrix_path: PathLike, axis: str) -> DataError:
    remedy = "specify the original vocabularies, in their original order, with words before contexts"
    return DataError(f"{vocab.source} does not list the {axis} of {matrix_path} in their order; {remedy}")
