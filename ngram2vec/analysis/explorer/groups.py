"""The tables of an explorer that `keywords` and `change` define."""

import collections
import sys

import numpy as np

from ngram2vec.analysis.change import inference, measurement
from ngram2vec.analysis.change.group_profiles import GroupProfiles
from ngram2vec.analysis.change.options import FALSE_DISCOVERY_RATE, ChangeOptions
from ngram2vec.analysis.change.pretrained import PretrainedModel
from ngram2vec.analysis.contrasts import keyness, keywords, statistics
from ngram2vec.analysis.contrasts.grouped_corpus import CELL_BYTES, GroupedCorpus
from ngram2vec.analysis.contrasts.statistics import ContrastTest
from ngram2vec.analysis.contrasts.word_counts import UnitCounts, count_words_by_unit
from ngram2vec.analysis.explorer.options import ExplorerOptions
from ngram2vec.analysis.explorer.tables import LabelIndex, Table
from ngram2vec.core import csr
from ngram2vec.core.csr import RowIndex
from ngram2vec.core.vocab import Vocab
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

PROFILE_SIZE = 5  # The neighbours, and the distinctive contexts, of a word in each group.
MAX_KEYWORDS = 200  # Per group.
MIN_CHANGE_ROWS = 200  # The first rows of `change` are kept even if their words are beyond --max_words.
TASK_CELLS = 1 << 20
FREQUENCY_COLUMNS = "count", "per_million", "per_million_low", "per_million_high"


def build_frequency_tables(
    grouped: GroupedCorpus, vocab: Vocab, labels: LabelIndex, options: ExplorerOptions, resources: Resources
) -> dict[str, Table]:
    """Return each word's frequency in each group, and each group's keywords. `vocab` has every word of the corpus."""
    assert vocab.counts is not None
    keyword_options, unit_groups = options.to_keyword_options(), grouped.unit_groups
    ids, is_counted = vocab.get_indices(labels.words), vocab.counts >= options.min_count
    is_counted[ids[ids >= 0]] = True
    vocab, test = vocab.take(is_counted), ContrastTest.from_groups(unit_groups, keyword_options, resources)
    resources = resources.account_allocated(vocab.nbytes + test.nbytes)
    unit_counts = count_words_by_unit(grouped, vocab, resources)
    columns = keywords.rank_all_words(grouped, vocab, unit_counts, test, keyword_options, resources)
    resources = resources.account_allocated(csr.count_resident_bytes(unit_counts.blocks))
    groups = {
        "field": options.by,
        "step": options.step,
        "names": unit_groups.names,
        "is_ordered": unit_groups.is_ordered,
        "unit_counts": unit_groups.sizes.tolist(),
        "token_counts": statistics.sum_groups(unit_counts.token_counts[None], unit_groups)[0].tolist(),
        "min_count": options.min_count,
    }
    return {
        "groups": groups,
        "keywords": _select_keywords(columns, unit_groups.names, labels),
        "frequencies": _estimate_frequencies(vocab.get_indices(labels.words), len(vocab), unit_counts, test, resources),
    }


def _select_keywords(columns: dict[str, Array], group_names: list[str], labels: LabelIndex) -> Table:
    is_keyword = (columns["q"] <= FALSE_DISCOVERY_RATE) & (columns["log_ratio"] > 0)
    group_rows = [np.flatnonzero(is_keyword & (columns["group"] == name))[:MAX_KEYWORDS] for name in group_names]
    rows = np.concatenate(group_rows)
    group_counts = collections.Counter(columns["word"][columns["count"] > 0])
    return {
        "id": np.array(labels.encode_labels(columns["word"][rows]), np.int32),
        "group": np.repeat(np.arange(len(group_names), dtype=np.int32), list(map(len, group_rows))),
        "is_exclusive": np.array([group_counts[word] == 1 for word in columns["word"][rows]], np.int8),
        "count": columns["count"][rows].astype(np.float64),
        **{name: columns[name][rows].astype(np.float32) for name in ("per_million", "log_ratio", "low", "high", "q")},
    }


def _estimate_frequencies(
    ids: Array, vocab_size: int, unit_counts: UnitCounts, test: ContrastTest, resources: Resources
) -> Table:
    """Return `FREQUENCY_COLUMNS` with a row for each of `ids`. The id -1 is a word that does not occur."""
    token_counts, unit_groups = unit_counts.token_counts, test.unit_groups
    resources = resources.reserve(CELL_BYTES * len(ids) * len(unit_groups.names), f"{len(ids):,} words in each group")
    index, sizes = (
        RowIndex.from_blocks(unit_counts.blocks, vocab_size),
        statistics.sum_groups(token_counts[None], unit_groups),
    )
    batch_size = max(resources.get_task_size(CELL_BYTES, TASK_CELLS) // len(token_counts), 1)

    def estimate_batch(start: int) -> dict[str, Array]:
        batch = ids[start : start + batch_size].tolist()
        counts = np.zeros((len(batch), len(token_counts)), np.int64)
        for row, word_id in zip(counts, batch, strict=True):
            if word_id >= 0 and index.indptr[word_id] < index.indptr[word_id + 1]:
                entries = index.load_rows(word_id, word_id + 1)
                row[entries.columns] = entries.values
        sums = statistics.sum_groups(counts, unit_groups)
        rates = {"count": sums, "per_million": keyness.MILLION * sums / sizes}
        return rates | keyness.estimate_frequency_intervals(counts, token_counts, test)

    parts = resources.threads.run(estimate_batch, range(0, len(ids), batch_size))
    return {
        name: np.concatenate([part[name] for part in parts], dtype=np.float64 if name == "count" else np.float32)
        for name in FREQUENCY_COLUMNS
    }


def build_change_table(
    grouped: GroupedCorpus, model: PretrainedModel, labels: LabelIndex, options: ExplorerOptions, resources: Resources
) -> Table:
    """Return the rows of `change --model`, with the contrasts and the profiles of the groups."""
    corpus, names = grouped.prepared.corpus, grouped.unit_groups.names
    change_options = ChangeOptions.from_mapping(options.to_dict() | {"neighbours": PROFILE_SIZE, "top": sys.maxsize})
    assignment = grouped.unit_groups, grouped.line_unit_groups
    rows = measurement.measure_change([corpus], [corpus.name], None, change_options, resources, model, assignment)
    word_count = len(labels.words)
    rows = [
        row
        for rank, row in enumerate(rows)
        if row["q"] is not None and (rank < MIN_CHANGE_ROWS or labels.ids.get(row["word"], word_count) < word_count)
    ]
    table = {
        "id": np.array(labels.encode_labels(row["word"] for row in rows), np.int32),
        "is_significant": np.array([row["q"] <= FALSE_DISCOVERY_RATE for row in rows], np.int8),
    }
    for column in (*inference.EFFECT_COLUMNS, "q"):
        table[column] = np.array([row[column] for row in rows], np.float32)
    for column in inference.EFFECT_COLUMNS:
        table[f"group_{column}"] = np.array([[row.get(f"{column}_{name}") for name in names] for row in rows], "f4")
    for column in GroupProfiles._fields:
        table[column] = labels.encode_rows([row[f"{column}_{name}"] for row in rows for name in names], PROFILE_SIZE)
    return table
