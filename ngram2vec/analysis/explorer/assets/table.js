// Sortable tables. A column has a `heading`, `getValue(row)` for sorting and CSV, and optionally `render(row)`.
// `isText` aligns it left, `isSecondary` hides it on a narrow screen, and `csvColumns` replaces it in a download.

import { getLabel } from "./data.js";
import { createButton, createElement, createWordLink } from "./dom.js";
import { createCsvButton } from "./download.js";
import { formatCount, formatRange } from "./format.js";
import { amendState, readState } from "./state.js";

const PAGE_ROW_COUNT = 50;
const COLLATOR = new Intl.Collator(undefined, { numeric: true });

export function defineWordColumn(getId) {
  return {
    heading: "Word",
    isText: true,
    getValue: (row) => getLabel(getId(row)),
    render: (row) => createWordLink(getId(row)),
  };
}

export function defineNumberColumn(heading, getValue, formatValue, isSecondary = false) {
  return { heading, getValue, render: (row) => formatValue(getValue(row)), isSecondary };
}

/** Defines a column that also shows each value as a bar, which is full at `maxValue`. */
export function defineBarColumn(heading, getValue, formatValue, maxValue) {
  function createBar(row) {
    const bar = createElement("span", { class: "value-bar" });
    bar.style.backgroundSize = `${(100 * Math.max(getValue(row), 0)) / maxValue}%`;
    return bar;
  }

  return {
    heading,
    getValue,
    render: (row) => [createBar(row), createElement("span", { class: "bar-label" }, formatValue(getValue(row)))],
  };
}

export function defineIntervalColumn(getLow, getHigh, formatBound) {
  return {
    heading: "95% interval",
    getValue: getLow,
    render: (row) => formatRange(getLow(row), getHigh(row), formatBound),
    csvColumns: [
      { heading: "95% low", getValue: getLow },
      { heading: "95% high", getValue: getHigh },
    ],
  };
}

/** Returns `rows` in the `order` "COLUMN-ascending" or "COLUMN-descending". Missing values come last. */
function sortRows(rows, columns, order) {
  const [index, direction] = order.split("-");
  if (!/^\d+$/.test(index) || !columns[index]) return rows;
  const sign = direction === "ascending" ? 1 : -1;
  const compareValues = (first, second) =>
    typeof first === "string"
      ? sign * COLLATOR.compare(first, second)
      : Number.isNaN(first) - Number.isNaN(second) || sign * (first - second) || 0;
  const getKey = columns[index].getSortKey ?? columns[index].getValue;
  const keyedRows = rows.map((row) => [getKey(row), row]);
  return keyedRows.sort((first, second) => compareValues(first[0], second[0])).map(([, row]) => row);
}

function getCellClass(column) {
  return `${column.isText ? "text" : "number"}${column.isSecondary ? " secondary" : ""}`;
}

function createTableCsvButton(name, columns, listRows) {
  const csvColumns = columns.flatMap((column) => column.csvColumns ?? column);
  return createCsvButton(name, () => [
    csvColumns.map((column) => column.heading),
    ...listRows().map((row) => csvColumns.map((column) => column.getValue(row))),
  ]);
}

/** `id` names the table's sort order in the address, and `name` is the name of its download. */
export function createTable(id, name, columns, rows) {
  const stateKey = `sort-${id}`;
  const body = createElement("tbody");
  const moreButton = createButton("", appendRows);
  let order = readState()[stateKey] ?? "";
  let sortedRows;

  function createRow(row) {
    const cells = columns.map((column) =>
      createElement("td", { class: getCellClass(column) }, (column.render ?? column.getValue)(row)),
    );
    return createElement("tr", {}, cells);
  }

  function appendRows() {
    body.append(...sortedRows.slice(body.rows.length, body.rows.length + PAGE_ROW_COUNT).map(createRow));
    moreButton.hidden = body.rows.length === rows.length;
    moreButton.textContent = `Show more (${formatCount(body.rows.length)} of ${formatCount(rows.length)})`;
  }

  function renderRows() {
    for (const [index, header] of headers.entries()) {
      header.ariaSort = order.startsWith(`${index}-`) ? order.split("-")[1] : null;
    }
    sortedRows = sortRows(rows, columns, order);
    body.replaceChildren();
    appendRows();
  }

  function toggleOrder(index) {
    const directions = columns[index].isText ? ["ascending", "descending"] : ["descending", "ascending"];
    order = `${index}-${directions[Number(order === `${index}-${directions[0]}`)]}`;
    amendState({ [stateKey]: order });
    renderRows();
  }

  const headers = columns.map((column, index) =>
    createElement(
      "th",
      { scope: "col", class: getCellClass(column) },
      createButton(column.heading, () => toggleOrder(index)),
    ),
  );
  renderRows();
  const table = createElement(
    "table",
    { "aria-label": name },
    createElement("thead", {}, createElement("tr", {}, headers)),
    body,
  );
  return [
    createElement("div", { class: "scroller" }, table),
    createElement(
      "div",
      { class: "actions" },
      moreButton,
      createTableCsvButton(name, columns, () => sortedRows),
    ),
  ];
}
