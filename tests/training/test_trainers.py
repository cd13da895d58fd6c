import os
import re
import string

import numpy as np
import pytest
from helpers import compute_topic_purity, make_labelled_matrix, read_file, write_file

import ngram2vec
from ngram2vec import Contexts, GloveOptions, Resources, SgnsOptions
from ngram2vec.formats import checkpoint
from ngram2vec.kernels import glove as glove_kernels
from ngram2vec.kernels import sgns as sgns_kernels
from ngram2vec.training import epochs, glove, sgns

COMMANDS = {
    "pairs2sgns": "pairs2sgns --dim 20 --iters 4 {} pairs words contexts {}",
    "counts2glove": "counts2glove --dim 20 --iters 12 --x_max 10 {} words contexts counts {}",
}


def compute_numerical_gradient(compute_loss, array):
    """Return the gradient of `compute_loss()` with respect to `array`, by central differences."""
    gradient = np.zeros(array.shape)
    for index in np.ndindex(array.shape):
        for step in (1e-5, -1e-5):
            array[index] += step
            gradient[index] += compute_loss() / (2 * step)
            array[index] -= step
    return gradient


@pytest.mark.parametrize("weight", [1.0, 0.25])
def test_sgns_step_matches_numerical_gradient(weight):
    words, contexts = np.random.default_rng(0).normal(0, 0.3, (2, 5, 32))

    def compute_loss():  # a negative equal to the pair's context is skipped, and a repeated negative counts twice
        return weight * np.logaddexp(0, np.array([-1, 1, 1, 1]) * (contexts[[2, 4, 0, 4]] @ words[1])).sum()

    updated = words.astype(np.float32), contexts.astype(np.float32)
    pair = np.int32([1]), np.int32([2]), np.array([weight]), np.int32([[4, 2, 0, 4]])
    actual_loss = sgns_kernels.train_pairs(
        *updated, *pair[:2], True, *pair[2:], 1e-3, 1e-3, np.empty(5, np.int64), np.empty(5, np.float32)
    )
    assert actual_loss == pytest.approx(compute_loss(), rel=1e-5)
    for before, after in zip((words, contexts), updated, strict=True):
        np.testing.assert_allclose((before - after) / 1e-3, compute_numerical_gradient(compute_loss, before), atol=1e-3)


@pytest.mark.parametrize("count", [3.0, 40.0])
def test_glove_step_matches_numerical_gradient(count):
    generator = np.random.default_rng(0)
    vectors, biases = generator.normal(0, 0.3, (2, 3, 32)), generator.normal(size=(2, 3))

    def compute_loss():
        return (
            min(1, count / 10) ** 0.75
            * (vectors[0, 1] @ vectors[1, 2] + biases[0, 1] + biases[1, 2] - np.log(count)) ** 2
            / 2
        )

    updated = [np.stack([array, np.full(array.shape, 4)], axis=2).astype(np.float32) for array in (vectors, biases)]
    parameters = (glove_kernels.GloveParameters(*arrays) for arrays in zip(*updated, strict=True))
    assert glove_kernels.train_entries(
        *parameters, np.int32([1]), np.int32([2]), np.float32([count]), 10.0, 0.05
    ) == pytest.approx(compute_loss(), rel=1e-5)
    for before, after, rate in zip((vectors, biases), updated, (0.05, 1), strict=True):
        step = rate * compute_numerical_gradient(compute_loss, before)
        np.testing.assert_allclose(after, np.stack([before - step / 2, 4 + step**2], axis=2), atol=1e-5)


def test_negative_samples_follow_smoothed_distribution():
    totals, samples = np.array([1000, 0, 1, 50, 50, 7000]), np.empty((10**6, 5), np.int32)
    sgns_kernels.sample_negatives(sgns_kernels.NoiseDistribution(sgns.build_noise_table(totals), 1), 0, samples)
    np.testing.assert_allclose(
        np.bincount(samples.ravel()), samples.size * totals**0.75 / (totals**0.75).sum(), rtol=0.1
    )


def test_shuffle_is_a_permutation_independent_of_resources(monkeypatch):
    monkeypatch.setattr(glove, "BUCKET_NNZ", 100)
    dense, orders = np.arange(1.0, 1201).reshape(30, 40), []
    for resources in (Resources(1), Resources(3, max_chunk_size=50)):
        ngram2vec.save_counts(make_labelled_matrix(dense), "w", "c", "n.npz")
        batches, _ = glove.shuffle_entries(
            ngram2vec.load_counts("w", "c", "n.npz", resources=resources), GloveOptions(), resources
        )
        rows, columns, values = (glove.concatenate_arrays(parts) for parts in zip(*batches, strict=True))
        np.testing.assert_array_equal(dense[rows, columns], values)
        orders.append(values.tolist())
    assert orders[0] == orders[1]
    assert sorted(orders[0]) == dense.ravel().tolist()
    assert abs(np.corrcoef(orders[0], range(1200))[0, 1]) < 0.1


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_trainer_reduces_loss_and_writes_loadable_files(run_command, stage_files, command, request):
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", run_command(command.format("-j 2", "model")).err)]
    assert losses[-1] < losses[0]
    vectors = ngram2vec.load_vectors("model", "SGNS")
    assert compute_topic_purity(ngram2vec.load_vectors("model", "GLOVE", add_contexts=True)) > 0.9
    assert ngram2vec.load_vectors("model.contexts").index_to_key == list(ngram2vec.load_vocab("contexts"))
    np.testing.assert_array_equal(
        request.getfixturevalue("query_gensim")("model.words", "model.vectors"), vectors.vectors
    )


