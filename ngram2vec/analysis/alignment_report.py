"""The table of `ngram2vec align`, and the lookup of the vocabulary files that give its frequencies."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from ngram2vec.analysis.alignment import WordChange, get_word_counts
from ngram2vec.core import strings
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.formats import embeddings, file_types, record
from ngram2vec.runtime import inputs
from ngram2vec.runtime.errors import DataError, UsageError, validate_integer

WORD_BATCH_SIZE = 1 << 10


def find_corpus_vocabs(spaces: Sequence[str], explicit_paths: Sequence[str | None], required: bool) -> list[str]:
    """Return the path of each space's corpus vocabulary. A matrix vocabulary is unsuitable, because it counts pairs."""
    default_paths = [
        os.path.join(space if os.path.isdir(space) else os.path.dirname(space), "vocab") for space in spaces
    ]
    are_distinct = len(set(map(os.path.abspath, default_paths))) > 1
    if not required:
        are_current = are_distinct and record.VOCAB_STEP not in map(embeddings.find_replaced_step, spaces)
        return default_paths if are_current and all(map(_is_corpus_vocab, default_paths)) else []
    if not all(
        explicit_path or (are_distinct and os.path.isfile(default_path))
        for explicit_path, default_path in zip(explicit_paths, default_paths, strict=True)
    ):
        raise UsageError(
            "frequencies require both corpus vocabularies; specify them with \0--base_vocab and \0--other_vocab"
        )
    for space, explicit_path, default_path in zip(spaces, explicit_paths, default_paths, strict=True):
        if not explicit_path and embeddings.find_replaced_step(space) == record.VOCAB_STEP:
            raise DataError(
                f"{default_path} is from a later run than {space}; specify \0--base_vocab or \0--other_vocab"
            )
    return [
        explicit_path or default_path for explicit_path, default_path in zip(explicit_paths, default_paths, strict=True)
    ]


def _is_corpus_vocab(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with inputs.open_input(path) as file:
        return file_types.VOCABULARY.matches(file.read(file_types.HEAD_BYTES))


def iter_row_batches(
    changes: Sequence[WordChange],
    top: int | None,
    vocabs: Sequence[Vocab],
    spaces: Sequence[Vectors],
    neighbour_count: int | None,
) -> Iterator[list[tuple[str, ...]]]:
    """Yield the formatted rows of the table in batches."""
    changes = changes if top is None else changes[: validate_integer("top", top, 1)]
    batch_size = min(WORD_BATCH_SIZE, *(space.compute_query_batch_size(neighbour_count or 1) for space in spaces))
    for start in range(0, len(changes), batch_size):
        batch = changes[start : start + batch_size]
        words = [change.word for change in batch]
        columns = [words, [*map(_format_change, batch)]]
        columns += [_format_counts(vocab, space, words) for vocab, space in zip(vocabs, spaces, strict=False)]
        columns += [_format_neighbours(space, words, neighbour_count) for space in spaces if neighbour_count]
        yield list(zip(*columns, strict=True))


def _format_counts(vocab: Vocab, space: Vectors, words: list[str]) -> list[str]:
    labels = [
        space.vocab[index] if index >= 0 else word
        for word, index in zip(words, space.resolve_indices(words), strict=True)
    ]
    return [f"{count:.15g}" for count in get_word_counts(vocab, Vocab(strings.encode_strings(labels)))]


def _format_change(change: WordChange) -> str:
    return f"absent from {change.absent_from}" if change.change is None else f"{change.change:.4f}"


def _format_neighbours(vectors: Vectors, words: list[str], count: int) -> list[str]:
    ids = vectors.resolve_indices(words)
    nearest = vectors.find_neighbours(vectors.get_rows(np.maximum(ids, 0)), ids[:, None], count)
    return [" ".join(label for label, _ in row) if index >= 0 else "" for index, row in zip(ids, nearest, strict=True)]
