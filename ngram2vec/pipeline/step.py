"""The definition of a pipeline step: how its result is computed, saved and loaded."""

from __future__ import annotations  # a dataclass would evaluate the annotations, and so trigger the lazy imports

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.runtime.options import Options
lazy from ngram2vec.pipeline.run import PipelineRun
lazy from ngram2vec.pipeline.workspace import Workspace
lazy from ngram2vec.runtime.resources import Resources


class StepResult(Protocol):
    @property
    def nbytes(self) -> int:
        """The resident memory that the result occupies."""

    def describe(self) -> str:
        """Return its sizes, for the log and for record.json."""


@dataclass(frozen=True, eq=False)
class Step[Result: StepResult]:
    """One stage of the pipeline. It is computed again when its options or its dependencies change.

    `prefix` is the start of each file's path: a directory, followed in a sweep by a tag such as `win5-`.
    """

    name: str
    option_types: tuple[type[Options], ...]
    dependencies: tuple[Step[Any], ...]  # empty for a step that reads only the corpus
    get_targets: Callable[[str], list[OutputTarget]]  # (prefix)
    compute: Callable[[PipelineRun], Result]
    save: Callable[[Result, str, Workspace], None]  # (result, prefix, workspace)
    load: Callable[[str, Resources], Result]  # (prefix, resources)
    read_shape: Callable[[str], tuple[int, int]] | None = None  # (prefix), for a step whose result is a matrix

    def list_lineage(self) -> list[Step[Any]]:
        """Return this step and its transitive dependencies, in the order in which they are computed."""
        return [*dict.fromkeys(step for dependency in self.dependencies for step in dependency.list_lineage()), self]
