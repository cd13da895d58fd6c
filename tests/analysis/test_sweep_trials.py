import pytest

import ngram2vec
from ngram2vec.analysis.sweep import build_trials


def test_error_names_the_fixed_option_that_has_several_values():
    with pytest.raises(ngram2vec.UsageError, match=r"takes no list for .*tol"):
        build_trials({"method": "svd", "seed": [1], "tol": [0.1, 0.2]})
