// Selects and positions the labels of the map so that none overlap.

import { countWords, getLabel } from "./data.js";
import { createSvgElement, formatWordAddress } from "./dom.js";
import { measureText, truncateText } from "./svg_text.js";

const CELL_PIXELS = 4;
const MAX_LABEL_LENGTH = 28;
const MAX_CANDIDATES = 2000;
const MAX_FUNCTION_WORDS = 120;
const PLAIN_STYLE = { size: 12, weight: 400, colour: "#465260", padding: 5 };

/** A bitmap of the occupied parts of the map. A box is [left, top, right, bottom] in pixels. */
class OccupancyGrid {
  constructor(width, height) {
    Object.assign(this, { width, height, columnCount: Math.ceil(width / CELL_PIXELS) + 1 });
    this.cells = new Uint8Array(this.columnCount * (Math.ceil(height / CELL_PIXELS) + 1));
  }

  getIndex(x, y) {
    return Math.floor(y / CELL_PIXELS) * this.columnCount + Math.floor(x / CELL_PIXELS);
  }

  isFree(left, top, right, bottom) {
    if (!(left >= 0 && top >= 0 && right <= this.width && bottom <= this.height)) return false;
    const length = this.getIndex(right, 0) - this.getIndex(left, 0);
    const last = this.getIndex(left, bottom);
    for (let start = this.getIndex(left, top); start <= last; start += this.columnCount) {
      for (let index = start; index <= start + length; index++) if (this.cells[index]) return false;
    }
    return true;
  }

  occupyBox(left, top, right, bottom) {
    const [start, stop] = [Math.max(left, 0), Math.min(right, this.width)];
    for (let y = Math.max(top, 0); y < Math.min(bottom + CELL_PIXELS, this.height); y += CELL_PIXELS) {
      this.cells.fill(1, this.getIndex(start, y), this.getIndex(stop, y) + 1);
    }
  }
}

/** Yields centres for a label of half size `(halfWidth, halfHeight)`, in rings around its point. */
function* iterLabelCentres(x, y, halfWidth, halfHeight) {
  for (let gap = 10; gap < 220; gap += 8) {
    for (let step = 0; step < 16; step++) {
      const [sine, cosine] = [Math.sin((step * Math.PI) / 8), -Math.cos((step * Math.PI) / 8)];
      const norm = Math.max(Math.abs(sine), Math.abs(cosine));
      yield [x + (sine / norm) * (halfWidth + gap), y + (cosine / norm) * (halfHeight + gap)];
    }
  }
}

/** Returns a link at the first free one of the centres that `listCentres` gives, with its box, or null. */
function positionLabel(id, { size, weight, colour, padding }, grid, listCentres) {
  const text = truncateText(getLabel(id), MAX_LABEL_LENGTH);
  const [halfWidth, halfHeight] = [measureText(text, size, weight) / 2 + 1, 0.7 * size];
  for (const [x, y] of listCentres(halfWidth, halfHeight)) {
    const box = [x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight];
    if (!grid.isFree(...box)) continue;
    grid.occupyBox(box[0] - padding, box[1] - padding, box[2] + padding, box[3] + padding);
    const attributes = { x, y: y + 0.36 * size, "font-size": size, "font-weight": weight, fill: colour };
    const link = createSvgElement(
      "a",
      { href: formatWordAddress(id), tabindex: -1 },
      createSvgElement("text", attributes, text),
    );
    return { link, box };
  }
  return null;
}

/**
 * Returns the SVG elements of the `marks` and their labels, and then labels of other words, most frequent first.
 * `pixels` has the x and y of every word, and `reservedBox` is covered by the buttons.
 */
export function drawLabels(pixels, marks, width, height, reservedBox) {
  const grid = new OccupancyGrid(width, height);
  const points = marks
    .map((mark) => ({ ...mark, x: pixels[2 * mark.id], y: pixels[2 * mark.id + 1] }))
    .filter(({ x, y }) => grid.isFree(x, y, x, y));
  const [shapes, links] = [[], []];
  grid.occupyBox(...reservedBox);
  for (const { x, y } of points) grid.occupyBox(x - 4, y - 4, x + 4, y + 2);
  for (const { id, x, y, style } of points) {
    const label = positionLabel(id, style, grid, (...halfSize) => iterLabelCentres(x, y, ...halfSize));
    shapes.unshift(createSvgElement("circle", { cx: x, cy: y, r: style.radius, fill: style.colour, stroke: "white" }));
    if (!label) continue;
    const [left, top, right, bottom] = label.box;
    const end = [Math.min(Math.max(x, left), right), Math.min(Math.max(y, top), bottom)];
    shapes.unshift(createSvgElement("path", { d: `M${x},${y}L${end}`, stroke: style.colour, opacity: 0.45 }));
    links.push(label.link);
  }
  const markedIds = new Set(marks.map((mark) => mark.id));
  // The most frequent words are function words, which say little about a region, so they come last.
  const firstId = Math.min(Math.floor(countWords() / 100), MAX_FUNCTION_WORDS);
  for (let rank = 0, candidateCount = 0; rank < countWords() && candidateCount < MAX_CANDIDATES; rank++) {
    const id = (firstId + rank) % countWords();
    const [x, y] = [pixels[2 * id], pixels[2 * id + 1]];
    if (markedIds.has(id) || !(x >= 0 && x <= width && y >= 0 && y <= height)) continue;
    candidateCount++;
    // Measuring text is slow, so a box of at most the label's width is tested first.
    const halfWidth = 2.6 * Math.min(getLabel(id).length, MAX_LABEL_LENGTH);
    const centres = [
      [x, y - 10],
      [x, y + 10],
    ].filter(([, middle]) => grid.isFree(x - halfWidth, middle - 8, x + halfWidth, middle + 8));
    const label = centres.length && positionLabel(id, PLAIN_STYLE, grid, () => centres);
    if (label) links.push(label.link);
  }
  const halo = { stroke: "white", "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke" };
  return [...shapes, createSvgElement("g", { "text-anchor": "middle", ...halo }, links)];
}
