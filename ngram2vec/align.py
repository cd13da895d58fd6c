"""Rank words by how much they change between two spaces."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from dataclasses import dataclass

import ngram2vec
from ngram2vec.cli import printing
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.formats.options import VectorOptions
from ngram2vec.runtime.options import Options, define_option
lazy from ngram2vec.analysis import alignment_report
lazy from ngram2vec.formats import embeddings, file_types, word_lists


@dataclass(frozen=True, kw_only=True)
class AlignReportOptions(Options):
    min_count: int | None = define_option(None, "Minimum count of a word in both spaces; by default 50", "N")
    targets: str | None = define_option(None, "Report only the words in this file, one per line", "FILE")
    columns: str | None = define_option(None, "Column of --targets, by name or 1-based index", "NAME")
    top: int | None = define_option(None, "Print only the first N rows", "N", low=1)
    frequency: bool = define_option(False, "Add the count of the word in each space")
    neighbours: int | None = define_option(None, "Add the N nearest neighbours in each space", "N")
    save: str | None = define_option(None, "Write the vectors of <other>, aligned to <base>", "FILE")
    base_vocab: str | None = define_option(None, "Vocabulary of <base>; by default `vocab` in its directory", "FILE")
    other_vocab: str | None = define_option(None, "Vocabulary of <other>, with the same default", "FILE")


OPTIONS = OptionTable.from_groups(AlignReportOptions, VectorOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec align [options] <base> <other>

Each space is a vectors file, an output directory of corpus2vectors, or the prefix of a stage's files. Dense spaces are
aligned by rotation; sparse spaces are compared over their shared contexts. The output is `word<TAB>change`, where
change = 1 - cosine. If frequencies are known, words are ranked by their change relative to words of similar frequency.
Absent --targets are reported. This is not a significance test: if the corpora are available, use `ngram2vec change`.

Options:
{OPTIONS.help}

Example:
  ngram2vec align --top 20 --neighbours 5 before after
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    options = args.build_options(AlignReportOptions)
    space_paths, explicit_vocabs = (args["<base>"], args["<other>"]), (options.base_vocab, options.other_vocab)
    vocab_paths = alignment_report.find_corpus_vocabs(
        space_paths, explicit_vocabs, bool(options.min_count or options.frequency or any(explicit_vocabs))
    )
    input_paths = [
        *filter(None, [options.targets, *vocab_paths]),
        *(path for space in space_paths for path in embeddings.list_input_paths(space)),
    ]
    resources = args.start_job(
        input_paths, file_types.build_targets(file_types.WORD2VEC, *filter(None, [options.save]))
    )
    vocabs = [ngram2vec.load_vocab(path, resources=resources) for path in vocab_paths]
    targets = word_lists.read_words(options.targets, options.columns) if options.targets else None
    kwargs = args.build_kwargs(VectorOptions)
    base = ngram2vec.load_vectors(space_paths[0], **kwargs, resources=resources)
    other = ngram2vec.load_vectors(space_paths[1], **kwargs, resources=resources.account_allocated(base.nbytes))

    alignment = ngram2vec.align_spaces(base, other)
    changes = alignment.compute_changes(targets) if targets else alignment.ranking(options.min_count, vocabs)
    if options.save:
        ngram2vec.save_vectors(alignment.other, options.save)
    frequency_vocabs = vocabs if options.frequency else []
    for rows in alignment_report.iter_row_batches(
        changes, options.top, frequency_vocabs, (base, other), options.neighbours
    ):
        printing.print_rows(rows)
    shared_count = len(alignment.shared)
    other_only, base_only = len(other) - shared_count, len(base) - shared_count
    return f"{shared_count:,} shared words, {other_only:,} absent from base and {base_only:,} from other,"


if __name__ == "__main__":
    main()
