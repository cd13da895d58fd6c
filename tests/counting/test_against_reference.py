import math
from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import reference
from helpers import any_resources, get_matrix_entries, get_vocab_entries, read_file, write_file
from hypothesis import assume, given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Contexts, DataError, Resources
from ngram2vec.core import merge

TOKENS = ["a", "b", "c", "ab", "猫", "é😀", "a#L", "sixteen-bytes-xx", "sixteen-bytes-xy", "@", "$"]
SEPARATORS = [" ", " ", " ", " ", "\n", "\r\n", "\r", "\t", "\u3000", "\xa0", "\ufeff", " \n\n", "\x1c", "\u2028"]


def generate_texts(tokens=TOKENS):
    token_pairs = st.lists(st.tuples(st.sampled_from(tokens), st.sampled_from(SEPARATORS)), min_size=5, max_size=60)
    return st.builds(
        lambda token_pairs, end: "".join(map("".join, token_pairs)) + end, token_pairs, st.sampled_from(["", "a", "\n"])
    )


@st.composite
def generate_contexts(draw, weighted=False, sampled=False):
    options = {"win": draw(st.sampled_from([1, 2, 3, 5, 20, "line"])), "dirty": draw(st.booleans())}
    if draw(st.integers(0, 7)) == 7:
        options["feature"] = "word-text"
    else:
        options |= {name: draw(st.integers(1, 3)) for name in ("ngram_word", "ngram_context")}
        options |= {name: draw(st.booleans()) for name in ("overlap", "chars")}
        options |= {"ngram_char_low": draw(st.integers(1, 2)), "ngram_char_up": draw(st.integers(2, 4))}
        options["position"] = draw(st.sampled_from([None, "side", "offset"][: 2 if options["win"] == "line" else 3]))
    if weighted:
        options["weight"] = draw(
            st.sampled_from(["flat", "harmonic", "linear"][: 2 if options["win"] == "line" else 3])
        )
        options |= {"weighted_sub": True, "sub": draw(st.sampled_from([0, 0.05]))}
    if sampled:
        options |= {"sub": 0.1, "dynamic_win": options["win"] != "line", "seed": draw(st.integers(0, 3))}
    return Contexts(**options)


def write_reference_vocab(text, contexts, size=None):
    """Write the files `corpus` and `vocab`. Truncated to `size`, the vocabulary can lack the tokens of an n-gram."""
    vocab = dict(list(reference.build_vocab(reference.tokenize_lines(text), contexts.order, 1).items())[:size])
    assume(
        any(ngram.count("@$") + 1 >= contexts.order for ngram in vocab) and any("@$" not in ngram for ngram in vocab)
    )
    write_file("corpus", text)
    write_file("vocab", "".join(f"{ngram} {count}\n" for ngram, count in vocab.items()))
    return vocab


def serialize_counts(matrix):
    ngram2vec.save_counts(matrix, "w", "c", "n")
    return read_file("w"), read_file("c"), read_file("n")


@given(
    generate_texts([*TOKENS, "a@$b"]),
    st.integers(1, 4),
    st.integers(1, 3),
    st.sampled_from([2, 7, 50]),
    st.sampled_from([None, 3]),
    any_resources,
)
def test_build_vocab_matches_reference(text, ngram, min_count, max_length, max_vocab, resources):
    expected = list(reference.build_vocab(reference.tokenize_lines(text), ngram, min_count, max_length).items())[
        :max_vocab
    ]
    options = {"ngram": ngram, "min_count": min_count, "max_length": max_length, "max_vocab": max_vocab}
    try:
        actual = get_vocab_entries(ngram2vec.build_vocab(write_file("corpus", text), **options, resources=resources))
    except DataError:
        actual = []
    assert actual == expected


