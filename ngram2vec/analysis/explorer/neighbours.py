"""The tables of an explorer that need only the model: vectors, map positions and the neighbours of `distance`."""

import itertools

import numpy as np

from ngram2vec.analysis.explorer import layout
from ngram2vec.analysis.explorer.tables import NO_WORD, LabelIndex, Table, pad_rows
from ngram2vec.core import quantization
from ngram2vec.core.replicates import NeighbourStability, compute_stability
from ngram2vec.core.vector_blocks import normalize_rows
from ngram2vec.core.vectors import NEIGHBOUR_BYTES, ScoredLabels, Vectors, WordQuery
from ngram2vec.runtime import Array
from ngram2vec.runtime.report import Progress
from ngram2vec.runtime.resources import Resources

NEIGHBOUR_COUNT = 10
MAP_NEIGHBOUR_COUNT = 15
ELEMENT_BYTES = 12  # One vector element, with the copies that selecting and normalizing it need.


def build_model_tables(vectors: Vectors, labels: LabelIndex, resources: Resources) -> dict[str, Table]:
    word_count, dim = len(labels.words), vectors.vector_size
    word_bytes = ELEMENT_BYTES * dim + layout.EDGE_BYTES * MAP_NEIGHBOUR_COUNT + 2 * NEIGHBOUR_BYTES * NEIGHBOUR_COUNT
    resources.check_memory(word_count * word_bytes + layout.GRID_BYTES, f"the map of {word_count:,} words")
    unit_vectors = normalize_rows(vectors.get_rows(vectors.get_indices(labels.words)))
    quantized = quantization.allocate_quantized(word_count, dim)
    quantization.store_rows(quantized, 0, unit_vectors)
    neighbours, graph = _find_neighbours(vectors, labels)
    space = {"dim": dim, "vectors": quantized.values[:, :dim], "positions": layout.compute_layout(unit_vectors, graph)}
    return {"space": space, "neighbours": neighbours}


def _find_neighbours(vectors: Vectors, labels: LabelIndex) -> tuple[Table, Array]:
    """Return the table of each word's neighbours in the whole model, and the ids of its neighbours on the map."""
    queries: list[WordQuery] = [([word], []) for word in labels.words]
    results: list[ScoredLabels] = []
    map_ids, word_count = [], len(queries)
    # Where the vocabulary is cut, search further, so that enough neighbours are on the map.
    search_count = MAP_NEIGHBOUR_COUNT * min(-(-len(vectors) // word_count), 4)
    stabilities: list[NeighbourStability] = []
    with Progress("searching", word_count, "words") as progress:
        for batch in itertools.batched(queries, vectors.compute_query_batch_size(search_count), strict=False):
            for result in vectors.find_most_similar(batch, search_count):
                ids = (labels.ids.get(label, word_count) for label, _ in result)
                map_ids.append([index for index in ids if index < word_count][:MAP_NEIGHBOUR_COUNT])
                results.append(result[:NEIGHBOUR_COUNT])
            if vectors.replicates:
                stabilities += compute_stability(vectors, batch, results[-len(batch) :], 0)
            progress.advance(len(batch))
    table = {
        "id": labels.encode_rows([[label for label, _ in result] for result in results], NEIGHBOUR_COUNT),
        "cosine": pad_rows([[cosine for _, cosine in result] for result in results], NEIGHBOUR_COUNT),
    }
    for name, rows in zip(NeighbourStability._fields, zip(*stabilities, strict=True), strict=False):
        table[name] = pad_rows(rows, NEIGHBOUR_COUNT)
    return table, pad_rows(map_ids, MAP_NEIGHBOUR_COUNT, NO_WORD, np.int32)
