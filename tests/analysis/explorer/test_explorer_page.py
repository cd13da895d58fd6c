"""Tests of the explorer's page in headless Chromium. Each also fails on a console message or a network request."""

import csv
import io
import itertools
import shutil
from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

import numpy as np
import pytest
from explorer_data import SPECIAL_FIELD, SPECIAL_WORDS
from helpers import write_file

import ngram2vec
from ngram2vec.core.origin import Origin
from ngram2vec.core.provenance import MIXED

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = [pytest.mark.process, pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")]

GROUPING = {"by": "year", "step": 10, "min_count": 20}
TITLE = "</title><b>UN & $script</b>"
DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 340, "height": 700}
WAIT_FOR_FRAME = "() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
LIST_BOXES = "(elements) => elements.map((element) => element.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def address(model, records, tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "explorer.html"
    model.explore(records, title=TITLE, **GROUPING).save(path)
    return path.as_uri()


@pytest.fixture(scope="module")
def browser_page():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()


@pytest.fixture
def page(browser_page, address):
    faults = []
    listeners = {
        "console": lambda message: faults.append(message.text),
        "pageerror": lambda error: faults.append(error.stack),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
        "request": lambda request: request.is_navigation_request() or faults.append(request.url),
    }
    for event, listener in listeners.items():
        browser_page.on(event, listener)
    browser_page.set_viewport_size(DESKTOP)
    browser_page.goto(address)
    expect(browser_page.locator("h1")).to_have_text("Map of words")
    yield browser_page
    for event, listener in listeners.items():
        browser_page.remove_listener(event, listener)
    assert not faults


def open_view(page, **state):
    script = "(hash) => new Promise((resolve) => { onhashchange = () => resolve(); location.hash = hash; })"
    page.evaluate(script, urlencode(state))
    page.evaluate(WAIT_FOR_FRAME)  # The panels below the first screen follow in a second frame.
    page.evaluate(WAIT_FOR_FRAME)


def read_column(page, panel_id, index=0):
    return page.locator(f"#{panel_id} td:nth-child({index + 1})").all_text_contents()


def download_text(page, panel_id, file_type):
    with page.expect_download() as download:
        page.locator(f"#{panel_id} button", has_text=f"Download {file_type}").dispatch_event("click")
    assert download.value.suggested_filename.endswith(f".{file_type.lower()}")
    return Path(download.value.path()).read_bytes().decode("utf-8-sig")


def download_rows(page, panel_id):
    return list(csv.DictReader(io.StringIO(download_text(page, panel_id, "CSV"))))


def download_svg_texts(page, panel_id):
    root = ElementTree.fromstring(download_text(page, panel_id, "SVG"))
    tags = {element.tag.partition("}")[2] for element in root.iter()}
    assert tags <= {"svg", "g", "rect", "path", "polyline", "circle", "text", "title"}
    return [element.text for element in root.findall(".//{*}text")]


def assert_column_close(rows, heading, expected, tolerance=0):
    actual = [float(row[heading] or "nan") for row in rows]
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=1e-3, atol=tolerance)


def assert_labels_disjoint(page):
    page.evaluate(WAIT_FOR_FRAME)
    boxes = page.locator(".map text").evaluate_all(LIST_BOXES)
    assert len(boxes) > 1
    for first, second in itertools.combinations(boxes, 2):
        sides = itertools.product([(first, second), (second, first)], [("right", "left"), ("bottom", "top")])
        assert any(a[end] <= b[start] for (a, b), (end, start) in sides)


def test_word_view_shows_the_values_of_the_python_functions(page, model, records):
    open_view(page, q="KING")
    count = int(model.vocab.counts[list(model.vocab).index("king")])
    expect(page.locator("hgroup")).to_contain_text(f"kingOccurs {count:,} times")
    words = [word for word, _ in model.vectors.most_similar("king")]
    assert read_column(page, "neighbours") == words
    rows = download_rows(page, "neighbours")
    intervals = model.vectors.interval(lambda vectors: [vectors.similarity("king", word) for word in words])
    for heading, expected in zip(["Similarity", "95% low", "95% high"], np.clip(intervals, -1, 1), strict=True):
        assert_column_close(rows, heading, expected)

    expected = ngram2vec.find_collocates(records, "king", top=10)
    assert read_column(page, "collocates") == [row["collocate"] for row in expected]
    assert read_column(page, "collocates", 1) == [f"{row['log_dice']:.1f}" for row in expected]
    expected = ngram2vec.find_examples(records, "king", top=3, width=10)
    assert [text.strip() for text in page.locator("blockquote").all_text_contents()] == [
        row["passage"] for row in expected
    ]
    expect(page.locator("figcaption")).to_have_text(
        [f"year: {row['year']}speaker: {row['speaker']}" for row in expected]
    )

    for summary in page.locator("summary").all():
        summary.press("Enter")
    rows, expected = download_rows(page, "frequency"), ngram2vec.find_keywords(records, words="king", **GROUPING)
    assert [row["Period"] for row in rows] == ["1980s", "1990s", "2000s", "2010s"]
    for heading, key in {
        "Occurrences": "count",
        "Per million words": "per_million",
        "95% low": "per_million_low",
    }.items():
        assert_column_close(rows, heading, [row[key] for row in expected])
    (expected,) = ngram2vec.measure_change(records, model=model, neighbours=5, top=1, **GROUPING)
    decades, rows = range(1980, 2020, 10), download_rows(page, "change")
    for heading, key in {"Change score": "change", "95% high": "high"}.items():
        assert_column_close(rows, heading, [expected.get(f"{key}_{decade}") for decade in decades])
    expect(page.locator("#change strong")).to_have_text(f"{expected['change']:.3f}")
    assert read_column(page, "profiles", 1) == ["".join(expected[f"neighbours_{decade}"]) for decade in decades]
    assert {"Frequency of king by period", "1980s"} <= set(download_svg_texts(page, "frequency"))


