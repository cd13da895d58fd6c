"""Convert vectors or counts between the formats of ngram2vec and of other tools."""

if not __package__:
    __import__("_checkout")  # An import statement would be deferred under PYTHON_LAZY_IMPORTS=all.

from dataclasses import dataclass

import ngram2vec
from ngram2vec.cli.arguments import Arguments
from ngram2vec.cli.command import define_command
from ngram2vec.cli.options import OptionTable, OverwriteOptions
from ngram2vec.formats.options import VectorOptions
from ngram2vec.runtime.options import Options, define_option


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(Options):
    to: str = define_option("", "Output format", "FORMAT")
    source_format: str = define_option("vectors", "vectors, a count format, or scipy for external weights", "FORMAT")
    words_vocab: str | None = define_option(
        None, "Word vocabulary of `counts` or `glove` input, if not in its directory", "FILE"
    )
    contexts_vocab: str | None = define_option(None, "Context vocabulary of `counts` input, likewise", "FILE")


OPTIONS = OptionTable.from_groups(ConvertOptions, VectorOptions, OverwriteOptions)
USAGE = f"""{__doc__}

Usage:
  ngram2vec convert [options] --to FORMAT <input> <output>

Vector formats, which are detected on input:
  text, binary     word2vec formats, with a header line
  headerless       text without a header line, as written by GloVe and hyperwords
  npy              <output>.npy with <output>.vocab
  sparse           text with `index:value` fields
  scipy            PPMI values in <output>.npz, with two vocabularies; ppmi2svd reads it too

Output only:
  projector        <output>.tensor.tsv and <output>.metadata.tsv, for TensorFlow's Embedding Projector

Count formats, which require --from on input:
  counts           the native format, text or .npz, with two vocabularies in the same directory
  triples          `word context count` lines; also an output format for sparse vectors
  hyperwords       `count word context` lines
  glove            the records of GloVe's cooccur, with <output>.vocab

Options:
{OPTIONS.help}

Example:
  ngram2vec convert --from counts --to triples out/counts.npz counts.txt.gz
"""


@define_command(USAGE, OPTIONS)
def main(args: Arguments) -> str:
    options = args.build_options(ConvertOptions)
    return ngram2vec.convert_file(
        args["<input>"],
        args["<output>"],
        options.to,
        options.source_format,
        words=options.words_vocab,
        contexts=options.contexts_vocab,
        **args.build_kwargs(VectorOptions),
        force=args.force,
        resources=args.start_job(),
    )


if __name__ == "__main__":
    main()
