"""The spelling prior and OOV inference, on synthetic languages with suffixes, prefixes or Han characters."""

import itertools
import logging
import random

import numpy as np
import pytest
from helpers import read_file, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Factors, Resources, Vocab
from ngram2vec.core import affixes, strings

LATIN, HAN = "bcdfghjklmnpqrtvwxz", "".join(map(chr, range(0x4E00, 0x5200)))
LANGUAGES = {
    "suffixes": (LATIN, 6, ["{}", "{}s", "{}ed", "{}ing"]),
    "prefixes": (LATIN, 6, ["ki{}", "wa{}", "mu{}", "a{}"]),
    "han": (HAN, 2, ["{}", "{}们", "{}家", "老{}"]),
}
STEM_COUNT, DIM = 150, 60


def build_language(name, noise=1.2):
    """Return the words (ordered by stem, then form), their true vectors, and factors with Gaussian `noise` added."""
    letters, length, forms = LANGUAGES[name]
    sampler, generator = random.Random(0), np.random.default_rng(0)
    stems = ["".join(sampler.sample(letters, length)) for _ in range(STEM_COUNT)]
    true_rows = (generator.normal(size=(STEM_COUNT, 1, DIM)) + 0.5 * generator.normal(size=(len(forms), DIM))).reshape(
        -1, DIM
    )
    words = [form.format(stem) for stem in stems for form in forms]
    return words, true_rows, build_factors(words, true_rows + noise * generator.normal(size=true_rows.shape))


def build_factors(words, rows, counts=None):
    vocab = Vocab(strings.encode_strings(words), counts)
    columns = list(np.ascontiguousarray(rows.T, np.float32))
    return Factors(vocab, None, columns, np.ones(rows.shape[1]), [], is_refined=True)


def build_sampled_language(noise_scale=100, stem_count=600):
    """Return words, counts and vectors whose noise variance is `noise_scale / count` of the signal's."""
    letters, length, forms = LANGUAGES["suffixes"]
    stem_generator, generator = random.Random(0), np.random.default_rng(0)
    stems = ["".join(stem_generator.sample(letters, length)) for _ in range(stem_count)]
    words = [form.format(stem) for stem in stems for form in forms]
    shape = (stem_count, len(forms), DIM)
    true_rows = generator.normal(size=(stem_count, 1, DIM)) + 0.5 * generator.normal(size=shape[1:])
    true_rows = (true_rows + 0.6 * generator.normal(size=shape)).reshape(-1, DIM)
    counts = np.exp(generator.uniform(np.log(10), np.log(10_000), len(words)))
    noise = true_rows.std() * np.sqrt(noise_scale / counts)[:, None] * generator.normal(size=true_rows.shape)
    return words, counts, true_rows + noise


def compute_displacements(factors):
    return np.linalg.norm(factors.vectors(spelling=1).vectors - factors.vectors().vectors, axis=1)


def compute_mean_cosine(rows, other_rows):
    return np.mean((rows * other_rows).sum(axis=1) / np.linalg.norm(rows, axis=1) / np.linalg.norm(other_rows, axis=1))


@pytest.mark.parametrize("name", LANGUAGES)
def test_spelling_increases_cosine_to_true_vectors(name):
    _, true_rows, factors = build_language(name)
    baseline, updated = (
        compute_mean_cosine(factors.vectors(spelling=strength).vectors, true_rows) for strength in (0, 1)
    )
    assert updated > baseline + 0.05


@pytest.mark.parametrize(
    "rename",
    [lambda words: random.Random(1).sample(words, len(words)), lambda words: [f"#{n}" for n in range(len(words))]],
)
def test_spelling_has_no_effect_on_arbitrary_labels(rename):
    words, _, factors = build_language("suffixes")
    renamed = build_factors(rename(words), factors.ut.T)
    assert (renamed.vectors(spelling=1).vectors == renamed.vectors().vectors).all()


