"""Write one HTML file in which a reader explores a model and its corpus, without a server or a network."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from dataclasses import dataclass
from pathlib import Path

import ngram2vec
from ngram2vec.analysis.explorer.options import ExplorerOptions
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import Options, define_option
from ngram2vec.runtime.report import log
lazy from ngram2vec.formats import file_types


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
    output: str | None = define_option(None, "The HTML file to write; required", "FILE")


OPTIONS = OptionTable.from_groups(
    OutputOptions, ExplorerOptions, CorpusOptions, OverwriteOptions, exclude=["phrases", "phrase_list"]
)
USAGE = f"""{__doc__}

Usage:
  ngram2vec explore [options] {WHERE_USAGE} <model> [<corpus>]

<model> is an output directory of corpus2vectors, or a vectors file. The page has a search for words and sums, their
neighbours, a map and an axis between two lists of words. <corpus> adds collocates and passages, so the file then holds
text of the corpus. --by adds each word's frequency, change and neighbours by group, and tables of changes and keywords.

Options:
{OPTIONS.help}

Example:
  ngram2vec explore --by year --step 10 --output speeches.html out speeches.csv
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    if not (path := args.build_options(OutputOptions).output):
        raise UsageError("specify the HTML file to write with \0--output")
    settings = args.build_kwargs(ExplorerOptions) | args.get_explicit_options(*CorpusOptions.get_options())
    settings["title"] = args.get_text("--title") or settings["title"]
    # Unlike a corpus directory, a model directory may hold the page, so only its other files are inputs.
    model_files = [str(file) for file in Path(args["<model>"]).glob("*") if file.suffix != ".html"]
    sources = filter(None, [*(model_files or [args["<model>"]]), args["<corpus>"]])
    resources = args.start_job(sources, file_types.build_targets(file_types.EXPLORER, path))
    explorer = ngram2vec.build_explorer(args["<model>"], args["<corpus>"], **settings, resources=resources)
    size = explorer.save(path, force=args.force)
    if explorer.has_passages:
        log.warning(f"{path} holds passages of the corpus and their fields; --passages 0 leaves them out")
    return f"{explorer.word_count:,} words, {size / 1e6:.1f} MB, {path},"


if __name__ == "__main__":
    main()
