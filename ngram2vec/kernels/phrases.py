"""Join the tokens of matched phrases in place."""

from ngram2vec.jit.loader import kernel
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array

UNDERSCORE, DELETED = ord("_"), 0
NO_MATCH = 0


@kernel
def join_best_matches(tokens: Spans, priorities: Array, lengths: Array, max_length: int) -> None:
    """Join each match that no match of higher priority overlaps. Ties go to the earlier match.

    A match of lengths[i] <= max_length tokens starts at token i unless priorities[i] is NO_MATCH. Between its tokens,
    the first separator byte becomes UNDERSCORE and the others DELETED. The decision depends only on overlapping
    matches, so it is independent of chunk boundaries.
    """
    for first in range(len(priorities)):
        priority, last = priorities[first], first + lengths[first] - 1
        if priority == NO_MATCH:
            continue
        is_best = True
        for other in range(max(first - max_length + 1, 0), first):
            is_best &= priorities[other] < priority or other + lengths[other] <= first
        for other in range(first + 1, last + 1):
            is_best &= priorities[other] <= priority
        for token in range(first, last if is_best else first):
            tokens.data[tokens.ends[token]] = UNDERSCORE
            for position in range(tokens.ends[token] + 1, tokens.starts[token + 1]):
                tokens.data[position] = DELETED
