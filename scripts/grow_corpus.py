"""Generate a large corpus from a small one, so that vocabulary size and nonzero count grow as in real text.

Usage:
  grow_corpus.py <corpus> <copies> <output>

Exact copies would add no words and no nonzeros. Each copy after the first therefore renames a fraction of the rare
words and permutes all words within narrow frequency bands. The output is only suitable for measuring time and memory.
"""

from collections.abc import Iterator

import numpy as np
from docopt import docopt

import ngram2vec
from ngram2vec.core import strings
from ngram2vec.kernels.text import PADDING_BYTES, Spans
from ngram2vec.runtime.outputs import Outputs

BAND_RATIO = 1.02  # Ratio of the last frequency rank in a band to the first.
RENAMED_FRACTION = 0.4
MAX_RARE_COUNT = 12


def build_replacements(vocab: ngram2vec.Vocab, copy_index: int) -> Spans:
    """Return the string that replaces each word of `vocab` in copy `copy_index`."""
    if copy_index == 0:
        return vocab.spans
    generator = np.random.default_rng(copy_index)
    bands = np.floor(np.log1p(np.arange(len(vocab))) / np.log(BAND_RATIO))
    words = np.array(list(vocab), object)[np.lexsort((generator.random(len(vocab)), bands))]
    assert vocab.counts is not None
    words[(vocab.counts <= MAX_RARE_COUNT) & (generator.random(len(vocab)) < RENAMED_FRACTION)] += f"_{copy_index}"
    return strings.encode_strings(words)


def generate_copies(path: str, copy_count: int, resources: ngram2vec.Resources) -> Iterator[bytes]:
    vocab = ngram2vec.build_vocab(path, min_count=1, max_length=1 << 20, resources=resources)
    table = vocab.table
    chunks = list(
        ngram2vec.Corpus.of(path).scan_chunks(lambda lines: (table.find(lines.tokens), lines.line_starts), resources)
    )
    for copy_index in range(copy_count):
        words = strings.concatenate_spans(
            [strings.add_suffix(build_replacements(vocab, copy_index), b" "), strings.encode_strings(["\n"])]
        )
        for ids, line_starts in chunks:
            text = strings.pack_spans(strings.select_spans(words, np.insert(ids, line_starts[1:-1], len(vocab))))
            yield text.data[:-PADDING_BYTES].tobytes().replace(b" \n", b"\n")


def main() -> None:
    arguments, resources = docopt(__doc__), ngram2vec.Resources()
    with Outputs(resources) as outputs:
        outputs.write(
            arguments["<output>"], generate_copies(arguments["<corpus>"], int(arguments["<copies>"]), resources)
        )


if __name__ == "__main__":
    main()
