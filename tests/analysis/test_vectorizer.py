import functools
import pickle
import textwrap

import numpy as np
import pytest
from helpers import generate_topic_corpus, read_file, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Vectors
from ngram2vec.api import vectorizer as vectorizer_module

pytest.importorskip("sklearn")

VECTORS = Vectors.of(["a", "b", "c", "none"], [[3, 4], [0, 2], [-1, 0], [0, 0]])
UNIT_VECTORS = {"a": [0.6, 0.8], "b": [0, 1], "c": [-1, 0]}


@given(st.lists(st.lists(st.sampled_from(["a", "b", "c", "none", "x", "\n", "\r\n", "\r"])).map(" ".join)))
def test_text_vector_is_the_mean_of_its_known_words(texts):
    means = [
        np.mean([UNIT_VECTORS[word] for word in text.split() if word in UNIT_VECTORS] or [[0, 0]], axis=0)
        for text in texts
    ]
    np.testing.assert_allclose(
        ngram2vec.Vectorizer(VECTORS).fit_transform(texts), np.reshape(means, (-1, 2)), atol=1e-5
    )


def test_long_missing_and_tokenized_texts_each_get_one_row():
    pandas = pytest.importorskip("pandas")
    texts = [None, "b c " * 300_000, float("nan"), ["a", "a"], pandas.NA, "b"]
    for container in (texts, iter(texts), pandas.Series(texts, index=range(6, 0, -1)), pandas.DataFrame({"x": texts})):
        rows = ngram2vec.Vectorizer(VECTORS).transform(container)
        np.testing.assert_allclose(rows, [[0, 0], [-0.5, 0.5], [0, 0], [0.6, 0.8], [0, 0], [0, 1]], atol=1e-6)
    with pytest.raises(ValueError, match="in a list"):
        ngram2vec.Vectorizer(VECTORS).transform("a b")


def test_texts_are_preprocessed_as_the_training_corpus_was(run_command, corpus, caplog):
    write_file("phrases", "t0w0 t0w1\n")
    run_command("corpus2vectors --clean --phrase_list phrases --dim 8 corpus.txt out")
    vectors = ngram2vec.load_vectors("out")
    rows = pickle.loads(pickle.dumps(ngram2vec.Vectorizer("out").fit())).transform(["T1w1!", "“T0w0 t0w1”"])
    np.testing.assert_allclose(rows, vectors[["t1w1", "t0w0_t0w1"]], atol=1e-6)
    assert not ngram2vec.Vectorizer("out", clean=False).transform(["T1w1!"]).any()
    assert "only 0 of 1 tokens" in caplog.text


def build_one_hot_vectorizer(words):
    vectors = Vectors.of(words, np.eye(len(words)))
    vectors = vectors.with_origin(vectors.origin._replace(settings={"phrases": True}))
    return ngram2vec.Vectorizer(vectors, clean=True).fit()


@pytest.mark.parametrize(
    ("words", "expected"), [(["north", "east", "north-east"], [0, 0, 1]), (["north", "east", "x"], [0.5, 0.5, 0])]
)
def test_a_hyphen_before_a_space_is_resolved_by_the_model_alone(words, expected):
    vectorizer = build_one_hot_vectorizer(words)
    for other_texts in ([], ["north-east north-east"]):
        np.testing.assert_array_equal(vectorizer.transform(["north- east", *other_texts])[0], expected)


def wrap_around_break(broken_word):
    """Return hard-wrapped prose in which a line end falls on the hyphen of `broken_word`."""
    lines = textwrap.wrap("It is so. Then we all sail on and on to the end of it. " * 6, 40)
    left, right = broken_word.split("-")
    return "\n".join([*lines[:-1], f"{'we go on ' * 4}{left}-", f"{right} and so on. It ends."])


@pytest.mark.parametrize("spellings", [["northeast", "north-east"], ["north-east", "northeast"]])
def test_a_word_broken_by_a_line_end_gets_the_more_frequent_spelling_of_the_model(spellings):
    texts = [wrap_around_break("north-east"), f"{spellings[1]} " * 9]
    np.testing.assert_array_equal(build_one_hot_vectorizer(spellings).transform(texts), np.eye(2))


FRAGMENTS = [
    *["north", "east", "north-", "north- east", "north-east north-east", "northeast", "New", "York", "北京大学"],
    *["\n", "\r", "\ufeff", "<br", "/>", *map(wrap_around_break, ["north-east", "sea-way", "sail-end"])],
]


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=5).map(" ".join), max_size=6), st.integers(1, 300))
def test_a_row_depends_only_on_its_own_text(texts, max_chunk_size):
    words = ["north", "east", "north-east", "northeast", "new", "york", "new_york", "seaway", "sail-end", "北京", "br"]
    vectorizer = build_one_hot_vectorizer([*words, "sea", "way", "sail", "end"])
    expected = [vectorizer.transform([text])[0] for text in texts]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(
            vectorizer_module, "Resources", functools.partial(ngram2vec.Resources, max_chunk_size=max_chunk_size)
        )
        np.testing.assert_array_equal(list(vectorizer.transform(texts)), expected)


def test_parameters_follow_scikit_learn():
    vectorizer = ngram2vec.Vectorizer(VECTORS, jobs=-1)
    for rows in (vectorizer.fit(X=["b"], y=[1]).transform(X=["b"]), vectorizer.fit_transform(X=["b"])):
        np.testing.assert_array_equal(rows, [[0, 1]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_vectorizer_passes_scikit_learn_estimator_checks():
    from sklearn.utils import estimator_checks as checks

    vectorizer = ngram2vec.Vectorizer(VECTORS)
    checks.check_estimator(vectorizer)
    # These need no numeric input, and are skipped for every transformer of text.
    for name in ("no_attributes_set_in_init", "get_params_invariance", "set_params", "estimator_repr"):
        getattr(checks, f"check_{name}")("Vectorizer", vectorizer)
    assert list(vectorizer.get_feature_names_out()) == ["vectorizer0", "vectorizer1"]


@pytest.mark.process
def test_a_pipeline_is_cross_validated_in_other_processes(corpus):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline

    texts = generate_topic_corpus(300, seed=1).splitlines()
    topics = [sorted(word[1] for word in text.split())[6] for text in texts]
    pipeline = make_pipeline(ngram2vec.Vectorizer(ngram2vec.embed(corpus, dim=10)), LogisticRegression())
    assert cross_val_score(pipeline, texts, topics, cv=2, n_jobs=2).min() > 0.9


def test_projector_export_has_one_line_per_vector(run_command):
    ngram2vec.save_vectors(Vectors.of(["1", "\u3000", "é"], [[1, 2.5], [0, -3], [4, 5]]), "vectors")
    for _ in range(2):
        run_command("convert --to projector vectors map")
    assert read_file("map.tensor.tsv") == b"1\t2.5\n0\t-3\n4\t5\n"
    assert read_file("map.metadata.tsv").decode() == "1\n'\\u3000'\né\n"
