"""Reader and writer of counts files: `row column count` lines, or binary CSR if the path ends in `.npz`."""

import math
import os
from typing import NamedTuple

import numpy as np

from ngram2vec.core import csr, merge
from ngram2vec.core.csr import CooEntries, StoredCsrBlock
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.provenance import ProvenanceRecord, compute_vocab_digest
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats import csr_file, file_types, label_checksums, pairs_file, record, sidecars, vocab_file
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.formats.line_writer import format_numbers
from ngram2vec.formats.lines import TRUNCATED_LINE_MESSAGE, Lines
from ngram2vec.formats.scanner import scan_file
from ngram2vec.formats.vocab_file import LabelFiles
from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources

# These step inputs of `record.json` are not part of a provenance record.
STEP_ONLY_KEYS = {"steps", "digest", "names", "decoding", "joined", "phrase_list"}
STEP_ONLY_KEYS |= {"ngram", "min_count", "max_length", "max_vocab", record.UPDATES_KEY}


def is_binary(path: PathLike) -> bool:
    return os.fspath(path).endswith(".npz")


class CountsFiles(NamedTuple):
    words: str
    contexts: str
    counts: str

    @classmethod
    def from_path(cls, path: PathLike) -> CountsFiles:
        """Derive both vocabulary paths from the counts `path`."""
        return cls(*LabelFiles.from_prefix(os.fspath(path).removesuffix(".npz")), os.fspath(path))

    def get_targets(self) -> list[OutputTarget]:
        return [
            *file_types.build_targets(file_types.VOCABULARY, self.words, self.contexts),
            OutputTarget(self.counts, file_types.COUNTS),
        ]


def find_vocab_path(counts: PathLike, name: str, option: str) -> str:
    """Return `<counts prefix>.<name>` if it exists, and otherwise the file `name` in the directory of `counts`."""
    for path in (f"{os.fspath(counts).removesuffix('.npz')}.{name}", os.path.join(os.path.dirname(counts), name)):
        if os.path.exists(path):
            return path
    raise UsageError(f"{counts} contains ids, but its directory has no {name}; specify its vocabulary with {option}")


def read_counts(
    words: Vocab | PathLike, contexts: Vocab | PathLike, path: PathLike, resources: Resources
) -> LabelledMatrix:
    words, contexts = vocab_file.resolve_vocabs(words, contexts, resources)
    return resources.backend.call(_read_counts_locally, words, contexts, resources.backend.resolve_path(path))


def _read_counts_locally(words: Vocab, contexts: Vocab, path: PathLike, resources: Resources) -> LabelledMatrix:
    resources = resources.reserve(words.nbytes + contexts.nbytes, "the vocabularies")
    shape, name = (len(words), len(contexts)), inputs.get_display_name(path)
    if is_binary(path):
        stored = csr_file.read_metadata(path)
        if stored.holds not in (None, "counts"):
            raise DataError(f"{path} holds {stored.holds}, not counts; specify the original counts file")
        if stored.shape != shape:
            raise DataError(f"{path} has shape {stored.shape}; {words.source} and {contexts.source} require {shape}")
    metadata = stored._asdict() if is_binary(path) else sidecars.read_metadata(path)
    settings = metadata.get("settings", {})
    if settings.keys() <= {"weighted"}:
        settings |= _recover_provenance(path, resources)
    if checksums := metadata.get("labels"):
        label_checksums.check_labels(checksums, name, words=words, contexts=contexts)
    if is_binary(path):
        blocks = csr_file.read_blocks(path, shape, False, resources)
    else:
        blocks = _read_text_counts(path, words, contexts, resources)
    if not blocks:
        raise DataError(f"{name}: the file contains no counts")
    # Symmetry is detected instead of stored, so that it is also correct for edited files and those of other programs.
    counts = LabelledMatrix(words, contexts, blocks, settings=settings, source=name).detect_symmetry(resources)
    if not checksums:
        label_checksums.check_marginals(name, counts.get_marginals(resources), words, contexts)
    return counts


def _recover_provenance(path: PathLike, resources: Resources) -> ProvenanceRecord:
    """Rebuild the provenance record from `record.json`, or return {}. Counts from 2.1 or earlier do not store one."""
    options = record.read_settings(path)
    if "feature" not in options:
        return {}
    recovered = {"clean": False, "numbers": "keep"} | {key: options[key] for key in options.keys() - STEP_ONLY_KEYS}
    recovered |= {"sub": float(options["sub"]), "phrases": "joined" in options}
    vocab_path = os.path.join(os.path.dirname(path), record.VOCAB_STEP)
    if options["sub"] and os.path.isfile(vocab_path) and record.read_settings(vocab_path):
        vocab = vocab_file.read_vocab(vocab_path, resources)
        recovered["vocab_digest"] = compute_vocab_digest(vocab, max(options["ngram_word"], options["ngram_context"]))
    return dict(sorted(recovered.items()))


def _read_text_counts(path: PathLike, words: Vocab, contexts: Vocab, resources: Resources) -> list[StoredCsrBlock]:
    unterminated: list[tuple[Lines, int]] = []

    def parse_chunk(lines: Lines) -> CooEntries:
        lines.check_field_counts(3, 3, "`row column count`")
        rows = lines.parse_ids(lines.get_field(0), len(words), words.source)
        columns = lines.parse_ids(lines.get_field(1), len(contexts), contexts.source)
        counts = lines.parse_counts(lines.get_field(2))
        if lines.is_unterminated:
            unterminated.append((lines, rows[-1]))
        nonzero = slice(None) if counts.all() else counts > 0
        return CooEntries(rows[nonzero], columns[nonzero], counts[nonzero])

    shape = len(words), len(contexts)
    blocks = merge.merge_runs(merge.build_runs(scan_file(path, parse_chunk, resources), resources), shape, resources)
    # An unterminated last count may be truncated, so require that its row sum equal the word's vocabulary count.
    for lines, row in unterminated:
        row_sum = csr.compute_marginals(blocks, shape, None, resources)[0][row]
        if words.counts is None or not math.isclose(row_sum, words.counts[row], rel_tol=1e-12):
            lines.raise_at_span(lines.tokens, -1, TRUNCATED_LINE_MESSAGE)
    return blocks


def write_counts(
    counts: LabelledMatrix, words: PathLike | None, contexts: PathLike | None, path: PathLike, resources: Resources
) -> None:
    """Write `counts` to `path`, and its vocabularies to the paths `words` and `contexts` unless they are None."""
    paths = (name and resources.backend.resolve_path(name) for name in (words, contexts, path))
    resources.backend.call(_write_counts_locally, counts, *paths)


def _write_counts_locally(
    counts: LabelledMatrix, words: PathLike | None, contexts: PathLike | None, path: PathLike, resources: Resources
) -> None:
    settings = counts.settings | {"weighted": counts.is_weighted}
    with Outputs(resources.account_allocated(counts.nbytes)) as outputs:
        for name, vocab in ((words, counts.words), (contexts, counts.contexts)):
            if name:
                vocab_file.write_vocab(outputs, name, vocab)
        if is_binary(path):
            csr_file.write_csr(outputs, path, counts.with_settings(settings))
        else:
            ids = format_numbers(np.arange(max(counts.shape)))
            pairs_file.write_triples(outputs, path, counts.blocks, ids, ids, outputs.resources)
            labels = label_checksums.compute_checksums(words=counts.words, contexts=counts.contexts)
            sidecars.write_sidecar(outputs, path, {"labels": labels, "settings": settings})
