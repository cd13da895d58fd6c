"""Tests of the removal of Project Gutenberg's header and licence."""

import pytest
from helpers import read_file, write_file

import ngram2vec
from ngram2vec import Resources

HEADER = """\ufeffThe Project Gutenberg eBook of Foxes

This header names the licence.
Title: Foxes

*** START OF THE PROJECT GUTENBERG EBOOK FOXES,
AND OWLS ***
"""
END_MARKER = "*** END OF THE PROJECT GUTENBERG EBOOK FOXES ***\n"
LICENCE = (
    f"End of Project Gutenberg's Foxes\n\n{END_MARKER}"
    + "Project Gutenberg™ works come with a licence, and this sentence stands for its terms.\n" * 220
    + "There is a newsletter to hear about\nnew eBooks.\n"
)
BODY = "The fox ran.\nAn owl saw Project Gutenberg.\n"


def erase_lines(text):
    return "\n" * text.count("\n")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("max_chunk_size", [7, 50_000, 1 << 20])
def test_clean_drops_boilerplate_and_keeps_line_numbers(newline, max_chunk_size):
    write_file("raw", (("My note.\n" + HEADER + BODY * 150 + LICENCE) * 7 + BODY).replace("\n", newline))
    ngram2vec.clean_text("raw", "clean", resources=Resources(2, max_chunk_size=max_chunk_size))
    body = "the fox ran\nan owl saw project gutenberg\n"
    expected = ("my note\n" + erase_lines(HEADER) + body * 150 + erase_lines(LICENCE)) * 7 + body
    assert read_file("clean").decode().split("\n") == expected.split("\n")


def test_clean_keeps_text_after_book_without_licence(run_command):
    write_file("raw", HEADER + BODY + END_MARKER + "My note.\n" + HEADER + BODY + LICENCE)
    assert run_command("clean_corpus raw -").out.count("my note") == 1


def test_boilerplate_warning_is_logged_once_with_quiet(run_command):
    write_file("raw", HEADER + BODY + LICENCE)
    result = run_command("corpus2vocab -q --clean --phrases --min_count 1 raw -")
    line_count = (HEADER + LICENCE).count("\n")
    assert result.err.count(f"dropped {line_count} lines of Project Gutenberg's header and licence") == 1
    assert "licence" not in result.out and "fox 1" in result.out


def test_examples_quote_source_lines_of_books(run_command):
    for name in "ab":
        write_file(f"books/{name}.txt", f"{HEADER}The fox ran to {name}.\n{LICENCE}")
    out = run_command("examples --clean --document file books fox").out
    assert "The fox ran to a." in out and "The fox ran to b." in out and "licence" not in out
