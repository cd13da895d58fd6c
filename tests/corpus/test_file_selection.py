"""Tests of which files of a directory or archive are read, and of the warnings about the others."""

import gzip
import io
import pickle
import stat
import tarfile
import zipfile
from pathlib import Path

import pandas
import pytest
from helpers import get_vocab_entries, list_directory_tree, read_file, write_file

import ngram2vec
from ngram2vec import Corpus, DataError, Resources
from ngram2vec.runtime import archives

TEXTS = {"top/b/GBR_1991.txt": b"old boat\nsea", "top/a/USA_1990.txt": b"old ship\n", "top/a/FRA_1992.txt": b""}
ARCHIVE_NAMES = ["c.zip", "c.tar", "c.tar.gz", "c.tgz", "c.tar.bz2", "c.tar.xz", "c.tar.zst"]


def write_archive(name, members):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member_name, content in members.items():
                archive.writestr(member_name, content)
        return name
    compression = {"tar": "", "tgz": "gz"}.get(suffix := name.rpartition(".")[2], suffix)
    with tarfile.open(name, f"w:{compression}") as archive:
        for member_name, content in members.items():
            entry = tarfile.TarInfo(member_name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return name


def count_words(path, **options):
    return dict(get_vocab_entries(ngram2vec.build_vocab(Corpus.of(path, **options), min_count=1)))


@pytest.mark.parametrize(
    ("options", "files", "expected_warning"),
    [
        ("--format text", {"a.txt": "ship", "info.csv": "x,y"}, "info.csv: not named as a text file"),
        ("--format jsonl", {"log.jsonl": '{"text": "ship"}', "log.jsonl.1": '{"text": "x"}'}, "log.jsonl.1: not named"),
        ("", {"a.txt": "ship", "README.md": "x", "LICENSE": "y"}, "LICENSE, README.md: documentation"),
        ("", {"a.jsonl": '{"text": "ship"}', "README": "x"}, "README: documentation"),
        ("", {"a.txt": "ship", "._a.txt": "x", ".git/HEAD": "y"}, "._a.txt, .git: hidden"),
        ("", {"a.txt": "ship", "all.zip": "x"}, "all.zip: an archive within the corpus"),
        ("", {"part-0": "ship", "_SUCCESS": ""}, "_SUCCESS: a job marker"),
    ],
)
def test_every_quiet_run_reports_skipped_files_once(run_command, options, files, expected_warning):
    for name, content in files.items():
        write_file(f"data/{name}", content)
    errors = run_command(f"corpus2vocab -q --min_count 1 {options} data vocab").err
    assert errors.count(f"skipped {expected_warning}") == 1
    assert read_file("vocab").split() == [b"ship", b"1"]


def test_parquet_dataset_skips_names_that_start_with_underscore(caplog):
    for name in ("year=1990/part.parquet", "_temporary/part.parquet"):
        write_file(f"data/{name}", pandas.DataFrame({"text": ["old ship"]}).to_parquet())
    for name in ("_SUCCESS", "_metadata", "year=1990/.part.parquet.crc"):
        write_file(f"data/{name}", "x")
    assert count_words("data") == {"old": 1, "ship": 1}
    assert all(name in caplog.text for name in ("_SUCCESS", "_metadata", "_temporary/part.parquet", ".crc"))


def test_metadata_table_within_corpus_is_not_counted(caplog):
    write_file("data/a.txt", "ship"), write_file("data/b.txt", "boat")
    write_file("data/info.csv", "file,year\na.txt,1990\nb.txt,2000\n")
    assert count_words("data", metadata="data/info.csv", where=["year>1995"]) == {"boat": 1}
    assert "skipped info.csv: the table of --metadata" in caplog.text


def test_documentation_is_read_if_it_is_the_corpus(caplog):
    for index in range(12):
        write_file(f"data/{index}/README.md", "ship")
    write_file("data/_notes.txt", "boat")
    assert count_words("data") == {"ship": 12, "boat": 1}
    assert count_words("data/0") == count_words("data/0/README.md") == {"ship": 1}
    assert "skipped" not in caplog.text


@pytest.mark.parametrize("name", ARCHIVE_NAMES)
def test_archive_is_read_like_its_directory(name):
    members = TEXTS | {"top/b/DEU_1993.txt.gz": gzip.compress(b"sea\n"), "top/README": b"x", "__MACOSX/._top": b"\0"}
    write_archive(name, members)
    assert count_words(name) == {"old": 2, "sea": 2, "boat": 1, "ship": 1}
    assert count_words(name, where=["folder=a"]) == {"old": 1, "ship": 1}
    assert count_words(name, name_fields="{country}_{year}.txt", where=["year>1991"]) == {"sea": 1}
    partitions = pickle.loads(pickle.dumps(Corpus.of(name).split_partitions(3)))
    assert sum(partition.measure_size(Resources()).token_count for partition in partitions) == 6


@pytest.mark.parametrize("name", ["c.zip", "c.tar.gz"])
def test_archive_of_records_is_read(name):
    frame = pandas.DataFrame({"text": ["old ship"], "year": [1990]})
    assert count_words(write_archive(name, {"a.csv": frame.to_csv().encode()})) == {"old": 1, "ship": 1}
    assert count_words(write_archive(name, {"n=1/a.parquet": frame.to_parquet()}), where=["n=1"]) == {
        "old": 1,
        "ship": 1,
    }


def test_directory_of_archives_is_read():
    Path("data").mkdir()
    write_archive("data/a.zip", {"a.txt": b"ship"})
    write_archive("data/b.tgz", {"a.txt": b"boat"})
    assert count_words("data", where=["folder=b.tgz"]) == {"boat": 1}


def test_changed_archive_invalidates_cached_steps(text):
    ngram2vec.train_model(write_archive("c.zip", {"a.txt": text, "b.txt": "x"}), "out", dim=4)
    assert "new" in ngram2vec.train_model(write_archive("c.zip", {"a.txt": text + "new " * 20}), "out", dim=4).vocab


def test_compressed_tar_is_not_reopened_for_each_member(monkeypatch):
    members = {f"{9999 - index}.txt.gz": gzip.compress(b"a") for index in range(2000)}
    corpus = Corpus.of(write_archive("c.tgz", members))
    streams, initialize = [], archives.TarStream.__init__
    monkeypatch.setattr(archives.TarStream, "__init__", lambda *args: streams.append(initialize(*args)))
    assert corpus.measure_size(Resources(8)).token_count == 2000
    assert len(streams) < 200


@pytest.mark.parametrize("name", ["c.zip", "c.tar"])
def test_links_and_parent_references_are_skipped(name, caplog):
    target = str(Path(write_file("outside.txt", "secret")).absolute())
    write_archive(name, {"a.txt": b"ship", "../escaped.txt": b"x", str(Path("absolute.txt").absolute()): b"boat"})
    if name == "c.zip":
        link = zipfile.ZipInfo("link.txt")
        link.external_attr = stat.S_IFLNK << 16
        with zipfile.ZipFile(name, "a") as archive:
            archive.writestr(link, target)
    else:
        link = tarfile.TarInfo("link.txt")
        link.type, link.linkname = tarfile.SYMTYPE, target
        with tarfile.open(name, "a") as archive:
            archive.addfile(link)
    initial_paths = list_directory_tree()
    assert count_words(name) == {"ship": 1, "boat": 1}
    assert "../escaped.txt: its name contains .." in caplog.text
    assert "link.txt: a link" in caplog.text
    assert list_directory_tree() == initial_paths
    assert not Path("../escaped.txt").exists()


@pytest.mark.parametrize("name", ["c.zip", "c.tar.zst"])
def test_excessive_expansion_is_rejected(name, assert_fails):
    write_archive(name, {"a.txt": b"a " * 40_000_000})
    assert_fails(f"corpus2vocab {name} vocab", "expands to over 200 times its size")


def test_oversized_tar_header_is_rejected():
    with tarfile.open("c.tgz", "w:gz", pax_headers={"comment": "a" * 3_000_000}) as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    with pytest.raises(DataError, match="a header exceeds"):
        Corpus.of("c.tgz")


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("c.zip", lambda data: data[:-30]),
        ("c.zip", lambda data: data[:49] + b"\xff\xff" + data[51:]),
        ("c.tgz", lambda data: data[:-6]),
        ("c.tar", lambda data: data[:515]),
        ("c.tar", lambda data: data[:1024]),
        ("c.tar", lambda data: data[:1024] + b"x" + data[1025:]),
        ("c.tar", lambda data: data + data),
    ],
)
def test_corrupt_archive_is_rejected(name, corrupt, assert_fails):
    write_file(name, corrupt(read_file(write_archive(name, TEXTS))))
    assert_fails(f"corpus2vocab --min_count 1 {name} vocab", name, "corrupt")
