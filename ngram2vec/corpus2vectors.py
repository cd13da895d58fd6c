"""Train word vectors on a corpus, running every stage."""

if not __package__:
    __import__("_checkout")  # an import statement would be deferred under PYTHON_LAZY_IMPORTS=all

from pathlib import Path

from ngram2vec.cli import methods
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import ClusterOptions, OptionTable, OverwriteOptions
from ngram2vec.core.options import DeviceOptions
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.pipeline.config import BootstrapOptions, PipelineConfig
lazy from ngram2vec.formats.embeddings import VECTORS_FILE_NAME
lazy from ngram2vec.formats.record import VECTORS_STEP
lazy from ngram2vec.pipeline.prior import resolve_prior
lazy from ngram2vec.pipeline.training import run_pipeline
lazy from ngram2vec.pipeline.workspace import open_workspace

OPTIONS = OptionTable.from_groups(
    methods.build_method_options(), BootstrapOptions, CorpusOptions, DeviceOptions, ClusterOptions, OverwriteOptions
)
USAGE = f"""{__doc__}

Usage:
  corpus2vectors [options] {WHERE_USAGE} <corpus> <output_dir>

It writes <output_dir>/vectors.txt, each stage's files and record.json. A second run repeats only outdated stages.

{methods.format_method_defaults()}

Options:
{OPTIONS.help}

Example:
  corpus2vectors --clean --dim 100 novels/ out && ngram2vec distance out king
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    config = PipelineConfig.from_options(**methods.build_pipeline_kwargs(args), **args.build_kwargs(BootstrapOptions))
    directory = args["<output_dir>"]
    config = resolve_prior(config, directory)
    with open_workspace(directory, args.start_job(shared_path=directory), args.force) as workspace:
        run_pipeline(args.open_corpus(), config, workspace)
    return f"{workspace.steps[VECTORS_STEP]['result']}, {Path(directory, VECTORS_FILE_NAME)},"


if __name__ == "__main__":
    main()
