"""Summation of count matrices (shards) by label, after checking that their provenance records are compatible."""

import functools
import math
from collections.abc import Collection, Iterable

import numpy as np

from ngram2vec.core import csr, merge, provenance, strings
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.provenance import Provenance, ProvenanceRecord
from ngram2vec.corpus.contexts import MAX_EXACT_DISTANCE, MAX_WINDOW, Contexts
from ngram2vec.corpus.options import CorpusOptions
from ngram2vec.counting.ranking import rank_by_marginals
from ngram2vec.runtime.errors import DataError, UsageError, check_choice
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import Store, load_array

MISMATCH_REMEDY = (
    "count every part with the same options and, under \0--sub, the same vocabulary, "
    "or name the differences in \0--allow_different"
)
COMPARED_KEYS = sorted(
    {*Contexts.get_options(), *CorpusOptions.get_options(), *provenance.DERIVED_KEYS}
    - {*provenance.UNCOMPARED_KEYS, "phrase_list", "counts_digest"}
    | {"id"}
)
SAMPLE_SIZE = 256
# Without subsampling weights, every count is a multiple of the reciprocal of one of these.
WINDOW_DENOMINATORS = np.array([*range(1, MAX_WINDOW + 1), math.lcm(*range(1, MAX_EXACT_DISTANCE + 1))])
RELATIVE_ROUNDING_ERROR = 1e-14


def merge_counts(
    shards: Iterable[LabelledMatrix], resources: Resources, allow_different: Collection[str] = ()
) -> LabelledMatrix:
    """Sum `shards` by label. Their records may differ only in the keys of `allow_different`."""
    words, contexts = strings.StringTable(), strings.StringTable()
    runs: list[StoredCsrBlock] = []
    store, checker = resources.create_store(), _ShardChecker(allow_different)
    for number, shard in enumerate(shards, 1):
        if shard.holds != "counts":
            raise UsageError(f"only counts can be merged, not {shard.holds}")
        checker.check_shard(shard, shard.source or f"matrix {number}")
        id_mapping = merge.IdMapping(words.add(shard.words.spans), contexts.add(shard.contexts.spans))
        size = words.peak_bytes + contexts.peak_bytes + shard.words.nbytes + shard.contexts.nbytes
        remaining = resources.reserve(size, "the vocabularies")
        remaining = remaining.account_allocated(csr.count_resident_bytes(shard.blocks))
        # Merging is deferred, because its cost is proportional to all labels so far, not to those of the shard.
        runs += remaining.threads.map(functools.partial(_renumber_block, id_mapping, store), shard.blocks)
    if not runs:
        raise UsageError("there are no counts to merge")
    checker.warn_if_unchecked()
    remaining = resources.reserve(words.nbytes + contexts.nbytes, "the vocabularies")
    merged = merge.merge_runs(runs, (len(words), len(contexts)), remaining)
    counts = rank_by_marginals(merged, words.labels, contexts.labels, remaining)
    return counts.with_settings(checker.build_sum_record()).detect_symmetry(remaining)


class _ShardChecker:
    """Compares each shard with the earlier ones as it arrives, so that a mismatch raises before the merge."""

    def __init__(self, ignored_keys: Collection[str]) -> None:
        for key in ignored_keys:
            check_choice("\0--allow_different", key, COMPARED_KEYS)
        self._ignored_keys = set(ignored_keys)
        if self._ignored_keys & {"weight", "weighted_sub"}:
            self._ignored_keys.add("weighted")
        self._shards: list[Provenance] = []
        self._distinct: dict[str, Provenance] = {}  # one shard for each combination of compared values
        self._numbered_shard: str | None = None

    def check_shard(self, shard: LabelledMatrix, name: str) -> None:
        record = shard.settings | {"weighted": shard.is_weighted}
        self._shards.append(Provenance(name, record))
        self._check_document_labels(name, record)
        if shard.is_weighted and not {"weighted_sub", "external"} & record.keys():
            record = record | {"weighted_sub": _has_subsampling_weights(shard)}
        current = Provenance(name, record)
        for earlier in self._distinct.values():
            provenance.check_compatible(earlier, current, MISMATCH_REMEDY, self._ignored_keys)
        values = provenance.select_effective_values(record)
        compared = [(key, values[key]) for key in sorted(values.keys() - self._ignored_keys)]
        self._distinct.setdefault(repr((compared, record.get("external"))), current)

    def _check_document_labels(self, name: str, record: ProvenanceRecord) -> None:
        """Raise on a second shard of numbered documents, since `#1` is a different document in each."""
        if record.get("feature") != "word-text" or record.get("id") or "id" in self._ignored_keys:
            return
        if self._numbered_shard:
            remedy = "count them with \0--id, or give \0--allow_different id if they are the same documents"
            raise DataError(f"{self._numbered_shard} and {name} both number their documents from #1; {remedy}")
        self._numbered_shard = name

    def warn_if_unchecked(self) -> None:
        """Warn about shards without recorded options, unless all are the user's own pairs or matrices."""
        names = [name for name, record in self._shards if "feature" not in record]
        if names and len(self._shards) > 1 and not self._is_all_external():
            subject = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
            log.warning(f"the counting options of {subject} are not recorded, so they could not be compared")

    def build_sum_record(self) -> ProvenanceRecord:
        merged = provenance.merge_records(record for _, record in self._shards)
        if not self._is_all_external():
            merged.pop("external", None)
        return merged | {"weighted": any(record["weighted"] for _, record in self._shards)}

    def _is_all_external(self) -> bool:
        return all(record.get("external") for _, record in self._shards)


def _has_subsampling_weights(counts: LabelledMatrix) -> bool:
    """Infer --weighted_sub from the values: window weights are rational, and subsampling factors are square roots.

    The sample starts with the first row, where the most frequent words are, which are the first to be subsampled.
    """
    values = load_array(counts.blocks[0].values)
    sample = np.concatenate([values[:SAMPLE_SIZE], values[:: len(values) // SAMPLE_SIZE + 1]])
    scaled = np.outer(WINDOW_DENOMINATORS, sample.astype(np.float64))
    is_integer = np.isclose(scaled, np.rint(scaled), rtol=RELATIVE_ROUNDING_ERROR, atol=0)
    return not is_integer.all(axis=1).any()


def _renumber_block(id_mapping: merge.IdMapping, store: Store, stored: StoredCsrBlock) -> StoredCsrBlock:
    block = stored.load()
    block = block._replace(rows=id_mapping.rows[block.rows], columns=id_mapping.columns.take(block.columns))
    return csr.store_block(csr.sort_rows(block), store)
