"""Connected components of the bipartite row-column graph of a sparse matrix, by union-find."""

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.runtime import Array


@helper
def _find_root(parents: Array, node: int) -> int:
    """Return the root of `node`, halving the path to it."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def union_columns(block: CsrBlock, parents: Array, row_columns: Array) -> None:
    """Merge the sets of all columns that share a row of `block`. No row may be empty.

    `parents` is the union-find forest over the columns. Set row_columns[row] to a column in the component of that row.
    """
    start = 0
    for index, row in enumerate(block.rows):
        root = _find_root(parents, block.columns[start])
        for entry in range(start + 1, start + block.sizes[index]):
            if parents[block.columns[entry]] != root:
                other_root = _find_root(parents, block.columns[entry])
                parents[max(root, other_root)] = min(root, other_root)
                root = min(root, other_root)
        row_columns[row] = root
        start += block.sizes[index]


@kernel
def compress_paths(parents: Array) -> None:
    """Replace each element of the union-find forest `parents` with the root of its set."""
    for node in range(len(parents)):
        parents[node] = _find_root(parents, node)
