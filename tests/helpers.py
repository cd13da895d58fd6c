"""Helper functions and Hypothesis strategies that the tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import ngram2vec

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

# A small max_chunk_size splits lines across chunks, creates many blocks and spills almost every array.
any_resources = st.builds(
    ngram2vec.Resources, st.sampled_from([1, 2, 7]), max_chunk_size=st.sampled_from([1, 3, 16, 64, 10**9])
)


def run_shell(command, status=0, **options):
    options = {"env": ENVIRONMENT, "timeout": 300, **options}
    process = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", command], capture_output=True, encoding="utf-8", **options
    )
    assert process.returncode == status, process.stderr
    return process


def write_file(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_jsonl(records, name="a.jsonl"):
    return write_file(name, "".join(json.dumps(record) + "\n" for record in records))


def read_file(path):
    return Path(path).read_bytes()


def list_directory_tree():
    return sorted(map(str, Path().rglob("*")))


def get_matrix_entries(matrix):
    words, contexts, coo = list(matrix.words), list(matrix.contexts), matrix.matrix.tocoo()
    return {(words[w], contexts[c]): value for w, c, value in zip(coo.row, coo.col, coo.data.tolist(), strict=True)}


def get_vocab_entries(vocab):
    return list(zip(vocab, vocab.counts.tolist(), strict=True))


def make_labels(count, prefix="w"):
    return [f"{prefix}{index}" for index in range(count)]


def make_labelled_matrix(matrix, holds="counts"):
    row_count, column_count = np.shape(matrix)
    return ngram2vec.LabelledMatrix.from_scipy(matrix, make_labels(row_count), make_labels(column_count, "c"), holds)


def generate_topic_corpus(line_count=3000, topic_count=8, words_per_topic=40, seed=0):
    """Return lines of 12 tokens, each line sampled mostly from one topic. The token `t3w7` is word 7 of topic 3."""
    generator = np.random.default_rng(seed)
    weights = 1 / np.arange(3, words_per_topic + 3)
    ranks = generator.choice(words_per_topic, (line_count, 12), p=weights / weights.sum())
    topic_shifts = generator.integers(topic_count, size=(line_count, 12)) * (generator.random((line_count, 12)) < 0.15)
    topic_ids = (generator.integers(topic_count, size=(line_count, 1)) + topic_shifts) % topic_count
    return "".join(
        " ".join(map("t{}w{}".format, *line, strict=True)) + "\n" for line in zip(topic_ids, ranks, strict=True)
    )


def compute_topic_purity(vectors):
    """Return the fraction of the 5 nearest neighbours of 24 query words that have the same topic as the query."""
    words = [f"t{topic}w{word}" for topic in range(8) for word in (0, 5, 20)]
    return np.mean([neighbour[:2] == word[:2] for word in words for neighbour, _ in vectors.most_similar(word, topn=5)])
