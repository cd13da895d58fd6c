import json

import numpy as np
import pytest
from helpers import get_matrix_entries, read_file, write_file
from scipy import sparse

import ngram2vec


@pytest.mark.parametrize("file_format", ["triples", "hyperwords", "glove", "counts"])
def test_counts_round_trip_preserves_entries(run_command, file_format):
    write_file("pairs", "a x 0.1\na b\nb 3\nb 3\n")
    run_command("pairs2counts --make_vocab pairs words.vocab contexts.vocab counts")
    run_command(f"convert --from counts --to {file_format} counts exported")
    run_command(f"convert --from {file_format} --to counts exported restored.npz")
    assert get_matrix_entries(
        ngram2vec.load_counts("restored.words.vocab", "restored.contexts.vocab", "restored.npz")
    ) == {
        ("a", "x"): 0.1,
        ("a", "b"): 1,
        ("b", "3"): 2,
    }


def test_convert_matches_hyperwords_and_glove_layouts(run_command):
    run_command(f"convert --from hyperwords --to triples {write_file('uniq', '      7 a b')} triples")
    assert read_file("triples") == b"a b 7\n"
    run_command("convert --from triples --to glove triples cooccur.bin")
    assert np.fromfile("cooccur.bin", "<i4,<i4,<f8").tolist() == [(1, 2, 7.0)]
    assert read_file("cooccur.bin.vocab") == b"a 7\nb 7\n"


def test_ppmi_round_trip_applies_logarithm_once(run_command, stage_files):
    expected = np.log(np.maximum(sparse.load_npz("ppmi.npz").toarray() / 2, 1))
    run_command("convert --neg 2 --to scipy ppmi weights")
    run_command("convert --to sparse weights.npz sparse.txt")
    run_command("convert --to scipy sparse.txt restored")
    sparse.save_npz("weights.npz", sparse.load_npz("weights.npz"))  # Rewriting with SciPy drops the ngram2vec metadata.
    run_command("convert --from scipy --to scipy weights.npz external")
    for name in ("restored", "external"):
        np.testing.assert_allclose(sparse.load_npz(f"{name}.npz").toarray(), expected, atol=1e-6)
        np.testing.assert_allclose(ngram2vec.load_ppmi(name).matrix.toarray(), expected, atol=1e-6)


def test_unsupported_conversions_are_usage_errors(assert_fails, stage_files):
    for arguments in (
        "--to binary ppmi out",
        "--to sparse svd out",
        "--to glove svd out",
        "--from counts --to text counts out",
        "--from counts --to triples counts out",
        "--to npy svd -",
    ):
        assert_fails(f"convert {arguments}", status=2)


def test_merged_shards_equal_full_corpus_counts(run_command, stage_files, text):
    lines = text.splitlines(keepends=True)
    for name, shard_lines in (("a", lines[:100]), ("b", lines[100:])):
        run_command(f"corpus2counts {write_file(name, ''.join(shard_lines))} vocab {name}.w {name}.c {name}.npz")
    run_command("merge --output all a.w a.c a.npz b.w b.c b.npz")
    assert [*map(read_file, ["all.words.vocab", "all.contexts.vocab", "all"])] == [
        *map(read_file, ["words", "contexts", "counts"])
    ]


def test_info_reports_type_and_size_of_each_path(run_command, stage_files):
    run_command("corpus2vectors --dim 5 corpus.txt out")
    run_command("svd2text --binary svd binary")
    paths = "corpus.txt vocab pairs counts ppmi svd vectors.txt binary out"
    reports = [json.loads(line) for line in run_command(f"info --json {paths}").out.splitlines()]
    expected_types = [
        "corpus",
        "vocabulary",
        "pairs",
        "counts",
        "sparse matrix",
        "SVD",
        "dense vectors",
        "dense vectors",
        "output directory",
    ]
    assert [report["kind"] for report in reports] == expected_types
    assert (reports[0]["tokens"], reports[4]["cds"], reports[4]["cells"], reports[5]["dimensions"]) == (
        36_000,
        0.75,
        reports[3]["lines"],
        10,
    )
    assert "tokens: 36,000" in run_command(f"info {paths}").out


def test_info_applies_repeated_conditions(run_command):
    write_file("speeches.csv", "year,text\n1980,old ship\n1990,a new boat\n2000,sea\n")
    output = run_command("info --json --where 'year>1985' --where 'year<1995' speeches.csv")
    assert json.loads(output.out)["tokens"] == 3
