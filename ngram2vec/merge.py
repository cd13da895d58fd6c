"""Sum count matrices by label."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from dataclasses import dataclass

import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.runtime.options import Options, define_option
lazy from ngram2vec.formats.counts_file import CountsFiles
lazy from ngram2vec.pipeline import memory


@dataclass(frozen=True, kw_only=True)
class MergeOptions(Options):
    output: str = define_option("", "Output counts: text, or binary if FILE ends in .npz", "FILE")
    allow_different: str | None = define_option(
        None, "Options in which the shards may differ, such as win,clean", "NAMES"
    )


OPTIONS = OptionTable.from_groups(MergeOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec merge [options] --output FILE (<words> <contexts> <counts>)...

Each shard consists of two vocabularies and a counts file. The merged vocabularies are named after --output: for
all.npz, all.words.vocab and all.contexts.vocab. Shards that were counted with different options are rejected.

Options:
{OPTIONS.help}

Example:
  ngram2vec merge --output all.npz may/words may/contexts may/counts june/words june/contexts june/counts
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    shards = list(zip(args["<words>"], args["<contexts>"], args["<counts>"], strict=True))
    options = args.build_options(MergeOptions)
    output_files = CountsFiles.from_path(options.output)
    resources = args.start_job([path for shard in shards for path in shard], output_files.get_targets())
    matrices = (ngram2vec.load_counts(*shard, resources=resources) for shard in shards)
    with memory.estimate_merge_job(args["<words>"], args["<contexts>"], resources):
        merged = ngram2vec.merge_counts(matrices, allow_different=options.allow_different or (), resources=resources)
    ngram2vec.save_counts(merged, *output_files, resources=resources)
    return f"{len(shards)} shards into {merged.describe()}"


if __name__ == "__main__":
    main()
