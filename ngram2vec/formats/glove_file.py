"""Reader and writer of Stanford GloVe `cooccur` records: two 1-based ids in one vocabulary and a float64 count."""

from collections.abc import Iterator

import numpy as np

from ngram2vec.core import csr, merge, strings
from ngram2vec.core.csr import CooEntries, StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats import label_checksums, sidecars, vocab_file
from ngram2vec.runtime import Array, PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources

RECORD_DTYPE = np.dtype([("word", "<i4"), ("context", "<i4"), ("count", "<f8")])


def read_cooccur(path: PathLike, vocab: Vocab, resources: Resources) -> LabelledMatrix:
    name = inputs.get_display_name(path)
    if checksums := sidecars.read_metadata(path).get("labels"):
        label_checksums.check_labels(checksums, name, words=vocab)

    def iter_entries() -> Iterator[CooEntries]:
        offset = 0
        with inputs.open_input(path) as file:
            while block := file.read(RECORD_DTYPE.itemsize * csr.compute_task_nnz(resources)):
                if len(block) % RECORD_DTYPE.itemsize:
                    raise DataError(f"{name}: record {offset + len(block) // RECORD_DTYPE.itemsize + 1:,} is truncated")
                records = np.frombuffer(block, RECORD_DTYPE)
                rows, columns, counts = records["word"] - 1, records["context"] - 1, records["count"]
                is_known = np.maximum(rows.view(np.uint32), columns.view(np.uint32)) < len(vocab)
                if not (is_valid := is_known & (counts >= 0) & (counts < np.inf)).all():
                    record = offset + int(np.argmin(is_valid)) + 1
                    raise DataError(f"{name}: record {record:,} has an invalid count or an id outside {vocab.source}")
                yield CooEntries(rows[counts > 0], columns[counts > 0], counts[counts > 0])
                offset += len(records)

    if not (runs := merge.build_runs(iter_entries(), resources)):
        raise DataError(f"{name}: the file contains no counts")
    merged = merge.merge_runs(runs, (len(vocab), len(vocab)), resources)
    return LabelledMatrix(vocab, vocab, merged, settings=sidecars.read_counts_record(path))


def get_vocab_path(path: PathLike) -> str:
    return f"{path}.vocab"


def write_cooccur(outputs: Outputs, path: PathLike, counts: LabelledMatrix, resources: Resources) -> None:
    """Write `counts` and GloVe's single vocabulary: the words, followed by the labels that occur only as contexts."""
    table = strings.StringTable.from_spans(counts.words.spans)
    context_ids = table.add(counts.contexts.spans)
    row_sums, column_sums = csr.compute_marginals(counts.blocks, counts.shape, None, resources)
    totals = np.zeros(len(table))
    totals[context_ids], totals[: len(row_sums)] = column_sums, row_sums
    vocab = Vocab(table.labels, np.ceil(totals).astype(np.int64))
    vocab_file.write_vocab(outputs, get_vocab_path(path), vocab)

    def encode_records(stored: StoredCsrBlock) -> Array:
        rows, columns, values = csr.to_coo(stored.load())
        records = np.empty(len(rows), RECORD_DTYPE)
        records["word"], records["context"], records["count"] = rows + 1, context_ids[columns] + 1, values
        return records.view(np.uint8)

    outputs.write(path, resources.threads.map(encode_records, counts.blocks))
    sidecars.write_sidecar(
        outputs, path, {"labels": label_checksums.compute_checksums(words=vocab), "settings": counts.settings}
    )
