"""Provenance records, and the check that two of them are compatible.

A record is the flat, JSON-serializable `settings` dict of a matrix or of factors. Each stage copies the record of its
input and adds its own options under their keyword names. A missing key means that the value is unknown, so it is not
compared. docs/formats.md lists the keys.
"""

import hashlib
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from ngram2vec.core.vocab import Vocab
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError

type ProvenanceRecord = dict[str, Any]

MIXED = "mixed"  # the value of a key on which the terms of a sum differ
DIGEST_LENGTH = 16
# These keys select the input or the random sample, or are derived. They do not change what a count means.
UNCOMPARED_KEYS = {"seed", "encoding", "errors", "format", "text", "document", "name_fields", "where", "id", "external"}
# Keys that are not options, with their descriptions for messages.
DERIVED_KEYS = {
    "weighted": "whether they are sums of weights",
    "phrase_digest": "the phrases that were joined",
    "vocab_digest": "the vocabulary frequencies that \0--sub used",
    "counts_digest": "the counts that they were computed from",
}
# Features that are presets of other options, which are recorded too.
PRESET_FEATURES = "word-word", "word-character"


class Provenance(NamedTuple):
    """A record, with the name of its matrix or factors for messages."""

    name: str
    record: ProvenanceRecord


def check_compatible(first: Provenance, second: Provenance, remedy: str, ignored_keys: Collection[str] = ()) -> None:
    """Check that two inputs of one computation were made in the same way.

    Raises
    ------
    DataError
        If both records have a key outside `ignored_keys` with different effective values. The message names every
        such option with both values, and ends with `remedy`.
    """
    first_values, second_values = select_effective_values(first.record), select_effective_values(second.record)
    if first.record.get("external") and second.record.get("external"):
        ignored_keys = {*ignored_keys, "weighted"}  # the user's own weights may be integers in one part only
    keys = [
        key
        for key in sorted(first_values.keys() & second_values.keys())
        if key not in ignored_keys and first_values[key] != second_values[key]
    ]
    if not keys:
        return
    differences = ", ".join(
        _describe_difference(key, first_values[key], second_values[key])
        for key in [key for key in keys if key not in DERIVED_KEYS] or keys
    )
    raise DataError(f"{first.name} and {second.name} differ in {differences}; {remedy}")


def select_effective_values(record: ProvenanceRecord) -> ProvenanceRecord:
    """Return the compared keys of `record`, without options that its other values make ineffective."""
    values = {key: value for key, value in record.items() if key not in UNCOMPARED_KEYS}
    unused_keys = []
    if values.get("feature") in PRESET_FEATURES:
        values["feature"] = "ngram-ngram"
    if values.get("feature") in ("word-text", "dependency"):
        unused_keys += ["win", "dynamic_win", "dirty"]
    if values.get("ngram_word") == values.get("ngram_context") == 1:
        unused_keys += ["overlap"]
    if values.get("chars") is False:
        unused_keys += ["ngram_char_low", "ngram_char_up"]
    if values.get("sub") == 0:
        values["weighted_sub"] = False
        unused_keys += ["vocab_digest"]
    return {key: value for key, value in values.items() if key not in unused_keys}


def merge_records(records: Iterable[ProvenanceRecord]) -> ProvenanceRecord:
    """Return the record of a sum: each key's common value among the records that have it, or MIXED."""
    merged: ProvenanceRecord = {}
    for record in records:
        for key, value in record.items():
            merged[key] = value if merged.get(key, value) == value else MIXED
    return merged


def compute_vocab_digest(vocab: Vocab, max_order: int) -> str:
    """Hash the labels and frequencies of the n-grams up to `max_order`, which determine the subsampling factors."""
    used = vocab if vocab.orders.max() <= max_order else vocab.take(vocab.orders <= max_order)
    frequencies = b"" if used.counts is None else used.counts.astype("<f8").tobytes()
    return hashlib.sha256(used.digest.encode() + frequencies).hexdigest()[:DIGEST_LENGTH]


def compute_counts_digest(row_sums: Array, column_sums: Array) -> str:
    """Identify counts by their marginals, which do not depend on the file format or on the number of threads."""
    digest = hashlib.sha256()
    for marginal in (row_sums, column_sums):
        digest.update(marginal.astype("<f8", copy=False).data)
    return digest.hexdigest()[:DIGEST_LENGTH]


def _describe_difference(key: str, first_value: Any, second_value: Any) -> str:
    values = f"{_format_value(first_value)} and {_format_value(second_value)}"
    return f"{DERIVED_KEYS[key]} ({key}: {values})" if key in DERIVED_KEYS else f"\0--{key} ({values})"


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value).removesuffix(".0")