@given(generate_texts(), generate_contexts(), st.sampled_from([None, 12]), any_resources)
def test_staged_and_direct_counts_match_reference(text, contexts, size, resources):
    expected = reference.count_cooccurrences(
        reference.tokenize_lines(text), write_reference_vocab(text, contexts, size), contexts
    )
    if not expected:
        with pytest.raises(DataError, match="no pairs"):
            ngram2vec.count_corpus("corpus", "vocab", contexts, resources=resources)
        return
    assert ngram2vec.write_pairs("corpus", "vocab", "pairs", contexts, resources=resources) == sum(expected.values())
    assert Counter(tuple(line.split(" ")) for line in read_file("pairs").decode().splitlines()) == expected
    vocabs = ngram2vec.build_pair_vocabs("pairs", resources=resources)
    assert [*map(get_vocab_entries, vocabs)] == [
        list(reference.compute_marginals(expected, axis).items()) for axis in (0, 1)
    ]
    counts = ngram2vec.count_pairs("pairs", *vocabs, resources=resources)
    assert get_matrix_entries(counts) == expected
    assert serialize_counts(ngram2vec.count_pairs("pairs", resources=resources)) == serialize_counts(counts)
    assert serialize_counts(
        ngram2vec.count_corpus("corpus", "vocab", contexts, resources=resources)
    ) == serialize_counts(counts)


@given(generate_texts(), generate_contexts(weighted=True), any_resources)
def test_weighted_counts_match_reference(text, contexts, resources):
    expected = reference.count_cooccurrences(
        reference.tokenize_lines(text), write_reference_vocab(text, contexts), contexts
    )
    assume(expected)
    counts = ngram2vec.count_corpus("corpus", "vocab", contexts, resources=resources)
    assert get_matrix_entries(counts) == pytest.approx(expected, rel=1e-7)
    assert dict(get_vocab_entries(counts.contexts)) == pytest.approx(reference.compute_marginals(expected, 1), rel=1e-7)
    assert serialize_counts(counts) == serialize_counts(
        ngram2vec.count_corpus("corpus", "vocab", contexts, resources=Resources(1))
    )
    assert get_matrix_entries(ngram2vec.load_counts("w", "c", "n", resources=resources)) == get_matrix_entries(counts)


@given(generate_texts(), generate_contexts(weighted=True) | generate_contexts(sampled=True), st.data(), any_resources)
def test_symmetry_and_marginals_match_dense_matrix(text, contexts, data, resources):
    if contexts.feature != "word-text" and data.draw(st.booleans()):
        contexts = replace(contexts, ngram_context=contexts.ngram_word, position=None, chars=False, dynamic_win=False)
        must_be_symmetric = True
    else:
        must_be_symmetric = False
    write_reference_vocab(text, contexts)
    try:
        counts = ngram2vec.count_corpus("corpus", "vocab", contexts, resources=resources)
    except DataError:
        assume(False)
    dense = counts.matrix.toarray().astype(float)
    is_symmetric = list(counts.words) == list(counts.contexts) and np.array_equal(dense, dense.T)
    assert must_be_symmetric <= counts.is_symmetric <= is_symmetric
    name = data.draw(st.sampled_from(["n", "n.npz"]))
    ngram2vec.save_counts(counts, "w", "c", name)
    loaded = ngram2vec.load_counts("w", "c", name, resources=resources)
    assert loaded.is_symmetric == is_symmetric
    expected = [dense.cumsum(axis=1)[:, -1].tolist(), dense.cumsum(axis=0)[-1].tolist()]
    for matrix in (counts, loaded):
        assert [marginal.tolist() for marginal in matrix.get_marginals(resources)] == expected


@given(generate_texts(), st.sampled_from([1, 2, 5, "line"]), st.sampled_from([None, 4]), st.integers(1, 3))
def test_single_block_of_unweighted_windows_needs_no_merge(text, window, vocab_size, jobs):
    contexts = Contexts(win=window)
    vocab = write_reference_vocab(text, contexts, vocab_size)
    expected = reference.count_cooccurrences(reference.tokenize_lines(text), vocab, contexts)
    assume(expected)
    with mock.patch.object(merge, "merge_runs", side_effect=AssertionError("the counts were merged")):
        counts = ngram2vec.count_corpus("corpus", "vocab", contexts, resources=Resources(jobs))
    assert get_matrix_entries(counts) == expected
    assert get_vocab_entries(counts.words) == list(reference.compute_marginals(expected, 0).items())


