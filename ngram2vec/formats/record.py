"""Reader and writer of `record.json`, which lists the inputs and files of each step in an output directory."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from ngram2vec.formats import transaction
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs

FILE_NAME = "record.json"
FORMAT_VERSION = 1
CACHE_KEY_DIGITS = 16
VOCAB_STEP = "vocab"  # Any change to the corpus reruns this step.
CLEAN_STEP, VECTORS_STEP, BOOTSTRAP_STEP = "clean", "vectors", "bootstrap"
UPDATES_KEY = "updates"  # The input of VOCAB_STEP that lists the added texts.

type StepRecord = dict[str, Any]  # The keys are `version`, `inputs`, `files` and `result`.


def read_steps(directory: PathLike) -> dict[str, StepRecord]:
    """Return the steps by name, or an empty dict if `directory` has no record. A committed update is finished first."""
    transaction.apply_committed_files(directory)
    path = Path(directory, FILE_NAME)
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
        steps: dict[str, StepRecord] = record["steps"]
        is_complete = all({"inputs", "files", "result"} <= step.keys() for step in steps.values())
        if record["format"] > FORMAT_VERSION or not is_complete:
            raise ValueError("unknown format")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(f"{path} is not a record that this version can read ({error}); move or delete it") from None
    return steps


def _read_steps_if_valid(directory: PathLike) -> dict[str, StepRecord]:
    try:
        return read_steps(directory)
    except DataError:  # This record.json belongs to another program.
        return {}


def is_recorded_file(path: PathLike) -> bool:
    """Return whether `path` exists, and the record of its directory lists it or there is no record."""
    directory, name = os.path.split(path)
    steps = read_steps(directory)
    return os.path.isfile(path) and (not steps or any(name in step["files"] for step in steps.values()))


def read_plan(directory: PathLike) -> dict[str, Any] | None:
    """Return the reading plan of a record that `read_steps` accepts, or None if it was written before 3.0."""
    return json.loads(Path(directory, FILE_NAME).read_bytes()).get("reading")


def read_corpus_name(directory: PathLike) -> str:
    return str(json.loads(Path(directory, FILE_NAME).read_bytes()).get("corpus", ""))


def get_updates(steps: dict[str, StepRecord]) -> list[dict[str, Any]]:
    """Return the texts that `update` has added to the model, oldest first."""
    return list(steps.get(VOCAB_STEP, {}).get("inputs", {}).get(UPDATES_KEY, []))


def write_steps(
    outputs: Outputs, directory: PathLike, corpus: str, steps: dict[str, StepRecord], plan: dict[str, Any] | None
) -> None:
    record = {"format": FORMAT_VERSION, "corpus": corpus, "reading": plan, "steps": steps}
    outputs.write(Path(directory, FILE_NAME), [json.dumps(record, indent=1).encode(), b"\n"])


def compute_cache_key(step: StepRecord) -> str:
    """Return the hash of `step` that dependent steps store among their inputs."""
    return hashlib.sha256(json.dumps(step, sort_keys=True).encode()).hexdigest()[:CACHE_KEY_DIGITS]


def find_replaced_step(path: PathLike) -> str | None:
    """Return the name of an upstream step of the file `path` that a later run has replaced, or None."""
    directory, name = os.path.split(path)
    steps = _read_steps_if_valid(directory)
    producers = [step for step in steps.values() if name in step["files"]]
    if not producers or not os.path.exists(path) or producers[0]["files"][name][0] != os.path.getsize(path):
        return None
    replaced = _find_replaced_input(producers[0], steps)
    # If intermediate steps were replaced too, only the modification times show whether the corpus changed.
    vocab_mtimes = [mtime for _, mtime in steps.get(VOCAB_STEP, {}).get("files", {}).values()]
    return VOCAB_STEP if replaced and max(vocab_mtimes, default=0) > producers[0]["files"][name][1] else replaced


def _find_replaced_input(step: StepRecord, steps: dict[str, StepRecord]) -> str | None:
    by_key = {compute_cache_key(other): other for other in steps.values()}
    for name, value in step["inputs"].items():
        if _is_cache_key(value):
            replaced = _find_replaced_input(by_key[value], steps) if value in by_key else name
            if replaced:
                return str(replaced)
    return None


def read_settings(path: PathLike) -> dict[str, Any]:
    """Return the options of the step that wrote `path` and of its upstream steps, with their names under `steps`."""
    directory, name = os.path.split(path)
    steps = _read_steps_if_valid(directory)
    by_key = {compute_cache_key(step): (step_name, step) for step_name, step in steps.items()}
    queue = [(step_name, step) for step_name, step in steps.items() if name in step["files"]]
    if not queue or queue[0][1]["files"][name][0] != os.path.getsize(path) or find_replaced_step(path):
        return {}
    settings: dict[str, Any] = {"steps": []}
    for step_name, step in queue:
        settings["steps"].append(step_name.rpartition("-")[2])  # Strip the sweep's prefix.
        queue += [by_key[value] for value in step["inputs"].values() if _is_cache_key(value) and value in by_key]
        settings |= {key: value for key, value in step["inputs"].items() if not _is_cache_key(value)}
    return settings


def _is_cache_key(value: Any) -> bool:
    return isinstance(value, str) and len(value) == CACHE_KEY_DIGITS and set(value) <= set("0123456789abcdef")


def read_cleaning_options(path: PathLike) -> dict[str, Any] | None:
    """Return the inputs of the cleaning step for an output directory or a file in it, or None if there was none."""
    directory, name = (path, "") if os.path.isdir(path) else os.path.split(path)
    steps = _read_steps_if_valid(directory)
    is_tracked = any(file.startswith(name) for step in steps.values() for file in step["files"])
    if is_tracked and CLEAN_STEP in steps and CLEAN_STEP in steps.get(VOCAB_STEP, {}).get("inputs", {}):
        return dict(steps[CLEAN_STEP]["inputs"])
    return None
