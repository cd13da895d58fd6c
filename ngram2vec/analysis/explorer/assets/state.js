// The state of the page, which is the fragment of its address.

export function readState() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function formatAddress(state) {
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

/** Adds a history entry. Unlike a link, this also works in a notebook's frame, whose base address is the notebook's. */
export function openAddress(address) {
  location.hash = address;
  window.scrollTo(0, 0);
}

/** Records a sort order or a map position in the current history entry, without rendering the view again. */
export function amendState(changes) {
  history.replaceState(null, "", location.href.split("#")[0] + formatAddress({ ...readState(), ...changes }));
}
