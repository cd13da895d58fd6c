"""Score vectors on word similarity, by Spearman's correlation over the pairs with both words known."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.


import ngram2vec
from ngram2vec.analysis.options import ScoringOptions
from ngram2vec.cli import scores
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable
from ngram2vec.formats.options import VectorOptions

OPTIONS = OptionTable.from_groups(scores.ScoreReportOptions, ScoringOptions, VectorOptions)
USAGE = f"""{__doc__}

Usage:
  ws_eval [options] <representation> <representation_path> <task_path>...

{scores.ARGUMENTS_HELP}

Options:
{OPTIONS.help}

Example:
  ws_eval SVD out/svd testsets/wordsim353.tsv testsets/simlex999.txt
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    return scores.print_scores(args, ngram2vec.evaluate_similarity, args.build_kwargs(ScoringOptions))


if __name__ == "__main__":
    main()
