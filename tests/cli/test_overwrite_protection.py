"""A mistake on the command line never destroys a user file."""

import errno
import fcntl
import os
import shutil
import stat
from pathlib import Path

import pytest
from helpers import read_file, write_file

import ngram2vec
from ngram2vec.formats import manifest
from ngram2vec.pipeline import workspace

WRITING_COMMANDS = [
    "corpus2vocab corpus.txt {}",
    "clean_corpus corpus.txt {}",
    "corpus2pairs corpus.txt vocab {}",
    "pairs2vocab pairs {} other",
    "pairs2counts pairs words contexts {}",
    "corpus2counts corpus.txt vocab w c {}",
    "svd2text svd {}",
    "svd2text --binary svd {}",
    "convert --to headerless svd {}",
    "convert --to sparse ppmi {}",
    "convert --from counts --words words --contexts contexts --to triples counts {}",
    "convert --from counts --words words --contexts contexts --to hyperwords counts {}",
    "convert --from counts --words words --contexts contexts --to glove counts {}",
    "merge --output {} words contexts counts",
    "align --top 1 --save {} svd svd",
]
USER_FILE_CONTENTS = [
    "It was the best of times,\nit was the worst of times.\n",
    "the cat sat on the mat\n",
    "1 2\nbuckle my shoe\n",
]


def test_command_overwrites_only_its_own_file_type(run_command, assert_fails, stage_files):
    for index, command in enumerate(WRITING_COMMANDS):
        for content in USER_FILE_CONTENTS:
            assert_fails(command.format(write_file("mine.txt", content)), "mine.txt", "--force", status=2)
            assert read_file("mine.txt") == content.encode()
        for name in (f"own{index}", f"own{index}.gz"):
            run_command(command.format(name))
            run_command(command.format(name))
        run_command(f"{command.format('mine.txt')} --force")
        assert read_file("mine.txt") == read_file(f"own{index}")


@pytest.mark.parametrize(
    ("command", "existing_path"),
    [
        ("corpus2vocab vocab corpus.txt", "corpus.txt"),
        ("corpus2vocab corpus.txt pairs", "pairs"),
        ("corpus2pairs corpus.txt vocab words", "words"),
        ("pairs2counts pairs words contexts vocab", "vocab"),
        ("pairs2counts pairs words contexts ppmi.npz", "ppmi.npz"),
        ("svd2text svd vocab", "vocab"),
        ("convert --to headerless svd counts", "counts"),
        ("clean_corpus corpus.txt vocab", "vocab"),
    ],
)
def test_stage_does_not_overwrite_output_of_another_stage(assert_fails, stage_files, command, existing_path):
    original = read_file(existing_path)
    assert_fails(command, existing_path, "--force", status=2)
    assert read_file(existing_path) == original


def test_overwrite_check_covers_every_file_of_a_prefix(assert_fails, stage_files):
    for name, command in {
        "p.npz": "counts2ppmi words contexts counts p",
        "s.words.vocab": "ppmi2svd ppmi s",
        "t.ut.npy.json": "ppmi2svd ppmi t",
        "g.words": "counts2glove words contexts counts g",
        "n.checkpoint.npz": "pairs2sgns pairs words contexts n",
    }.items():
        assert_fails(command, write_file(name, USER_FILE_CONTENTS[0]), "--force", status=2)


def test_clean_corpus_overwrites_only_its_own_output(run_command, assert_fails):
    run_command(f"clean_corpus {write_file('raw', 'The cat.')} clean")
    run_command(f"clean_corpus {write_file('raw', 'A dog.')} clean")
    write_file("piped", read_file("clean"))  # Simulate `clean_corpus raw - > piped`
    run_command("clean_corpus raw piped")
    write_file("clean", "a dog\nand my own notes\n")
    assert_fails("clean_corpus raw clean", "--force", status=2)


