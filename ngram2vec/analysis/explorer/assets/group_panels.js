// A word's frequency, change and neighbours in each group.

import { createChart } from "./chart.js";
import { getEntries, getLabel, getRow, listIndices, tables } from "./data.js";
import { createColumns, createElement, createNote, createPanel, createWordList } from "./dom.js";
import {
  capitalizeText,
  formatCount,
  formatGroup,
  formatNumber,
  formatQValue,
  formatRange,
  formatScore,
  getGroupNoun,
} from "./format.js";
import { createTable, defineIntervalColumn, defineNumberColumn } from "./table.js";

export function formatChange(value) {
  return formatScore(value, 3);
}

function defineGroupColumn() {
  return {
    heading: capitalizeText(getGroupNoun()),
    isText: true,
    getSortKey: (row) => row.group,
    getValue: (row) => formatGroup(row.group),
    render: (row) => createElement("bdi", { class: "group" }, formatGroup(row.group)),
  };
}

/** Returns a chart of `points`, followed by their collapsed table. */
function createGroupChart(id, name, valueName, points, formatValue, extraColumns = []) {
  const columns = [
    defineGroupColumn(),
    ...extraColumns,
    defineNumberColumn(valueName, (row) => row.value, formatValue),
    defineIntervalColumn(
      (row) => row.low,
      (row) => row.high,
      formatValue,
    ),
  ];
  const labelledPoints = points.map((point) => ({ ...point, label: formatGroup(point.group) }));
  const details = createElement("details", {}, createElement("summary", {}, "Show the numbers"));
  details.addEventListener("click", () => details.append(...createTable(id, name, columns, points)), { once: true });
  return [createChart(name, [valueName], labelledPoints, tables.groups.is_ordered), details];
}

export function createGroupPanels(id) {
  const row = tables.change.id.indexOf(id);
  return [createColumns(createFrequencyPanel(id), createChangePanel(id, row)), row >= 0 && createProfilePanel(id, row)];
}

function createFrequencyPanel(id) {
  const points = getEntries(tables.frequencies, id).map((entry, group) => ({
    group,
    count: entry.count,
    value: entry.per_million,
    low: entry.per_million_low,
    high: entry.per_million_high,
  }));
  const countColumn = defineNumberColumn("Occurrences", (row) => row.count, formatCount);
  const name = `Frequency of ${getLabel(id)} by ${getGroupNoun()}`;
  return createPanel(
    "frequency",
    `Frequency by ${getGroupNoun()}`,
    "How often the word is used. Each pale bar is a 95% interval: the range of values that the texts support.",
    createGroupChart("frequency", name, "Per million words", points, formatNumber, [countColumn]),
  );
}

/** `row` is the index of word `id` in the table of changes, or -1. */
function createChangePanel(id, row) {
  const { change, groups } = tables;
  const noun = getGroupNoun();
  const title = noun === "period" ? "Change in use" : "Difference in use";
  if (row < 0) {
    const rule = `A test needs ${groups.min_count} occurrences in each of two ${noun}s. Numbers and single letters may be left out too.`;
    return createPanel("change", title, `This word was not tested. ${rule}`);
  }
  const [values, lows, highs] = [change.group_change, change.group_low, change.group_high].map((matrix) =>
    getRow(matrix, row, change.id.length),
  );
  const points = Array.from(values, (value, group) => ({ group, value, low: lows[group], high: highs[group] }));
  const verdict = change.is_significant[row]
    ? `Its contexts differ between ${noun}s more than chance would explain. It ranks ${formatCount(row + 1)} of ${formatCount(change.id.length)} tested words in this file.`
    : `There is no clear evidence that its contexts differ between ${noun}s.`;
  const interval = formatRange(change.low[row], change.high[row], formatChange);
  const summary = createElement(
    "p",
    {},
    "Overall score ",
    createElement("strong", {}, formatChange(change.change[row])),
    ` (95% interval ${interval}; q ${formatQValue(change.q[row])}). ${verdict}`,
  );
  const comparison = groups.is_ordered ? `the previous ${noun} that has enough occurrences` : `all other ${noun}s`;
  const hasContrasts = values.some((value) => !Number.isNaN(value));
  return createPanel(
    "change",
    title,
    [
      "How much the words around it differ; 0 means not at all.",
      hasContrasts && ` Each point compares a ${noun} with ${comparison}.`,
    ],
    hasContrasts &&
      createGroupChart("change", `${title} of ${getLabel(id)} by ${noun}`, "Change score", points, formatChange),
    summary,
  );
}

function createProfilePanel(id, row) {
  const groupCount = tables.groups.names.length;
  const defineListColumn = (heading, matrix) => {
    const getIds = ({ group }) =>
      [...getRow(matrix, row * groupCount + group, tables.change.id.length * groupCount)].filter((other) => other >= 0);
    return {
      heading,
      isText: true,
      getValue: (entry) => getIds(entry).map(getLabel).join(", "),
      render: (entry) => (getIds(entry).length ? createWordList(getIds(entry)) : "–"),
    };
  };
  const frequencies = getEntries(tables.frequencies, id);
  const columns = [
    defineGroupColumn(),
    defineListColumn("Closest words", tables.change.neighbours),
    defineListColumn("Distinctive contexts", tables.change.contexts),
    defineNumberColumn("Occurrences", ({ group }) => frequencies[group].count, formatCount, true),
  ];
  const noun = getGroupNoun();
  return createPanel(
    "profiles",
    `Neighbours in each ${noun}`,
    `The words closest to its contexts in each ${noun}, and the nearby words that set that ${noun} apart.`,
    createTable(
      "profiles",
      `Neighbours of ${getLabel(id)} by ${noun}`,
      columns,
      listIndices(groupCount).map((group) => ({ group })),
    ),
    frequencies.some(({ count }) => count > 0 && count < tables.groups.min_count) &&
      createNote(`Lists that rest on fewer than ${tables.groups.min_count} occurrences are less reliable.`),
  );
}
