"""The examples in the docstrings of the public API run and print what they show."""

import doctest
import inspect
import re

import numpy as np
import pytest
from example_files import write_example_files

import ngram2vec

TEXTBOOK_FUNCTIONS = ["preprocess", "create_co_matrix", "ppmi"]
PUBLIC_NAMES = [*ngram2vec.__all__, "Vectorizer", *(f"textbook.{name}" for name in TEXTBOOK_FUNCTIONS)]


def get_public_object(name):
    module_name, _, attribute = name.rpartition(".")
    return getattr(getattr(ngram2vec, module_name) if module_name else ngram2vec, attribute)


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_docstring_examples_run(name, text):
    write_example_files(text)
    tests = doctest.DocTestFinder().find(get_public_object(name), globs={"ngram2vec": ngram2vec, "np": np})
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in tests:
        runner.run(test)
    assert any(test.examples for test in tests) and not runner.failures


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_docstring_describes_every_parameter(name):
    public_object = get_public_object(name)
    docstring = inspect.getdoc(public_object)
    if inspect.isfunction(public_object):
        described = {
            word
            for names in re.findall(r"^([*\w, ]+)(?: :|$)", docstring, re.MULTILINE)
            for word in re.findall(r"\w+", names)
        }
        assert inspect.signature(public_object).parameters.keys() <= described
        assert (
            re.search(r"^(Returns|Yields)\n-", docstring, re.MULTILINE)
            or public_object.__annotations__["return"] is None
        )
    assert "\nExamples\n" in docstring
