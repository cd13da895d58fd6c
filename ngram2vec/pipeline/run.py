"""The execution of steps: each result is passed to its consumers in memory, and saved if there is a directory."""

import functools
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, cast

from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.counting.options import VocabOptions
from ngram2vec.formats import file_types
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.pipeline import memory
from ngram2vec.pipeline.config import PipelineConfig
from ngram2vec.pipeline.preprocessing import PreparedCorpus
from ngram2vec.pipeline.step import Step, StepResult
from ngram2vec.pipeline.workspace import UP_TO_DATE_MESSAGE, Workspace, format_result
from ngram2vec.runtime.executor import BackgroundQueue
from ngram2vec.runtime.resources import MIN_WORKSPACE_BYTES, Resources

# Of the memory that the model does not need. It is below the quarter that a store may fill, so a result that has
# already spilled in part is never retained.
RETAINED_MEMORY_FRACTION = 0.2

type StepTags = dict[Step[Any], str]  # the file name prefix of each step in a sweep


@dataclass
class PipelineRun:
    """One configuration applied to one corpus.

    A result stays in memory until its last consumer takes it, or for as long as the run exists if its step is in
    `pinned_steps`. Results that exceed RETAINED_MEMORY_FRACTION are evicted, oldest first, and loaded again from
    their files. Without an output directory, eviction is the only time that a result is written.

    With a directory, a result is written in the background while the next steps run. Steps are committed and then
    recorded in order, and `ensure_step` returns or raises only after all writes have ended.
    """

    config: PipelineConfig
    source: PreparedCorpus | None  # None for a model that was loaded from a directory
    workspace: Workspace
    tags: StepTags = field(default_factory=dict)
    cache_keys: dict[str, str] = field(default_factory=dict)  # of the recorded steps; the runs of a sweep share them
    pinned_steps: set[Step[Any]] = field(default_factory=set)
    _results: dict[Step[Any], Any] = field(default_factory=dict)
    _pending_steps: set[Step[Any]] = field(default_factory=set)
    # Queued results are charged until the next wait, not until their write ends, so no budget depends on timing.
    _unsaved_bytes: dict[Step[Any], int] = field(default_factory=dict)
    _writer: BackgroundQueue = field(default_factory=BackgroundQueue)
    _loaded_bytes: int = 0  # of the inputs that the current step has loaded from files
    _model_bytes: int = 0

    @property
    def prepared(self) -> PreparedCorpus:
        assert self.source
        return self.source

    @property
    def resources(self) -> Resources:
        """The workspace's resources, less the results that are retained or still being written."""
        retained_bytes = self._count_retained_bytes()
        resources = self.workspace.resources
        return resources.account_allocated(retained_bytes) if retained_bytes else resources

    def get_prefix(self, step: Step[Any]) -> str:
        return os.path.join(self.workspace.get_storage_directory(), self.tags.get(step, ""))

    def get_checkpoint_prefix(self, step: Step[Any]) -> str | None:
        return self.get_prefix(step) + step.name if self.workspace.directory else None

    def ensure_step(self, step: Step[Any]) -> str:
        """Bring `step` and its dependencies up to date, and return its cache key. Its result stays available."""
        lineage = [each for each in step.list_lineage() if self._get_name(each) not in self.cache_keys]
        self._pending_steps = set(lineage)
        try:
            for each in lineage:
                self._pending_steps.remove(each)
                self._run_step(each)
        finally:
            self._wait_for_writes()  # the steps that were computed before an error are saved too
        return self.cache_keys[self._get_name(step)]

    def set_result[Result: StepResult](self, step: Step[Result], result: Result) -> None:
        """Use `result` for `step` and skip its lineage, as the bootstrap does with resampled counts."""
        self.cache_keys |= {self._get_name(each): "" for each in step.list_lineage()}
        self._retain_result(step, result)

    def take_model_input(self, step: Step[LabelledMatrix], keep: bool = False) -> LabelledMatrix:
        """As `take_result`, but loading leaves memory for the model. With `keep`, the matrix can be taken again."""
        if keep and step in self._results:
            return cast(LabelledMatrix, self._results[step])
        if step in self._results or not step.read_shape:
            return self.take_result(step)
        self._wait_for_writes()
        shape = step.read_shape(self.get_prefix(step))
        model_bytes = self.config.method.estimate_model_bytes(self.config, self.workspace.resources, *shape)
        return self.take_result(step, model_bytes)

    def take_result[Result: StepResult](self, step: Step[Result], reserved_bytes: int = 0) -> Result:
        """Return the result of a finished step, and release it unless it is pinned or a pending step reads it."""
        if step not in self._results:
            self._wait_for_writes()
            reserved_bytes += self._loaded_bytes
            resources = self.resources.account_allocated(reserved_bytes) if reserved_bytes else self.resources
            result = step.load(self.get_prefix(step), resources)
            self._loaded_bytes += result.nbytes
            return result
        is_needed = step in self.pinned_steps or any(step in each.dependencies for each in self._pending_steps)
        return self._results[step] if is_needed else self._results.pop(step)

    def _run_step(self, step: Step[Any]) -> None:
        name, workspace, start_time = self._get_name(step), self.workspace, time.monotonic()
        paths = list_paths(step.get_targets(self.get_prefix(step))) if workspace.directory else []
        # A cache key includes modification times, so a step is stale if a dependency is still being written.
        has_input_keys = all(self._get_name(each) in self.cache_keys for each in step.dependencies)
        if has_input_keys and workspace.is_current(name, self._get_inputs(step), paths):
            self.cache_keys[name] = workspace.get_cache_key(name)
            workspace.log_step(name, UP_TO_DATE_MESSAGE)
            return
        estimate_bytes = functools.partial(self.config.method.estimate_model_bytes, self.config, workspace.resources)
        with memory.estimate_corpus_job(
            self.prepared.corpus, self.config[VocabOptions], self.config[Contexts], workspace.resources, estimate_bytes
        ):
            self._loaded_bytes = 0
            result = step.compute(self)
            self._loaded_bytes = 0
            description = str(result.describe())
            if self._pending_steps and workspace.can_write_in_background(paths):
                self._writer.submit(functools.partial(self._save_step, step, result, paths, description))
                self._unsaved_bytes[step] = result.nbytes
            else:
                self._wait_for_writes()
                self._save_step(step, result, paths, description)
            self._retain_result(step, result)
        workspace.log_step(name, format_result(description, start_time))

    def _save_step(self, step: Step[Any], result: Any, paths: list[str], description: str) -> None:
        """Write `result`, and then record `step`. All earlier steps must be recorded."""
        name = self._get_name(step)
        if self.workspace.directory:
            step.save(result, self.get_prefix(step), self.workspace)
        self.workspace.record_step(name, self._get_inputs(step), paths, description)
        self.cache_keys[name] = self.workspace.get_cache_key(name)

    def _wait_for_writes(self) -> None:
        self._writer.wait()
        self._unsaved_bytes.clear()

    def _get_inputs(self, step: Step[Any]) -> dict[str, Any]:
        inputs: dict[str, Any] = {each.name: self.cache_keys[self._get_name(each)] for each in step.dependencies}
        inputs = inputs or dict(self.prepared.inputs)
        for option_type in step.option_types:
            inputs |= self.config[option_type].to_dict()
        return inputs

    def _retain_result(self, step: Step[Any], result: Any) -> None:
        self._results[step] = result
        if isinstance(result, Vocab | LabelledMatrix):
            shape = self.config.estimate_shape(result) if isinstance(result, Vocab) else result.shape
            self._model_bytes = self.config.method.estimate_model_bytes(self.config, self.workspace.resources, *shape)
            self._model_bytes += memory.LABEL_BYTES * sum(shape)
        spare_bytes = max(self.workspace.resources.available_bytes - self._model_bytes - MIN_WORKSPACE_BYTES, 0)
        max_retained_bytes = RETAINED_MEMORY_FRACTION * spare_bytes
        if self._count_retained_bytes() > max_retained_bytes:
            self._wait_for_writes()  # a result cannot be freed while it is being written
        for oldest in list(self._results):
            is_final = oldest is step and not self._pending_steps  # no later step competes with it for memory
            if self._count_retained_bytes() > max_retained_bytes and not is_final:
                if not self.workspace.directory:
                    oldest.save(self._results[oldest], self.get_prefix(oldest), self.workspace)
                del self._results[oldest]

    def _count_retained_bytes(self) -> int:
        sizes = self._unsaved_bytes | {step: result.nbytes for step, result in self._results.items()}
        return sum(sizes.values())

    def _get_name(self, step: Step[Any]) -> str:
        return self.tags.get(step, "") + step.name


def list_targets(steps: Iterable[Step[Any]], directory: os.PathLike[str], tags: StepTags) -> list[OutputTarget]:
    return [target for step in steps for target in step.get_targets(os.path.join(directory, tags.get(step, "")))]


def list_paths(targets: Iterable[OutputTarget]) -> list[str]:
    """Return the paths that exist once a step has finished, which excludes its checkpoint."""
    return [path for path, file_type in targets if file_type is not file_types.CHECKPOINT]
