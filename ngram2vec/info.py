"""Describe a corpus, a stage's files, vectors or an output directory of corpus2vectors."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ngram2vec
from ngram2vec.cli import printing
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable
from ngram2vec.corpus.options import WHERE_USAGE, CleanOptions, ReadingOptions
from ngram2vec.runtime.options import Options, define_option


@dataclass(frozen=True, kw_only=True)
class InfoOptions(Options):
    json: bool = define_option(False, "Print one JSON object per path")


MAX_SHOWN_FILES = 5
OPTIONS = OptionTable.from_groups(InfoOptions, ReadingOptions, CleanOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec info [options] {WHERE_USAGE} <path>...

Options:
{OPTIONS.help}

Example:
  ngram2vec info out/ppmi out/vectors.txt
  ngram2vec info --clean speeches.zip
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    resources = args.start_job(args["<path>"])
    options = args.get_explicit_options(*ReadingOptions.get_options(), *CleanOptions.get_options())
    for path in args["<path>"]:
        metadata = {"path": path, **ngram2vec.describe_path(path, resources=resources, **options)}
        if args.build_options(InfoOptions).json:
            print(json.dumps(metadata))
            continue
        for name, value in _iter_rows(metadata):
            printing.print_text(f"{'' if name == 'path' else '  '}{name}: {_format_value(value)}")
    return f"{len(args['<path>'])} described"


def _iter_rows(metadata: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, value in metadata.items():
        if name == "reading":
            yield from _iter_plan_rows(value)
        elif name == "first documents":
            yield from ((f"document {number}", " ".join(tokens)) for number, tokens in enumerate(value, 1))
        else:
            yield name, value


def _iter_plan_rows(plan: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, value in plan.items():
        if name == "files":
            yield name, _format_files(value, plan["file_count"])
        elif name == "skipped":
            yield from ((f"skipped ({each['reason']})", _format_files(each["files"], each["count"])) for each in value)
        elif name == "notices":
            yield from (("notice", message) for message in value)
        elif name != "file_count" and value not in ({}, None):
            yield name.replace("_", " "), ", ".join(map(str, value)) if isinstance(value, list) else value


def _format_files(names: list[str], count: int) -> str:
    shown = names[:MAX_SHOWN_FILES]
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={item}" for key, item in value.items())
    return f"{value:,}" if type(value) is int else str(value)


if __name__ == "__main__":
    main()
