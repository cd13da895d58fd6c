"""Opening a model directory as a run, and copying a run's results to a directory."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.options import CorpusOptions
from ngram2vec.formats import phrase_lists, record, replicate_files
from ngram2vec.formats.embeddings import VECTORS_FILE_NAME
from ngram2vec.pipeline import bootstrap, preparation, preprocessing
from ngram2vec.pipeline.config import PipelineConfig
from ngram2vec.pipeline.methods import METHODS
from ngram2vec.pipeline.run import PipelineRun, list_paths, list_targets
from ngram2vec.pipeline.step import Step
from ngram2vec.pipeline.steps import SVD
from ngram2vec.pipeline.workspace import Workspace
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources


def open_run(directory: PathLike, resources: Resources) -> tuple[PipelineRun, CorpusOptions]:
    """Return the finished run that `directory` records, and the options with which it read its corpus."""
    path = Path(directory).absolute()
    if not (path / record.FILE_NAME).is_file():
        raise DataError(f"{directory} is not a model: it has no {record.FILE_NAME}; give an output of corpus2vectors")
    steps, vectors_path = record.read_steps(path), path / VECTORS_FILE_NAME
    if not (vectors_path.is_file() and (settings := record.read_settings(vectors_path))):
        cause = f"{VECTORS_FILE_NAME} is missing, was edited, or is older than the other files"
        raise DataError(f"{directory} is not a complete model: {cause}; run corpus2vectors on it again")
    method = next(METHODS[name] for name in settings["steps"] if name in METHODS)
    options = {name: value for name, value in settings.items() if name in method.options}
    config = PipelineConfig.from_options(method=method.name, **options)
    corpus_options = CorpusOptions.from_mapping(settings | {"clean": record.CLEAN_STEP in settings["steps"]})
    return PipelineRun(config, None, Workspace(path, resources, steps=steps)), corpus_options


def read_joined_phrases(workspace: Workspace, options: CorpusOptions) -> Vocab | None:
    """Return the phrases that the model joined. Before 3.0, a model did not store those of --phrase_list."""
    if not options.joins_phrases:
        return None
    directory = workspace.get_storage_directory()
    if workspace.steps.get(preprocessing.JOINED_STEP):
        return Vocab.from_words((directory / preprocessing.JOINED_FILE_NAME).read_text("utf-8").split("\n")[:-1])
    if options.phrase_list and not os.path.isfile(options.phrase_list):
        raise DataError(f"{directory} was made with the phrase list {options.phrase_list}, which no longer exists")
    corpus = replace(Corpus.of([]), options=options)
    detected = phrase_lists.read_phrases(directory / preprocessing.PHRASES_FILE_NAME) if options.phrases else []
    joiner = preparation.attach_phrases(corpus, preparation.read_listed_phrases(corpus) + detected).phrases
    return joiner.ngrams if joiner else None


def copy_run(
    run: PipelineRun, options: CorpusOptions, phrases: Vocab | None, replicates: Sequence[Vectors], target: Workspace
) -> None:
    """Save every result of `run` in `target`, with a record that has the same inputs and versions."""
    directory, source = target.get_storage_directory(), run.workspace
    lineage = run.config.method.vectors_step.list_lineage()
    if SVD not in lineage and SVD.name in source.steps[run.config.method.model_step.name]["inputs"]:
        lineage.insert(-2, SVD)  # before 3.0, the weighted fit depended on it
    replicate_targets = bootstrap.list_replicate_targets(len(replicates), directory)
    targets = preprocessing.list_joined_targets(options, directory) + list_targets(lineage, directory, {})
    target.register_targets(targets + replicate_targets, [])
    target.corpus_name, new_keys = source.corpus_name, dict[str, str]()

    def copy_step(name: str, paths: list[str] | None = None, save: Callable[[], None] = lambda: None) -> None:
        def save_result() -> Any:
            save()
            return old["result"]

        old = source.steps[name]
        inputs = {key: new_keys.get(str(value), value) for key, value in old["inputs"].items()}
        new_keys[record.compute_cache_key(old)] = target.ensure_step(name, inputs, paths, save_result, old["version"])

    def save_step(step: Step[Any]) -> None:
        step.save(run.take_result(step), os.path.join(directory, ""), target)

    def save_replicate(index: int, labels: Vocab) -> None:
        with Outputs(target.resources) as outputs:
            replicate_files.write_replicate(outputs, replicate_targets[index].path, replicates[index], labels)

    if options.clean:
        copy_step(record.CLEAN_STEP)  # without its file: a model does not need its corpus
    if phrases is not None:
        preprocessing.save_joined_phrases(phrases, target)
    for step in lineage:
        copy_step(step.name, list_paths(list_targets([step], directory, {})), functools.partial(save_step, step))
    if replicates:
        labels = run.take_result(lineage[-1]).vocab
        for index, (path, _) in enumerate(replicate_targets):
            copy_step(
                replicate_files.get_step_name(index + 1), [path], functools.partial(save_replicate, index, labels)
            )
        copy_step(record.BOOTSTRAP_STEP)
