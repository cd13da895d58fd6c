// The views that rank words: by their change between groups, and as keywords of one group.

import { getRow, listIndices, tables } from "./data.js";
import { createElement, createHeading, createNote, createPanel } from "./dom.js";
import { capitalizeText, formatCount, formatGroup, formatNumber, formatQValue, getGroupNoun } from "./format.js";
import { formatChange } from "./group_panels.js";
import { formatAddress } from "./state.js";
import { createTable, defineBarColumn, defineIntervalColumn, defineNumberColumn, defineWordColumn } from "./table.js";

/** Returns the group with the largest lower bound of its change, or NaN if no bound is above 0. */
function findLargestContrast(row) {
  const lows = getRow(tables.change.group_low, row, tables.change.id.length);
  const largest = Math.max(0, ...lows.filter((low) => low > 0));
  return largest ? lows.indexOf(largest) : Number.NaN;
}

export function renderChangeView() {
  const { id, change, low, high, q, is_significant: isSignificant } = tables.change;
  const noun = getGroupNoun();
  const rows = listIndices(id.length);
  const formatContrast = (row) => (Number.isNaN(findLargestContrast(row)) ? "" : formatGroup(findLargestContrast(row)));
  const columns = [
    defineWordColumn((row) => id[row]),
    defineBarColumn(
      "Change score",
      (row) => change[row],
      formatChange,
      change.reduce((max, value) => Math.max(max, value), 0.1),
    ),
    defineIntervalColumn(
      (row) => low[row],
      (row) => high[row],
      formatChange,
    ),
    tables.groups.names.length > 2 && {
      heading: tables.groups.is_ordered ? "Clearest step" : "Most distinct",
      isSecondary: true,
      getSortKey: findLargestContrast,
      getValue: formatContrast,
    },
    defineNumberColumn("Occurrences", (row) => tables.words.count[id[row]] ?? Number.NaN, formatCount, true),
    defineNumberColumn("q", (row) => q[row], formatQValue, true),
  ].filter(Boolean);
  const significantRows = rows.filter((row) => isSignificant[row]);
  const summary = `The contexts of ${formatCount(significantRows.length)} of ${formatCount(rows.length)} tested words differ between ${noun}s more than chance would explain.`;
  return [
    createHeading(noun === "period" ? "Most changed words" : "Words whose use differs most", summary),
    significantRows.length &&
      createPanel(
        "changes",
        "Ranked by the lower end of the interval",
        "A high score may mean a new sense, but also a new topic or name. Choose a word to see its contexts, or a heading to sort.",
        createTable("changes", "Most changed words", columns, significantRows),
      ),
  ];
}

export function renderKeywordView(state) {
  const { id, group: groups, count, per_million: rates, log_ratio: logRatios, low, high, q } = tables.keywords;
  const noun = getGroupNoun();
  const group = Math.max(tables.groups.names.indexOf(state.group), 0);
  const rows = listIndices(id.length).filter((row) => groups[row] === group);
  const formatRatio = (ratio) => `${formatNumber(ratio)}×`;
  const columns = [
    defineWordColumn((row) => id[row]),
    {
      heading: "Times as frequent",
      getValue: (row) => (tables.keywords.is_exclusive[row] ? Infinity : 2 ** logRatios[row]),
      render: (row) => (tables.keywords.is_exclusive[row] ? "only here" : formatRatio(2 ** logRatios[row])),
    },
    defineIntervalColumn(
      (row) => 2 ** low[row],
      (row) => 2 ** high[row],
      formatRatio,
    ),
    defineNumberColumn("Occurrences", (row) => count[row], formatCount, true),
    defineNumberColumn("Per million words", (row) => rates[row], formatNumber, true),
    defineNumberColumn("q", (row) => q[row], formatQValue, true),
  ];
  const links = tables.groups.names.map((name, index) => {
    const attributes = {
      href: formatAddress({ view: "keywords", group: name }),
      "aria-current": index === group,
      dir: "auto",
    };
    return createElement("a", attributes, formatGroup(index));
  });
  return [
    createHeading("Keywords", `The words that one ${noun} uses more often than the other ${noun}s together.`),
    createElement("nav", { class: "groups", "aria-label": `${capitalizeText(noun)}s` }, links),
    createPanel(
      "keywords",
      createElement("bdi", {}, formatGroup(group)),
      "The strongest keywords, ranked by the lower end of the interval. Choose a heading to sort.",
      rows.length
        ? createTable("keywords", `Keywords of ${formatGroup(group)}`, columns, rows)
        : createNote(`No word is clearly more frequent in this ${noun}.`),
    ),
  ];
}
