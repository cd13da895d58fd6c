// Constructors of elements. Strings become text nodes, so users' text is never parsed as markup.

import { countWords, getLabel, tables } from "./data.js";

function appendChildren(element, children) {
  for (const child of children) {
    if (Array.isArray(child)) appendChildren(element, child);
    else if (child) element.append(child);
  }
}

function fillElement(element, attributes, children) {
  for (const name in attributes) {
    const value = attributes[name];
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  appendChildren(element, children);
  return element;
}

/** A function in `attributes` is the listener of the event of that name. Falsy `children` are skipped. */
export function createElement(tag, attributes = {}, ...children) {
  return fillElement(document.createElement(tag), attributes, children);
}

export function createSvgElement(tag, attributes = {}, ...children) {
  return fillElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Returns a placeholder that `createElements()` replaces after the next frame, so the first screen appears sooner. */
export function deferElements(createElements) {
  const placeholder = createElement("div", { "aria-busy": true });
  const replacePlaceholder = () =>
    placeholder.isConnected && placeholder.replaceWith(...createElements().filter(Boolean));
  requestAnimationFrame(() => setTimeout(replacePlaceholder));
  return placeholder;
}

export function formatWordAddress(id) {
  return `#q=${encodeURIComponent(tables.words.labels[id])}`;
}

export function createWordLink(id, text = getLabel(id)) {
  const className = id < countWords() ? "word" : "word omitted";
  return createElement("a", { class: className, href: formatWordAddress(id), dir: "auto" }, text);
}

export function createWordList(ids) {
  const items = [...ids].filter((id) => id >= 0).map((id) => createElement("li", {}, createWordLink(id)));
  return createElement("ul", { class: "words" }, items);
}

export function createButton(text, click, label) {
  return createElement("button", { type: "button", click, "aria-label": label }, text);
}

export function createNote(...children) {
  return createElement("p", { class: "note" }, children);
}

export function createHeading(title, ...summary) {
  return createElement("hgroup", {}, createElement("h1", {}, title), createElement("p", {}, summary));
}

export function createPanel(id, title, explanation, ...children) {
  return createElement(
    "section",
    { id, class: "panel" },
    createElement("h2", {}, title),
    createNote(explanation),
    children,
  );
}

export function createColumns(...panels) {
  return createElement("div", { class: "columns" }, panels);
}
