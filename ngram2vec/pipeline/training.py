"""Training a model: all the steps of a method, from a corpus to vectors and their replicates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ngram2vec.core.vectors import Vectors
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.extractors import get_extractor_class
from ngram2vec.pipeline import preprocessing
from ngram2vec.pipeline.config import PipelineConfig
from ngram2vec.pipeline.run import PipelineRun, list_targets
from ngram2vec.pipeline.step import Step
from ngram2vec.pipeline.steps import VOCAB
from ngram2vec.pipeline.workspace import Workspace
lazy from ngram2vec.corpus.document_index import list_fields_to_copy
lazy from ngram2vec.pipeline import bootstrap


class TrainingResult(NamedTuple):
    run: PipelineRun
    replicates: Sequence[Vectors]


def run_pipeline(
    corpus: Corpus, config: PipelineConfig, workspace: Workspace, pinned_steps: Sequence[Step[Any]] = ()
) -> TrainingResult:
    """Bring every step up to date. The results of `pinned_steps` and the vectors stay available from the run."""
    config.method.check_requirements(config, workspace.resources)
    get_extractor_class(config[Contexts]).check_corpus(corpus)
    vectors_step, replicate_count = config.method.vectors_step, config.resampling.bootstrap
    if replicate_count:
        bootstrap.check_bootstrap_support(config)
    if directory := workspace.directory:
        targets = list_targets(vectors_step.list_lineage(), directory, {})
        targets += bootstrap.list_replicate_targets(replicate_count, directory) if replicate_count else []
        preprocessing.register_outputs(corpus, targets, workspace)
    fields = list_fields_to_copy(corpus.reader, config.resampling.unit) if replicate_count else []
    run = PipelineRun(config, preprocessing.preprocess_corpus(corpus, workspace, fields), workspace)
    run.pinned_steps = {*pinned_steps, vectors_step, *([VOCAB] if replicate_count else [])}
    if replicate_count:
        return TrainingResult(run, bootstrap.compute_replicates(run))
    run.ensure_step(vectors_step)
    return TrainingResult(run, ())
