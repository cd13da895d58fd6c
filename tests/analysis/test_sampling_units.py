import json
import logging

import numpy as np
import pytest
from helpers import any_resources, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec.corpus import resampling
from ngram2vec.corpus.document_index import index_documents

WORDS = np.array([f"w{index}" for index in range(200)])
TOPICS = np.random.default_rng(0).dirichlet(np.full(len(WORDS), 0.3), 10)


def generate_lines(generator, line_count, style_strength=1.0):
    """Return the lines of one author, whose word frequencies within each topic differ by `style_strength`."""
    topics = TOPICS * generator.lognormal(0, style_strength, TOPICS.shape)
    bounds = np.cumsum(topics / topics.sum(axis=1, keepdims=True), axis=1)[:, :-1]
    line_topics = generator.integers(len(TOPICS), size=line_count)
    return [" ".join(WORDS[np.searchsorted(bounds[topic], generator.random(25))]) for topic in line_topics]


def generate_records(seed, country_count=24, style_strength=1.0):
    generator = np.random.default_rng(seed)
    records = [
        {"bloc": country % 2, "country": f"C{country}", "year": 1980 + index % 20, "text": line}
        for country in range(country_count)
        for index, line in enumerate(generate_lines(generator, 60, style_strength))
    ]
    return [records[index] for index in generator.permutation(len(records))]


def write_novels(seed):
    generator = np.random.default_rng(seed)
    novels = ["\n".join(generate_lines(generator, generator.integers(40, 160))) + "\n" for _ in range(24)]
    return write_file("a.txt", "".join(novels[:12])), write_file("b.txt", "".join(novels[12:]))


def generate_retweets(seed):
    generator = np.random.default_rng(seed)
    rows = [{"bloc": generator.integers(2), "text": line} for line in generate_lines(generator, 1200, 0)]
    rows += rows[:30] * 20
    return [rows[index] for index in generator.permutation(len(rows))]


def compute_rejection_rate(*corpora, **options):
    rows = ngram2vec.measure_change(*corpora, min_count=20, permutations=199, **options)
    return np.mean([row["p"] <= 0.05 for row in rows if row["p"] is not None])


@pytest.fixture
def notices(caplog):
    caplog.set_level(logging.INFO, "ngram2vec")
    return caplog


@pytest.mark.parametrize(
    ("build_corpora", "by", "notice"),
    [
        (write_novels, None, "blocks of consecutive documents"),
        (lambda seed: [generate_records(seed)], "bloc", "the field 'country'"),
        (lambda seed: [generate_retweets(seed)], "bloc", "600 duplicate documents"),
    ],
    ids=["novels", "countries", "duplicates"],
)
def test_inferred_unit_calibrates_dependent_documents(build_corpora, by, notice, notices):
    assert 0.02 < np.mean([compute_rejection_rate(*build_corpora(seed), by=by) for seed in range(5)]) < 0.08
    assert notices.text.count(notice) == 5
    assert compute_rejection_rate(*build_corpora(0), by=by, unit="document") > 0.2


def test_independent_lines_stay_separate_units_even_if_the_files_differ(run_command):
    generator = np.random.default_rng(0)
    paths = [write_file(name, "\n".join(generate_lines(generator, 500))) for name in ("a.txt", "b.txt")]
    assert "a (500), b (500)" in run_command(f"change --top 1 {' '.join(paths)}").err


@pytest.mark.parametrize(
    ("style_strength", "options"),
    [(0, {"by": "bloc"}), (1, {"by": "year", "step": 10})],
    ids=["field explains nothing", "field is crossed with the groups"],
)
def test_field_must_be_nested_and_explanatory(style_strength, options, notices):
    ngram2vec.measure_change(generate_records(0, style_strength=style_strength), top=1, **options)
    assert "1,440 units" in notices.text


def test_field_that_restates_the_grouping_value_is_not_the_unit(notices):
    records = [record | {"session": int(record["country"][1:])} for record in generate_records(0)]
    ngram2vec.measure_change(records, by="session", step=12, top=1)
    assert "1,440 units" in notices.text


def test_coarsest_of_nested_fields_is_the_unit(notices):
    records = [record | {"speaker": f"{record['country']}{record['year']}"} for record in generate_records(0)]
    ngram2vec.measure_change(records, by="bloc", top=1)
    assert "24 units" in notices.text


def test_crossed_explanatory_fields_are_ambiguous(assert_fails, run_command):
    generator, lines = np.random.default_rng(1), []
    sources = [generate_lines(generator, 1440) for _ in range(10)]
    for index, record in enumerate(generate_records(0)):
        source = 2 * (record["year"] % 5) + record["bloc"]
        lines.append(json.dumps(record | {"source": source, "text": f"{record['text']} {sources[source][index]}"}))
    path = write_file("records.jsonl", "\n".join(lines))
    assert_fails(f"change --by bloc {path}", "--unit source, or --unit country, or --unit document")
    assert "10 units" in run_command(f"change --by bloc --top 1 --unit source {path}").err


def test_explanatory_field_with_too_few_values_is_ambiguous():
    with pytest.raises(ngram2vec.DataError, match=r"same country .* only 3 of its values"):
        ngram2vec.measure_change(generate_records(0, country_count=6), by="bloc")


def test_field_named_document_takes_precedence(notices):
    records = [record | {"document": record["year"]} for record in generate_records(0)]
    ngram2vec.measure_change(records, by="bloc", unit="document", top=1)
    assert "20 units" in notices.text


def test_missing_values_of_a_candidate_field_are_not_an_error(run_command):
    records = generate_records(0)
    write_file("records/1.jsonl", "\n".join(map(json.dumps, records[:-5])))
    write_file("records/2.jsonl", "\n".join(json.dumps(r | {"country": None}) for r in records[-5:]))
    assert "29 units" in run_command("change --by bloc --top 1 records").err


def test_subdirectories_of_similar_files_are_units(run_command):
    generator = np.random.default_rng(0)
    for author in range(12):
        for index, line in enumerate(generate_lines(generator, 30)):
            write_file(f"{'ab'[author % 2]}/{author // 2}/{index}.txt", line)
    assert "12 units" in run_command("change --min_count 20 --top 1 a b").err


def test_unrelated_field_with_scalar_arrays_is_accepted(notices):
    ngram2vec.measure_change([record | {"score": np.array(3)} for record in generate_records(0)], by="bloc", top=1)
    assert "24 units" in notices.text


def test_bootstrap_uses_the_same_rule(notices):
    ngram2vec.embed(iter(generate_records(0)), dim=8, bootstrap=2)
    assert "the field 'country'" in notices.text and "(24 units)" in notices.text
    line_units = resampling.assign_line_units(ngram2vec.Corpus.of(write_novels(0)[0]), None, ngram2vec.Resources())
    assert 6 <= line_units.max() + 1 <= 18


@given(
    st.lists(st.sampled_from(["a b", "b a", "a\nb", "a b b a", "b a a b", "abcdefghi", "abcdefghj", ""])), any_resources
)
def test_documents_have_equal_hashes_if_and_only_if_their_tokens_are_equal(texts, resources):
    corpus = ngram2vec.Corpus.of([*texts, "c"]).make_rereadable(resources)
    hashes = index_documents(corpus, [corpus.reader], [], None, resources).hashes
    tokens = np.array([" ".join(text.split()) for text in [*texts, "c"] if text])
    np.testing.assert_array_equal(hashes[:, None] == hashes, tokens[:, None] == tokens)
