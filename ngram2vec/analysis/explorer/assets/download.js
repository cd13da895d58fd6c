// Downloads of tables as CSV, and of charts as SVG.

import { createButton, createElement, createSvgElement } from "./dom.js";
import { FONT_FAMILY, TEXT_COLOUR } from "./svg_text.js";

const FORMULA_START = /^[\s\p{Cc}]*[-+=@－＋＝＠]|^[\t\r\n]/u;
const NON_XML_CHARACTER = /[\p{Cc}\p{Cs}\ufffe\uffff]/gu;
const TITLE_HEIGHT = 32;

function saveFile(name, suffix, type, content) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  const stem = [...name.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim()].slice(0, 60).join("");
  createElement("a", { href, download: `${stem}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Quotes text. Text that a spreadsheet would evaluate as a formula gets a leading apostrophe. */
function formatCsvCell(value) {
  if (typeof value === "string") return `"${FORMULA_START.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
  if (!Number.isFinite(value)) return value === Infinity ? "inf" : "";
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
}

/** `listRows` returns the header and the rows. The byte-order mark makes spreadsheets read the file as UTF-8. */
export function createCsvButton(name, listRows) {
  const formatCsv = () =>
    listRows()
      .map((row) => `${row.map(formatCsvCell).join(",")}\r\n`)
      .join("");
  return createButton(
    "Download CSV",
    () => saveFile(name, "csv", "text/csv", `\ufeff${formatCsv()}`),
    `Download CSV: ${name}`,
  );
}

/** `buildChart` returns a detached SVG element with a width and a height. The file adds `name` as its title. */
export function createSvgButton(name, buildChart) {
  function saveSvg() {
    const chart = buildChart();
    for (const link of chart.querySelectorAll("a")) link.replaceWith(...link.childNodes);
    chart.setAttribute("y", TITLE_HEIGHT);
    const [width, height] = [chart.width.baseVal.value, chart.height.baseVal.value + TITLE_HEIGHT];
    const root = createSvgElement(
      "svg",
      { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT_FAMILY },
      createSvgElement("rect", { width, height, fill: "white" }),
      createSvgElement("text", { x: 8, y: 21, "font-size": 14, "font-weight": "bold", fill: TEXT_COLOUR }, name),
      chart,
    );
    saveFile(
      name,
      "svg",
      "image/svg+xml",
      new XMLSerializer().serializeToString(root).replace(NON_XML_CHARACTER, "\ufffd"),
    );
  }
  return createButton("Download SVG", saveSvg, `Download SVG: ${name}`);
}
