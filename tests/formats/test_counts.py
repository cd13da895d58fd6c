import io
import zipfile

import numpy as np
import pytest
from helpers import get_matrix_entries, get_vocab_entries, make_labelled_matrix, read_file, write_file
from scipy import sparse

import ngram2vec
from ngram2vec.formats import npy


@pytest.fixture(autouse=True)
def vocab():
    write_file("vocab", "a 5\nb 2\n")


@pytest.mark.parametrize(
    "text",
    [
        "0 0 2\n0 1 3\n1 0 2\n",
        "\ufeff1\t0\t2.0\r\n\r\n 0  1 1e0 \r\n0 0 2\r\n1 1 0\r\n0 1 2\r\n",
        "0 0 2\r0 1 3\r1 0 2\r",
        "0 0 2\n0 1 3\n1 0 2",
    ],
)
def test_load_counts_accepts_whitespace_and_line_ending_variants(text):
    counts = ngram2vec.load_counts("vocab", "vocab", write_file("counts", text))
    assert get_matrix_entries(counts) == {("a", "a"): 2, ("a", "b"): 3, ("b", "a"): 2}


@pytest.mark.parametrize(
    "line",
    [
        "0 1 -1\n",
        "0 1 nan\n",
        "0 1 inf\n",
        "0 1\n",
        "0 1",
        "1 0 1",
        "0 2 1\n",
        "-1 0 1\n",
        "0.5 0 1\n",
        "4294967296 0 1\n",
        "0 1 1,5\n",
    ],
)
def test_invalid_counts_line_is_reported_with_line_number(assert_fails, line):
    write_file("counts", "0 0 5\n\n" + line)
    assert_fails("counts2ppmi vocab vocab counts ppmi", "counts:3:")


def test_load_vocab_accepts_bom_unicode_spaces_and_missing_counts():
    write_file("vocab", "\ufeff甲\u3000乙\t5\r\n\r\n \xa0  2.0 \r\n# 1")
    assert get_vocab_entries(ngram2vec.load_vocab("vocab")) == [("甲\u3000乙", 5), ("\xa0", 2), ("#", 1)]
    assert ngram2vec.load_vocab(write_file("vocab", "a\nb")).counts is None


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("a 1\nb\n", ":2:"),
        ("a 1\nb x\n", ":2:"),
        ("a b 1\n", ":1:"),
        ("\n", "empty"),
        ("a 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_invalid_vocab_is_reported_with_location_or_cause(assert_fails, text, expected_message):
    assert_fails(f"counts2ppmi {write_file('vocab', text)} vocab counts ppmi", expected_message)


def test_npz_counts_are_compatible_with_scipy():
    dense = np.array([[0, 2.5], [3, 1]])
    ngram2vec.save_counts(make_labelled_matrix(dense), None, None, "saved.npz")
    np.testing.assert_array_equal(sparse.load_npz("saved.npz").toarray(), dense)
    unsorted = sparse.csr_array((np.array([2, 1, 0, 1, 2], np.uint8), [1, 1, 1, 0, 0], [0, 1, 5]), shape=(2, 2))
    sparse.save_npz("scipy.npz", unsorted)
    assert get_matrix_entries(ngram2vec.load_counts("vocab", "vocab", "scipy.npz")) == {
        ("a", "b"): 2,
        ("b", "a"): 3,
        ("b", "b"): 1,
    }


VALID_MEMBERS = {"data": [2.0, 3.0], "indices": [1, 0], "indptr": [0, 1, 2], "shape": [2, 2]}


@pytest.mark.parametrize(
    "invalid_members",
    [
        {"indices": [1, 2]},
        {"indices": [-1, 0]},
        {"indices": [1.0, 0.0]},
        {"indptr": [0, 3, 2]},
        {"indptr": [0, 1, 2**40]},
        {"indptr": [1, 1, 2]},
        {"indptr": [0, 2]},
        {"shape": [2, 2**40]},
        {"shape": [2**31 - 1, 2**31 - 1]},
        {"shape": [2, 2, 2]},
        {"data": [np.nan, 1]},
        {"data": [-1.0, 1]},
        {"data": [1.0]},
        {"data": np.array([1, None])},
        {"format": "csc"},
        {"ngram2vec": b'{"version": 99}'},
        {"ngram2vec": b"[]"},
    ],
    ids=str,
)
def test_inconsistent_npz_is_rejected(run_command, assert_fails, invalid_members):
    for axis in ("words", "contexts"):
        write_file(f"m.{axis}.vocab", "a\nb\n")
    np.savez("m.npz", **VALID_MEMBERS)
    run_command("ppmi2svd m valid")
    np.savez("m.npz", **VALID_MEMBERS | invalid_members)
    assert_fails("ppmi2svd m svd", "error: m.")
    assert_fails("counts2ppmi vocab vocab m.npz ppmi", "m.npz")


def test_npy_header_larger_than_data_is_rejected(assert_fails):
    with zipfile.ZipFile("huge.npz", "w") as archive:
        for name, values in VALID_MEMBERS.items():
            archive.writestr(
                f"{name}.npy",
                b"".join(npy.encode_blocks((2**40,) if name == "data" else (len(values),), int, [values])),
            )
    assert_fails("counts2ppmi vocab vocab huge.npz ppmi", "damaged")


def test_npz_bit_flip_or_truncation_is_detected(assert_fails, stage_files):
    original = read_file("ppmi.npz")
    for corrupted in (
        original[:-3000] + bytes([original[-3000] ^ 1]) + original[-2999:],
        original[: len(original) // 2],
        b"",
    ):
        write_file("ppmi.npz", corrupted)
        assert_fails("ppmi2svd ppmi out", "ppmi.npz")


def test_mismatched_or_truncated_svd_files_are_rejected(assert_fails, stage_files):
    for name, content in (
        ("svd.s.npy", np.ones(3)),
        ("svd.ut.npy", np.ones((10, 7))),
        ("svd.ut.npy", np.full((10, 320), np.nan)),
    ):
        original, file = read_file(name), io.BytesIO()
        np.save(file, content)
        write_file(name, file.getvalue())
        assert_fails("svd2text svd out")
        write_file(name, original[:-4])
        assert_fails("svd2text svd out", name)
        write_file(name, original)
