"""Selection of the sampling unit: the sets of documents that are independent, and are permuted or resampled whole.

Every command that reports uncertainty calls `select_units`. docs/change.md describes the rule.
"""

from typing import NamedTuple, NoReturn

import numpy as np

from ngram2vec.corpus import dependence, fingerprints
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.document_index import DOCUMENT_UNIT, DocumentIndex
from ngram2vec.runtime import Array
from ngram2vec.runtime.blas import limit_blas_threads
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

MAX_SAMPLE_SIZE = 1 << 14  # the number of documents whose word counts are tested for dependence
SAMPLE_RUN_LENGTH = 32  # documents are sampled in runs of this length, so that serial dependence is testable
MAX_SEGMENT_COUNT = 1 << 12
WORKING_BYTES = 20 * fingerprints.BUCKET_COUNT  # per sampled document or segment
MIN_NESTING = 0.5  # the agreement above which a field counts as nested in the groups
MIN_EQUIVALENCE = 0.95  # the agreement above which one field counts as determined by another
MIN_UNGROUPED_VALUES = 20  # without groups, a field with fewer values is a category such as a genre, not a sample
MIN_DUPLICATE_TOKENS = 8  # shorter documents, such as "yes", recur by chance in different clusters
MIN_BLOCK_COUNT = 6  # per stratum: enough for a permutation test with paired units, and for the bootstrap


class Design(NamedTuple):
    """The comparison that the units are for. Both arrays have one entry per document."""

    groups: Array  # -1 for an excluded document
    strata: Array  # the value that determines the group, such as the year of a decade
    min_unit_count: int  # per group


class Units(NamedTuple):
    ids: Array  # the unit id of each document; ids are not consecutive
    notice: str  # a log message that describes the unit


def select_units(
    corpus: Corpus, index: DocumentIndex, unit: str | None, resources: Resources, design: Design | None = None
) -> Units:
    """Return the unit of each document of `index`, from the field `unit` or else inferred from the data.

    Raise `DataError` if `unit` is None and the data support no single choice.
    """
    if unit and unit in index.fields:
        return Units(index.fields[unit].codes, f"sampling unit: the field {unit!r}")
    if unit:
        return Units(np.arange(len(index.hashes)), "sampling unit: each document")
    if design is None:
        design = Design(np.zeros(len(index.hashes), np.int32), np.zeros(len(index.hashes), np.int32), 1)
    included = np.flatnonzero(design.groups >= 0)
    group_hashes = index.hashes + design.groups.astype(np.uint64)
    is_distinct = _find_originals(group_hashes, included) == np.arange(len(group_hashes))
    is_distinct[1:] |= design.groups[1:] != design.groups[:-1]  # a duplicate must have a predecessor in its group
    with limit_blas_threads(1):
        clusters = _find_clusters(corpus, index, design, included[is_distinct[included]], resources)
    if clusters is None:
        units = originals = _find_originals(index.hashes, included)
        description = "each document"
    else:
        # Merging across groups would pair whole clusters because of one shared document.
        originals = _find_originals(group_hashes, included[index.token_counts[included] >= MIN_DUPLICATE_TOKENS])
        units, description = clusters[0][originals], clusters[1]
    if duplicate_count := np.count_nonzero(originals != np.arange(len(originals))):
        description += f", with {duplicate_count:,} duplicate documents in the unit of their first copy"
    return Units(units, f"sampling unit: {description}; --unit overrides this")


def compute_agreement(keys: Array, labels: Array) -> float:
    """Return how often two documents with the same key have the same label: 1 if always, and 0 if as by chance."""
    key_counts = np.bincount(keys)[keys]
    has_peer = key_counts > 1
    if not has_peer.any():
        return 0.0
    _, pairs, counts = np.unique(keys * (np.int64(labels.max()) + 1) + labels, return_inverse=True, return_counts=True)
    observed = np.mean((counts[pairs][has_peer] - 1) / (key_counts[has_peer] - 1))
    expected = _compute_chance_agreement(labels)
    return float((observed - expected) / (1 - expected)) if expected < 1 else 1.0


def _compute_chance_agreement(labels: Array) -> float:
    """Return the probability that two documents sampled with replacement have the same label."""
    return np.square(np.bincount(labels) / len(labels)).sum()


def _find_originals(keys: Array, documents: Array) -> Array:
    """Map each of `documents` to the first of them with the same key, and every other document to itself."""
    originals = np.arange(len(keys))
    _, first_indices, inverse = np.unique(keys[documents], return_index=True, return_inverse=True)
    originals[documents] = documents[first_indices[inverse]]
    return originals


