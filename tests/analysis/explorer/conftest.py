"""The corpus and the model that the tests of the explorer share."""

import pytest
from explorer_data import generate_records

import ngram2vec


@pytest.fixture(scope="module")
def records():
    return generate_records()


@pytest.fixture(scope="module")
def model(records):
    return ngram2vec.train_model(records, dim=16, bootstrap=3, unit="document")
