"""The step cache: a record of each step's inputs and files, so that only steps whose inputs changed run again."""

import contextlib
import json
import os
import tempfile
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ngram2vec
from ngram2vec.formats import file_types, manifest, record
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.formats.overwrite import check_outputs, iter_matching_blocks
from ngram2vec.formats.record import StepRecord
from ngram2vec.runtime import PathLike, slabs
from ngram2vec.runtime.outputs import Outputs, is_committed
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.scratch import create_scratch_directory

UP_TO_DATE_MESSAGE = "up to date"


@dataclass
class Workspace:
    """An output directory with its record.json. If `directory` is None, the record is kept in memory only."""

    directory: Path | None
    resources: Resources
    force: bool = False
    steps: dict[str, StepRecord] = field(default_factory=dict)
    corpus_name: str = ""
    reading_plan: dict[str, Any] | None = None  # descriptive only, so it is not an input of any step
    notices: dict[str, str] = field(default_factory=dict)  # those of the reader, to which a pass can add
    is_quiet: bool = False  # true for an internal run, whose steps are not logged and whose record is never saved
    _unverified_name: str | None = None
    _spill_directory: Path | None = None

    def get_storage_directory(self) -> Path:
        """Return `directory` or, without one, a temporary directory that is removed with this object."""
        if not (self.directory or self._spill_directory):
            stack = contextlib.ExitStack()
            self._spill_directory = stack.enter_context(create_scratch_directory(self.resources.tmp_dir))
            weakref.finalize(self, _close_in_process, stack, os.getpid())
        return self.directory or self._spill_directory or Path()

    def get_reading_plan(self) -> dict[str, Any] | None:
        plan = self.reading_plan
        return plan | {"notices": list(self.notices.values())} if plan and self.notices else plan

    def register_targets(self, targets: list[OutputTarget], sources: Iterable[PathLike]) -> None:
        """Add `targets` to the manifest, and raise before any work if one would replace a user's file.

        If the first target exists but is not in the manifest, an earlier run may have been killed right after writing
        it. It is then unverified: it is replaced only if its step produces the same bytes.
        """
        assert self.directory
        record_target = OutputTarget(os.fspath(self.directory / record.FILE_NAME), file_types.RECORD)
        check_outputs([*targets, record_target], sources, self.force)
        untracked_types = file_types.CHECKPOINT, file_types.SWEEP_TABLE  # earlier versions did not list these
        names = [Path(path).name for path, file_type in targets if file_type not in untracked_types]
        if not self.force and manifest.find_untracked_files(self.directory, names[:1]):
            self._unverified_name = names.pop(0)
        manifest.register_files(self.directory, names, self.force, self.resources)

    def is_unverified(self, path: PathLike) -> bool:
        return Path(path).name == self._unverified_name

    def write_file(self, path: PathLike, blocks: Iterable[Any]) -> None:
        with Outputs(self.resources) as outputs:
            outputs.write(path, iter_matching_blocks(path, blocks) if self.is_unverified(path) else blocks)

    def ensure_step(
        self,
        name: str,
        inputs: dict[str, Any],
        paths: Sequence[PathLike] | None,
        run_step: Callable[[], Any],
        version: str | None = None,
    ) -> str:
        """Call `run_step` and record its return value, unless `inputs` and the files at `paths` match the record.

        Return the step's cache key, which dependent steps include in their inputs. If `paths` is None, the step has
        no files and is not logged. `version` is that of the release which computed the result.
        """
        if self.is_current(name, inputs, paths, version):
            message = UP_TO_DATE_MESSAGE
        else:
            start_time = time.monotonic()
            result = run_step()
            self.record_step(name, inputs, paths, result, version)
            message = format_result(result, start_time)
        if paths is not None:
            self.log_step(name, message)
        return self.get_cache_key(name)

    def is_current(
        self, name: str, inputs: dict[str, Any], paths: Sequence[PathLike] | None, version: str | None = None
    ) -> bool:
        """Return whether `inputs`, `version` and the files at `paths` match the record of the step `name`."""
        step = self.steps.get(name, {})
        return all(step.get(key) == value for key, value in self._build_record(inputs, paths, version).items())

    def record_step(
        self,
        name: str,
        inputs: dict[str, Any],
        paths: Sequence[PathLike] | None,
        result: Any,
        version: str | None = None,
    ) -> None:
        """Add the step `name` to record.json. The files at `paths` must already be committed."""
        self.steps[name] = self._build_record(inputs, paths, version) | {"result": result}
        if self.directory:
            with Outputs(self.resources) as outputs:
                record.write_steps(outputs, self.directory, self.corpus_name, self.steps, self.get_reading_plan())

    def get_cache_key(self, name: str) -> str:
        return record.compute_cache_key(self.steps[name])

    def log_step(self, name: str, message: str) -> None:
        if not self.is_quiet:
            log.info(f"{name}: {message}")

    def can_write_in_background(self, paths: Iterable[PathLike]) -> bool:
        """Return whether `paths` may be written during the next step. An unverified file is checked before it."""
        has_spare_thread = self.resources.jobs > 1 and not self.resources.backend.is_distributed
        return bool(self.directory) and has_spare_thread and not any(map(self.is_unverified, paths))

    def _build_record(
        self, inputs: dict[str, Any], paths: Sequence[PathLike] | None, version: str | None
    ) -> StepRecord:
        inputs = json.loads(json.dumps(inputs))
        return {"version": version or ngram2vec.__version__, "inputs": inputs, "files": self._stat_files(paths)}

    def _stat_files(self, paths: Sequence[PathLike] | None) -> dict[str, list[int]]:
        committed = [path for path in paths or () if self.directory and os.path.exists(path) and is_committed(path)]
        statuses = {os.path.relpath(path, self.directory): os.stat(path) for path in committed}
        return {name: [status.st_size, status.st_mtime_ns] for name, status in statuses.items()}


def format_result(result: Any, start_time: float) -> str:
    return f"{result} in {time.monotonic() - start_time:.1f} s"


@contextlib.contextmanager
def open_workspace(directory: PathLike | None, resources: Resources, force: bool = False) -> Iterator[Workspace]:
    """Create and lock `directory`. If it was created here and stays empty, it is removed again."""
    if directory is None and resources.backend.is_distributed:  # workers exchange files
        directory = tempfile.mkdtemp(dir=resources.tmp_dir)  # the cluster removes its tmp_dir on exit
    with slabs.reuse_slabs(resources.budget):
        if directory is None:
            yield Workspace(None, resources)
            return
        path, is_new = Path(directory), not os.path.exists(directory)
        path.mkdir(parents=True, exist_ok=True)
        try:
            with manifest.lock_directory(path):
                try:
                    yield Workspace(path, resources, force, record.read_steps(path))
                finally:
                    manifest.prune_missing_files(path, resources)
        finally:
            if is_new and not any(path.iterdir()):
                path.rmdir()


def _close_in_process(stack: contextlib.ExitStack, process_id: int) -> None:
    if os.getpid() == process_id:  # a forked child must not remove its parent's files
        stack.close()
