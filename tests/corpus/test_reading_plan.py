"""Tests of the reading plan, of its display by `info`, and of the warning about markup."""

import json

import pytest
from helpers import read_file, run_shell, write_file

import ngram2vec

SENTENCE = "the old ship left the harbour before the storm"
MARKUP_FILES = {
    "a.srt": ("{0}\n00:00:0{0},000 --> 00:00:0{0},900\nThe old ship\nleft the harbour\n\n", "markup ('-->')"),
    "dump.txt": (f"'''Ship''' {{{{cite|id={{0}}}}}} [[{SENTENCE}]]\n", "markup ('[[')"),
    "train.txt": (f"__label__{{0}} {SENTENCE * 20}\n", "markup ('__label__0'"),
    "sentences.txt": (f"{{0}}\t{SENTENCE}\n", "a column of ids or labels ('0', '1', '2')"),
    "page.txt": (f'<div class="row"><h2>{SENTENCE}</h2></div>\n', "markup ('<div class='"),
    "reviews.jsonl": (f'{{{{"text": "{SENTENCE}<br /><br />{SENTENCE}"}}}}\n', "markup ('<br />')"),
}
DATA_LINES = [
    "sku_{0} sku_1{0} 4711 item:{0}\n",
    "{0}\t1{0}\t2{0}\t3{0}\n",
    "milk\twhole wheat bread\teggs\n",
    "{0} 1{0} 2{0} 3{0} 4{0}\n",
    f"{{0}}.\t{SENTENCE}\n",
    "<s> the <unk> ship cost < {0} </s>\n",
]


@pytest.mark.parametrize("options", ["", "--clean"])
@pytest.mark.parametrize("name", MARKUP_FILES)
def test_markup_and_id_columns_are_reported_once(run_command, name, options):
    template, expected_cause = MARKUP_FILES[name]
    write_file(name, "".join(map(template.format, range(9))))
    errors = run_command(f"corpus2vocab -q --min_count 1 {options} {name} vocab").err
    assert errors.count("is counted as words") == 1
    assert expected_cause in errors


def test_wikipedia_dump_is_reported_as_markup(run_command):
    article = "{{cite}} the [[old]] ship " * 9
    page = f"<page><title>Ship</title><revision><id>1</id><text>{article}</text></revision></page>"
    write_file("dump.xml", f"<mediawiki><siteinfo>Wiki</siteinfo>{page * 3}</mediawiki>")
    assert "markup ('{{', '[[') is counted as words" in run_command("corpus2vocab -q dump.xml vocab").err


@pytest.mark.parametrize("template", DATA_LINES)
def test_baskets_ids_and_numbered_paragraphs_are_not_markup(run_command, template):
    write_file("data.txt", "".join(map(template.format, range(50))))
    assert "counted as words" not in run_command("corpus2vocab --min_count 1 data.txt vocab").err


def test_plan_is_logged_and_stored_without_invalidating_steps(run_command, text):
    write_file("data/a.txt", "".join(f"{index}\t{line}\n" for index, line in enumerate(text.splitlines())))
    write_file("data/b.txt", "ship\n")
    write_file("data/README", "about")
    for _ in range(2):
        errors = run_command("corpus2vectors --dim 4 data out").err
        messages = "data is read as text (files: 2)", "skipped README: documentation", "a column of ids"
        assert [errors.count(message) for message in messages] == [1, 1, 1]
        write_file("data/.hidden", "")
    assert "vocab: up to date" in errors

    model = ngram2vec.load_model("out")
    plan = model.reading_plan
    assert plan == json.loads(read_file("out/record.json"))["reading"]
    assert (plan["format"], plan["files"]) == ("text", ["a.txt", "b.txt"])
    assert plan["skipped"] == [{"reason": "documentation", "count": 1, "files": ["README"]}]
    assert "a column of ids" in plan["notices"][0]
    model.save("copy")
    assert ngram2vec.load_model("copy").reading_plan == plan
    assert "  skipped (documentation): README\n" in run_command("info out").out
    assert ngram2vec.train_model(text.splitlines(), dim=4).reading_plan["format"] == "python"


def test_info_shows_files_fields_and_first_documents(run_command):
    write_file("data/a.csv", 'year,speech\n1980,Old news here\n1990,"The Ship.\n\nA boat!"\n2000,The sea is calm\n')
    write_file("data/LICENSE", "terms")
    lines = run_command("info --clean --where 'year>1985' data").out.splitlines()
    expected = [
        "documents: 2",
        "format: csv",
        "files: a.csv",
        "skipped (documentation): LICENSE",
        "text field: speech",
        "document 1: the ship a boat",
        "document 2: the sea is calm",
    ]
    assert set(expected) <= set(map(str.strip, lines))
    assert any("fields:" in line and "year=number" in line for line in lines)


def test_change_compares_two_tagged_corpora(run_command, text):
    lines = text.splitlines()
    for name, part in (("a.xml", lines[::2]), ("b.xml", lines[1::2])):
        write_file(name, f"<TEI><text>{''.join(f'<u>{line}</u>' for line in part)}</text></TEI>")
    assert len(run_command("change --top 2 a.xml b.xml").out.splitlines()) == 3


@pytest.mark.process
def test_info_reads_a_pipe():
    output = run_shell("printf '1\\ta b c d\\n\\n2\\te f g h\\n' | python -m ngram2vec info --json -").stdout
    description = json.loads(output)
    assert description["first documents"] == [["1", "a", "b", "c", "d"], ["2", "e", "f", "g", "h"]]
    assert "a column of ids" in description["reading"]["notices"][0]
