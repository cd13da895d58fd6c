"""Score vectors on analogies `a a* b b*`, by 3CosAdd and 3CosMul."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.analysis.options import AnalogyOptions, ScoringOptions
from ngram2vec.cli import scores
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable
from ngram2vec.formats.options import VectorOptions

OPTIONS = OptionTable.from_groups(AnalogyOptions, scores.ScoreReportOptions, ScoringOptions, VectorOptions)
USAGE = f"""{__doc__}

Usage:
  analogy_eval [options] <representation> <representation_path> <task_path>...

{scores.ARGUMENTS_HELP}

Options:
{OPTIONS.help}

Example:
  analogy_eval VECTORS out/vectors.txt testsets/questions-words.txt
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    kwargs = args.build_kwargs(AnalogyOptions) | args.build_kwargs(ScoringOptions)
    return scores.print_scores(args, ngram2vec.evaluate_analogies, kwargs)


if __name__ == "__main__":
    main()
