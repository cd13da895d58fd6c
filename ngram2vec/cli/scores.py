"""The shared implementation of ws_eval and analogy_eval: load vectors, evaluate them and print the scores."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ngram2vec
from ngram2vec.cli import printing
from ngram2vec.cli.arguments import Arguments
from ngram2vec.formats.options import VectorOptions
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.options import Options, define_option
from ngram2vec.runtime.report import log
lazy from ngram2vec.analysis.evaluation import Score, to_record

ARGUMENTS_HELP = """\
<representation> is PPMI, SVD, SGNS or GLOVE, and <representation_path> the prefix of its files. For a word2vec file of
any format, or an output directory of corpus2vectors, use VECTORS."""


@dataclass(frozen=True, kw_only=True)
class ScoreReportOptions(Options):
    json: bool = define_option(False, "Print one JSON object per test set, with options and 95% intervals")


def print_scores(args: Arguments, evaluate: Callable[..., Score], evaluate_kwargs: dict[str, Any]) -> str:
    representation, path, task_paths = args["<representation>"], args["<representation_path>"], args["<task_path>"]
    resources, vector_kwargs = args.start_job([path, *task_paths]), args.build_kwargs(VectorOptions)
    vectors = ngram2vec.load_vectors(path, representation, **vector_kwargs, resources=resources)
    unscored_count = 0
    for task_path in task_paths:
        score = evaluate(vectors, task_path, **evaluate_kwargs)
        if args.build_options(ScoreReportOptions).json:
            source = {"representation": representation, "path": path, "version": ngram2vec.__version__}
            print(json.dumps(to_record(score) | {"settings": source | vector_kwargs | evaluate_kwargs}))
        else:
            printing.print_text(
                f"seen/total: {score.seen}/{score.total}\n{representation} {task_path}\t{_format_scores(score)}"
            )
            for section in getattr(score, "sections", ()):
                printing.print_text(f"  {section.task} {section.seen}/{section.total}\t{_format_scores(section)}")
        if None in score.scores.values():
            unscored_count += 1
            log.warning(f"{task_path}: no score, since {'too few' if score.seen else 'none'} of its items are known")
    if unscored_count == len(task_paths):
        raise DataError(f"{path} covers too few test items to be scored; check the language, the case and --min_count")
    return f"{len(task_paths)} test sets on {vectors.describe()}"


def _format_scores(score: Score) -> str:
    return "\t".join("-" if value is None else f"{value:.3f}" for value in score.scores.values())
