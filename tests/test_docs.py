"""Tests of the docs: each page's `sh` and `python` blocks run in order, links resolve, and the reference is current."""

import re

import pytest
from example_files import write_example_files
from helpers import ROOT, run_shell, write_file

import ngram2vec
from ngram2vec.__main__ import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def read_headings(page):
    return re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)


@pytest.mark.process
@pytest.mark.parametrize("page", [*filter(extract_code_blocks, PAGES)], ids=lambda page: page.name)
def test_snippets_run(page, text, request):
    pytest.importorskip("matplotlib")
    write_example_files(text)
    blocks = extract_code_blocks(page)
    if any("testsets/" in code for _, code in blocks):
        run_shell(f"{request.getfixturevalue('gensim_python')} {ROOT}/scripts/copy_testsets.py testsets")
    run_shell("".join(code for language, code in blocks if language == "sh"))
    write_file("snippets.py", "".join(code for language, code in blocks if language == "python"))
    run_shell("python snippets.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            assert anchor in [re.sub(r"[^\w-]", "", text.lower().replace(" ", "-")) for text in read_headings(target)]


@pytest.mark.process
def test_reference_is_complete_and_equals_generator_output(tmp_path):
    pytest.importorskip("sklearn")
    run_shell(f"python {ROOT}/scripts/generate_reference.py {tmp_path}")
    expected_headings = {
        "reference-commands.md": COMMANDS,
        "reference-python.md": [*ngram2vec.__all__, "Vectorizer", "Vectors.most_similar", "textbook.ppmi"],
    }
    for name, headings in expected_headings.items():
        assert set(headings) <= set(read_headings(tmp_path / name))
        is_current = (ROOT / "docs" / name).read_bytes() == (tmp_path / name).read_bytes()
        assert is_current, f"docs/{name} is outdated; run `make reference`"
