"""Outputs are replaced atomically and never overwrite an input."""

import os
import stat
from pathlib import Path

import pytest
from helpers import list_directory_tree, read_file, write_file

from ngram2vec import Resources
from ngram2vec.runtime.outputs import Outputs


@pytest.fixture(params=["O_TMPFILE", "named temporary file"])
def file_system(request, monkeypatch):
    if request.param == "named temporary file":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


def write_two_outputs(before_commit=lambda: None):
    with Outputs(Resources()) as outputs:
        outputs.write("first", [b"new"])
        outputs.write("second", [b"new"])
        before_commit()


def test_failed_write_preserves_old_files_and_leaves_no_temporary_files(file_system):
    write_file("first", "old")
    with pytest.raises(ZeroDivisionError):
        write_two_outputs(lambda: 1 / 0)
    assert (list_directory_tree(), read_file("first")) == (["first"], b"old")


def test_output_follows_symlink_and_preserves_permissions(file_system):
    os.chmod(write_file("directory/target", "old"), 0o600)
    os.symlink("directory/target", "first")
    write_two_outputs()
    assert os.path.islink("first")
    assert (read_file("directory/target"), stat.S_IMODE(os.stat("first").st_mode)) == (b"new", 0o600)
    assert list_directory_tree() == ["directory", "directory/target", "first", "second"]


@pytest.mark.parametrize("rename_count", [0, 2, 4])
def test_partially_committed_outputs_are_rejected_until_rewritten(
    run_command, assert_fails, stage_files, monkeypatch, rename_count
):
    replace, completed = os.replace, []

    def replace_or_exit(*paths):
        if len(completed) == rename_count:
            raise SystemExit
        completed.append(replace(*paths))

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "replace", replace_or_exit)
        run_command("ppmi2svd --dim 10 --neg 2 ppmi svd")
    assert_fails("svd2text svd out", "was killed")
    run_command("ppmi2svd --dim 10 --neg 2 ppmi svd")
    run_command("svd2text svd out")


def test_output_that_aliases_an_input_is_rejected(assert_fails, stage_files):
    os.symlink("pairs", "link")
    os.link("counts", "hard")
    write_file("directory/text", "a b")
    for line in (
        "corpus2vocab corpus.txt ./corpus.txt",
        "corpus2vocab directory directory/vocab",
        "corpus2vectors directory directory/out",
        "corpus2pairs corpus.txt vocab vocab",
        "pairs2vocab pairs w link",
        "pairs2counts pairs words contexts words",
        "corpus2counts corpus.txt vocab vocab c n",
        "counts2ppmi words contexts ppmi.npz ppmi",
        "counts2ppmi ppmi.contexts.vocab ppmi.words.vocab counts ppmi",
        "svd2text svd svd.s.npy",
        "clean_corpus corpus.txt corpus.txt",
        "convert --to binary vectors.txt vectors.txt",
        "convert --from counts --words words --contexts contexts --to triples counts hard",
        "merge --output counts words contexts counts",
        "align --save vectors.txt svd vectors.txt",
        "corpus2vectors vocab .",
    ):
        assert_fails(line, "the input", status=2)
    assert_fails("pairs2vocab pairs same ./same", "two outputs", status=2)


def test_stages_accept_copied_vocabs_and_a_shared_prefix(run_command, stage_files):
    for axis in ("words", "contexts"):
        write_file(f"all.{axis}.vocab", read_file(axis))
    run_command("counts2ppmi --cds 0.75 all.words.vocab all.contexts.vocab counts all")
    run_command("ppmi2svd --dim 10 all all")
    run_command("pairs2sgns --dim 4 --iters 1 pairs all.words.vocab all.contexts.vocab all")
    assert read_file("all.ut.npy") == read_file("svd.ut.npy")
    assert read_file("all.words.vocab") == read_file("words")


def test_unwritable_output_is_rejected_before_input_is_read(assert_fails):
    Path("directory").mkdir()
    assert_fails("corpus2vocab missing nowhere/vocab", "nowhere/vocab")
    assert_fails("corpus2vocab missing directory", "directory: Is a directory")
    assert_fails("corpus2vocab missing vocab", "missing: No such file")
