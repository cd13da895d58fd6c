"""The corpus as the steps read it: rereadable, cleaned once, with its phrases joined, and identified by a digest."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.options import CleanOptions, CorpusOptions, JoiningOptions
from ngram2vec.formats import file_types, sidecars
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.formats.overwrite import iter_matching_blocks
from ngram2vec.formats.record import CLEAN_STEP
from ngram2vec.pipeline import preparation
from ngram2vec.pipeline.snapshots import Snapshot
from ngram2vec.pipeline.workspace import Workspace
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.core.vocab import Vocab
lazy from ngram2vec.counting.provenance import build_cleaning_sidecar
lazy from ngram2vec.formats import phrase_lists, vocab_file

CLEAN_FILE_NAME, PHRASES_FILE_NAME, JOINED_FILE_NAME = "clean.txt", "phrases.tsv", "joined.vocab"
PHRASES_STEP, JOINED_STEP = "phrases", "joined"


@dataclass(frozen=True)
class PreparedCorpus:
    corpus: Corpus
    inputs: dict[str, Any]  # its identity, for the record of a step that reads it
    snapshot: Snapshot
    resources: Resources

    def check_unchanged(self) -> None:
        """Raise if the source files changed. Call it after each pass, before the result of the pass is saved.

        It also applies to a cleaned corpus, since documents and dependency trees are read from the source files.
        """
        self.snapshot.check_unchanged(self.resources)


def register_outputs(corpus: Corpus, targets: list[OutputTarget], workspace: Workspace) -> None:
    """Register the files of the preprocessing and then `targets`, which are in the order in which they are written."""
    options, directory = corpus.options, workspace.get_storage_directory()
    own_targets = file_types.build_targets(file_types.CLEAN_TEXT, directory / CLEAN_FILE_NAME) if options.clean else []
    own_targets += (
        file_types.build_targets(file_types.PHRASES, directory / PHRASES_FILE_NAME) if options.phrases else []
    )
    own_targets += list_joined_targets(options, directory)
    sources = corpus.reader.path, options.phrase_list, options.metadata
    workspace.register_targets(own_targets + targets, filter(None, sources))


def list_joined_targets(options: CorpusOptions, directory: Path) -> list[OutputTarget]:
    return file_types.build_targets(file_types.LABELS, directory / JOINED_FILE_NAME) if options.joins_phrases else []


def preprocess_corpus(
    corpus: Corpus, workspace: Workspace, fields: Collection[str] = (), query_phrases: Sequence[str] = ()
) -> PreparedCorpus:
    """Prepare `corpus` for several passes, and subtract its reader's memory from `workspace.resources`.

    If it is a pipe or a generator, it is copied with `fields`. `query_phrases` are joined before all others.
    """
    workspace.corpus_name = corpus.name
    workspace.resources = resources = preparation.reserve_reader_memory(corpus, workspace.resources)
    if corpus.options.phrase_list and os.path.isfile(corpus.options.phrase_list):
        preparation.read_listed_phrases(corpus)  # an invalid list is reported before the corpus is cleaned
    corpus = _share_corpus(corpus, resources).make_rereadable(resources, fields)
    snapshot = Snapshot.from_reader(corpus.reader, resources, hash_content=not workspace.is_quiet)
    corpus.plan.complete(corpus.reader, resources)
    corpus.plan.log_summary(corpus.reader)
    workspace.reading_plan, workspace.notices = corpus.plan.to_dict(corpus.reader), corpus.reader.notices
    inputs = {"digest": snapshot.digest, **corpus.reader.get_settings()}
    if corpus.options.clean:
        corpus, cache_key = _clean_corpus(PreparedCorpus(corpus, inputs, snapshot, resources), workspace)
        inputs = {CLEAN_STEP: cache_key}

    def detect_cached_phrases(corpus: Corpus, resources: Resources) -> list[tuple[str, ...]]:
        def write_phrases() -> str:
            rows = preparation.detect_phrases(corpus, resources)
            snapshot.check_unchanged(resources)
            workspace.write_file(path, phrase_lists.format_phrases(rows))
            return f"{len(rows):,} phrases"

        path = workspace.get_storage_directory() / PHRASES_FILE_NAME
        workspace.ensure_step(PHRASES_STEP, inputs, [path], write_phrases)
        return [(phrase,) for phrase in phrase_lists.read_phrases(path)]

    detect = detect_cached_phrases if workspace.directory else preparation.detect_phrases
    corpus = preparation.add_phrases(corpus, resources, query_phrases, detect)
    if corpus.phrases:
        joining_options = JoiningOptions.from_mapping(corpus.options.to_dict())
        inputs = inputs | joining_options.to_dict() | {JOINED_STEP: corpus.phrases.ngrams.digest}
        if workspace.directory and corpus.options.joins_phrases:
            save_joined_phrases(corpus.phrases.ngrams, workspace)
    return PreparedCorpus(corpus, inputs, snapshot, resources)


def save_joined_phrases(ngrams: Vocab, workspace: Workspace) -> None:
    """Store the phrases in their order of priority, so that the model can join them in other text."""
    path = workspace.get_storage_directory() / JOINED_FILE_NAME

    def write_phrases() -> str:
        workspace.write_file(path, vocab_file.format_vocab(ngrams))
        return f"{len(ngrams):,} phrases"

    workspace.ensure_step(JOINED_STEP, {"digest": ngrams.digest}, [path], write_phrases)


def write_clean_text(corpus: Corpus, path: PathLike, is_unverified: bool, resources: Resources) -> int:
    """Return the number of bytes written. If `is_unverified`, an existing file is replaced only by the same bytes."""
    corpus, backend = _share_corpus(corpus, resources), resources.backend
    return backend.call(_write_clean_text_locally, corpus, backend.resolve_path(path), is_unverified)


def _share_corpus(corpus: Corpus, resources: Resources) -> Corpus:
    """Return `corpus` as one partition that a stage on the backend can read."""
    (partition,) = resources.backend.partition_input(corpus, lambda _: corpus.split_partitions(1))
    return partition


def _write_clean_text_locally(corpus: Corpus, path: PathLike, is_unverified: bool, resources: Resources) -> int:
    blocks = corpus.iter_blocks(resources)
    with Outputs(resources) as outputs:
        size = outputs.write(path, iter_matching_blocks(path, blocks) if is_unverified else blocks)
        sidecars.write_sidecar(outputs, path, build_cleaning_sidecar(corpus))
    return size


def _clean_corpus(raw: PreparedCorpus, workspace: Workspace) -> tuple[Corpus, str]:
    """Return the corpus with its clean text stored, and the cache key of that step."""
    corpus, paths = raw.corpus, [workspace.directory / CLEAN_FILE_NAME] if workspace.directory else []

    def store_clean_text() -> str:
        nonlocal corpus
        if paths:
            result = f"{write_clean_text(corpus, paths[0], workspace.is_unverified(paths[0]), raw.resources):,} bytes"
        else:
            corpus, result = corpus.cache_clean_text(raw.resources), "done"
        raw.check_unchanged()
        return result

    options = CleanOptions.from_mapping(corpus.options.to_dict())
    inputs = raw.inputs | options.to_dict() | {"phrase_breaks": corpus.options.joins_phrases}
    cache_key = workspace.ensure_step(CLEAN_STEP, inputs, paths, store_clean_text)
    return corpus.attach_clean_copy(paths[0]) if paths else corpus, cache_key
