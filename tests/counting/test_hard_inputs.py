import bz2
import gzip
import lzma

import numpy as np
import pytest
from helpers import get_matrix_entries, get_vocab_entries, read_file, write_file
from xopen import xopen

import ngram2vec
from ngram2vec import Contexts, Corpus, DataError, Resources
from ngram2vec.formats.lines import MAX_TOKEN_BYTES


def count_entries(corpus, resources=None, **options):
    contexts = Contexts(**options)
    vocab = ngram2vec.build_vocab(corpus, min_count=1, ngram=contexts.order, resources=resources)
    return get_matrix_entries(ngram2vec.count_corpus(corpus, vocab, contexts, resources=resources))


def test_last_token_without_newline_is_counted():
    assert count_entries(write_file("corpus", "a b")) == {("a", "b"): 1, ("b", "a"): 1}


def test_window_stops_at_line_and_file_boundaries():
    write_file("directory/1", "a b")
    write_file("directory/sub/2.gz", gzip.compress(b"\xef\xbb\xbfc d\r"))
    write_file("directory/.hidden", b"\0\xff")
    expected = {("a", "b"): 1, ("b", "a"): 1, ("c", "d"): 1, ("d", "c"): 1}
    assert count_entries("directory", win=5) == count_entries(write_file("corpus", "a b\nc d"), win=5) == expected


def test_line_numbers_continue_across_sorted_files():
    for name, text in (("b", "\ny\n"), ("a", "x\r"), ("c", "z")):
        write_file(f"directory/{name}", text)
    assert count_entries("directory", feature="word-text") == {("#1", "x"): 1, ("#3", "y"): 1, ("#4", "z"): 1}


def test_diagonal_counts_both_directions():
    assert count_entries(["x y x"]) == {("x", "x"): 2, ("x", "y"): 2, ("y", "x"): 2}


def test_overlapping_contexts_require_overlap_option():
    assert {context for word, context in count_entries(["a b c"], ngram_context=2) if word == "b"} == {"a", "c"}
    assert {context for word, context in count_entries(["a b c"], ngram_context=2, overlap=True) if word == "b"} == {
        "a",
        "c",
        "a@$b",
        "b@$c",
    }


def test_ngram_with_out_of_vocabulary_tokens_is_counted():
    counts = ngram2vec.count_corpus(["a b c"], write_file("vocab", "a\nb@$c\n"), Contexts(ngram_context=2))
    assert get_matrix_entries(counts) == {("a", "b@$c"): 1}


@pytest.mark.parametrize("suffix", ["npz", "txt", "txt.gz"])
def test_count_files_are_independent_of_jobs_and_chunk_size(text, suffix):
    write_file("corpus", text[:30_000].replace("\n", " ") + "\na b\nc\nb a c\n")
    vocab, outputs = ngram2vec.build_vocab("corpus", min_count=1), set()
    for resources in (Resources(1), Resources(2, max_chunk_size=64), Resources(7, max_chunk_size=500)):
        counts = ngram2vec.count_corpus("corpus", vocab, Contexts(sub=1e-3, weighted_sub=True), resources=resources)
        ngram2vec.save_counts(counts, "w", "c", f"n.{suffix}", resources=resources)
        outputs.add((read_file("w"), read_file("c"), read_file(f"n.{suffix}")))
    assert len(outputs) == 1


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compressed_file_round_trips_and_truncation_fails(run_command, assert_fails, corpus, suffix):
    with xopen(f"corpus.{suffix}", "wb", threads=0) as file:
        file.write(read_file(corpus))
    run_command(f"corpus2vocab {corpus} plain")
    run_command(f"corpus2vocab {write_file('unnamed', read_file(f'corpus.{suffix}'))} vocab.{suffix}")
    with xopen(f"vocab.{suffix}", "rb", threads=0) as file:
        assert file.read() == read_file("plain") != read_file(f"vocab.{suffix}")
    for length in (-1, -100, 20):
        assert_fails(
            f"corpus2vocab {write_file('cut', read_file(f'corpus.{suffix}')[:length])} out",
            "cut: ",
            "truncated or corrupt",
        )


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_large_compressed_output_is_readable_by_stdlib(run_command, corpus, module):
    suffix = {gzip: "gz", bz2: "bz2", lzma: "xz"}[module]
    run_command(f"corpus2vocab {corpus} vocab")
    run_command(f"corpus2pairs --win 11 {corpus} vocab pairs.{suffix}")
    run_command(f"corpus2pairs --win 11 {corpus} vocab pairs")
    assert module.decompress(read_file(f"pairs.{suffix}")) == read_file("pairs")


def test_text_with_bz2_magic_prefix_is_read_as_text():
    assert count_entries(write_file("corpus", "BZh9 b"), win=1) == {("BZh9", "b"): 1, ("b", "BZh9"): 1}


def test_strings_are_split_and_invalid_token_lists_are_rejected():
    assert count_entries(["ab cd\n"]) == count_entries([("ab", "cd")]) == {("ab", "cd"): 1, ("cd", "ab"): 1}
    for line in (["new york", "city"], ["a\u3000b"], ["a\nb"], [1, 2], b"a b", None):
        with pytest.raises(DataError, match="corpus:2"):
            ngram2vec.build_vocab([["a"], line])


def test_long_tokens_are_not_truncated():
    tokens = ["x" * 1499 + "a", "x" * 1499 + "b", "汉" * 40]
    assert (
        list(ngram2vec.build_vocab([tokens], min_count=1, max_length=2000, resources=Resources(max_chunk_size=64)))
        == tokens
    )
    assert list(ngram2vec.build_vocab([tokens], min_count=1)) == tokens[2:]


