"""The test oracle: direct, unoptimized implementations of docs/definitions.md."""

import math
import re
from collections import Counter

import numpy as np


def tokenize_lines(text):
    lines = re.split(r"\r\n|\r|\n", text)
    return [line.replace("\ufeff", " ").split() for line in (lines[:-1] if lines[-1] == "" else lines)]


def sort_by_count(counts):
    return sorted(counts.items(), key=lambda item: (-item[1], item[0].encode()))


def build_vocab(lines, ngram=1, min_count=1, max_length=50):
    counts = Counter(
        "@$".join(line[start : start + order])
        for line in lines
        for order in range(1, ngram + 1)
        for start in range(len(line) - order + 1)
    )
    return dict(sort_by_count({label: n for label, n in counts.items() if n >= min_count and len(label) <= max_length}))


def count_cooccurrences(lines, vocab, contexts):
    """Return {(word, context): count} for deterministic `contexts`, which use no random sampling."""
    token_count = sum(count for label, count in vocab.items() if "@$" not in label)

    def get_keep_probability(label):
        return min(1, math.sqrt(contexts.sub * token_count / vocab[label])) if contexts.sub else 1

    def find_ngrams(line, max_order):
        candidates = (
            (i, a, "@$".join(line[i : i + a])) for a in range(1, max_order + 1) for i in range(len(line) - a + 1)
        )
        return [candidate for candidate in candidates if candidate[2] in vocab]

    counts = Counter()
    for line_number, line in enumerate(lines, 1):
        if contexts.dirty:
            line = [token for token in line if token in vocab]
        if contexts.feature == "word-text":
            for _, _, token in find_ngrams(line, 1):
                counts[f"#{line_number}", token] += get_keep_probability(token)
            continue
        win = len(line) if contexts.win == "line" else contexts.win
        for i, a, word in find_ngrams(line, contexts.ngram_word):
            for j, b, context in find_ngrams(line, contexts.ngram_context):
                d = max(j + b - 1 - i, i + a - 1 - j)
                shared_positions = set(range(i, i + a)) & set(range(j, j + b))
                if d > win or (i, a) == (j, b) or (shared_positions and not contexts.overlap):
                    continue
                side = "L" if j < i else "R"
                suffix = {None: "", "side": f"#{side}", "offset": f"#{side}{d}"}[contexts.position]
                weight = {"flat": 1, "linear": (win + 1 - d) / win, "harmonic": 1 / d}[contexts.weight]
                counts[word, context + suffix] += weight * get_keep_probability(word) * get_keep_probability(context)
            if contexts.chars and "@$" not in word:
                for length in range(contexts.ngram_char_low, contexts.ngram_char_up + 1):
                    for start in range(len(word) - length + 1):
                        counts[word, word[start : start + length]] += get_keep_probability(word)
    return dict(counts)


def compute_marginals(entries, axis):
    marginals = Counter()
    for key, value in entries.items():
        marginals[key[axis]] += value
    return dict(sort_by_count(marginals))


def compute_weights(name, matrix, cds=1.0, smoothing=1e-4):
    """Apply the association measure `name` to each nonzero entry of the dense count `matrix`."""
    pseudocount = smoothing if name == "dirichlet" else 0
    row_sums, column_sums, total = (matrix + pseudocount).sum(axis=1), (matrix + pseudocount).sum(axis=0), matrix.sum()
    smoothed_total = sum(column_sum**cds for column_sum in column_sums if column_sum)
    weights = np.zeros(matrix.shape)
    for (w, c), count in np.ndenumerate(matrix):
        if count:
            expected = row_sums[w] * column_sums[c] ** cds / smoothed_total
            pmi = max(math.log((count + pseudocount) / expected), 0)
            likelihood = 2 * (count * pmi - (count - expected)) if pmi else 0
            cca = math.sqrt(count / math.sqrt(row_sums[w] * column_sums[c] ** cds) * total / smoothed_total)
            npmi = pmi and pmi / -math.log(count / total)
            by_name = {"npmi": npmi, "cca": cca, "simple-ll": likelihood, "log-simple-ll": math.log1p(likelihood)}
            weights[w, c] = by_name.get(name, pmi)
    return weights


def solve_analogy(words, rows, question, is_dense):
    """Return the words that 3CosAdd and 3CosMul predict for `question`."""
    normalized = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    a, a_star, b = ((normalized @ normalized[words.index(word)] + is_dense) / (1 + is_dense) for word in question[:3])
    candidates = [index for index, word in enumerate(words) if word not in question[:3] and "@$" not in word]
    return [words[max(candidates, key=scores.__getitem__)] for scores in (a_star + b - a, a_star * b / (a + 0.01))]
