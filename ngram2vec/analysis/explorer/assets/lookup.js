// Resolves typed text to word ids, by the rules of `ngram2vec distance`, and completes it.

import { countWords, tables } from "./data.js";

const SIGNS = new Map([
  ["+", 1],
  ["-", -1],
  ["−", -1],
  ["–", -1],
]);
const idsByLabel = new Map();
const idsByKey = new Map();
const lookupKeys = [];

/** Returns `text` without the differences that a query may have from its label: case, and the phrase separator. */
function computeLookupKey(text) {
  return text
    .toLowerCase()
    .normalize("NFKC")
    .replace(/@\$|_|\s+/g, " ")
    .replaceAll("’", "'")
    .replaceAll("i\u0307", "i");
}

export function indexLabels() {
  for (const [id, label] of tables.words.labels.entries()) {
    const key = computeLookupKey(label);
    idsByLabel.set(label, id);
    if (!idsByKey.has(key)) idsByKey.set(key, id);
    if (id < countWords()) lookupKeys.push(key);
  }
}

/** Returns the id of the label that `text` denotes, or undefined. */
export function findWord(text) {
  return idsByLabel.get(text) ?? idsByLabel.get(text.toLowerCase()) ?? idsByKey.get(computeLookupKey(text));
}

/** Returns a `{ text, id, sign }` for each term of a sum. A phrase that is not a label is the sum of its words. */
export function parseQuery(query) {
  if (idsByLabel.has(query)) return [{ text: query, id: idsByLabel.get(query), sign: 1 }];
  const terms = [];
  let sign = 1;
  let phrase = [];
  for (const token of [...query.split(/\s+/).filter(Boolean), "+"]) {
    if (SIGNS.has(token)) {
      const texts = findWord(phrase.join(" ")) === undefined ? phrase : [phrase.join(" ")];
      terms.push(...texts.map((text) => ({ text, id: findWord(text), sign })));
      [sign, phrase] = [SIGNS.get(token), []];
    } else {
      phrase.push(token);
    }
  }
  return terms;
}

/** Returns up to `count` ids: the word that `text` denotes, and then the most frequent words that start with it. */
export function findCompletions(text, count) {
  const prefix = computeLookupKey(text);
  const ids = new Set([findWord(text)].filter((id) => id < countWords()));
  for (let id = 0; id < lookupKeys.length && ids.size < count; id++) {
    if (lookupKeys[id].startsWith(prefix)) ids.add(id);
  }
  return [...ids];
}

/** Returns up to `count` ids of words that have mostly the same character pairs as `text`, by Dice's coefficient. */
export function findCloseSpellings(text, count) {
  const key = ` ${computeLookupKey(text).slice(0, 40)} `;
  const pairs = [...new Set(Array.from({ length: key.length - 1 }, (_, index) => key.slice(index, index + 2)))];
  const matches = [];
  for (const [id, other] of lookupKeys.entries()) {
    const padded = ` ${other} `;
    let sharedCount = 0;
    for (const pair of pairs) sharedCount += padded.includes(pair);
    const score = (2 * sharedCount) / (key.length + other.length);
    if (score >= 0.5) matches.push({ id, score });
  }
  return matches
    .sort((first, second) => second.score - first.score)
    .slice(0, count)
    .map((match) => match.id);
}