@pytest.mark.parametrize(
    ("encoding", "text", "line"),
    [("gbk", "a\n猫 吃 鱼", 2), ("latin-1", "a\r\nb\rcafé x", 3), ("utf-16", "a b", 1), ("utf-16-le", "a b", 1)],
)
def test_non_utf8_corpus_requires_encoding_option(assert_fails, encoding, text, line):
    assert_fails(f"corpus2vocab {write_file('corpus', text.encode(encoding))} vocab", f"corpus:{line}:", "--encoding")
    assert count_entries(Corpus.of("corpus", encoding)) == count_entries(write_file("utf8", text))


def test_invalid_bytes_are_replaced_and_reported(run_command, assert_fails):
    write_file("corpus", b"a\n\xff b \xff\n")
    assert "replaced 2" in run_command("corpus2vocab --errors replace --min_count 1 corpus vocab").err
    assert get_vocab_entries(ngram2vec.load_vocab("vocab"))[0] == ("\ufffd", 2)
    assert_fails("corpus2vocab --encoding ascii corpus out", "corpus:2:")
    assert_fails("corpus2vocab --encoding rot13 corpus out", "--encoding", status=2)


@pytest.mark.parametrize("max_chunk_size", [5, 64, 10**6])
def test_error_location_is_independent_of_chunk_size(max_chunk_size):
    write_file("directory/1", "a b\n" * 50)
    write_file("directory/2", b"c d\r\n" * 70 + b"e \xc3")
    with pytest.raises(DataError, match=r"^directory/2:71:"):
        ngram2vec.build_vocab("directory", resources=Resources(2, max_chunk_size=max_chunk_size))


def test_empty_result_error_reports_cause(assert_fails):
    assert_fails(f"corpus2vocab {write_file('empty', ' ')} vocab", "empty", "is empty")
    assert_fails(f"corpus2vocab {write_file('corpus', 'a a b')} vocab", "--min_count 10", "highest count is 2")
    assert_fails(f"corpus2pairs empty {write_file('v', 'a 1')} pairs", "no pairs")
    assert_fails("pairs2vocab empty words contexts", "no pairs")
    assert_fails(f"pairs2counts {write_file('zero', 'a a 0')} v v counts", "every weight is 0")


@pytest.mark.parametrize("command", ["corpus2pairs {} corpus vocab pairs", "corpus2counts {} corpus vocab w c n"])
def test_invalid_or_incompatible_context_options_are_rejected(assert_fails, command):
    write_file("corpus", "a b\n" + "a " * 20_001)
    write_file("vocab", "a\nb\n")
    assert_fails(command.format("--ngram_context 2"), "--ngram 2")
    assert_fails(command.format("--sub 1e-5"), "needs counts")
    assert_fails(command.format("--win line"), "corpus:2:", "20,000 tokens")
    for option in (
        "--win 1001",
        "--win 0",
        "--ngram_word 11",
        "--sub nan",
        "--win line --dynamic_win",
        "--position up",
    ):
        assert_fails(command.format(option), option.split()[0], status=2)


@pytest.mark.parametrize("size", [MAX_TOKEN_BYTES + 1, 5 * MAX_TOKEN_BYTES])
def test_token_above_size_limit_is_rejected(assert_fails, size):
    assert_fails(f"corpus2vocab {write_file('corpus', 'a b' + chr(10) + 'x' * size)} vocab", "corpus:2:", "limit")


def test_vocabulary_and_pairs_errors_report_file_and_line(assert_fails):
    write_file("pairs", "a x\n\nb y\n")
    write_file("words", "a 1\nb 1\n")
    write_file("contexts", "x 1\ny 1\n")
    assert_fails("pairs2counts pairs contexts words counts", "pairs:1:", "'a' is not in contexts")
    assert_fails(f"pairs2counts pairs {write_file('short', 'a 1')} contexts counts", "pairs:3:", "'b'")
    write_file("twice", "a 1\nb 1\na 1\n")
    assert_fails("pairs2counts pairs twice contexts counts", "twice:3:", "listed twice")
    for line in ("a", "a x 1 1", "a x -1", "a x heavy"):
        assert_fails(f"pairs2counts {write_file('bad', f'a x{chr(10)}{line}')} words contexts counts", "bad:2:")


def test_counts_beyond_32_bits_are_exact(run_command):
    write_file("vocab", "".join(f"w{number} 1\n" for number in range(70_001)))
    write_file("pairs", "w70000 w70000 3000000000\nw70000 w70000\nw1 w0 9007199254740991\n")
    run_command("pairs2counts pairs vocab vocab counts")
    assert read_file("counts") == b"1 0 9007199254740991\n70000 70000 3000000001\n"
    run_command("counts2ppmi vocab vocab counts ppmi")
    assert np.load("ppmi.npz")["data"] == pytest.approx([1, 9007199254740991 / 3000000001], rel=1e-6)


def test_fixed_point_sums_beyond_32_bits_are_exact():
    # With win=22, a weight of 1 is 232,792,560 in fixed point, so the sum of 100 pairs exceeds 2^32.
    assert count_entries(["a b"] * 100, win=22, weight="harmonic") == {("a", "b"): 100, ("b", "a"): 100}


def test_numbered_pairs_files_contain_all_pairs(run_command, corpus):
    run_command(f"corpus2vocab {corpus} vocab")
    run_command(f"corpus2pairs --win 9 {corpus} vocab one")
    run_command(f"corpus2pairs --win 9 --threads_num 3 {corpus} vocab many")
    assert sorted(b"".join(read_file(f"many_{number}") for number in range(3)).splitlines()) == sorted(
        read_file("one").splitlines()
    )
