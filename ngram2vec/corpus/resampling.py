"""Bootstrap replicates of a corpus, in which the sampling units are resampled with replacement."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from ngram2vec.corpus import units
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.document_index import index_documents
from ngram2vec.corpus.extractor import ContextExtractor, compute_line_lengths
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array

MIN_UNITS = 5


def assign_line_units(corpus: Corpus, unit: str | None, resources: Resources) -> Array:
    """Return each line's unit, numbered from 0, with -1 for a line without tokens and for one extra entry."""
    index = index_documents(corpus, [corpus.reader], [], unit, resources)
    selection = units.select_units(corpus, index, unit, resources)
    ids, document_units = np.unique(selection.ids, return_inverse=True)
    if len(ids) < MIN_UNITS:
        cause = f"the bootstrap needs {MIN_UNITS} units, and {corpus.name} has {len(ids)}"
        raise DataError(f"{cause}; split it into more records, files or lines, or choose another \0--unit")
    log.info(f"{selection.notice} ({len(ids):,} units)")
    return index.expand_to_lines(document_units)


@dataclass(frozen=True, eq=False)
class EncodedCorpus:
    """The cached streams of an extractor, so that replicates need no reading or vocabulary lookup."""

    extractor: ContextExtractor
    streams: list[tuple[StoredArray, StoredArray, int]]  # token ids, line lengths, index of the first line

    @classmethod
    def from_extractor(cls, extractor: ContextExtractor, resources: Resources) -> EncodedCorpus:
        store, streams, line = resources.create_store(), [], 0
        for stream in extractor.iter_streams(resources):
            ids, lengths = store.put(stream[0], compute_line_lengths(stream[0]))
            streams.append((ids, lengths, line))
            line += len(lengths) - 1
        return cls(extractor, streams)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for stream in self.streams for array in stream if isinstance(array, np.ndarray))

    def resample(self, line_units: Array, generator: np.random.Generator) -> ContextExtractor:
        unit_count = int(line_units.max()) + 1
        sampled_units = generator.integers(unit_count, size=unit_count)
        repeats = np.bincount(sampled_units, minlength=unit_count + 1)  # the last entry is for unit -1
        base_fields = {field.name: getattr(self.extractor, field.name) for field in fields(ContextExtractor)}
        return _ResampledExtractor(**base_fields, encoded=self, line_repeats=repeats.astype(np.uint8)[line_units])


@dataclass(frozen=True, eq=False)
class _ResampledExtractor(ContextExtractor):
    encoded: EncodedCorpus
    line_repeats: Array  # the number of times that each line was sampled

    def iter_streams(self, resources: Resources) -> Iterator[Array]:
        """Yield the streams in passes: pass r contains the lines with `line_repeats > r`."""

        def select_lines(task: tuple[int, tuple[StoredArray, StoredArray, int]]) -> Array:
            pass_index, (ids, lengths, first_line) = task
            is_kept = self.line_repeats[first_line : first_line + len(lengths)] > pass_index
            return load_array(ids)[np.repeat(is_kept, load_array(lengths))][None]

        tasks = (
            (pass_index, stream) for pass_index in range(self.line_repeats.max()) for stream in self.encoded.streams
        )
        return (stream for stream in resources.threads.map(select_lines, tasks) if stream.size)
