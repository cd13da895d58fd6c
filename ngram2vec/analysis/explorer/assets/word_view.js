// The view of a query: a word, or a sum of words.

import { countWords, getEntries, getLabel, tables } from "./data.js";
import {
  createColumns,
  createElement,
  createHeading,
  createNote,
  createPanel,
  createWordLink,
  createWordList,
  deferElements,
} from "./dom.js";
import { createEvidencePanels } from "./evidence_panels.js";
import { formatCount, formatNumber, formatScore } from "./format.js";
import { createGroupPanels } from "./group_panels.js";
import { findCloseSpellings, parseQuery } from "./lookup.js";
import { createMap } from "./map.js";
import { createTable, defineBarColumn, defineIntervalColumn, defineNumberColumn, defineWordColumn } from "./table.js";
import { computeCosines, findTopIds } from "./vectors.js";

const SUM_NEIGHBOUR_COUNT = 10;

export function renderWordView({ q }) {
  const terms = parseQuery(q);
  const missingTerm = terms.find((term) => !(term.id < countWords()));
  if (missingTerm || !terms.length) return renderMissingWord(missingTerm ?? { text: q });
  return terms.length === 1 && terms[0].sign > 0 ? renderWord(terms[0].id) : renderSum(terms);
}

function renderMissingWord({ text, id }) {
  const reason =
    id === undefined
      ? "This word is not in the file. It may be too rare, or be spelled differently."
      : "This word occurs in the texts, but the file has no details of it.";
  const limit =
    tables.model.word_count > countWords() &&
    ` The file is limited to the ${formatCount(countWords())} most frequent words.`;
  const hint = /\S[-+]\S/.test(text) && " In a sum, put spaces around + and −.";
  const ids = findCloseSpellings(text, 8);
  return [
    createHeading(createElement("bdi", {}, id === undefined ? text : getLabel(id)), reason, limit, hint),
    ids.length && createElement("div", { class: "suggestions" }, "Similar spellings:", createWordList(ids)),
  ];
}

function describeFrequency(id) {
  const { count, token_count: tokenCount } = tables.words;
  if (Number.isNaN(count[id])) return "The frequency of this word is not recorded.";
  if (!count[id]) return "This word is in the model, but does not occur in the texts.";
  const rate = tokenCount
    ? `in the texts, or ${formatNumber((1e6 * count[id]) / tokenCount)} per million words`
    : "in the model’s texts";
  const times = count[id] === 1 ? "once" : `${formatCount(count[id])} times`;
  return [
    "Occurs ",
    createElement("strong", {}, times),
    ` ${rate}. Frequency rank: ${formatCount(count.indexOf(count[id]) + 1)}.`,
  ];
}

function renderWord(id) {
  const hasEvidence = tables.corpus && tables.words.count[id] > 0;
  return [
    createHeading(createElement("bdi", {}, getLabel(id)), describeFrequency(id)),
    createNeighbourPanels(
      getLabel(id),
      [id],
      getEntries(tables.neighbours, id),
      "Words used in the most similar contexts. 1 would mean identical use.",
    ),
    hasEvidence && deferElements(() => [createEvidencePanels(id), ...(tables.groups ? createGroupPanels(id) : [])]),
  ];
}

function renderSum(terms) {
  const ids = terms.map((term) => term.id);
  const title = terms.map(({ id, sign }, index) => [sign < 0 ? " − " : index > 0 && " + ", createWordLink(id)]);
  const heading = createHeading(title, "A sum adds the meanings of some words, and takes away those after a minus.");
  const cosines = computeCosines(terms.map(({ id, sign }) => ({ id, weight: sign })));
  if (!cosines) return [heading, createNote("These words cancel out, so nothing is left to compare.")];
  const neighbours = findTopIds(cosines, SUM_NEIGHBOUR_COUNT, ids).map((id) => ({ id, cosine: cosines[id] }));
  const explanation = `The words of this file that are closest to the sum.${tables.neighbours.low ? " A sum has no intervals." : ""}`;
  return [heading, createNeighbourPanels(heading.firstChild.textContent.trim(), ids, neighbours, explanation)];
}

function createNeighbourPanels(name, queryIds, neighbours, explanation) {
  const columns = [
    defineWordColumn((row) => row.id),
    defineBarColumn("Similarity", (row) => row.cosine, formatScore, 1),
  ];
  const hasIntervals = neighbours[0]?.low !== undefined;
  if (hasIntervals) {
    columns.push(
      defineIntervalColumn(
        (row) => row.low,
        (row) => row.high,
        formatScore,
      ),
      defineNumberColumn(
        "Stability",
        (row) => row.fraction,
        (fraction) => `${Math.round(100 * fraction)}%`,
      ),
    );
  }
  const neighbourIds = neighbours.map((row) => row.id);
  const notes = [
    explanation,
    hasIntervals && " Stability is how often a word stays in this list when the texts are resampled.",
    neighbourIds.some((id) => id >= countWords()) && " Grey words are too rare to have details in this file.",
  ];
  return createColumns(
    createPanel(
      "neighbours",
      "Similar words",
      notes,
      createTable("neighbours", `Words similar to ${name}`, columns, neighbours),
    ),
    createPanel(
      "location",
      "On the map",
      "Your search is orange, and its similar words are blue. Drag to move.",
      createMap(`Map around ${name}`, queryIds, neighbourIds),
    ),
  );
}