def test_unrelated_words_with_common_ending_stay_dissimilar():
    words, _, factors = build_language("suffixes")
    distractors = ["pu" + word[2:] for word in words[::4]]
    rows = np.vstack([factors.ut.T, np.random.default_rng(1).normal(size=(STEM_COUNT, DIM))])
    vectors = build_factors(words + distractors, rows).vectors(spelling=1)
    assert abs(compute_mean_cosine(vectors[distractors], vectors[words[::4]])) < 0.05


def test_spelling_is_independent_of_jobs_and_chunk_size():
    _, _, factors = build_language("han")
    serial, parallel = (
        factors.vectors(resources=resources, spelling=1).vectors
        for resources in (Resources(1), Resources(3, max_chunk_size=500))
    )
    assert (serial == parallel).all()


@pytest.mark.parametrize(("options", "is_applied"), [("", True), ("--win line", False), ("--method svd", False)])
def test_spelling_is_default_only_for_refined_window_contexts(options, is_applied, run_command):
    words, sampler = build_language("suffixes")[0], random.Random(0)
    topics = [words[start : start + 12] for start in range(0, len(words), 12)]
    write_file("corpus", "".join(" ".join(sampler.choices(sampler.choice(topics), k=8)) + "\n" for _ in range(3000)))
    run_command(f"corpus2vectors --dim 60 {options} corpus out")
    default = read_file("out/vectors.txt")
    run_command(f"corpus2vectors --dim 60 --spelling 0 {options} corpus out")
    assert (read_file("out/vectors.txt") != default) == is_applied


@given(
    st.lists(st.text("abé", min_size=1, max_size=7), min_size=1, max_size=affixes.MAX_ANCHORS_PER_STEM, unique=True),
    st.booleans(),
)
def test_affix_pairs_match_reference(words, are_prefixes):
    def has_common_stem(pair):
        left, right = (words[index][:: -1 if are_prefixes else 1] for index in pair)
        stem = max((left[:size] for size in range(len(left) + 1) if right.startswith(left[:size])), key=len)
        return len(stem.encode()) >= 3 and max(len(left), len(right)) - len(stem) <= min(4, len(stem))

    actual = affixes.find_affix_pairs(strings.encode_strings(words), are_prefixes)
    pairs = sorted(tuple(sorted(pair)) for pair in zip(actual.firsts.tolist(), actual.seconds.tolist(), strict=True))
    assert pairs == list(filter(has_common_stem, itertools.combinations(range(len(words)), 2)))


@pytest.mark.parametrize("name", LANGUAGES)
def test_oov_inference_approximates_true_vectors(name):
    words, true_rows, factors = build_language(name, noise=0.3)
    is_oov = np.arange(len(words)) % 5 == 0
    known, oov_words = np.array(words)[~is_oov].tolist(), np.array(words)[is_oov].tolist()
    vectors = ngram2vec.Vectors.of(known, factors.ut.T[~is_oov])
    inferred = vectors.infer_each(oov_words)
    assert compute_mean_cosine(inferred, true_rows[is_oov]) > 0.6
    assert np.allclose(vectors.infer(oov_words[3]), inferred[3], atol=1e-4)
    assert (vectors.infer(known[0]) == vectors[known[0]]).all()


def test_distance_infers_oov_vectors_only_with_guess_flag(run_command):
    words, _, factors = build_language("suffixes", noise=0.3)
    ngram2vec.save_vectors(factors.vectors(), "vectors")
    query = words[0] + "er"
    assert "not in the vocabulary" in run_command(f"distance vectors {query}", status=1).err
    result = run_command(f"distance --guess --return_num 4 vectors {query} {words[4]}")
    assert {line.split("\t")[1] for line in result.out.splitlines()[:4]} == set(words[:4]) and "inferred" in result.err
    for unmatched_word in ("12345", "ωωω"):
        assert "no vector can be inferred" in run_command(f"distance --guess vectors {unmatched_word}", status=1).err


def test_spelling_has_no_effect_below_min_stem_length():
    words = ["".join(letters) for letters in itertools.product("abcdef", repeat=2)]
    factors = build_factors(words, np.random.default_rng(0).normal(size=(len(words), 8)))
    assert (factors.vectors(spelling=1).vectors == factors.vectors().vectors).all()


