// The view of an axis between two lists of words, as `ngram2vec axis` defines it.

import { createChart } from "./chart.js";
import { countWords, getLabel } from "./data.js";
import { createColumns, createElement, createHeading, createPanel, formatWordAddress } from "./dom.js";
import { formatScore } from "./format.js";
import { findWord } from "./lookup.js";
import { formatAddress, openAddress } from "./state.js";
import { BLUE, ORANGE, truncateText } from "./svg_text.js";
import { createTable, defineNumberColumn, defineWordColumn } from "./table.js";
import { computeCosines, findTopIds } from "./vectors.js";

const END_WORD_COUNT = 12;
const AXIS_FIELDS = [
  ["negative", "Words at one end", "such as: war, conflict"],
  ["positive", "Words at the other end", "such as: peace, harmony"],
  ["words", "Words to compare (optional)", "such as: trade, oil, borders"],
];

/** Returns the distinct ids of a list, and its words that the file lacks. Commas or spaces separate its words. */
function parseWordList(text = "") {
  const words = text
    .split(/[,，、،;；]/)
    .map((entry) => entry.trim())
    .flatMap((entry) => (findWord(entry) === undefined ? entry.split(/\s+/) : entry))
    .filter(Boolean);
  const isKnown = (word) => findWord(word) < countWords();
  return { ids: [...new Set(words.filter(isKnown).map(findWord))], missing: words.filter((word) => !isKnown(word)) };
}

function createAxisForm(state) {
  function submitForm(event) {
    event.preventDefault();
    openAddress(formatAddress({ view: "axis", ...Object.fromEntries(new FormData(event.target)) }));
  }

  const fields = AXIS_FIELDS.map(([name, label, placeholder]) => {
    const attributes = {
      id: `axis-${name}`,
      name,
      placeholder,
      value: state[name],
      required: name === "words" ? undefined : "",
    };
    return createElement(
      "label",
      {},
      label,
      createElement("input", { ...attributes, dir: "auto", autocapitalize: "none" }),
    );
  });
  const button = createElement("button", { id: "axis-submit", class: "primary" }, "Show the axis");
  return createElement("form", { class: "panel axis-form", submit: submitForm }, fields, button);
}

function createAlert(...children) {
  return createElement("p", { class: "alert", role: "alert" }, children);
}

function createAxisPanels(negativeIds, positiveIds, requestedIds) {
  const listTerms = (ids, sign) => ids.map((id) => ({ id, weight: sign / ids.length }));
  const scores = computeCosines([...listTerms(positiveIds, 1), ...listTerms(negativeIds, -1)]);
  if (!scores) return createAlert("The two ends are the same, so they define no axis.");
  const findEnd = (sign) => findTopIds(scores, END_WORD_COUNT, [...negativeIds, ...positiveIds], sign);
  const ids = requestedIds.length ? requestedIds : [...new Set([...findEnd(1), ...findEnd(-1)])];
  ids.sort((first, second) => scores[second] - scores[first]);
  const points = ids.map((id) => ({
    label: getLabel(id),
    value: scores[id],
    href: formatWordAddress(id),
    colour: scores[id] < 0 ? ORANGE : BLUE,
  }));
  // Isolating each name keeps right-to-left words on their own side of the arrows.
  const [negative, positive] = [negativeIds, positiveIds].map(
    (end) => `\u2068${truncateText(end.map(getLabel).join(", "), 20)}\u2069`,
  );
  const name = `Axis from ${negative} to ${positive}`;
  const columns = [defineWordColumn((id) => id), defineNumberColumn("Score", (id) => scores[id], formatScore)];
  return createColumns(
    createPanel(
      "axis-chart",
      requestedIds.length ? "Your words on the axis" : "The words furthest toward each end",
      `Orange words lean toward “${negative}”, and blue words toward “${positive}”.`,
      createChart(name, [`← ${negative}`, `${positive} →`], points, false),
    ),
    createPanel(
      "axis-table",
      "Scores",
      "A score runs from −1 to 1, and 0 leans neither way. It depends on the lists, so try other words for each end too.",
      createTable("axis", name, columns, ids),
    ),
  );
}

export function renderAxisView(state) {
  const [negative, positive, requested] = AXIS_FIELDS.map(([name]) => parseWordList(state[name]));
  const missing = [negative, positive, requested].flatMap((list) => list.missing);
  const isComplete = negative.ids.length && positive.ids.length;
  return [
    createHeading("Axis", "Name two opposite ideas, with a few words for each, and see which way other words lean."),
    createAxisForm(state),
    missing.length &&
      createAlert(
        "Not in this file, and left out: ",
        createElement("bdi", {}, missing.join(", ")),
        !isComplete && ". Each end needs a known word.",
      ),
    isComplete && createAxisPanels(negative.ids, positive.ids, requested.ids),
  ];
}
