// The first view: suggested queries, and the map of all words.

import { countWords, listIndices, tables } from "./data.js";
import { createElement, createHeading, createPanel, createWordList } from "./dom.js";
import { formatCount } from "./format.js";
import { createMap } from "./map.js";

const SUGGESTION_COUNT = 6;

/** Returns the most changed words, or else frequent words after the function words. */
function suggestWords() {
  const start = Math.floor(countWords() / 100);
  const ids = tables.change?.id ?? listIndices(SUGGESTION_COUNT).map((index) => start + index);
  return ids.filter((id) => id < countWords()).slice(0, SUGGESTION_COUNT);
}

export function renderMapView() {
  const total = tables.model.word_count;
  const scope =
    total > countWords()
      ? `the ${formatCount(countWords())} most frequent of ${formatCount(total)}`
      : formatCount(total);
  return [
    createHeading(
      "Map of words",
      `Choose a word on the map, or search for a word or a sum such as king - man + woman. This file has ${scope} words.`,
    ),
    createElement("div", { class: "suggestions" }, "Try:", createWordList(suggestWords())),
    createPanel(
      "overview",
      "All words",
      "Each dot is a word, and words that are used in similar ways lie close together. Drag to move, and zoom in for more labels.",
      createMap("Map of words"),
    ),
  ];
}
