"""Errors name options as flags or as Python parameters, depending on the caller, and never alter user text."""

import ast
import os
import pickle
import re

import numpy as np
import pytest
from helpers import ROOT, make_labelled_matrix, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import BudgetError, DataError, Resources, UsageError, Vectors, textbook

LINES = ["a b c", "b c a"]
VECTORS = Vectors.of("abc", np.eye(3) + 1)
INVALID_CALLS = [
    ("files", lambda: ngram2vec.write_pairs(LINES, VECTORS.vocab, "pairs", files=0)),
    ("threads_num", lambda: ngram2vec.embed(LINES, threads_num=2)),
    ("add_contexts", lambda: ngram2vec.embed(LINES, add_contexts="yes")),
    ("min_count", lambda: ngram2vec.build_vocab(LINES, min_count=-1)),
    ("min_count", lambda: ngram2vec.align_spaces(VECTORS, VECTORS).ranking(min_count=5)),
    ("threshold", lambda: ngram2vec.find_phrases(LINES, threshold=2)),
    ("top", lambda: ngram2vec.find_examples(LINES, "a", top=0)),
    ("win", lambda: ngram2vec.find_collocates(make_labelled_matrix(np.eye(2)), "w0", win=2)),
    ("cds", lambda: ngram2vec.ppmi(make_labelled_matrix(np.eye(2)), cds=-1)),
    ("dim", lambda: ngram2vec.factorize(make_labelled_matrix(np.eye(2)), dim=0)),
    ("topn", lambda: VECTORS.most_similar("a", topn=0)),
    ("neighbours", lambda: ngram2vec.plot_map(VECTORS, ["a"], neighbours=-1)),
    ("file_format", lambda: ngram2vec.save_vectors(VECTORS, "vectors", "xml")),
    ("jobs", lambda: Resources(jobs=0)),
    ("permutations", lambda: ngram2vec.measure_change(LINES, LINES, permutations=-1)),
    ("source_format", lambda: ngram2vec.convert_file("source", "target", "text", "xml")),
    ("representation", lambda: ngram2vec.load_vectors(write_file("vectors", "a 1 2"), "xml")),
    ("window_size", lambda: textbook.create_co_matrix([0, 1], 2, window_size=-1)),
]


@pytest.mark.parametrize(("parameter", "call"), INVALID_CALLS)
def test_usage_error_names_python_parameter(parameter, call):
    with pytest.raises(UsageError, match=f"^{parameter} ") as raised:
        call()
    assert raised.value.args == (str(raised.value),)
    assert "--" not in str(raised.value)


def test_command_line_error_names_flag(assert_fails, corpus):
    assert_fails("corpus2pairs --threads_num 0 corpus.txt vocab pairs", "error: --threads_num must be", status=2)


def test_error_preserves_queries_and_paths():
    with pytest.raises(DataError, match=r"does not have 'a --foo 3'; for raw text, give clean$"):
        ngram2vec.find_examples(LINES, "a --foo 3")
    with pytest.raises(UsageError, match=r"^tmp_dir my --dim 3 is not"):
        Resources(tmp_dir="my --dim 3")
    os.mkdir("it's --dim 3")
    with pytest.raises(DataError, match=r"^it's --dim 3"):
        ngram2vec.build_vocab("it's --dim 3")


@given(st.lists(st.sampled_from(["--dim", " ", "3", "`", "'", "|", "\0", "\\0"])).map("".join))
def test_error_renders_only_marked_references(text):
    error = UsageError(f"{text!r}: use \0--w+c, \0--dim 5 or \0--words_vocab|words")
    assert str(error) == f"{text!r}: use add_contexts, dim=5 or words"
    assert error.format_for_command_line() == f"{text!r}: use --w+c, --dim 5 or --words_vocab"


def test_pickled_error_preserves_both_renderings():
    """Cluster workers return their exceptions by pickling them."""
    with pytest.raises(BudgetError) as raised:
        Resources(memory_size=0.5).reserve(10**9, "a model")
    for error in (raised.value, UsageError("use \0--memory_size 2")):
        restored = pickle.loads(pickle.dumps(error))
        assert "use memory_size=" in str(restored)
        assert "use --memory_size " in restored.format_for_command_line()
        assert vars(restored) == vars(error)


def test_missing_vocab_error_names_parameter_or_flag(assert_fails):
    write_file("counts", "0 0 1\n")
    with pytest.raises(UsageError, match=r"specify its vocabulary with words$"):
        ngram2vec.convert_file("counts", "target", "triples", "counts")
    assert_fails("convert --from counts --to triples counts target", "with --words_vocab;", status=2)


def test_library_errors_mark_every_flag():
    unmarked_flag = re.compile(r"(?<![\0\w])(?<!svd2text )--[a-z{]")  # Flags of the svd2text command are exempt.
    for path in (ROOT / "ngram2vec").glob("*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            is_error = isinstance(node, ast.Call) and re.fullmatch(r"(?!OS)\w*Error", ast.unparse(node.func))
            if is_error and path.parent.name != "cli":
                message = ast.unparse(node).replace("\\x00", "\0")
                assert not unmarked_flag.search(message), f"{path}:{node.lineno}"
