"""The pretrained vectors of --prior as an input of a run, identified by a digest."""

import hashlib
import os

from ngram2vec.core.options import PriorOptions
from ngram2vec.formats import embeddings
from ngram2vec.formats.overwrite import check_outputs
from ngram2vec.pipeline.config import PipelineConfig
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import DataError


def resolve_prior(config: PipelineConfig, directory: PathLike | None) -> PipelineConfig:
    """Return `config` with the absolute path and digest of its prior, which no output in `directory` may replace."""
    if not (PriorOptions in config.options and (path := config[PriorOptions].prior)):
        return config
    paths = list(filter(os.path.isfile, embeddings.list_input_paths(path)))
    if not paths:
        raise DataError(f"\0--prior {path} is not a file of vectors or a model")
    if directory and os.path.isdir(directory):
        lineage = config.method.vectors_step.list_lineage()
        targets = [target for step in lineage for target in step.get_targets(os.path.join(directory, ""))]
        check_outputs(targets, paths, force=True)
    digest = hashlib.sha256()
    for each in paths:
        with open(each, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return config.replace_options(PriorOptions(prior=os.path.abspath(path), prior_digest=digest.hexdigest()))
