import os

import numpy as np
import pytest
from helpers import any_resources, generate_topic_corpus, get_matrix_entries, read_file, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec.corpus import resampling
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.counting.from_corpus import count_corpus

TEXTS = st.lists(st.sampled_from(["a b c", "b a\nc c d", "d a b a c d b", "c d\n\na a"]), min_size=5, max_size=9)


@given(TEXTS, st.integers(0, 9), any_resources)
def test_replicate_counts_equal_counts_of_sampled_documents(texts, seed, resources):
    corpus, contexts = ngram2vec.Corpus.of(texts).make_rereadable(resources), ngram2vec.Contexts(win=2)
    vocab = ngram2vec.build_vocab(corpus, min_count=1)
    encoded = resampling.EncodedCorpus.from_extractor(
        ContextExtractor.from_corpus(corpus, vocab, contexts, resources), resources
    )
    extractor = encoded.resample(
        resampling.assign_line_units(corpus, "document", resources), np.random.default_rng(seed)
    )
    sampled_texts = [texts[index] for index in np.random.default_rng(seed).integers(len(texts), size=len(texts))]
    assert get_matrix_entries(count_corpus(extractor, resources)) == get_matrix_entries(
        ngram2vec.count_corpus(sampled_texts, vocab, contexts)
    )


@pytest.mark.parametrize("method", ["refined", "svd"])
def test_distance_reports_interval_and_stability_of_each_neighbour(run_command, corpus, method):
    run_command(f"corpus2vectors --method {method} --dim 12 --bootstrap 6 corpus.txt out")
    rows = [line.split("\t") for line in run_command("distance --return_num 3 out t0w0 t1w0 + t1w1").out.splitlines()]
    vectors = ngram2vec.load_vectors("out")
    assert len(vectors.replicates) == 6
    for _, neighbour, *statistics in rows[:3]:
        bounds = vectors.interval(lambda model, neighbour=neighbour: model.similarity("t0w0", neighbour))
        retained_fraction = np.mean(
            [neighbour in dict(replicate.most_similar("t0w0", topn=3)) for replicate in vectors.replicates]
        )
        assert list(map(float, statistics)) == pytest.approx([*np.minimum(bounds, 1), retained_fraction], abs=0.001)
        assert bounds[1] < bounds[0] < bounds[2]
    assert [len(row) for row in rows] == [6] * 6
    assert run_command(f"distance --return_num 1 out/{method} t0w0").out.count("\t") == 2


def test_word_in_single_unit_is_absent_from_some_replicates():
    lines = generate_topic_corpus().splitlines()
    records = [{"text": line, "author": index % 30} for index, line in enumerate(lines)]
    records += [{"text": "t0w0 quirk t0w1", "author": 0}] * 40
    by_record, by_author = (
        ngram2vec.embed(iter(records), dim=8, bootstrap=10, unit=unit).replicates for unit in ("document", "author")
    )
    assert all("quirk" in replicate for replicate in by_record)
    assert 0 < sum("quirk" in replicate for replicate in by_author) < 10


def test_replicates_are_cached_extended_and_invalidated(run_command, corpus):
    run_command("corpus2vectors --dim 8 --bootstrap 2 -j 1 corpus.txt out")
    expected = read_file("out/replicate2.npy")
    assert expected != read_file("out/replicate1.npy")
    messages = run_command("corpus2vectors --dim 8 --bootstrap 3 corpus.txt out").err
    assert "replicate2: up to date" in messages and "replicate3: 3" in messages
    run_command("corpus2vectors --dim 8 --bootstrap 2 -j 3 corpus.txt other")
    assert read_file("other/replicate2.npy") == expected
    run_command("corpus2vectors --dim 9 corpus.txt out")
    output = run_command("distance --return_num 1 out t0w0")
    assert output.out.count("\t") == 2 and "replicates in out are outdated" in output.err
    os.remove("other/replicate1.npy")
    assert not ngram2vec.load_vectors("other").replicates


def test_invalid_bootstrap_input_is_rejected_early(assert_fails, corpus):
    assert_fails(f"corpus2vectors --bootstrap 5 {write_file('line', 'a b ' * 99)} out", "needs 5 units, and line has 1")
    assert_fails("corpus2vectors --bootstrap 5 --method sgns corpus.txt out", "--method refined or svd", status=2)
    assert_fails("corpus2vectors --bootstrap 5 --feature word-text corpus.txt out", "window", status=2)
    assert_fails("corpus2vectors --bootstrap 1 corpus.txt out", "at least 2", status=2)
    with pytest.raises(ngram2vec.UsageError, match="no replicates"):
        ngram2vec.Vectors.of(["a"], [[1]]).interval(len)
