"""`Model.iter_occurrences`, against a plain NumPy reference."""

import functools
import itertools
import json
import random
import tracemalloc

import numpy as np
import pytest
from helpers import any_resources, generate_topic_corpus, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec

WORDS = ["t0w0", "t1w0", "unseen"]
LINES = st.lists(st.lists(st.sampled_from([*WORDS, "t0w1", "t2w3", "t3w1", "other"]), max_size=14), max_size=3)
DISTANCE_WEIGHTS = {"flat": lambda d, win: 1, "linear": lambda d, win: win + 1 - d, "harmonic": lambda d, win: 1 / d}


@functools.cache
def train_cached_model(**options):
    return ngram2vec.train_model(generate_topic_corpus(1500).splitlines(), **{"method": "svd", "dim": 8} | options)


def compute_expected_rows(model, documents, words, win=5, weight="linear", sub=1e-5):
    """Return (document, position, vector, word) for each occurrence. A document is a list of lines of tokens."""
    counts = {word: count for word, count in zip(model.vocab, model.vocab.counts, strict=True) if "@$" not in word}
    rows, token_count = [], sum(counts.values())
    for document, lines in enumerate(documents):
        tokens = [(line, index, word) for line in lines for index, word in enumerate(line)]
        for position, (line, index, word) in enumerate(tokens):
            if word not in words:
                continue
            total = np.zeros(model.vectors.vector_size)
            for other, context in enumerate(line):
                if 0 < abs(other - index) <= win and context in counts and context in model.vectors:
                    vector = model.vectors[context].astype(float)
                    keep_probability = min(1, np.sqrt(sub * token_count / counts[context])) if sub else 1
                    scale = DISTANCE_WEIGHTS[weight](abs(other - index), win) * keep_probability**0.25
                    total += scale * vector / np.linalg.norm(vector)
            rows.append((document, position, total / (np.linalg.norm(total) or 1), word))
    return rows


def assert_batches_equal(batches, expected):
    rows = [row for batch in batches for row in zip(*batch, strict=True)]
    assert [(*row[:2], row[3]) for row in rows] == [(*row[:2], row[3]) for row in expected]
    np.testing.assert_allclose([row[2] for row in rows], [row[2] for row in expected], atol=1e-5)


def generate_documents(count=12):
    generator = random.Random(0)
    lines = [line.split() for line in generate_topic_corpus(count * 3, seed=1).splitlines()]
    for line in lines:
        line.insert(generator.randrange(len(line)), generator.choice(WORDS))
    return [list(batch) for batch in itertools.batched(lines, 3, strict=True)]


def format_document(lines):
    return "\n".join(map(" ".join, lines))


@given(st.lists(LINES, max_size=6), any_resources)
def test_occurrences_match_reference_for_any_chunk_size(documents, resources):
    model, documents = train_cached_model(), [*documents, [["t0w1", "t0w0"], ["unseen"]]]
    batches = model.iter_occurrences(map(format_document, documents), WORDS, resources=resources)
    assert_batches_equal(batches, compute_expected_rows(model, documents, WORDS))


@pytest.mark.parametrize(
    ("options", "window"),
    [
        ({"dim": 64}, {}),
        ({"dim": 70, "win": 2, "weight": "flat", "sub": 0}, {"win": 2, "weight": "flat", "sub": 0}),
        ({"method": "refined", "win": 100}, {"win": 100}),
        ({"win": "line"}, {"win": 1000, "weight": "flat"}),
        ({"ngram_word": 2, "position": "side", "add_contexts": True}, {}),
        ({"method": "sgns", "dim": 300, "iters": 1}, {"sub": 1e-4}),
        ({"method": "glove", "iters": 1}, {"win": 10, "weight": "harmonic", "sub": 0}),
    ],
    ids=str,
)
def test_vectors_use_the_dimension_and_window_of_the_model(options, window):
    model, documents = train_cached_model(**options), generate_documents()
    batches = model.iter_occurrences(list(map(format_document, documents)), WORDS)
    assert_batches_equal(batches, compute_expected_rows(model, documents, WORDS, **window))


