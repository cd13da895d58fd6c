"""Memory estimates for whole jobs, so that the first budget which an InsufficientMemoryError suggests is sufficient.

Each public function returns a context manager. The estimates are upper bounds. They are computed only after an error,
and may read the input again to measure it.
"""

import contextlib
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from ngram2vec.core.vocab import LabelSizes, Vocab
from ngram2vec.formats import vocab_file
from ngram2vec.formats.lines import MAX_TOKEN_BYTES
from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.resources import Resources, extend_memory_estimate
lazy from ngram2vec.corpus.contexts import Contexts
lazy from ngram2vec.corpus.corpus import Corpus
lazy from ngram2vec.corpus.extractors import get_extractor_class
lazy from ngram2vec.corpus.options import CorpusOptions
lazy from ngram2vec.corpus.readers.files import CorpusFiles, FileRange
lazy from ngram2vec.corpus.readers.text import TextReader
lazy from ngram2vec.counting import vocabulary
lazy from ngram2vec.counting.options import VocabOptions
lazy from ngram2vec.formats import embeddings

LABEL_BYTES = 256  # the maximum that any stage holds for a word or a context, reached while counts are ranked
TEXT_COPIES = 6
POSITION_TAG_BYTES = 6  # as in "#L1000"
MEAN_CHARACTER_BYTES = 2

type ModelSizeFunction = Callable[[int, int], int]  # (word_count, context_count) -> bytes of a solver or trainer


def estimate_corpus_job(
    corpus: Corpus,
    vocab: Vocab | PathLike | VocabOptions,
    contexts: Contexts,
    resources: Resources,
    model: ModelSizeFunction | None = None,
) -> AbstractContextManager[None]:
    def estimate_bytes() -> int:
        if isinstance(vocab, VocabOptions):
            sizes = vocabulary.measure_vocab(corpus, vocab, resources)
        else:
            sizes = _measure_vocab(vocab, resources)
        words, columns = get_extractor_class(contexts).estimate_label_sizes(corpus, sizes, resources)
        if contexts.position:
            tag_count = 2 * contexts.window if contexts.position == "offset" else 2
            tagged_bytes = sizes.text_bytes + POSITION_TAG_BYTES * sizes.label_count
            columns = LabelSizes(tag_count * sizes.label_count, tag_count * tagged_bytes)
        for length in range(contexts.ngram_char_low, contexts.ngram_char_up + 1) if contexts.chars else ():
            count = sizes.estimate_substring_count(length)  # as if all character n-grams were distinct
            columns += LabelSizes(count, count * length * MEAN_CHARACTER_BYTES)
        return _estimate_job_bytes(words, columns, model) + corpus.reader.library_bytes

    return extend_memory_estimate(estimate_bytes)


def estimate_matrix_job(
    words: Vocab | PathLike, contexts: Vocab | PathLike, resources: Resources, model: ModelSizeFunction | None = None
) -> AbstractContextManager[None]:
    return extend_memory_estimate(
        lambda: _estimate_job_bytes(_measure_vocab(words, resources), _measure_vocab(contexts, resources), model)
    )


def estimate_vocab_job(vocab: Vocab | PathLike, resources: Resources) -> AbstractContextManager[None]:
    return extend_memory_estimate(lambda: _estimate_job_bytes(_measure_vocab(vocab, resources), LabelSizes()))


def estimate_vectors_job(path: PathLike, resources: Resources) -> AbstractContextManager[None]:
    """Count the labels in every file that reading the vectors at `path` may open."""

    def estimate_bytes() -> int:
        sizes = LabelSizes()
        for name in embeddings.list_input_paths(path):
            with contextlib.suppress(DataError):  # a binary file
                sizes += vocab_file.measure_vocab(name, resources)
        return _estimate_job_bytes(sizes, LabelSizes())

    return extend_memory_estimate(estimate_bytes)


def estimate_merge_job(
    words: Sequence[PathLike], contexts: Sequence[PathLike], resources: Resources
) -> AbstractContextManager[None]:
    return extend_memory_estimate(
        lambda: _estimate_job_bytes(_measure_tokens(words, resources), _measure_tokens(contexts, resources))
    )


def estimate_pairs_job(path: PathLike, resources: Resources) -> AbstractContextManager[None]:
    """Assume that every label in the pairs file is both a word and a context."""
    return extend_memory_estimate(lambda: _estimate_job_bytes(sizes := _measure_tokens([path], resources), sizes))


def _estimate_job_bytes(words: LabelSizes, contexts: LabelSizes, model: ModelSizeFunction | None = None) -> int:
    total = words + contexts
    model_bytes = model(words.label_count, contexts.label_count) if model else 0
    return LABEL_BYTES * total.label_count + TEXT_COPIES * total.text_bytes + model_bytes


def _measure_vocab(vocab: Vocab | PathLike, resources: Resources) -> LabelSizes:
    return vocab.label_sizes if isinstance(vocab, Vocab) else vocab_file.measure_vocab(vocab, resources)


def _measure_tokens(paths: Sequence[PathLike], resources: Resources) -> LabelSizes:
    """Measure the distinct tokens of the files. A pipe cannot be read again, and counts as empty."""
    if any(map(inputs.is_pipe, paths)):
        return LabelSizes()
    options = CorpusOptions(format="text")
    reader = TextReader(CorpusFiles("the files", [FileRange(os.fspath(path), {}) for path in paths]), options)
    all_tokens = VocabOptions(min_count=1, max_length=MAX_TOKEN_BYTES)
    return vocabulary.measure_vocab(Corpus(reader, options), all_tokens, resources)