def test_sum_and_axis_match_the_python_functions(page, model):
    open_view(page, q="king - man + woman")
    expected, rows = dict(model.vectors.most_similar(["king", "woman"], "man", 20)), download_rows(page, "neighbours")
    assert_column_close(rows, "Similarity", list(expected.values())[:10], 0.005)
    assert_column_close(rows, "Similarity", [expected[row["Word"]] for row in rows], 0.005)
    open_view(page, q="king - king")
    expect(page.locator("main")).to_contain_text("cancel out")

    page.get_by_role("link", name="Axis").click()
    page.get_by_label("one end").fill("man, woman, unicorn")
    page.get_by_label("other end").fill("king")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unicorn")
    scores = ngram2vec.score_axis(model, positive="king", negative=["man", "woman"])
    expected = {row["word"]: row["score"] for row in scores if row["word"] not in ("king", "man", "woman")}
    assert_column_close(
        download_rows(page, "axis-table"), "Score", np.array([*expected.values()])[np.r_[:12, -12:0]], 0.005
    )
    open_view(page, view="axis", positive="king", negative="man woman", words="t1w5，queen")
    assert read_column(page, "axis-table") == ["queen", "t1w5"]
    assert {"queen", "t1w5"} <= set(download_svg_texts(page, "axis-chart"))


def test_rankings_sort_and_the_address_restores_them(page, model, records):
    open_view(page, view="changes")
    expected = [row["word"] for row in ngram2vec.measure_change(records, model=model, **GROUPING) if row["q"] <= 0.05]
    assert read_column(page, "changes") == expected[:50]
    while (button := page.get_by_role("button", name="Show more")).is_visible():
        button.click()
    assert read_column(page, "changes") == expected and read_column(page, "changes", 3)[0] == "2000s"
    for is_descending in (True, False):
        page.get_by_role("button", name="Occurrences").click()
        counts = [int(text.replace(",", "")) for text in read_column(page, "changes", 4)]
        assert len(set(counts)) > 2 and counts == sorted(counts, reverse=is_descending)
    words = read_column(page, "changes")
    page.locator("td a").first.click()
    expect(page.locator("h1")).to_have_text(words[0])
    page.go_back()
    expect(page.locator("td a")).to_have_text(words)
    page.reload()
    expect(page.locator("td a")).to_have_text(words)

    page.get_by_role("link", name="Keywords").click()
    page.get_by_role("link", name="2010s").click()
    rows = ngram2vec.find_keywords(records, **GROUPING)
    expected = [row for row in rows if row["group"] == "2010" and row["q"] <= 0.05 and row["log_ratio"] > 0]
    expect(page.locator("td a")).to_have_text([row["word"] for row in expected])
    assert_column_close(
        download_rows(page, "keywords"), "Times as frequent", [2 ** row["log_ratio"] for row in expected]
    )


def test_search_and_links_work_by_keyboard(page, model):
    page.keyboard.type("/king - WO")
    expect(page.get_by_role("option")).to_have_text(["woman"])
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("king − woman")
    while not page.evaluate("document.activeElement.matches('td a, body')"):
        page.keyboard.press("Tab")
    word = read_column(page, "neighbours")[0]
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(word)
    expect(page.locator("main")).to_be_focused()
    page.keyboard.type("/quen\n")
    expect(page.locator("main")).to_contain_text("not in the file")
    expect(page.locator(".suggestions a")).to_have_text(["queen"])