def _find_clusters(
    corpus: Corpus, index: DocumentIndex, design: Design, documents: Array, resources: Resources
) -> tuple[Array, str] | None:
    """Return each document's cluster and a description, or None if the distinct `documents` are independent."""
    strata = design.strata
    if 2 * len(np.unique(strata[documents])) > len(documents):  # strata such as timestamps are too fine for centring
        strata = design.groups
    fields = [name for name, codes in index.candidates.items() if _is_nested(codes, design.groups, strata, documents)]
    sequence = documents[~index.is_file[documents]]
    has_runs = len(sequence) > 1 and _has_runs(design.groups[sequence])
    if not (fields or has_runs):
        return None

    sample = _sample_documents(documents)
    rows = np.full((2, len(index.hashes)), -1, np.int32)
    rows[0, sample] = np.arange(len(sample))
    if has_runs:
        sequence_strata = (strata if _has_runs(strata[sequence]) else design.groups)[sequence]
        blocks = _split_sequence(sequence_strata, index.reader_indices[sequence])
        if blocks[-1] < MAX_SAMPLE_SIZE:  # otherwise the runs of each group are short, and serve as the blocks
            rows[1, sequence] = blocks
    resources.check_memory(WORKING_BYTES * int(rows.max(axis=1).sum() + 2), "the selection of the sampling unit")
    counts, segment_counts = fingerprints.count_buckets(corpus, list(map(index.expand_to_lines, rows)), resources)
    sample_strata = np.unique(strata[sample], return_inverse=True)[1]
    residuals = dependence.compute_residuals(counts, sample_strata)
    del counts

    candidates = {name: index.candidates[name] for name in fields}
    if explanatory := {
        name: codes
        for name, codes in candidates.items()
        if dependence.has_cluster_effect(residuals, sample_strata, codes[sample])
    }:
        name = _choose_field(explanatory, design, documents)
        return candidates[name], f"the field {name!r}, whose documents resemble each other"
    if not has_runs:
        return None

    in_sequence = ~index.is_file[sample]
    z_score = dependence.compute_serial_z_score(residuals[in_sequence], sample_strata[in_sequence])
    if len(segment_counts):
        segment_strata = np.unique(sequence_strata[np.diff(blocks, prepend=-1) > 0], return_inverse=True)[1]
        residuals = dependence.compute_residuals(segment_counts, segment_strata)
        z_score = max(z_score, dependence.compute_serial_z_score(residuals, segment_strata))
    if z_score < dependence.MIN_Z_SCORE:
        return None
    if len(segment_counts):
        blocks = dependence.merge_segments(segment_counts, segment_strata, MIN_BLOCK_COUNT)[blocks]
    # A duplicate is not in `sequence`, and takes the block of the preceding document.
    positions = np.arange(len(index.hashes))
    clusters = blocks[np.maximum(np.searchsorted(sequence, positions, side="right") - 1, 0)]
    description = f"{blocks[-1] + 1:,} blocks of consecutive documents, since neighbours resemble each other"
    return np.where(index.is_file, len(blocks) + positions, clusters), description


def _is_nested(codes: Array, groups: Array, strata: Array, documents: Array) -> bool:
    """Return whether a field is nested in the groups, other than by restating the value that determines them."""
    codes, groups = codes[documents], groups[documents]
    if groups.min() == groups.max():
        return MIN_UNGROUPED_VALUES <= len(np.unique(codes)) < len(codes)
    is_restated = compute_agreement(strata[documents], codes) >= MIN_EQUIVALENCE
    return not is_restated and compute_agreement(codes, groups) >= MIN_NESTING


def _has_runs(labels: Array) -> bool:
    """Return whether most neighbours share their label, beyond chance. Interleaved groups need no blocks."""
    expected = _compute_chance_agreement(labels)
    return bool(np.mean(labels[1:] == labels[:-1]) >= expected + MIN_NESTING * (1 - expected))


def _sample_documents(documents: Array) -> Array:
    """Return at most `MAX_SAMPLE_SIZE` of `documents`, in evenly spaced runs."""
    stride = -(-len(documents) // MAX_SAMPLE_SIZE)
    return documents[np.arange(len(documents)) // SAMPLE_RUN_LENGTH % stride == 0]


def _split_sequence(strata: Array, reader_indices: Array) -> Array:
    """Return a segment index for each document. No segment spans two strata or two corpora."""
    sizes = np.bincount(strata)
    # Each stratum has the same number of segments, so that a small one is not left with too few units.
    lengths = np.maximum(-(-sizes * np.count_nonzero(sizes) // MAX_SEGMENT_COUNT), 1)
    lengths = np.minimum(lengths, np.maximum(sizes // MIN_BLOCK_COUNT, 1))
    keys = np.stack([np.arange(len(strata)) // lengths[strata], strata, reader_indices])
    return np.cumulative_sum(np.diff(keys).any(axis=0), include_initial=True)


def _choose_field(fields: dict[str, Array], design: Design, documents: Array) -> str:
    """Return the field that contains all the other `fields`, as a country contains its speakers."""
    names = sorted(fields, key=lambda name: len(np.unique(fields[name][documents])))
    coarsest, groups = fields[names[0]][documents], design.groups[documents]
    for name in names[1:]:
        if compute_agreement(fields[name][documents], coarsest) < MIN_EQUIVALENCE:
            _raise_ambiguous_unit(
                f"documents with the same {names[0]} are similar, as are those with the same {name}", names
            )
    value_count = min(len(np.unique(coarsest[groups == group])) for group in np.unique(groups))
    if value_count < design.min_unit_count:
        cause = f"documents with the same {names[0]} are similar, but one group has only {value_count} of its values"
        _raise_ambiguous_unit(f"{cause}, and a test needs {design.min_unit_count}", names[1:])
    return names[0]


def _raise_ambiguous_unit(cause: str, fields: list[str]) -> NoReturn:
    choices = "".join(f"\0--unit {name}, or " for name in fields)
    remedy = f"give {choices}\0--unit {DOCUMENT_UNIT} to treat documents as independent"
    raise DataError(f"the sampling unit is ambiguous: {cause}; {remedy}")
