// Fonts, colours and text widths of the charts and the map. They are attributes, so a downloaded SVG has them too.

export const FONT_FAMILY = "system-ui, sans-serif";
export const TEXT_COLOUR = "#1d2733";
export const MUTED_COLOUR = "#5a6675";
export const BLUE = "#0b62a4";
export const ORANGE = "#b94700";

const measuringContext = new OffscreenCanvas(1, 1).getContext("2d");
const textWidths = new Map();
let measuringFont;

export function measureText(text, size, weight = 400) {
  const font = `${weight} ${size}px ${FONT_FAMILY}`;
  const key = `${font} ${text}`;
  if (!textWidths.has(key)) {
    if (font !== measuringFont) [measuringContext.font, measuringFont] = [font, font];
    textWidths.set(key, measuringContext.measureText(text).width);
  }
  return textWidths.get(key);
}

export function truncateText(text, maxLength) {
  const characters = [...text];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join("")}…` : text;
}
