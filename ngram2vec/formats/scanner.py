"""Multithreaded scanning of text in chunks. Results are yielded in input order, and errors have line numbers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ngram2vec.formats.lines import CORPUS, FIELDS, LineError, Lines, ScanDialect
from ngram2vec.runtime import PathLike, chunks, compression, inputs
from ngram2vec.runtime.chunks import Segment, Source
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.executor import batch_by_size
from ngram2vec.runtime.report import Progress
from ngram2vec.runtime.resources import Resources

CHUNK_BYTES = 1 << 19
MAX_CHUNK_MULTIPLIER = 16
MEMORY_PER_INPUT_BYTE = 40  # Working memory in the worst case, in which every second byte is a token.


def scan_sources[Result](
    sources: Iterable[Source],
    dialect: ScanDialect,
    process: Callable[[Lines], Result],
    resources: Resources,
    total: int | None = None,
) -> Iterator[Result]:
    """Yield `process(lines)` for each chunk in order. Return `lines` from it to raise at one of its lines later."""

    def scan_chunk(segments: list[Segment]) -> tuple[Lines, Result]:
        lines = Lines.from_segments(segments, dialect)
        return lines, process(lines)

    # Small chunks fit in the CPU cache, but each has a fixed cost under the GIL, so the size grows with `jobs`.
    size = resources.get_task_size(
        MEMORY_PER_INPUT_BYTE, CHUNK_BYTES * min(max(resources.jobs // 2, 1), MAX_CHUNK_MULTIPLIER)
    )
    batches = batch_by_size(chunks.iter_segments(sources, size, dialect.boundary), lambda segment: segment.size, size)
    line_offset = 0
    with Progress("reading", total) as progress:
        try:
            for lines, result in resources.threads.map(scan_chunk, batches):
                lines.line_offset = line_offset
                _, line_offset = lines.locate_offset(lines.size)
                progress.advance(lines.size)
                yield result
        except LineError as error:
            error.lines.line_offset = line_offset
            source, _ = error.lines.locate_offset(error.offset)
            raise DataError(error.format_message(_count_preceding_lines(source, resources))) from None


def _count_preceding_lines(source: Source, resources: Resources) -> int:
    head = [replace(source, start=0, stop=source.start)] if source.start else []
    return sum(scan_sources(head, CORPUS, lambda lines: lines.newline_count, resources))


def scan_file[Result](path: PathLike, process: Callable[[Lines], Result], resources: Resources) -> Iterator[Result]:
    """Run `scan_sources` on the file `path` with the FIELDS dialect."""
    name = inputs.get_display_name(path)
    source = Source(
        name,
        lambda: inputs.to_utf8_stream(inputs.open_input(path, compression.get_decoder_thread_count(resources)), name),
    )
    return scan_sources([source], FIELDS, process, resources, inputs.get_seekable_size(path))
