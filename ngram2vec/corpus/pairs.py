"""Parallel enumeration of the word-context pairs of a corpus, in corpus order."""

from collections.abc import Callable, Iterable, Iterator

from ngram2vec.core.csr import CooEntries
from ngram2vec.corpus.extractor import ContextExtractor, TokenChunk
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources

PAIRS_PER_TASK = 1 << 18


def map_pair_batches[Result](
    chunks: Iterable[TokenChunk],
    extractor: ContextExtractor,
    function: Callable[[CooEntries], Result],
    resources: Resources,
    limit: int = PAIRS_PER_TASK,
) -> Iterator[Result]:
    """Apply `function` to batches of up to `limit` pairs in parallel, and yield the results in corpus order."""

    def iter_subchunks() -> Iterator[TokenChunk]:
        for chunk in chunks:
            yield from chunk.split(max(1, limit // extractor.get_max_pairs(chunk.max_line_length)))

    return resources.threads.map(lambda subchunk: function(extractor.extract_pairs(subchunk)), iter_subchunks())


class NoPairsError(DataError):
    pass


def build_no_pairs_error(extractor: ContextExtractor) -> NoPairsError:
    cause = f"the corpus is empty, or no two tokens of {extractor.vocab.source} occur in the same window"
    return NoPairsError(f"{extractor.corpus.name}: there are no pairs; {cause}")
