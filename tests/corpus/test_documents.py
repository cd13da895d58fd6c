"""Tests of document boundaries, labels and fields."""

import numpy as np
import pytest
from helpers import get_matrix_entries, read_file, write_file

import ngram2vec
from ngram2vec import Contexts, Corpus, Resources
from ngram2vec.core import strings

BY_DOCUMENT = Contexts(feature="word-text")


def test_directory_lines_are_grouped_by_file():
    write_file("directory/a", "x\n\ny"), write_file("directory/b", ""), write_file("directory/c", "z\r\n")
    (_, documents), indices = Corpus.of("directory").read_documents(["file"], Resources()), np.arange(4)
    assert strings.decode_spans(documents.get_labels(documents.find_by_line(indices))) == ["#1", "#2", "#3", "#4"]
    assert documents.get_codes("file", indices).tolist() == [0, 0, 0, 2]


@pytest.mark.parametrize("max_chunk_size", [1, 10**9])
def test_newline_in_item_ends_window_but_not_document(max_chunk_size):
    items, resources = ["a b\r\n\nc", "", "c\ra\n"], Resources(2, max_chunk_size=max_chunk_size)
    vocab = ngram2vec.build_vocab(items, min_count=1)
    assert get_matrix_entries(ngram2vec.count_corpus(items, vocab, resources=resources)) == {
        ("a", "b"): 1,
        ("b", "a"): 1,
    }
    ngram2vec.write_pairs(iter(items), vocab, "pairs", BY_DOCUMENT, resources=resources)
    assert read_file("pairs") == b"#1 a\n#1 b\n#1 c\n#3 c\n#3 a\n"


def test_changed_document_boundaries_invalidate_cache():
    options = {"feature": "word-text", "min_count": 1, "dim": 2, "sub": 0}
    assert len(ngram2vec.embed(["a b\nb c", "c a"], "out", **options)) == 2
    assert len(ngram2vec.embed(["a b", "b c", "c a"], "out", **options)) == 3
