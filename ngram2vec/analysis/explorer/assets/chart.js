// Charts of estimates. A point has a `label` and a `value`, and optionally `low`, `high`, `href` and `colour`.

import { createElement, createSvgElement } from "./dom.js";
import { createSvgButton } from "./download.js";
import { formatNumber } from "./format.js";
import { BLUE, FONT_FAMILY, MUTED_COLOUR, measureText, TEXT_COLOUR, truncateText } from "./svg_text.js";

const CHART_FONT_SIZE = 12;
const DOWNLOAD_WIDTH = 640;
const SERIES_HEIGHT = 230;
const ROW_HEIGHT = 22;

/** Returns about `count` round numbers that span 0 and all values and bounds of `points`. */
function computeTicks(points, count) {
  const values = [0, ...points.flatMap((point) => [point.value, point.low, point.high]).filter(Number.isFinite)];
  const [min, max] = [Math.min(...values), Math.max(...values)];
  const minStep = (max - min || 1) / count;
  const power = 10 ** Math.floor(Math.log10(minStep));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((candidate) => candidate >= minStep);
  const first = Math.floor(min / step);
  return Array.from({ length: Math.max(Math.ceil(max / step) - first + 1, 2) }, (_, index) => (first + index) * step);
}

function createScale(ticks, start, stop) {
  return (value) => start + ((stop - start) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
}

function drawText(x, y, anchor, text, fill = MUTED_COLOUR) {
  return createSvgElement("text", { x, y, "text-anchor": anchor, fill }, text);
}

function drawGridLine(path, tick) {
  return createSvgElement("path", { d: path, stroke: tick ? "#e3e8ee" : "#98a3b1" });
}

/** `locate` maps a value to an [x, y] pair. Without an interval, a line joins the point to 0. */
function drawPoint({ label, value, low = 0, high = value, colour = BLUE }, locate) {
  if (Number.isNaN(value)) return null;
  const [cx, cy] = locate(value);
  const line = { d: `M${locate(low)}L${locate(high)}`, stroke: colour, "stroke-width": 5, opacity: 0.35 };
  return createSvgElement(
    "g",
    {},
    createSvgElement("title", {}, `${label}: ${formatNumber(value)}`),
    !Number.isNaN(low) && createSvgElement("path", line),
    createSvgElement("circle", { cx, cy, r: 3.5, fill: colour }),
  );
}

/** Draws ordered points from left to right, joined by a line. */
function drawSeries(points, [axisTitle], width, height) {
  const ticks = computeTicks(points, 5);
  const left = Math.max(...ticks.map((tick) => measureText(formatNumber(tick), CHART_FONT_SIZE))) + 14;
  const spacing = (width - left - 8) / points.length;
  const getX = (index) => left + (index + 0.5) * spacing;
  const getY = createScale(ticks, height - 28, 28);
  const labels = points.map((point) => truncateText(point.label, 14));
  const labelStride = Math.ceil(Math.max(...labels.map((label) => measureText(label, CHART_FONT_SIZE) + 6)) / spacing);
  const vertices = points.flatMap((point, index) =>
    Number.isNaN(point.value) ? [] : [getX(index), getY(point.value)],
  );
  return [
    drawText(8, 14, "start", axisTitle),
    ticks.map((tick) => [
      drawGridLine(`M${left},${getY(tick)}H${width - 8}`, tick),
      drawText(left - 6, getY(tick) + 4, "end", formatNumber(tick)),
    ]),
    labels.map((label, index) => index % labelStride === 0 && drawText(getX(index), height - 8, "middle", label)),
    createSvgElement("polyline", { points: vertices.join(" "), fill: "none", stroke: BLUE, "stroke-width": 1.5 }),
    points.map((point, index) => drawPoint(point, (value) => [getX(index), getY(value)])),
  ];
}

/** Draws a row for each point. */
function drawRows(points, axisTitles, width, height) {
  const bottom = height - 40;
  const labels = points.map((point) => truncateText(point.label, Math.floor(width / 22)));
  const left = Math.min(Math.max(...labels.map((label) => measureText(label, CHART_FONT_SIZE))) + 18, 0.6 * width);
  const ticks = computeTicks(points, Math.min((width - left) / 70, 8));
  const getX = createScale(ticks, left, width - 22);
  const rows = points.map((point, index) => {
    const y = (index + 0.5) * ROW_HEIGHT + 4;
    const label = drawText(left - 10, y + 4, "end", labels[index], point.colour ?? TEXT_COLOUR);
    return [
      point.href ? createSvgElement("a", { href: point.href }, label) : label,
      drawPoint(point, (value) => [getX(value), y]),
    ];
  });
  return [
    ticks.map((tick) => [
      drawGridLine(`M${getX(tick)},2V${bottom}`, tick),
      drawText(getX(tick), bottom + 15, "middle", formatNumber(tick)),
    ]),
    drawText(8, bottom + 34, "start", axisTitles.at(-2)),
    drawText(width - 8, bottom + 34, "end", axisTitles.at(-1)),
    rows,
  ];
}

/** Returns a chart that is drawn at the width of its container, and a download button. The value axis has one title, or one for each end. */
export function createChart(name, axisTitles, points, isOrdered) {
  const height = isOrdered ? SERIES_HEIGHT : points.length * ROW_HEIGHT + 46;

  function drawChart(width) {
    const children = (isOrdered ? drawSeries : drawRows)(points, axisTitles, width, height);
    const style = { "font-family": FONT_FAMILY, "font-size": CHART_FONT_SIZE };
    return createSvgElement("svg", { width, height, role: "group", "aria-label": name, ...style }, children);
  }

  const container = createElement("div", { class: "chart" });
  container.style.height = `${height}px`;
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width) container.replaceChildren(drawChart(contentRect.width));
  }).observe(container);
  return [
    container,
    createElement(
      "div",
      { class: "actions" },
      createSvgButton(name, () => drawChart(DOWNLOAD_WIDTH)),
    ),
  ];
}
