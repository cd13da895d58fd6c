"""Initial factors for the weighted fit from the factors of an earlier matrix."""

import numpy as np

from ngram2vec.core.factors import Factors
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vocab import Vocab
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array

STORE_MEMORY_FRACTION = 0.1


def reindex_factors(factors: Factors, matrix: LabelledMatrix, neg: float, resources: Resources) -> Factors:
    """Return `factors` with the labels of `matrix`, and zeros for the labels that they lack."""
    assert factors.contexts is not None
    store = resources.create_local_store(STORE_MEMORY_FRACTION)

    def reindex_axis(vectors: list[StoredArray], old: Vocab, new: Vocab) -> list[StoredArray]:
        ids = old.table.find(new.spans)
        return resources.threads.run(lambda row: store.put(np.append(load_array(row), np.float32(0))[ids])[0], vectors)

    left = reindex_axis(factors.left_vectors, factors.words, matrix.words)
    right = reindex_axis(factors.right_vectors, factors.contexts, matrix.contexts)
    settings = {"dim": len(factors.s)} | ({"neg": float(neg)} if matrix.holds == "ratios" else {})
    return Factors(matrix.words, matrix.contexts, left, factors.s, right, settings=settings, is_refined=True)
