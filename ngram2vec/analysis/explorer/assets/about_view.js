// The view that describes the model and the texts, and defines each number.

import { countWords, listIndices, tables } from "./data.js";
import { createColumns, createElement, createHeading, createPanel } from "./dom.js";
import { capitalizeText, formatCount, formatGroup, getGroupNoun } from "./format.js";
import { createTable, defineNumberColumn } from "./table.js";

const METHOD_DESCRIPTIONS = {
  refined: "Counts of which words occur near each other, compressed by a weighted fit",
  svd: "Counts of which words occur near each other, compressed by a singular value decomposition",
  sgns: "Skip-gram with negative sampling (word2vec)",
  glove: "GloVe",
};

function createDefinitions(entries) {
  const items = entries
    .filter(([, text]) => text)
    .map(([term, text]) => [createElement("dt", {}, term), createElement("dd", {}, text)]);
  return createElement("dl", {}, items);
}

function listModelFacts() {
  const { model, corpus, groups, passages, space, words } = tables;
  const { where = [], ...settings } = model.settings;
  const method = model.steps.map((step) => METHOD_DESCRIPTIONS[step]).findLast(Boolean);
  const texts =
    corpus && [corpus.name, `${formatCount(words.token_count)} words`, ...corpus.where].filter(Boolean).join("; ");
  return [
    ["Method", method ?? "Not recorded with these vectors"],
    ["Context", Number.isInteger(settings.win) && `${settings.win} words on either side`],
    ["Preparation", model.steps.includes("clean") && "The texts were lower-cased, and punctuation was removed"],
    ["Selection of training texts", [where].flat().join("; ")], // Merged counts may record the string "mixed".
    ["Vocabulary", `${formatCount(model.word_count)} words, each described by ${space.dim} numbers`],
    ["In this file", model.word_count > countWords() && `The ${formatCount(countWords())} most frequent words`],
    [
      "Resampling",
      model.replicate_count
        ? `The model was rebuilt from ${model.replicate_count} resamples of its texts`
        : "None, so similarities have no intervals",
    ],
    ["Texts for counts", texts],
    ["Excerpts", passages && `This file holds ${formatCount(passages.id.length)} excerpts of those texts`],
    ["Compared by", groups && `${groups.field}${groups.step ? `, in steps of ${groups.step}` : ""}`],
    ["Software", `ngram2vec ${model.version}`],
    [
      "Settings",
      Object.entries(settings)
        .map(([name, value]) => `${name} ${value}`)
        .join(", "),
    ],
  ];
}

function listDefinitions() {
  const { corpus, groups, neighbours } = tables;
  const noun = groups && getGroupNoun();
  return [
    [
      "Similarity",
      "The cosine of two words’ vectors: 1 for identical use, and about 0 for unrelated words. Opposites are often similar, since they fit the same sentences.",
    ],
    [
      "Sums",
      "Type words with + and − between them, such as king - man + woman, to find the words closest to the result.",
    ],
    [
      "Map",
      "Nearby words are similar. Long distances, directions and the sizes of clusters mean little, and a word with two senses has only one position.",
    ],
    [
      "95% interval",
      (groups || neighbours.low) &&
        "The range of values that the texts support. A wide interval means little evidence.",
    ],
    [
      "Stability",
      neighbours.low && "The percentage of resampled models in which a word is also among the ten most similar.",
    ],
    [
      "Strength",
      corpus &&
        "The logDice score of two words that occur together. It is at most 14, and one point more means twice as strong a tie.",
    ],
    [
      "Change score",
      groups &&
        `How far apart a word’s average contexts are in different ${noun}s, beyond chance. 0 means no difference, and chance can make it slightly negative. Compare it with the scores of other words.`,
    ],
    [
      "Clearest step",
      groups?.is_ordered &&
        groups.names.length > 2 &&
        `The ${noun} with the best-supported change from the one before it.`,
    ],
    ["Times as frequent", groups && `A word’s frequency in one ${noun}, divided by its frequency in the others.`],
    [
      "q",
      groups &&
        "The false discovery rate: among the results with a q this low, about this fraction is due to chance. The rankings list the words with a q up to 0.05.",
    ],
    [
      "Axis score",
      "The cosine of a word with the direction from one list’s average to the other’s. It describes the texts, not the world.",
    ],
  ];
}

function createGroupSizePanel() {
  const { names, unit_counts: unitCounts, token_counts: tokenCounts } = tables.groups;
  const heading = capitalizeText(getGroupNoun());
  const columns = [
    { heading, isText: true, getSortKey: (group) => group, getValue: formatGroup },
    defineNumberColumn("Words", (group) => tokenCounts[group], formatCount),
    defineNumberColumn("Units", (group) => unitCounts[group], formatCount),
  ];
  const explanation =
    "A unit is a document, or a set of related documents. The tests and intervals treat units as independent.";
  return createPanel(
    "group-sizes",
    `${heading}s`,
    explanation,
    createTable("groups", `${heading}s`, columns, listIndices(names.length)),
  );
}

export function renderAboutView() {
  const principle =
    "The model describes each word by the words around it, so words with similar contexts get similar descriptions.";
  return [
    createHeading(
      "About this page",
      "Everything is in this one file, which sends nothing anywhere. To share a view, send the file and the part of its address from the # on.",
    ),
    createColumns(
      createPanel("model", "How the model was made", principle, createDefinitions(listModelFacts())),
      createPanel(
        "definitions",
        "How to read the numbers",
        "They describe these texts, and may not hold for others.",
        createDefinitions(listDefinitions()),
      ),
    ),
    tables.groups && createGroupSizePanel(),
  ];
}
