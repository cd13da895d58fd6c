"""Hash the tokens that are outside the vocabulary, and list their contexts. Ids are those of `kernels.windows`."""

from ngram2vec.jit.loader import kernel
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.kernels.hash_table import hash_span
from ngram2vec.kernels.text import Spans
from ngram2vec.kernels.windows import LINE_END, UNKNOWN
from ngram2vec.runtime import Array


@kernel
def hash_unknown_tokens(stream: Array, tokens: Spans, hashes: Array) -> int:
    """Write the hashes of the `tokens` whose id in `stream` is UNKNOWN to `hashes`, and return their count.

    `stream` has an id for each of `tokens`, and any number of LINE_END markers between them.
    """
    count = line_count = 0
    for position in range(len(stream)):
        if stream[position] == UNKNOWN:
            hashes[count] = hash_span(tokens, position - line_count)
            count += 1
        elif stream[position] == LINE_END:
            line_count += 1
    return count


@kernel
def list_unknown_contexts(ids: Array, position: int, weights: Array, block: CsrBlock) -> tuple[int, int]:
    """Fill each row of `block` with the known contexts of the next UNKNOWN in `ids`, starting at `position`.

    weights[d] is the weight of a context at distance d on either side. Columns are neither sorted nor distinct, and
    `block` needs one spare entry. Return the position after the last of these tokens, and the nnz.
    """
    nnz = 0
    for index in range(len(block.sizes)):
        while ids[position] != UNKNOWN:
            position += 1
        row_start = nnz
        for step in (-1, 1):
            for distance in range(1, len(weights)):
                context = ids[position + step * distance]
                if context == LINE_END:
                    break
                block.columns[nnz], block.values[nnz] = context, weights[distance]
                nnz += int(context >= 0)
        block.sizes[index], position = nnz - row_start, position + 1
    return position, nnz