def test_map_marks_neighbours_and_pans_and_zooms_without_overlap(page, model):
    assert_labels_disjoint(page)
    open_view(page, q="king")
    labels = page.locator(".map text")
    assert labels.all_text_contents()[:11] == ["king", *dict(model.vectors.most_similar("king"))]

    def locate_query():
        assert_labels_disjoint(page)
        box = page.locator(".map circle").last.bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    start = locate_query()
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*start + 20, steps=2)
    page.mouse.up()
    np.testing.assert_allclose(locate_query(), start + 20, atol=1)
    label_texts = labels.all_text_contents()
    page.mouse.wheel(0, -250)
    expect(labels).not_to_have_text(label_texts)
    np.testing.assert_allclose(locate_query(), start + 20, atol=1)
    page.keyboard.press("ArrowLeft")
    np.testing.assert_allclose(locate_query(), start + np.array([80, 20]), atol=1)
    page.wait_for_timeout(250)  # The address is updated after the last movement.
    page.wait_for_url("**/*map=*")
    page.reload()
    expect(page.locator("h1")).to_have_text("king")
    np.testing.assert_allclose(locate_query(), start + np.array([80, 20]), atol=1)
    page.get_by_role("button", name="Reset").click()
    np.testing.assert_allclose(locate_query(), start, atol=1)
    word = labels.nth(1).text_content()
    labels.nth(1).click()
    expect(page.locator("h1")).to_have_text(word)


def test_user_text_stays_text_in_the_page_and_in_downloads(page):
    expect(page.locator("#title")).to_have_text(TITLE)
    words = [word for key, word in SPECIAL_WORDS.items() if key.startswith("t2")]
    for word in words:
        open_view(page, q=word)
        assert page.locator("h1").text_content() == word
        assert page.locator("img, b").count() == 0
    collocates = read_column(page, "collocates")
    assert set(words[:-1]) <= set(collocates)
    expected = [f"'{word}" if word[0] == "=" else word for word in collocates]
    assert [row["Word"] for row in download_rows(page, "collocates")] == expected
    page.locator("#collocates td a").nth(collocates.index("<!--")).click()
    expect(page.locator("h1")).to_have_text("<!--")
    speakers = set()
    for word in (words[0], words[1], words[4]):
        open_view(page, q=word)
        assert word.replace("\x01", "\ufffd") in download_svg_texts(page, "location")
        speakers |= {row["speaker"] for row in download_rows(page, "passages")}
    assert speakers == {"'-1+1", SPECIAL_FIELD, "中国"}
    open_view(page, q=SPECIAL_FIELD, map="<b>", **{"sort-neighbours": "length-x"})
    assert page.locator("img, b").count() == 0 and page.locator("h1").text_content() == "<img"


def test_every_view_fits_a_phone_with_chinese_and_arabic_labels(page):
    page.set_viewport_size(PHONE)
    states = [{"view": name} for name in ("map", "changes", "keywords", "about")]
    states += [
        {"view": "axis", "positive": "和平", "negative": "سلام"},
        {"q": "</script>"},
        {"q": "سلام"},
        {"q": "和平"},
    ]
    for state in states:
        open_view(page, **state)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], state
        if "q" in state:
            assert page.locator(".map text").first.text_content() == state["q"]
            assert_labels_disjoint(page)
    for prefix, word in (("发", "发展"), ("سل", "سلام")):
        page.get_by_role("combobox").fill(prefix)
        page.get_by_role("option").click()
        expect(page.locator("h1")).to_have_text(word)
    assert page.locator("blockquote").first.evaluate("(element) => getComputedStyle(element).direction") == "rtl"


def test_about_view_shows_the_mixed_selection_of_merged_counts(page):
    vectors = ngram2vec.Vectors.of(["ship", "boat"], [[1, 0], [3, 4]]).with_origin(Origin({"where": MIXED}))
    ngram2vec.build_explorer(vectors).save("mixed.html")
    page.goto(Path("mixed.html").absolute().as_uri() + "#view=about")
    expect(page.locator("#model dd", has_text=MIXED)).to_be_visible()


def test_policy_forbids_requests(page):
    other_page = page.context.browser.new_page()
    other_page.goto(page.url)
    with other_page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        assert other_page.evaluate("fetch('data:,text').then(() => 'loaded', () => 'blocked')") == "blocked"
    other_page.close()


def test_notebook_frame_shows_a_cut_model_without_a_corpus(page, model):
    path = write_file("notebook.html", f"<meta charset=utf-8>{model.explore(max_words=60)._repr_html_()}")
    page.goto(Path(path).absolute().as_uri())
    frame = page.frame_locator("iframe")
    expect(frame.locator("hgroup")).to_contain_text("the 60 most frequent of 162 words")
    expect(frame.locator("#views a")).to_have_text(["Map", "Axis", "About"])
    frame.get_by_role("combobox").fill("queen")
    page.keyboard.press("Enter")
    expect(frame.locator("h2")).to_have_text(["Similar words", "On the map"])
    frame.get_by_role("button", name="Word", exact=True).click()
    expect(frame.locator("[aria-sort]")).to_have_text("Word")
    frame.locator(".omitted").first.click()
    expect(frame.locator("hgroup")).to_contain_text("limited to the 60 most frequent")
    frame.get_by_role("link", name="About").click()
    expect(frame.locator("#model")).to_contain_text("rebuilt from 3 resamples")