@pytest.mark.parametrize(
    "command",
    [*COMMANDS.values(), "corpus2vectors --method sgns --sub 1e-2 --dim 20 {} corpus.txt {}"],
    ids=[*COMMANDS, "corpus2vectors"],
)
def test_resumed_run_equals_uninterrupted_run(run_command, stage_files, monkeypatch, command):
    def read_vectors(name):
        return read_file(f"{name}/vectors.txt" if os.path.isdir(name) else f"{name}.words")

    def save_and_exit(path, fingerprint, losses, *args):
        save_checkpoint(path, fingerprint, losses, *args)
        if len(losses) == 2:
            raise SystemExit

    save_checkpoint = checkpoint.save_checkpoint
    run_command(command.format("-j 1", "uninterrupted"))
    for name in ("resumed", "reseeded"):
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(checkpoint, "save_checkpoint", save_and_exit)
            run_command(command.format("-j 1", name))
    assert "resuming after epoch 2" in run_command(command.format("-j 1", "resumed")).err
    assert "restarts from the first epoch" in run_command(command.format("-j 1 --seed 1", "reseeded")).err
    assert read_vectors("resumed") == read_vectors("uninterrupted") != read_vectors("reseeded")
    assert not [name for _, _, files in os.walk(".") for name in files if "checkpoint" in name]


def test_checkpoint_fingerprints_match_release_2_1_0(monkeypatch):
    fingerprints = []
    monkeypatch.setattr(
        checkpoint, "restore_checkpoint", lambda _, fingerprint, __: fingerprints.append(fingerprint) or []
    )
    lines, contexts = ["a b a c", "c b a"], Contexts(win=3, dynamic_win=True)
    vocab, options = ngram2vec.build_vocab(lines, min_count=1), SgnsOptions(dim=4, iters=1)
    ngram2vec.train_sgns(write_file("pairs", "a b\nb c\n"), vocab, vocab, options, output="file")
    ngram2vec.train_sgns_on_corpus(lines, vocab, contexts, options, output="corpus")
    ngram2vec.train_glove(ngram2vec.count_corpus(lines, vocab), GloveOptions(dim=4, iters=1, x_max=10), output="glove")
    assert [fingerprint[:16] for fingerprint in fingerprints] == [
        "4f2f44cd4ec540f0",
        "6def0866c25e2225",
        "79397e43fac31237",
    ]


@pytest.mark.parametrize(
    ("options_type", "template"),
    [
        (SgnsOptions, epochs.SGNS_FINGERPRINT),
        (GloveOptions, epochs.GLOVE_FINGERPRINT),
        (Contexts, epochs.CONTEXTS_FINGERPRINT),
    ],
    ids=["sgns", "glove", "contexts"],
)
def test_fingerprint_template_includes_every_option(options_type, template):
    assert {name for _, name, _, _ in string.Formatter().parse(template) if name} == set(options_type.get_options())


def test_pairs_are_resampled_in_each_epoch(run_command, corpus):
    log = run_command("corpus2vectors --method sgns --sub 1e-3 --dim 8 --iters 3 corpus.txt out").err
    assert len(set(re.findall(r"over ([\d,]+) pairs", log))) == 3


@pytest.mark.parametrize("method", ["svd", "sgns", "glove"])
def test_tiny_corpus_gives_finite_vectors(method):
    vectors = ngram2vec.embed(["a b a c"], method=method, dim=2, min_count=1, sub=0, resources=Resources(8))
    assert vectors.vectors.shape == (3, 2)
    assert np.isfinite(vectors.vectors).all()


def test_divergence_fails_without_output(assert_fails, stage_files):
    assert_fails("pairs2sgns --rate 1000 pairs words contexts model", "diverged")


def test_trainers_accept_rectangular_weighted_input(run_command):
    write_file("pairs", "a x 3\nb y\nb z 0.5\na z 0\n")
    run_command("pairs2counts --make_vocab pairs words contexts counts")
    assert "over 4 pairs" in run_command("pairs2sgns --dim 3 pairs words contexts sgns").err
    run_command("counts2glove --dim 3 words contexts counts glove")
    assert [np.load(f"{name}.{axis}.npy").shape for name in ("sgns", "glove") for axis in ("words", "contexts")] == [
        (2, 3),
        (3, 3),
    ] * 2
