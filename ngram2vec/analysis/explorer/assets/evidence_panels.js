// A word's collocates and passages.

import { countWords, getEntries, getLabel, tables } from "./data.js";
import { createColumns, createElement, createNote, createPanel, createWordLink } from "./dom.js";
import { createCsvButton } from "./download.js";
import { formatCount, formatScore } from "./format.js";
import { findWord } from "./lookup.js";
import { createTable, defineBarColumn, defineNumberColumn, defineWordColumn } from "./table.js";

const MAX_LOG_DICE = 14;
const SEGMENTER = new Intl.Segmenter(undefined, { granularity: "word" });
const UNSPACED_PAIR =
  /^[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\uff00-\uff65]{2}$/u;

export function createEvidencePanels(id) {
  return createColumns(createCollocatePanel(id), tables.passages && createPassagePanel(id));
}

function createCollocatePanel(id) {
  const { window: radius, min_count: minCount } = tables.collocates;
  const rows = getEntries(tables.collocates, id);
  const columns = [
    defineWordColumn((row) => row.id),
    defineBarColumn(
      "Strength",
      (row) => row.log_dice,
      (value) => formatScore(value, 1),
      MAX_LOG_DICE,
    ),
    defineNumberColumn("Times together", (row) => row.count, formatCount),
  ];
  return createPanel(
    "collocates",
    "Words that occur with it",
    `Its collocates: the words most strongly tied to it, within ${radius} words on either side.`,
    rows.length
      ? createTable("collocates", `Collocates of ${getLabel(id)}`, columns, rows)
      : createNote(`No word occurs near it ${minCount} times.`),
  );
}

/** Returns `text` as strings and, for the words of this file, links. */
function linkWords(text) {
  const linkWord = (word) => (findWord(word) < countWords() ? createWordLink(findWord(word), word) : word);
  return text.split(/( )/).map((token) => {
    const [, before, word, after] = token.match(/^(\p{P}*)(.*?)(\p{P}*)$/su);
    if (findWord(word) !== undefined) return [before, linkWord(word), after];
    return findWord(token) === undefined
      ? Array.from(SEGMENTER.segment(token), ({ segment }) => linkWord(segment))
      : linkWord(token);
  });
}

/** Returns the space between two parts of a passage, which scripts such as Chinese do not have. */
function getSeparator(before, after) {
  return UNSPACED_PAIR.test(before.slice(-1) + after.slice(0, 1)) ? "" : " ";
}

function createPassagePanel(id) {
  const { id: ids, left, match, right, field_names: names, field_values: values } = tables.passages;
  const indices = [];
  for (let index = ids.indexOf(id); index >= 0; index = ids.indexOf(id, index + 1)) indices.push(index);
  const figures = indices.map((index) => {
    const quotation = createElement(
      "blockquote",
      { dir: /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}]/u.test(match[index]) ? "rtl" : "auto" },
      linkWords(left[index] + getSeparator(left[index], match[index])),
      createElement("mark", {}, match[index]),
      linkWords(getSeparator(match[index], right[index]) + right[index]),
    );
    for (const link of quotation.querySelectorAll("a")) link.removeAttribute("dir"); // The passage sets the direction.
    const fields = names.map(
      (name, field) =>
        values[field][index] &&
        createElement("span", { dir: "auto" }, name, ": ", createElement("bdi", {}, values[field][index])),
    );
    return createElement("figure", {}, quotation, createElement("figcaption", {}, fields));
  });
  const listRows = () => [
    [...names, "Before", "Match", "After"],
    ...indices.map((index) => [...values, left, match, right].map((column) => column[index])),
  ];
  return createPanel(
    "passages",
    "In the texts",
    "Evenly spaced examples. They need not be typical.",
    figures,
    createElement("div", { class: "actions" }, createCsvButton(`Passages with ${getLabel(id)}`, listRows)),
  );
}
