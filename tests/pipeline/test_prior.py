"""Training with --prior: its effect, the estimate of its strength, caching and updates."""

import numpy as np
import pytest
from helpers import generate_topic_corpus, read_file, write_file

import ngram2vec
from ngram2vec.core.prior import PriorStrength

OPTIONS = {"dim": 8, "min_count": 2, "spelling": 0}
SMALL_TEXT = generate_topic_corpus(70, seed=1) + "t1w0 novel t1w1 t1w2\n" * 5


@pytest.fixture
def prior(text):
    write_file("small.txt", SMALL_TEXT)
    return ngram2vec.embed(text.splitlines(), "large", **OPTIONS)


def compute_topic_separation(vectors):
    """Return the correlation between the cosine of two words and their having the same topic."""
    words = [word for word in vectors if word != "novel"]
    topics, rows, pairs = np.array([word[1] for word in words]), vectors[words], np.triu_indices(len(words), 1)
    return np.corrcoef((rows @ rows.T)[pairs], (topics[:, None] == topics)[pairs])[0, 1]


def test_prior_improves_a_small_corpus_and_gives_its_coordinates(prior):
    alone, vectors = (ngram2vec.embed("small.txt", prior=path, **OPTIONS) for path in (None, "large"))
    assert list(vectors) == list(alone)
    assert compute_topic_separation(vectors) > compute_topic_separation(alone) + 0.05
    assert np.mean([vectors[word] @ prior[word] for word in vectors if word in prior]) > 0.85
    assert vectors.most_similar("novel", topn=1)[0][0].startswith("t1")


def test_unrelated_prior_has_little_effect(prior, text):
    rows = np.random.default_rng(0).permutation(prior.vectors)  # the same geometry, with the wrong labels
    ngram2vec.save_vectors(ngram2vec.Vectors.of(prior, rows), "shuffled.txt")
    vectors = ngram2vec.embed(text.splitlines(), prior="shuffled.txt", **OPTIONS)
    assert compute_topic_separation(vectors) > compute_topic_separation(prior) - 0.05


def test_strength_is_recovered_from_cosines():
    generator = np.random.default_rng(0)
    row_sums = 3 / generator.random(5000)
    cosines = 0.6 * np.sqrt(row_sums / (row_sums + 12)) + generator.normal(0, 0.05, 5000)
    assert PriorStrength.from_cosines(cosines, row_sums) == pytest.approx((0.6, 12), rel=0.1)


def test_changed_prior_recomputes_only_the_vectors(prior, run_command):
    command = "corpus2vectors --method svd --dim 5 --min_count 2 --prior prior.txt small.txt out"
    ngram2vec.save_vectors(prior, "prior.txt")
    run_command(command)
    assert ngram2vec.load_model("out").vectors.vector_size == prior.vector_size
    assert "vectors: up to date" in run_command(command).err
    ngram2vec.save_vectors(ngram2vec.Vectors.of(prior, prior.vectors[:, :3]), "prior.txt")
    assert "svd: up to date" in run_command(command).err
    assert ngram2vec.load_vectors("out").vector_size == 3


def test_update_applies_the_same_prior(prior, text):
    model = ngram2vec.train_model("small.txt", "out", prior="large", **OPTIONS)
    model.update(generate_topic_corpus(10, seed=2).splitlines())
    assert np.mean([model.vectors[word] @ prior[word] for word in model.vectors if word in prior]) > 0.85
    ngram2vec.embed(text.splitlines(), "large", dim=4)
    with pytest.raises(ngram2vec.Error, match="has changed"):
        model.update(["t0w0 t0w1"])


def test_invalid_prior_is_refused(prior, assert_fails, run_command):
    vectors = read_file("large/vectors.txt")
    assert_fails("corpus2vectors --prior missing small.txt out", "--prior missing is not a file")
    assert_fails("corpus2vectors --prior large small.txt large", "would replace the input", status=2)
    assert_fails("corpus2vectors --method sgns --prior large small.txt out", "--prior is not an option", status=2)
    assert read_file("large/vectors.txt") == vectors
    write_file("other.txt", "1 2\nt0w0 1 0\n")
    assert "has only 1 of the" in run_command("corpus2vectors --dim 4 --prior other.txt small.txt out", 1).err
