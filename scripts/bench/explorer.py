"""The suite for `explore`. It needs Playwright, and Chromium on PATH."""

import shutil
import statistics

import numpy as np
from change import SPEECH_ARGUMENTS
from harness import Bench
from tables import CHECKS, report_speed
lazy from playwright.sync_api import Page, sync_playwright

import ngram2vec

QUERY_COUNT, WORD_COUNT = 200, 20_000
GROUPING = "--by year --step 10"
# Resolves after the first frame of the view, with the time since navigation started.
LOAD_SCRIPT = """() => new Promise(function poll(resolve) {
  const isRendered = document.querySelector("h1");
  requestAnimationFrame(() => setTimeout(() => (isRendered ? resolve(performance.now()) : poll(resolve))));
})"""
# This listener precedes the page's, so a timer that it starts precedes that of the deferred panels.
INIT_SCRIPT = 'addEventListener("hashchange", () => window.notifyChange())'
# Returns the times from a change of address until the first screen is drawn, and until the panels below it are.
QUERY_SCRIPT = """async (state) => {
  const start = performance.now();
  const waitForFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  await new Promise((resolve) => {
    window.notifyChange = () => resolve(waitForFrame());
    location.hash = new URLSearchParams(state);
  });
  const firstTime = performance.now() - start;
  if (document.querySelector("[aria-busy]")) await waitForFrame();
  return [firstTime, performance.now() - start];
}"""


def benchmark_explorer(bench: Bench) -> None:
    """Measure the size, time and accuracy of an explorer of the UN speeches by decade."""
    training = bench.time_command(f"corpus2vectors {SPEECH_ARGUMENTS} run", "run")
    baseline = training + bench.time_command(f"ngram2vec change {GROUPING} {SPEECH_ARGUMENTS}")
    ours = bench.time_command(f"ngram2vec explore {GROUPING} --output explorer.html run {SPEECH_ARGUMENTS}")
    report_speed("explore, UN speeches by decade", ours, "corpus2vectors and change", baseline, 1 / 2)
    path = bench.work_directory / "explorer.html"
    CHECKS.add_row("file size; target 20 MB", f"{path.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        report_page(page, path.as_uri(), ngram2vec.load_model(bench.work_directory / "run"), bench.repeats)
    bench.remove_files("run explorer.html")


def report_page(page: Page, address: str, model: ngram2vec.Model, repeats: int) -> None:
    page.add_init_script(INIT_SCRIPT)
    load_times = []
    for _ in range(repeats):
        page.goto(address, wait_until="commit")
        load_times.append(page.evaluate(LOAD_SCRIPT) / 1000)
    CHECKS.add_row("time until usable; target 2 s", f"{statistics.median(load_times):.2f} s")

    # The page's words are the most frequent ones. Which of those that tie at the limit it has is not specified.
    counts = model.vocab.counts
    is_included = counts > (np.sort(counts)[-WORD_COUNT] if len(counts) > WORD_COUNT else 0)
    words = [word for word in model.vocab.take(is_included) if word in model.vectors]
    page_vectors = ngram2vec.Vectors.of(words, model.vectors[words])
    triples = np.random.default_rng(0).choice(words, (QUERY_COUNT, 3)).tolist()
    states = {
        "word": [{"q": a} for a, _, _ in triples],
        "sum": [{"q": f"{a} - {b} + {c}"} for a, b, c in triples],
        "axis": [{"view": "axis", "positive": a, "negative": b} for a, b, _ in triples],
    }
    neighbours = {}
    for name, queries in states.items():
        times, neighbours[name] = [], []
        for state in queries:
            times.append(page.evaluate(QUERY_SCRIPT, state))
            neighbours[name].append(set(page.locator("#neighbours td a").all_text_contents()))
        for part, part_times in zip(("first screen; target 50 ms", "whole page"), np.transpose(times), strict=True):
            median, percentile = np.percentile(part_times, [50, 95])
            CHECKS.add_row(f"{name} query, {part}", f"median {median:.0f} ms, 95th percentile {percentile:.0f} ms")

    word_queries, sum_queries = [([a], []) for a, _, _ in triples], [([a, c], [b]) for a, b, c in triples]
    for title, name, results in (
        (
            "a word's ten neighbours that `distance` lists; target 98%",
            "word",
            model.vectors.find_most_similar(word_queries, 10),
        ),
        ("the same for sums", "sum", model.vectors.find_most_similar(sum_queries, 10)),
        ("the same for sums, among the page's words", "sum", page_vectors.find_most_similar(sum_queries, 10)),
    ):
        shared = [len(actual & dict(result).keys()) for actual, result in zip(neighbours[name], results, strict=True)]
        CHECKS.add_row(title, f"{statistics.mean(shared) / 10:.1%}")
