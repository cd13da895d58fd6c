// Translates pointer, wheel and key events on the map into calls of `moveView(dx, dy, factor, x, y)`, which pans by
// (dx, dy) pixels and zooms by `factor` around the pixel (x, y).

const MIN_DRAG_PIXELS = 5;
const KEY_MOVES = new Map([
  ["ArrowLeft", [60, 0, 1]],
  ["ArrowRight", [-60, 0, 1]],
  ["ArrowUp", [0, 60, 1]],
  ["ArrowDown", [0, -60, 1]],
  ["+", [0, 0, 1.5]],
  ["=", [0, 0, 1.5]],
  ["-", [0, 0, 1 / 1.5]],
]);

export function attachGestures(element, moveView) {
  const pointers = new Map();
  let isDragging = false;

  function locateEvent(event) {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** Returns the midpoint of the first two pointers, and their distance. */
  function measurePointers() {
    const [[x0, y0], [x1, y1] = [x0, y0]] = pointers.values();
    return [(x0 + x1) / 2, (y0 + y1) / 2, Math.hypot(x1 - x0, y1 - y0) || 1];
  }

  element.addEventListener("pointerdown", (event) => {
    if (event.isPrimary) pointers.clear();
    pointers.set(event.pointerId, locateEvent(event));
    isDragging = false;
  });
  element.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId) || !event.buttons) return;
    const [position, previous] = [locateEvent(event), pointers.get(event.pointerId)];
    isDragging ||= Math.hypot(position[0] - previous[0], position[1] - previous[1]) >= MIN_DRAG_PIXELS;
    if (!isDragging) return;
    element.setPointerCapture(event.pointerId); // This also keeps the end of a drag from clicking a label.
    const [oldX, oldY, oldDistance] = measurePointers();
    pointers.set(event.pointerId, position);
    const [x, y, distance] = measurePointers();
    moveView(x - oldX, y - oldY, distance / oldDistance, x, y);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    element.addEventListener(type, (event) => pointers.delete(event.pointerId));
  }
  element.addEventListener("dragstart", (event) => event.preventDefault());
  element.addEventListener("dblclick", (event) => {
    if (!event.target.matches("button")) moveView(0, 0, 2, ...locateEvent(event));
  });
  element.addEventListener("wheel", (event) => {
    // Until the map has the focus, the wheel scrolls the page. A touchpad's pinch sets `ctrlKey`.
    if (!(event.ctrlKey || element.matches(":focus-within"))) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    moveView(0, 0, 2 ** Math.min(Math.max(-pixels / 250, -1), 1), ...locateEvent(event));
  });
  element.addEventListener("keydown", (event) => {
    if (!KEY_MOVES.has(event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    moveView(...KEY_MOVES.get(event.key));
  });
}