def test_frequent_rule_keeps_orthogonal_pair_dissimilar():
    words, _, factors = build_language("suffixes", noise=0.5)
    rows = factors.ut.T.copy()
    rows[1] = np.linalg.svd(rows[[0, 2, 3]])[2][-1]  # orthogonal to the other forms of its stem
    assert abs(build_factors(words, rows).vectors(spelling=1).similarity(words[0], words[1])) < 0.15


def test_displacement_decreases_with_frequency():
    words, counts, rows = build_sampled_language()
    displacements = compute_displacements(build_factors(words, rows, counts))
    rare, middle, frequent = (displacements[(low < counts) & (counts < 2 * low)].mean() for low in (10, 300, 5000))
    assert rare > 1.3 * middle and middle > 2 * frequent


def test_spelling_is_invariant_to_count_scale():
    words, counts, rows = build_sampled_language()
    original, scaled = (build_factors(words, rows, scale * counts).vectors(spelling=1).vectors for scale in (1, 1e-3))
    assert np.allclose(original, scaled, atol=0.01)


def test_displacement_increases_with_noise_scale():
    displacements = []
    for noise_scale in (10, 300):
        words, counts, rows = build_sampled_language(noise_scale)
        displacements.append(compute_displacements(build_factors(words, rows, counts))[counts > 1000].mean())
    assert displacements[1] > 2 * displacements[0]


def test_spelling_preserves_cosine_of_frequent_pair():
    """The pair models `new` and `news`: both are frequent and have the strongest rule, but their cosine is low."""
    words, counts, rows = build_sampled_language()
    counts[:2] = 10_000
    rows[1] = np.linalg.norm(rows[0]) * np.linalg.svd(rows[:1])[2][-1] + 0.35 * rows[0]
    factors = build_factors(words, rows, counts)
    baseline, updated = (factors.vectors(spelling=strength).similarity(*words[:2]) for strength in (0, 1))
    assert baseline > 0.25 and updated < baseline + 0.05


def test_rare_prefix_in_suffixing_language_does_not_increase_cosine():
    """The pairs model `peaceful` and `non-peaceful`, which are related but are not nearest neighbours."""
    words, counts, rows = build_sampled_language()
    bases = np.arange(0, 400, 4)
    negations = [f"non{words[index]}" for index in bases]
    negation_rows = 0.4 * rows[bases] + rows[bases].std(axis=1)[:, None] * np.random.default_rng(1).normal(
        size=(100, DIM)
    )
    factors = build_factors(words + negations, np.vstack([rows, negation_rows]), np.append(counts, [20] * len(bases)))
    baseline, updated = (
        compute_mean_cosine(vectors[negations], vectors.vectors[bases])
        for vectors in (factors.vectors(), factors.vectors(spelling=1))
    )
    assert baseline > 0.3 and updated < baseline + 0.02


def test_similarity_is_continuous_in_pair_cosine():
    words, counts, rows = build_sampled_language(stem_count=100)
    counts[1], orthogonal = 10, np.linalg.svd(rows[[0, 2, 3]])[2][-1]
    similarities = []
    for angle in np.linspace(0, 0.8, 41):
        rows[1] = np.cos(angle) * orthogonal + np.sin(angle) * rows[0] / np.linalg.norm(rows[0])
        similarities.append(build_factors(words, rows, counts).vectors(spelling=1).similarity(*words[:2]))
    assert similarities[-1] - similarities[0] > 0.5 and np.abs(np.diff(similarities)).max() < 0.06


def test_log_reports_whether_spelling_was_applied(caplog):
    words, _, factors = build_language("suffixes")
    with caplog.at_level(logging.INFO, "ngram2vec"):
        factors.vectors(spelling=1)
        build_factors(random.Random(1).sample(words, len(words)), factors.ut.T).vectors(spelling=1)
    assert [message.split(";")[0].split(",")[0] for message in caplog.messages] == [
        "spelling: applied",
        "spelling: not applied",
    ]
