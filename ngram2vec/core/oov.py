"""Inference of vectors for out-of-vocabulary (OOV) words from their character n-grams.

An n-gram that occurs in n known words contributes `c * s / (n + 1)`, where s is the sum of their unit vectors and c
is their mean pairwise cosine, shrunk toward PRIOR_COSINE and clipped at 0.
"""

from collections.abc import Sequence

import numpy as np
lazy from scipy import sparse

from ngram2vec.core import affixes, strings
from ngram2vec.core.vector_blocks import VectorBlock, normalize_rows
from ngram2vec.core.vocab import Vocab
from ngram2vec.kernels import text
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

MIN_NGRAM_BYTES, MAX_NGRAM_LENGTH = 3, 7  # including the boundary markers
BOUNDARY_MARKER = b" "  # cannot occur in a label
PRIOR_PAIRS, PRIOR_COSINE = 2, 0.3  # the prior gives weight to n-grams that occur in few words
NGRAMS_PER_WORD, ELEMENT_BYTES = 64, 8
VOCAB_BATCH_SIZE = 1 << 12  # known words whose n-grams are extracted in one task


def infer_oov_vectors(words: Sequence[str], vocab: Vocab, blocks: list[VectorBlock], resources: Resources) -> Array:
    """Return a unit vector for each of `words`, or zeros if it fails `is_word` or has no n-gram in `vocab`."""
    batch_size = resources.get_block_size(NGRAMS_PER_WORD * ELEMENT_BYTES * blocks[0].dim, len(words))
    batches = (
        strings.encode_strings(map(strings.fold_case, words[start : start + batch_size]))
        for start in range(0, len(words), batch_size)
    )
    return np.concatenate([_infer_batch(batch, vocab, blocks, resources) for batch in batches])


def _infer_batch(words: Spans, vocab: Vocab, blocks: list[VectorBlock], resources: Resources) -> Array:
    table, (word_indices, ngrams) = strings.StringTable(), _extract_character_ngrams(words)
    ids = table.add(ngrams)

    def find_matches(task: tuple[VectorBlock, int]) -> tuple[Array, Array]:
        """Return the distinct (query n-gram id, label index) pairs of one vocabulary batch, as two arrays."""
        block, first = task
        start = block.start + first
        label_indices, ngrams = _extract_character_ngrams(
            strings.select_spans(vocab.spans, slice(start, min(start + VOCAB_BATCH_SIZE, block.stop)))
        )
        ngram_ids = table.find(ngrams).astype(np.int64)
        pairs = np.unique((ngram_ids * VOCAB_BATCH_SIZE + label_indices)[ngram_ids >= 0])
        return np.divmod(pairs, VOCAB_BATCH_SIZE)

    sums, sizes = np.zeros((len(table), blocks[0].dim), np.float32), np.zeros(len(table))
    tasks = [(block, first) for block in blocks for first in range(0, len(block.norms), VOCAB_BATCH_SIZE)]
    matches = resources.threads.map(find_matches, tasks)
    for (block, first), (ngram_ids, label_indices) in zip(tasks, matches, strict=True):
        matched_ngrams, rows = np.unique(ngram_ids, return_inverse=True)
        matched_labels, columns = np.unique(label_indices + first, return_inverse=True)
        has_vector = (block.norms[label_indices + first] > 0).astype(np.float32)
        incidence = sparse.csr_array((has_vector, (rows, columns)), (len(matched_ngrams), len(matched_labels)))
        sums[matched_ngrams] += incidence @ normalize_rows(block.load()[matched_labels])
        sizes[matched_ngrams] += incidence.sum(axis=1)
    cosine_sums = np.einsum("ij,ij->i", sums, sums) - sizes
    mean_cosines = np.maximum((cosine_sums + PRIOR_PAIRS * PRIOR_COSINE) / (sizes * (sizes - 1) + PRIOR_PAIRS), 0)
    weights = (mean_cosines / (sizes + 1)).astype(np.float32)
    return normalize_rows(sparse.csr_array((weights[ids], (word_indices, ids)), (len(words.starts), len(table))) @ sums)


def _extract_character_ngrams(labels: Spans) -> tuple[Array, Spans]:
    """Return (label indices, character n-grams) for the `labels` that pass `is_word`."""
    word_indices = np.flatnonzero(affixes.is_word(labels))
    words = strings.add_prefix(BOUNDARY_MARKER, strings.select_spans(labels, word_indices))
    words = words._replace(ends=words.ends + len(BOUNDARY_MARKER))
    offsets = np.empty(len(word_indices) + 1, np.int64)
    count = text.find_character_ngrams(
        words, 1, MAX_NGRAM_LENGTH, offsets, False, strings.allocate_spans(words.data, 0)
    )
    text.find_character_ngrams(
        words, 1, MAX_NGRAM_LENGTH, offsets, True, ngrams := strings.allocate_spans(words.data, count)
    )
    is_long = ngrams.ends - ngrams.starts >= MIN_NGRAM_BYTES
    return np.repeat(word_indices, np.diff(offsets))[is_long], strings.select_spans(ngrams, is_long)
