"""`Model`, and the passing of results between steps."""

import gc
import inspect
import os
import shutil
import typing

import numpy as np
import pytest
from helpers import ROOT, get_matrix_entries, list_directory_tree, read_file, write_file

import ngram2vec
from ngram2vec import DataError, Resources, UsageError
from ngram2vec.api import keywords
from ngram2vec.formats import counts_file, ppmi_file, svd_files, vocab_file
from ngram2vec.pipeline import run
from ngram2vec.runtime.outputs import Outputs

STORED = ROOT / "tests/formats/stored"
METHOD_OPTIONS = [{}, {"method": "svd"}, {"method": "sgns", "iters": 1}, {"method": "glove", "iters": 1}]


def forbid_calls(monkeypatch, *targets):
    for owner, name in targets:
        monkeypatch.setattr(owner, name, lambda *_, name=name, **__: pytest.fail(f"{name} was called"))


@pytest.mark.parametrize("options", METHOD_OPTIONS, ids=lambda options: options.get("method", "refined"))
def test_saved_model_has_the_files_of_a_direct_run(corpus, options):
    options |= {"dim": 8, "resources": Resources(1)}
    direct = ngram2vec.train_model(corpus, "direct", **options)
    ngram2vec.train_model(corpus, **options).save("saved")
    ngram2vec.load_model("saved").save("copied")
    names = sorted(set(os.listdir("direct")) - {"record.json"})
    for directory in ("saved", "copied"):
        assert sorted(set(os.listdir(directory)) - {"record.json"}) == names
        assert [name for name in names if read_file(f"{directory}/{name}") != read_file(f"direct/{name}")] == []
        assert ngram2vec.load_model(directory).options == direct.options


def test_saved_model_is_up_to_date_for_the_command(corpus, run_command):
    ngram2vec.train_model(corpus, dim=8).save("out")
    assert run_command("corpus2vectors --dim 8 corpus.txt out").err.count("up to date") == 5


def test_loaded_model_equals_the_trained_one(text):
    write_file("raw.txt", text.replace("t0w0", "New York,"))
    options = {"dim": 8, "win": 3, "clean": True, "phrase_list": write_file("list.txt", "new york\n"), "bootstrap": 2}
    trained = ngram2vec.train_model("raw.txt", **options)
    trained.save("out")
    os.remove("list.txt")
    loaded = ngram2vec.load_model("out")
    assert (loaded.contexts, loaded.preprocessing.clean) == (trained.contexts, True)
    assert list(loaded.vocab) == list(trained.vocab) and list(loaded.phrases) == ["new@$york"]
    assert get_matrix_entries(loaded.counts) == get_matrix_entries(trained.counts)
    assert (loaded.factors.ut == trained.factors.ut).all()
    for left, right in zip([loaded.vectors, *loaded.replicates], [trained.vectors, *trained.replicates], strict=True):
        assert (left.vectors == right.vectors).all()
        assert (left.infer("T1W0!") == left["t1w0"]).all()
    assert len(ngram2vec.load_vectors("out").replicates) == 2


@pytest.mark.parametrize("vectors_path", sorted(STORED.rglob("vectors.txt")), ids=lambda path: path.parent.name)
def test_directories_of_earlier_releases_are_models(vectors_path):
    model = ngram2vec.load_model(shutil.copytree(vectors_path.parent, "old"))
    if model.options["method"] in ("refined", "svd"):
        assert model.counts.shape == (len(model.factors.words), len(model.factors.contexts))
    model.save("new")
    for directory in ("old", "new"):
        vectors = ngram2vec.load_vectors(directory)
        assert (vectors.vectors == model.vectors.vectors).all() and len(vectors.replicates) == len(model.replicates)


def test_incomplete_directory_is_not_a_model(corpus):
    with pytest.raises(DataError, match=r"has no record\.json"):
        ngram2vec.load_model(".")
    model = ngram2vec.train_model(corpus, "out", method="sgns", dim=4, iters=1)
    for name in ("counts", "factors"):
        with pytest.raises(UsageError, match=f"has no {name}"):
            getattr(model, name)
    os.remove("out/vectors.txt")
    with pytest.raises(DataError, match="not a complete model"):
        ngram2vec.load_model("out")


def test_save_does_not_replace_a_users_file(corpus):
    write_file("out/vocab", "my notes\n")
    with pytest.raises(ngram2vec.Error, match="vocab"):
        ngram2vec.train_model(corpus, dim=4).save("out")
    assert read_file("out/vocab") == b"my notes\n"


def test_run_reads_back_nothing_that_it_computed(corpus, run_command, monkeypatch):
    readers = (
        (vocab_file, "read_vocab"),
        (counts_file, "read_counts"),
        (ppmi_file, "read_ppmi"),
        (svd_files, "read_svd"),
    )
    forbid_calls(monkeypatch, *readers)
    run_command("corpus2vectors --dim 8 --bootstrap 2 corpus.txt out")
    assert os.path.exists("out/replicate2.npy")


def test_embed_without_a_directory_writes_no_file(corpus, monkeypatch):
    forbid_calls(monkeypatch, (Outputs, "write"), (os, "pwrite"))
    assert len(ngram2vec.embed(corpus, dim=8, clean=True, phrases=True)) == 320


def test_evicted_results_are_spilled_and_give_the_same_model(corpus, monkeypatch):
    expected = ngram2vec.train_model(corpus, dim=8)
    monkeypatch.setattr(run, "RETAINED_MEMORY_FRACTION", 0)
    os.mkdir("tmp")
    model = ngram2vec.train_model(corpus, dim=8, resources=Resources(tmp_dir="tmp"))
    assert any(path.endswith("counts.npz") for path in list_directory_tree())
    assert np.array_equal(model.vectors.vectors, expected.vectors.vectors)
    assert get_matrix_entries(model.counts) == get_matrix_entries(expected.counts)
    del model
    gc.collect()
    assert os.listdir("tmp") == []


def test_every_option_is_declared_for_editors_and_shown_by_help():
    options = keywords.get_model_options()
    assert typing.get_type_hints(keywords.ModelKeywords).keys() == options.keys()
    for function in (ngram2vec.embed, ngram2vec.train_model):
        assert "\nwin : int, default 5\n" in inspect.getdoc(function)
        assert "\nx_max : float" in inspect.getdoc(function)