def test_files_directories_and_data_frames_give_their_document_indices():
    pandas = pytest.importorskip("pandas")
    model, documents = train_cached_model(), generate_documents()
    records = [{"year": index, "text": format_document(lines)} for index, lines in enumerate(documents)]
    write_file("records.jsonl", "\n".join(map(json.dumps, records)))
    write_file("plain.txt", "\n".join(record["text"] for record in records))
    for record in records:
        write_file(f"files/{record['year']:02}.txt", record["text"])
    for corpus, expected_documents in [
        ("records.jsonl", documents),
        (pandas.DataFrame(records), documents),
        (ngram2vec.Corpus.of("files", document="file"), documents),
        (ngram2vec.Corpus.of("records.jsonl", where=["year>=5"]), [[]] * 5 + documents[5:]),
        ("plain.txt", [[line] for lines in documents for line in lines]),
    ]:
        expected = compute_expected_rows(model, expected_documents, WORDS)
        assert_batches_equal(model.iter_occurrences(corpus, WORDS), expected)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_corpus_and_words_get_the_cleaning_and_phrases_of_the_model(corpus, is_loaded):
    options = {"clean": True, "numbers": "drop", "phrase_list": write_file("phrases", "t0w0 t0w1\n")}
    model = ngram2vec.train_model(corpus, "out" if is_loaded else None, method="svd", dim=8, **options)
    model = ngram2vec.load_model("out") if is_loaded else model
    assert "t0w0_t0w1" in model.vectors
    batches = model.iter_occurrences(["“T0w0 t0w1”, 1990: T1w0! New York t2w0."], ["T1W0", "t0w0 t0w1", "New York"])
    tokens = ["t0w0_t0w1", "t1w0", "new_york", "t2w0"]
    assert_batches_equal(batches, compute_expected_rows(model, [[tokens]], tokens[:3]))


def test_model_of_lemmas_reads_the_lemmas_of_a_treebank():
    sentences = (
        "".join(f"{n}\t{word.upper()}\t{word}\t_\t_\t_\t{n - 1}\tdep\t_\t_\n" for n, word in enumerate(line.split(), 1))
        for line in generate_topic_corpus(300).splitlines()
    )
    path = write_file("treebank.conllu", "\n".join(sentences))
    model = ngram2vec.train_model(path, method="svd", dim=4, token="lemma")
    count = sum(len(batch.words) for batch in model.iter_occurrences(path, "t0w0"))
    assert count == generate_topic_corpus(300).split().count("t0w0")
    with pytest.raises(ngram2vec.UsageError, match="require a window"):
        ngram2vec.train_model(path, method="svd", dim=4, feature="dependency").iter_occurrences(path, "T0W0")


def test_model_of_lemmas_reads_the_lemmas_of_tei():
    text = generate_topic_corpus(300)
    sentences = ("".join(f'<w lemma="{word}">x{word}</w>' for word in line.split()) for line in text.splitlines())
    path = write_file("corpus.xml", f"<TEI><text><s>{'</s><s>'.join(sentences)}</s></text></TEI>")
    model = ngram2vec.train_model(path, method="svd", dim=4, token="lemma")
    assert sum(len(batch.words) for batch in model.iter_occurrences(path, "t0w0")) == text.split().count("t0w0")


def test_word_without_occurrences_is_reported(caplog):
    assert not list(train_cached_model().iter_occurrences(["t0w0 t0w1"], "t1w0"))
    assert "'t1w0' does not occur" in caplog.text


def test_batches_are_streamed_within_the_memory_budget():
    model, resources = train_cached_model(method="sgns", dim=300, iters=1), ngram2vec.Resources(2, "300M")
    list(model.iter_occurrences(["t0w0"], "t0w0"))  # Load the kernels before tracing.
    path = write_file("repeated.txt", "t0w0 t0w0 t0w0 t0w0\n" * 100_000)
    tracemalloc.start()
    try:
        total_bytes = sum(batch.vectors.nbytes for batch in model.iter_occurrences(path, "t0w0", resources=resources))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert total_bytes == 400_000 * 300 * 4
    assert peak_bytes < resources.available_bytes < total_bytes / 5