def test_equal_marginals_do_not_imply_symmetry():
    counts = ngram2vec.count_pairs(write_file("pairs", "a b\nb c\nc a\n"))
    assert list(counts.words) == list(counts.contexts)
    assert not counts.is_symmetric


def test_replacing_blocks_resets_symmetry_and_marginals():
    counts = ngram2vec.count_pairs(write_file("pairs", "a b\nb a\n"))
    assert counts.is_symmetric
    assert counts.get_marginals(Resources()) is counts.with_settings({}).get_marginals(Resources())
    emptied = replace(counts, blocks=[])
    assert not emptied.is_symmetric
    assert not emptied.get_marginals(Resources())[0].any()


@given(generate_texts(), generate_contexts(sampled=True), any_resources)
def test_sampling_depends_only_on_tokens_and_seed(text, contexts, resources):
    write_reference_vocab(text, contexts)
    try:
        ngram2vec.write_pairs(reference.tokenize_lines(text), "vocab", "pairs", contexts, resources=Resources(1))
    except DataError:
        assume(False)
    assert serialize_counts(
        ngram2vec.count_corpus("corpus", "vocab", contexts, resources=resources)
    ) == serialize_counts(ngram2vec.count_pairs("pairs"))


@given(
    st.lists(st.tuples(*[st.sampled_from("abc")] * 2, st.none() | st.floats(1e-9, 1e9)), min_size=1, max_size=80),
    any_resources,
)
def test_weighted_pairs_are_summed_in_file_order(pairs, resources):
    write_file("pairs", "".join(f"{word} {context} {weight or ''}\n" for word, context, weight in pairs))
    expected = Counter((word, context) for word, context, weight in pairs if weight is None)
    for word, context, weight in pairs:
        expected[word, context] += weight or 0
    counts = ngram2vec.count_pairs("pairs", resources=resources)
    assert get_matrix_entries(counts) == expected
    assert serialize_counts(counts) == serialize_counts(
        ngram2vec.count_pairs("pairs", *ngram2vec.build_pair_vocabs("pairs"))
    )


@given(st.lists(generate_texts(), min_size=1, max_size=4), any_resources)
def test_merged_shards_equal_counts_of_full_corpus(shards, resources):
    shards = [[*reference.tokenize_lines(text), ["a", "b"]] for text in shards]
    shard_counts = (ngram2vec.count_corpus(lines, ngram2vec.build_vocab(lines, min_count=1)) for lines in shards)
    lines = [line for shard in shards for line in shard]
    expected = ngram2vec.count_corpus(lines, ngram2vec.build_vocab(lines, min_count=1))
    assert serialize_counts(ngram2vec.merge_counts(shard_counts, resources=resources)) == serialize_counts(expected)


@pytest.mark.parametrize("dirty", [False, True])
def test_subsampling_keeps_expected_fraction(dirty):
    write_file("vocab", "rest 70500\ncommon 25000\nmiddling 4000\nrare 500\n")
    contexts = Contexts(feature="word-text", sub=0.01, dirty=dirty)
    counts = dict(
        get_vocab_entries(ngram2vec.count_corpus(["common middling rare"] * 20_000, "vocab", contexts).contexts)
    )
    assert counts == pytest.approx({"common": 4000, "middling": 10_000, "rare": 20_000}, abs=4 * math.sqrt(5000))
    assert counts["rare"] == 20_000


def test_weighted_counts_equal_expectation_of_sampled_counts():
    lines = ["a b a c a d a b"] * 40_000
    vocab, weighted = ngram2vec.build_vocab(lines), Contexts(win=4, sub=0.1, weight="linear", weighted_sub=True)
    sampled = get_matrix_entries(ngram2vec.count_corpus(lines, vocab, weighted.to_sampled()))
    assert sampled == pytest.approx(get_matrix_entries(ngram2vec.count_corpus(lines, vocab, weighted)), rel=0.03)
    assert sampled != get_matrix_entries(
        ngram2vec.count_corpus(lines, vocab, Contexts(win=4, sub=0.1, dynamic_win=True, seed=1))
    )
