// The map: a canvas with a dot for each word, below an SVG element with the labels.
// A viewport is the centre (x, y) in the unit square of the positions, and a zoom factor.

import { countWords, listIndices, tables } from "./data.js";
import { createButton, createElement, createSvgElement } from "./dom.js";
import { createSvgButton } from "./download.js";
import { attachGestures } from "./map_gestures.js";
import { drawLabels } from "./map_labels.js";
import { amendState, readState } from "./state.js";
import { BLUE, FONT_FAMILY, ORANGE } from "./svg_text.js";

const QUERY_STYLE = { size: 16, weight: 700, colour: ORANGE, padding: 0, radius: 6 };
const NEIGHBOUR_STYLE = { size: 13, weight: 600, colour: BLUE, padding: 0, radius: 4 };
const DOT_COLOUR = "#b0c7dd";
const MIN_ZOOM = 0.5;
const MAX_ZOOM = 200;
const MIN_VISIBLE_WORDS = 100;
const SAVE_DELAY_MILLISECONDS = 200;

/** Returns the viewport that shows all of `marks` with some other words, or else the whole map. */
function fitViewport(marks) {
  if (!marks.length) return { x: 0.5, y: 0.5, zoom: 0.94 };
  const [xs, ys] = [0, 1].map((axis) => marks.map((mark) => tables.space.positions[2 * mark.id + axis]));
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const extent = Math.max(right - left, bottom - top, 0.7 * Math.sqrt(MIN_VISIBLE_WORDS / countWords()));
  return { x: (left + right) / 2, y: (top + bottom) / 2, zoom: Math.max(0.75 / extent, 0.75) };
}

function parseViewport(text = "") {
  const [x, y, zoom] = text.split("_").map(Number);
  return Number.isFinite(x + y) && zoom >= MIN_ZOOM && zoom <= MAX_ZOOM ? { x, y, zoom } : null;
}

/** Returns the map, with `queryIds` and `neighbourIds` marked, and its download button. */
export function createMap(name, queryIds = [], neighbourIds = []) {
  const marks = [
    ...[...new Set(queryIds)].map((id) => ({ id, style: QUERY_STYLE })),
    ...neighbourIds.map((id) => ({ id, style: NEIGHBOUR_STYLE })),
  ].filter((mark) => mark.id < countWords());
  const pixels = new Float32Array(2 * countWords());
  const canvas = createElement("canvas");
  const overlay = createSvgElement("svg", { "font-family": FONT_FAMILY });
  const buttons = createElement(
    "div",
    { class: "map-buttons" },
    createButton("+", () => moveView(0, 0, 2), "Zoom in"),
    createButton("−", () => moveView(0, 0, 0.5), "Zoom out"),
    createButton("Reset", () => setViewport(fitViewport(marks))),
  );
  const label = `${name}. The arrow keys move it, and plus and minus zoom.`;
  const frame = createElement(
    "div",
    { class: "map", tabindex: 0, role: "application", "aria-label": label },
    canvas,
    overlay,
    buttons,
  );
  let viewport = parseViewport(readState().map) ?? fitViewport(marks);
  let [width, height, drawRequest, saveTimer] = [0, 0, 0, 0];

  // Directions on the map have no meaning, so it is stretched to the shape of its frame.
  const getDotSize = () => Math.min(Math.max((0.3 * viewport.zoom * height) / Math.sqrt(countWords()), 1.5), 3.5);
  const isVisible = (id) =>
    pixels[2 * id] >= 0 && pixels[2 * id] <= width && pixels[2 * id + 1] >= 0 && pixels[2 * id + 1] <= height;

  function drawMap() {
    // After the canvas is resized, reading these offsets would force a layout.
    const buttonBox = [buttons.offsetLeft, 0, width, buttons.offsetTop + buttons.offsetHeight];
    const { positions } = tables.space;
    const [size, context] = [getDotSize(), canvas.getContext("2d")];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    context.scale(devicePixelRatio, devicePixelRatio);
    context.fillStyle = DOT_COLOUR;
    for (let id = 0; 2 * id < pixels.length; id++) {
      pixels[2 * id] = ((positions[2 * id] - viewport.x) * viewport.zoom + 0.5) * width;
      pixels[2 * id + 1] = ((positions[2 * id + 1] - viewport.y) * viewport.zoom + 0.5) * height;
      if (isVisible(id)) context.fillRect(pixels[2 * id] - size / 2, pixels[2 * id + 1] - size / 2, size, size);
    }
    overlay.replaceChildren(...drawLabels(pixels, marks, width, height, buttonBox));
  }

  function setViewport(newViewport) {
    viewport = newViewport;
    cancelAnimationFrame(drawRequest);
    drawRequest = requestAnimationFrame(drawMap);
    clearTimeout(saveTimer);
    saveTimer = setTimeout(() => {
      const numbers = [viewport.x, viewport.y, viewport.zoom].map((value) => Number(value.toFixed(5)));
      if (frame.isConnected) amendState({ map: numbers.join("_") });
    }, SAVE_DELAY_MILLISECONDS);
  }

  function moveView(dx, dy, factor, x = width / 2, y = height / 2) {
    const zoom = Math.min(Math.max(viewport.zoom * factor, MIN_ZOOM), MAX_ZOOM);
    const moveCentre = (centre, anchor, shift) =>
      Math.min(Math.max(centre + (anchor - shift) / viewport.zoom - anchor / zoom, 0), 1);
    setViewport({
      x: moveCentre(viewport.x, x / width - 0.5, dx / width),
      y: moveCentre(viewport.y, y / height - 0.5, dy / height),
      zoom,
    });
  }

  function buildSvg() {
    const dots = listIndices(countWords())
      .filter(isVisible)
      .map((id) => `M${pixels[2 * id].toFixed(1)},${pixels[2 * id + 1].toFixed(1)}h0`);
    const path = { d: dots.join(""), stroke: DOT_COLOUR, "stroke-width": getDotSize(), "stroke-linecap": "square" };
    return createSvgElement("svg", { width, height }, createSvgElement("path", path), [
      ...overlay.cloneNode(true).children,
    ]);
  }

  attachGestures(frame, moveView);
  new ResizeObserver(([{ contentRect }]) => {
    ({ width, height } = contentRect);
    if (width) drawMap();
  }).observe(frame);
  return [frame, createElement("div", { class: "actions" }, createSvgButton(name, buildSvg))];
}
