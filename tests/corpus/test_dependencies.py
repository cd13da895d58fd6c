"""Tests of the CoNLL-U reader and of --feature dependency."""

from collections import Counter

import pytest
from helpers import get_matrix_entries, read_file, write_file

import ngram2vec
from ngram2vec import Contexts, Corpus, Resources
from ngram2vec.counting.from_corpus import count_corpus

DEPENDENCY = Contexts(feature="dependency")


def format_sentence(*words, comments=""):
    rows = (
        f"{n}\t{form}\t{form.lower().rstrip('s')}\t_\t_\t_\t{head}\t{relation}\t_\t_\n"
        for n, (form, head, relation) in enumerate(words, 1)
    )
    return comments + "".join(rows) + "\n"


COMMON_WORDS = ("Australian", 2, "amod"), ("scientist", 3, "nsubj"), ("discovers", 0, "root"), ("star", 3, "dobj")
UNIVERSAL = format_sentence(*COMMON_WORDS, ("with", 6, "case"), ("telescope", 3, "obl"))
STANFORD = format_sentence(*COMMON_WORDS, ("with", 3, "prep"), ("telescope", 5, "pobj"))


def count_entries(path, contexts=DEPENDENCY, resources=None, **options):
    vocab = ngram2vec.build_vocab(Corpus.of(path, **options), min_count=1)
    return get_matrix_entries(ngram2vec.count_corpus(Corpus.of(path, **options), vocab, contexts, resources=resources))


@pytest.mark.parametrize("text", [UNIVERSAL, STANFORD, UNIVERSAL.replace("\n", "\r\n").rstrip()])
def test_contexts_match_levy_goldberg_example(text):
    assert set(count_entries(write_file("a.conllu", text), clean=True)) == {
        ("australian", "scientist/amod-1"),
        ("scientist", "australian/amod"),
        ("scientist", "discovers/nsubj-1"),
        ("discovers", "scientist/nsubj"),
        ("discovers", "star/dobj"),
        ("discovers", "telescope/prep_with"),
        ("star", "discovers/dobj-1"),
        ("telescope", "discovers/prep_with-1"),
    }


@pytest.mark.parametrize("max_chunk_size", [5, 10**9])
def test_conllu_reader_parses_tokens_and_comment_fields(max_chunk_size):
    multiword_sentence = "1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n" + format_sentence(
        ("New York", 0, "root"), ("Cats", 1, "x")
    )
    write_file(
        "a.conllu",
        "# newdoc id = one\n" + UNIVERSAL + UNIVERSAL + "# newdoc id = two\n# sent_id = s3\n" + multiword_sentence,
    )
    by_document, resources = Contexts(feature="word-text"), Resources(2, max_chunk_size=max_chunk_size)
    entries = count_entries("a.conllu", by_document, resources, id="newdoc id", token="lemma")
    assert entries["one", "discover"] == 2 and {word for row, word in entries if row == "two"} == {"new_york", "cat"}
    assert set(count_entries("a.conllu", by_document, resources, where="sent_id=s3")) == {
        ("#3", "New_York"),
        ("#3", "Cats"),
    }


def test_corpus_without_trees_is_rejected(corpus, assert_fails):
    assert_fails("corpus2vectors --feature dependency corpus.txt out", "CoNLL-U", status=2)
    write_file("a.conllu", UNIVERSAL + format_sentence(("a", "_", "_"))), write_file("vocab", "a 1\nstar 1\n")
    assert_fails("corpus2pairs --feature dependency a.conllu vocab pairs", "a.conllu:8: ", "head")


@pytest.mark.parametrize("method", ["svd", "sgns", "glove"])
def test_every_method_supports_dependency_contexts(method):
    write_file("a.conllu", UNIVERSAL * 30)
    assert "telescope" in ngram2vec.embed("a.conllu", feature="dependency", method=method, dim=2, sub=0.05)


def test_treebank_counts_match_reference(data_directory, run_command):
    path, expected = data_directory / "corpora/samples/pud.conllu", Counter()
    for block in path.read_text("utf-8").strip().split("\n\n"):
        rows = {cells[0]: cells for line in block.split("\n") if (cells := line.split("\t"))[0].isdigit()}
        cases = [row for row in rows.values() if row[7] == "case" and rows[row[6]][7] in ("obl", "nmod", "obl:agent")]
        for row in rows.values():
            if row[6] != "0" and row not in cases:
                relation = next((f"prep_{case[1].lower()}" for case in cases if case[6] == row[0]), row[7])
                head = rows[row[6]][1]
                expected.update([(head, f"{row[1]}/{relation}"), (row[1], f"{head}/{relation}-1")])
    assert count_entries(path) == count_entries(path, resources=Resources(2, max_chunk_size=999)) == expected
    run_command(f"corpus2vocab --min_count 1 {path} vocab")
    run_command(f"corpus2pairs --feature dependency {path} vocab pairs")
    assert Counter(tuple(line.split(" ")) for line in read_file("pairs").decode().splitlines()) == expected
    subsampled = Contexts(feature="dependency", sub=1e-3)
    assert (
        count_entries(path, subsampled) == count_entries(path, subsampled, Resources(2, max_chunk_size=999)) != expected
    )


def test_treebank_modified_after_cleaning_is_rejected(monkeypatch):
    def edit_and_count_corpus(*arguments):
        write_file("a.conllu", STANFORD * 20)
        return count_corpus(*arguments)

    write_file("a.conllu", UNIVERSAL * 30)
    monkeypatch.setattr("ngram2vec.pipeline.steps.count_corpus", edit_and_count_corpus)
    with pytest.raises(ngram2vec.DataError, match="changed while"):
        ngram2vec.embed("a.conllu", feature="dependency", clean=True, dim=2)
