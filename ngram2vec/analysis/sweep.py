"""Parameter sweeps. Trials share every step whose options they have in common."""

import functools
import hashlib
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.analysis.evaluation import Score, score_analogies, score_similarity
from ngram2vec.analysis.query_cleaning import QueryCleaner
from ngram2vec.core.origin import Origin
from ngram2vec.core.vectors import Vectors
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.formats import file_types, sweep_table
from ngram2vec.formats.analogy_sets import read_analogies
from ngram2vec.formats.similarity_sets import read_similarities
from ngram2vec.pipeline import preprocessing, steps
from ngram2vec.pipeline.config import MethodOptions, PipelineConfig
from ngram2vec.pipeline.methods import METHODS
from ngram2vec.pipeline.run import PipelineRun, StepTags, list_targets
from ngram2vec.pipeline.step import Step
from ngram2vec.pipeline.workspace import Workspace
from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import UsageError

type GridPoint = dict[str, Any]  # a value for each of the method's `sweep_options`

FORMULA_PREFIXES = "=+-@"  # a spreadsheet would evaluate a heading that starts with one of these


class Trial(NamedTuple):
    point: GridPoint
    config: PipelineConfig
    tags: StepTags


class EvaluationTask(NamedTuple):
    name: str
    digest: str
    score_vectors: Callable[[Vectors], Score]


def build_trials(options: dict[str, Any]) -> list[Trial]:
    """Return a trial for each combination, so that an invalid value is reported before any work."""
    method = METHODS[MethodOptions.from_mapping(options).method]
    grid = {name: _list_distinct(options.get(name, method.options[name].default)) for name in method.sweep_options}
    fixed_names = [name for name, value in options.items() if name not in grid and isinstance(value, list)]
    if invalid_names := [name for name in fixed_names if len(options[name]) != 1]:
        raise UsageError(f"a sweep of \0--method {method.name} takes no list for \0--{invalid_names[0]}")
    options = options | {name: options[name][0] for name in fixed_names}
    trials = []
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        config, tagged_values = PipelineConfig.from_options(**options | point), dict(point)
        if method.has_nested_dims:  # one model, with the largest dimension, serves every trial
            config = PipelineConfig.from_options(**options | point | {"dim": max(grid["dim"])})
            del tagged_values["dim"]
        lineage = method.model_step.list_lineage()
        trials.append(
            Trial(point, config, {step: _format_tag(_select_inputs(step, tagged_values)) for step in lineage})
        )
    return trials


def _list_distinct(values: Any) -> list[Any]:
    return list(dict.fromkeys(np.array(values, object).ravel().tolist()))


def _select_inputs(step: Step[Any], point: GridPoint) -> GridPoint:
    """Return the values of `point` on which the result of `step` depends."""
    names = {name for each in step.list_lineage() for options in each.option_types for name in options.get_options()}
    return {name: value for name, value in point.items() if name in names}


def _format_tag(point: GridPoint) -> str:
    values = {name: value for name, value in point.items() if value is not None}
    return "".join(f"{name}{value:{'' if isinstance(value, str) else '.15g'}}-" for name, value in values.items())


def read_tasks(
    similarity: Sequence[PathLike], analogy: Sequence[PathLike], all_known: bool, device: str
) -> list[EvaluationTask]:
    paths = [*similarity, *analogy]
    if not paths:
        raise UsageError("a sweep needs a test set; name one with \0--similarity or \0--analogy")
    stems, tasks = [Path(path).stem for path in paths], []
    for index, (path, stem) in enumerate(zip(paths, stems, strict=True)):
        if inputs.is_pipe(path):
            raise UsageError(f"a sweep reads each test set more than once, so {path} must be a file")
        name = stem if stems.count(stem) == 1 and stem[0] not in FORMULA_PREFIXES else os.path.abspath(path)
        score_vectors: Callable[[Vectors], Score]
        if index < len(similarity):
            score_vectors = functools.partial(score_similarity, test_set=read_similarities(path), name=name)
        else:
            score_vectors = functools.partial(
                score_analogies, test_set=read_analogies(path), name=name, all_known=all_known, device=device
            )
        digest = hashlib.sha256(f"{all_known}".encode() + Path(path).read_bytes()).hexdigest()
        tasks.append(EvaluationTask(name, digest, score_vectors))
    return tasks


def run_trials(
    corpus: Corpus, trials: list[Trial], tasks: list[EvaluationTask], workspace: Workspace
) -> Iterator[dict[str, Any]]:
    """Yield a row for each trial, and then save the table in the workspace."""
    method, directory = trials[0].config.method, workspace.get_storage_directory()
    method.check_requirements(trials[0].config, workspace.resources)
    lineage, table_path = method.model_step.list_lineage(), directory / sweep_table.FILE_NAME
    targets = dict.fromkeys(target for trial in trials for target in list_targets(lineage, directory, trial.tags))
    table_targets = file_types.build_targets(file_types.SWEEP_TABLE, table_path)
    preprocessing.register_outputs(corpus, [*targets, *table_targets], workspace)
    prepared = preprocessing.preprocess_corpus(corpus, workspace)
    cache_keys: dict[str, str] = {}
    rows = []
    for point, config, tags in trials:
        run, name = PipelineRun(config, prepared, workspace, tags, cache_keys), f"{_format_tag(point)}scores"
        step_inputs = {
            method.model_step.name: run.ensure_step(method.model_step),
            **config[method.output_options].to_dict(),
            "tasks": {task.name: task.digest for task in tasks},
        }
        workspace.ensure_step(name, step_inputs, None, functools.partial(_score_run, run, point.get("dim"), tasks))
        rows.append(point | workspace.steps[name]["result"])
        del run  # its results are freed before the next trial starts
        yield rows[-1]
    workspace.write_file(table_path, sweep_table.format_rows(rows))


def _score_run(run: PipelineRun, dim: int | None, tasks: list[EvaluationTask]) -> dict[str, Any]:
    options = run.prepared.corpus.options
    cleaner = QueryCleaner(options.numbers) if options.clean else None
    vectors = steps.compute_vectors(run, dim).with_origin(Origin({}, clean=cleaner))
    row: dict[str, Any] = {}
    for task in tasks:
        score = task.score_vectors(vectors)
        row |= {f"{task.name}:seen": score.seen, f"{task.name}:total": score.total}
        for measure, interval in score.intervals().items():
            heading, (low, high) = f"{task.name}:{measure}", interval or (None, None)
            row |= {heading: score.scores[measure], f"{heading}_low": low, f"{heading}_high": high}
    return row
