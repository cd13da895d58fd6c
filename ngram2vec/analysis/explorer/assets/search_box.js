// The search field, with a list that completes its last term.

import { getLabel } from "./data.js";
import { createElement } from "./dom.js";
import { findCompletions } from "./lookup.js";
import { formatAddress, openAddress } from "./state.js";

const COMPLETION_COUNT = 8;
const LAST_TERM = /^(.*(?:^|\s)[-+−–]\s+|\s*)(.*)$/s;

export function attachSearchBox() {
  const input = document.getElementById("search");
  const list = document.getElementById("completions");
  let queries = [];
  let selectedIndex = -1;

  function selectOption(index) {
    selectedIndex = index;
    for (const [other, option] of [...list.children].entries()) option.ariaSelected = other === index;
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
  }

  function showCompletions(text) {
    const [, start, term] = text.match(LAST_TERM);
    const labels = term ? findCompletions(term, COMPLETION_COUNT).map(getLabel) : [];
    queries = labels.map((label) => start + label);
    const options = labels.map((label, index) => {
      const attributes = { id: `completion-${index}`, role: "option", click: () => submitQuery(queries[index]) };
      return createElement("div", attributes, createElement("bdi", {}, label));
    });
    list.replaceChildren(...options);
    list.hidden = !options.length;
    input.ariaExpanded = !list.hidden;
    selectOption(-1);
  }

  function submitQuery(query) {
    input.value = query;
    showCompletions("");
    if (query.trim()) openAddress(formatAddress({ q: query.trim() }));
  }

  input.addEventListener("input", () => showCompletions(input.value));
  input.addEventListener("blur", () => showCompletions(""));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // Keep the focus in the field.
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Escape") showCompletions("");
    if (step && queries.length) {
      event.preventDefault();
      selectOption(((selectedIndex + step + queries.length + 2) % (queries.length + 1)) - 1);
    }
  });
  input.form.addEventListener("submit", (event) => {
    event.preventDefault();
    submitQuery(queries[selectedIndex] ?? input.value);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input")) {
      event.preventDefault();
      input.focus();
      input.select();
    }
  });
}
