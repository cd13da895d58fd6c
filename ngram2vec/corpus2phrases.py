"""List fixed expressions of two to five words, such as `human rights`."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import ClusterOptions, OptionTable, OverwriteOptions
from ngram2vec.corpus.options import WHERE_USAGE, CorpusOptions
from ngram2vec.counting.options import PhraseOptions
lazy from ngram2vec.formats import file_types, phrase_lists
lazy from ngram2vec.runtime.outputs import Outputs

OPTIONS = OptionTable.from_groups(PhraseOptions, CorpusOptions, ClusterOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec corpus2phrases [options] {WHERE_USAGE} <corpus> <output>

<output> is a TSV table of phrases with their counts and scores. With the default options, these are the phrases that
the --phrases option joins. The table can be edited and passed to any command as --phrase_list.

Options:
{OPTIONS.help}

Example:
  ngram2vec corpus2phrases --clean --threshold 0.6 speeches.csv phrases.tsv
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    kwargs = args.build_kwargs(PhraseOptions)
    resources = args.start_job([args["<corpus>"]], file_types.build_targets(file_types.PHRASES, args["<output>"]))
    phrases = ngram2vec.find_phrases(args.open_corpus(), **kwargs, resources=resources)
    with Outputs(resources) as outputs:
        outputs.write(args["<output>"], phrase_lists.format_phrases(phrases))
    return f"{len(phrases):,} phrases"


if __name__ == "__main__":
    main()
