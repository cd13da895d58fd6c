"""Bootstrap replicates: the run's own steps, applied to the counts of resampled units."""

import functools
import hashlib
from pathlib import Path

import numpy as np

from ngram2vec.core.replicates import Replicates
from ngram2vec.core.vectors import Vectors
from ngram2vec.corpus import resampling
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.corpus.extractors import get_extractor_class
from ngram2vec.corpus.resampling import EncodedCorpus
from ngram2vec.counting.from_corpus import count_corpus
from ngram2vec.formats import file_types, npy, record, replicate_files
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.pipeline import steps
from ngram2vec.pipeline.config import PipelineConfig
from ngram2vec.pipeline.methods import REFINED_METHOD, SVD_METHOD
from ngram2vec.pipeline.run import PipelineRun
from ngram2vec.pipeline.workspace import Workspace
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources


def check_bootstrap_support(config: PipelineConfig) -> None:
    if config.method not in (REFINED_METHOD, SVD_METHOD):
        raise UsageError(f"\0--bootstrap needs \0--method {REFINED_METHOD.name} or {SVD_METHOD.name}")
    if not get_extractor_class(contexts := config[Contexts]).has_windows:
        raise UsageError(f"\0--bootstrap needs contexts in a window, which \0--feature {contexts.feature} lacks")


def list_replicate_targets(replicate_count: int, directory: Path) -> list[OutputTarget]:
    paths = (replicate_files.get_replicate_path(directory, number) for number in range(1, replicate_count + 1))
    return file_types.build_targets(file_types.NPY, *paths)


def compute_replicates(run: PipelineRun) -> Replicates:
    """Compute the run's vectors, and return their replicates, which are always kept on disk.

    Each replicate is a cached step, so an interrupted run resumes, and a larger --bootstrap computes only the new ones.
    """
    options, workspace, vectors_step = run.config.resampling, run.workspace, run.config.method.vectors_step
    line_units = resampling.assign_line_units(run.prepared.corpus, options.unit, run.resources.copy_without_cluster())
    inputs = {vectors_step.name: run.ensure_step(vectors_step), "units": hashlib.sha256(line_units.data).hexdigest()}
    vectors = run.take_result(vectors_step)
    resources = run.resources.copy_without_cluster().account_allocated(2 * line_units.nbytes + vectors.nbytes)

    @functools.cache
    def encode_corpus() -> EncodedCorpus:
        encoded = EncodedCorpus.from_extractor(steps.build_run_extractor(run), resources)
        run.prepared.check_unchanged()
        return encoded

    def write_replicate(number: int, path: str) -> str:
        encoded, generator = encode_corpus(), np.random.default_rng([run.config[Contexts].seed, number])
        remaining = resources.account_allocated(encoded.nbytes)
        replicate = _compute_replicate(run, encoded.resample(line_units, generator), remaining)
        with Outputs(remaining.account_allocated(replicate.nbytes)) as outputs:
            replicate_files.write_replicate(outputs, path, replicate, vectors.vocab)
        return replicate.describe()

    paths = [path for path, _ in list_replicate_targets(options.bootstrap, workspace.get_storage_directory())]
    for number, path in enumerate(paths, 1):
        name = replicate_files.get_step_name(number)
        workspace.ensure_step(name, inputs, [path], functools.partial(write_replicate, number, path))
    result = f"{options.bootstrap} replicates from {line_units.max() + 1:,} units"
    workspace.ensure_step(record.BOOTSTRAP_STEP, inputs | {record.BOOTSTRAP_STEP: len(paths)}, None, lambda: result)
    return Replicates(vectors.vocab, [npy.open_array(path, 2) for path in paths], resources)


def _compute_replicate(full_run: PipelineRun, extractor: ContextExtractor, resources: Resources) -> Vectors:
    run = PipelineRun(full_run.config, full_run.prepared, Workspace(None, resources, is_quiet=True))
    run.set_result(steps.COUNTS, count_corpus(extractor, resources))
    run.ensure_step(run.config.method.vectors_step)
    return run.take_result(run.config.method.vectors_step)
