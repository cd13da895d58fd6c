"""Extraction of the (word, context) pairs of a corpus into pairs files."""

from collections.abc import Iterator, Sequence

import numpy as np

from ngram2vec.core.csr import CooEntries
from ngram2vec.core.vocab import LabelSizes
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.corpus.pairs import PAIRS_PER_TASK, build_no_pairs_error, map_pair_batches
from ngram2vec.counting.provenance import build_counting_record
from ngram2vec.formats import pairs_file, sidecars
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources

PAIR_BYTES = 32  # per pair: two ids, their copies and the separators


def write_pairs(extractor: ContextExtractor, paths: Sequence[PathLike], resources: Resources) -> int:
    """Write batches of pairs to `paths` in round-robin order, and return the number of pairs."""
    resources = resources.reserve(extractor.nbytes, "the vocabulary")
    pair_bytes = 2 * LabelSizes.from_spans(extractor.column_labels).max_label_bytes + PAIR_BYTES
    batch_size = resources.get_task_size(pair_bytes, PAIRS_PER_TASK)
    pair_count = 0

    def format_batch(pairs: CooEntries) -> tuple[int, Array]:
        words = extractor.vocab.spans
        if not extractor.has_vocab_rows:
            row_ids, rows = np.unique(pairs.rows, return_inverse=True)
            words, pairs = extractor.get_row_labels(row_ids), pairs._replace(rows=rows.astype(np.int32))
        return len(pairs.rows), pairs_file.format_entries(pairs, words, extractor.column_labels)

    def iter_text() -> Iterator[Array]:
        nonlocal pair_count
        chunks = extractor.iter_chunks(resources)
        for count, text in map_pair_batches(chunks, extractor, format_batch, resources, batch_size):
            pair_count += count
            yield text
        if not pair_count:
            raise build_no_pairs_error(extractor)

    with Outputs(resources) as outputs:
        if len(paths) == 1:
            outputs.write(paths[0], iter_text())
        else:
            outputs.write_round_robin(paths, iter_text())
        record = build_counting_record(extractor)
        for path in paths:
            sidecars.write_sidecar(outputs, path, {"settings": record})
    return pair_count
