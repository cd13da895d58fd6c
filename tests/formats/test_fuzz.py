"""Fuzz tests: on a corrupted file, every reader either succeeds or raises `ngram2vec.Error`."""

import contextlib
import gzip

import numpy as np
import pytest
from helpers import read_file, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Resources, Vectors
from ngram2vec.formats import sweep_table

INSERTED_BYTES = [
    b"",
    b" ",
    b"\n",
    b"\r",
    b"\t",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"-",
    b":",
    b",",
    b'"',
    b"e9",
    b"9" * 12,
    b"@$",
    b"#",
    b"nan",
]
edit_lists = st.lists(
    st.tuples(
        st.integers(0, 2000),
        st.sampled_from([0, 0, 1, 1, 4, 2000]),
        st.sampled_from(INSERTED_BYTES) | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=4,
)
VECTORS = Vectors.of("abcd", [[1, 0], [1, 1], [0, 1], [-1, 2]])


def exercise_vectors(resources):
    vectors = ngram2vec.load_vectors("file", resources=resources)
    ngram2vec.save_vectors(vectors, "out")
    return [vectors.most_similar(word) for word in vectors if word in vectors]


def build_counts_reader(path):
    return lambda resources: ngram2vec.factorize(
        ngram2vec.weigh(ngram2vec.load_counts("vocab", "vocab", path, resources=resources))
    )


def exercise_corpus(resources):
    vocab = ngram2vec.build_vocab("file", min_count=1, ngram=2, resources=resources)
    return ngram2vec.count_corpus("file", vocab, ngram2vec.Contexts(ngram_context=2, chars=True), resources=resources)


def build_content_factory(save, path):
    return lambda: (save(), read_file(path))[1]


READERS = {
    "corpus": ("file", lambda: "a b 猫\r\nb\u3000a é\n".encode(), exercise_corpus),
    "archive": ("file", lambda: gzip.compress(b"a b a\n" * 9, mtime=0), exercise_corpus),
    "vocab": (
        "file",
        lambda: b"a 3\nb 2\na@$b 1\n",
        lambda _: ngram2vec.count_corpus(
            ["a b a"], "file", ngram2vec.Contexts(sub=0.1, weighted_sub=True, ngram_word=2)
        ),
    ),
    "pairs": (
        "file",
        lambda: b"a b\nb a 0.5\na a 2\n",
        lambda resources: ngram2vec.count_pairs("file", resources=resources),
    ),
    "counts": ("file", lambda: b"0 0 3\n0 1 1.5\n1 1 4\n", build_counts_reader("file")),
    "npz": (
        "file.npz",
        build_content_factory(
            lambda: ngram2vec.save_counts(
                ngram2vec.LabelledMatrix.from_scipy(np.eye(2), "ab", "ab"), None, None, "file.npz"
            ),
            "file.npz",
        ),
        build_counts_reader("file.npz"),
    ),
    "npy": (
        "file.npy",
        build_content_factory(lambda: ngram2vec.save_vectors(VECTORS, "file", "npy"), "file.npy"),
        lambda _: ngram2vec.load_vectors("file.npy"),
    ),
    "text": ("file", lambda: b"2 3\na 1 -0.5 2e-3\nb 0 1 1\n", exercise_vectors),
    "binary": (
        "file",
        build_content_factory(lambda: ngram2vec.save_vectors(VECTORS, "file", "binary"), "file"),
        exercise_vectors,
    ),
    "sparse": ("file", lambda: b"3 9\na 1:0.5 3:2\nb\nc 3:-1\n", exercise_vectors),
    "cooccur": (
        "file",
        lambda: np.array([(1, 2, 0.5), (2, 2, 3)], "<i4,<i4,<f8").tobytes(),
        lambda _: ngram2vec.convert_file("file", "out", "triples", "glove", words="vocab"),
    ),
    "similarity": (
        "file",
        lambda: b"w1,w2,score\na,b,1.5\nb,c,2\na,d,0\n",
        lambda _: ngram2vec.evaluate_similarity(VECTORS, "file").intervals(),
    ),
    "analogy": (
        "file",
        lambda: b": one\na b c d\nb a d c\n",
        lambda _: ngram2vec.evaluate_analogies(VECTORS, "file").intervals(),
    ),
    "sweep": (
        "file",
        lambda: b"win\tsub\tcds\tneg\tdim\teig\tx:mul\n2\t0\t1\t1\t5\t0\t0.5\n",
        lambda _: sweep_table.read_table("file"),
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_corrupted_input_succeeds_or_raises_ngram2vec_error(name):
    path, generate_content, read_input = READERS[name]
    write_file("vocab", "a\nb\n")
    write_file(path, valid_content := generate_content())
    assert read_input(Resources(1))

    @given(edit_lists, st.sampled_from([Resources(1), Resources(2, max_chunk_size=4)]))
    def check_corrupted_input(edits, resources):
        content = valid_content
        for position, deleted_count, inserted in edits:
            position %= len(content) + 1
            content = content[:position] + inserted + content[position + deleted_count :]
        write_file(path, content)
        with contextlib.suppress(ngram2vec.Error):
            read_input(resources)

    check_corrupted_input()