def test_read_only_output_is_rejected(run_command, assert_fails, corpus):
    run_command("corpus2vocab corpus.txt vocab")
    os.chmod("vocab", 0o444)
    assert_fails("corpus2vocab --force corpus.txt vocab", "vocab: Is read-only")
    with pytest.raises(PermissionError):
        ngram2vec.save_vocab(ngram2vec.load_vocab("vocab"), "vocab")


@pytest.mark.parametrize(
    ("name", "content"), [("vocab", "mine 5\n"), ("vectors.txt", "1 2\nmine 1 0\n"), ("clean.txt", "my own text\n")]
)
def test_user_files_in_output_directory_are_preserved(run_command, assert_fails, corpus, name, content):
    write_file(f"out/{name}", content)
    command = f"corpus2vectors --dim 4 {'--clean' * (name == 'clean.txt')} corpus.txt out"
    assert_fails(command, f"out/{name}", "--force", status=2)
    assert read_file(f"out/{name}") == content.encode()
    run_command(f"{command} --force")
    run_command(f"{command} --win 2")


def test_run_interrupted_before_writing_record_resumes(run_command, corpus, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(workspace.record, "write_steps", lambda *_: (_ for _ in ()).throw(SystemExit))
        run_command("corpus2vectors --dim 4 corpus.txt out")
    os.mkdir("earlier")  # Simulate a directory from a version that wrote no manifest.
    shutil.copy("out/vocab", "earlier")
    run_command("corpus2vectors --dim 4 --min_count 20 corpus.txt out")
    os.remove("out/record.json")
    for directory in ("out", "earlier"):
        run_command(f"corpus2vectors --dim 4 corpus.txt {directory}")
    assert read_file("out/vectors.txt") == read_file("earlier/vectors.txt")


def test_symlink_targets_in_corpus_directory_count_as_inputs(assert_fails):
    write_file("elsewhere/words", "a 2\n")
    write_file("far/text", "a b")
    os.makedirs("corpus/deep")
    os.symlink("../../elsewhere/words", "corpus/deep/link")
    os.symlink("../far", "corpus/far")
    assert_fails("corpus2vocab --force corpus elsewhere/words", "the input corpus/deep/link", status=2)
    assert_fails("corpus2vocab corpus far/vocab", "part of the input corpus/far", status=2)


def test_overwrite_check_terminates_on_symlink_cycles(assert_fails):
    write_file("corpus/text", "a b")
    os.symlink(".", "corpus/first")
    os.symlink(".", "corpus/second")
    assert_fails("corpus2vocab corpus corpus/vocab", "part of the input corpus", status=2)


def test_output_is_synced_before_rename(run_command, stage_files, monkeypatch):
    synced_inodes, original_replace = set(), os.replace

    def replace_if_synced(temporary_path, target):
        assert os.stat(temporary_path).st_ino in synced_inodes
        original_replace(temporary_path, target)

    original = os.stat("svd.ut.npy").st_ino
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced_inodes.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(os, "replace", replace_if_synced)
    run_command("ppmi2svd --dim 10 ppmi svd")
    assert os.stat("svd.ut.npy").st_ino != original


def test_write_succeeds_without_utime_and_chmod_permission(run_command, stage_files, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    os.chmod("svd.ut.npy", 0o600)
    monkeypatch.setattr(os, "utime", raise_permission_error)
    monkeypatch.setattr(os, "chmod", raise_permission_error)
    run_command("ppmi2svd --dim 7 ppmi svd")
    assert ngram2vec.load_vectors("svd").vector_size == 7
    assert stat.S_IMODE(os.stat("svd.ut.npy").st_mode) == 0o600


def test_directory_lock_uses_writable_regular_file(run_command, corpus, monkeypatch):
    lock_calls = []
    monkeypatch.setattr(fcntl, "flock", lambda file, _: lock_calls.append((Path(file.name).is_file(), file.writable())))
    run_command("corpus2vectors --dim 4 corpus.txt out")
    assert lock_calls == [(True, True)]
    assert not Path("out", manifest.LOCK_NAME).exists()
