// Loads the data, and renders the view that the address names.

import { renderAboutView } from "./about_view.js";
import { renderAxisView } from "./axis_view.js";
import { loadTables, tables } from "./data.js";
import { createElement } from "./dom.js";
import { renderChangeView, renderKeywordView } from "./group_views.js";
import { indexLabels } from "./lookup.js";
import { renderMapView } from "./map_view.js";
import { attachSearchBox } from "./search_box.js";
import { formatAddress, openAddress, readState } from "./state.js";
import { computeNorms } from "./vectors.js";
import { renderWordView } from "./word_view.js";

await loadTables();
indexLabels();
computeNorms();

const views = [
  { name: "map", title: "Map", render: renderMapView },
  tables.groups && { name: "changes", title: "Changes", render: renderChangeView },
  tables.groups && { name: "keywords", title: "Keywords", render: renderKeywordView },
  { name: "axis", title: "Axis", render: renderAxisView },
  { name: "about", title: "About", render: renderAboutView },
].filter(Boolean);
const viewLinks = views.map(({ name, title }) => createElement("a", { href: formatAddress({ view: name }) }, title));

function renderPage() {
  const state = readState();
  const main = document.getElementById("view");
  const view = state.q ? { render: renderWordView } : (views.find(({ name }) => name === state.view) ?? views[0]);
  const focusedElement = document.activeElement;
  main.replaceChildren(createElement("div", {}, view.render(state)));
  for (const [index, link] of viewLinks.entries()) link.ariaCurrent = views[index] === view ? "page" : null;
  document.getElementById("search").value = state.q?.replaceAll("@$", " ") ?? "";
  document.title = `${main.querySelector("h1").textContent} · ${document.getElementById("title").textContent}`;
  // If the focused element was replaced, its successor or else the view gets the focus.
  if (!focusedElement.isConnected) (document.getElementById(focusedElement.id) ?? main).focus({ preventScroll: true });
}

document.getElementById("views").append(...viewLinks);
attachSearchBox();
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  openAddress(link.getAttribute("href"));
});
window.addEventListener("hashchange", renderPage);
renderPage();
