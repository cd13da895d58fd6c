// The display of numbers and group names.

import { tables } from "./data.js";

const COUNT_FORMAT = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const NUMBER_FORMAT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const MISSING_VALUE = "–";

export function formatCount(value) {
  return Number.isNaN(value) ? MISSING_VALUE : COUNT_FORMAT.format(value);
}

export function formatNumber(value) {
  return Number.isNaN(value) ? MISSING_VALUE : NUMBER_FORMAT.format(value).replace("-", "−");
}

export function formatScore(value, digits = 2) {
  return Number.isNaN(value)
    ? MISSING_VALUE
    : value
        .toFixed(digits)
        .replace(/^-(?=[0.]+$)/, "")
        .replace("-", "−");
}

export function formatRange(low, high, formatBound) {
  if (Number.isNaN(low)) return MISSING_VALUE;
  return high === Infinity ? `${formatBound(low)} or more` : `${formatBound(low)} to ${formatBound(high)}`;
}

export function formatQValue(q) {
  return q < 0.001 ? "< 0.001" : q.toFixed(3);
}

/** Returns the name of a group. A bin of years is shown as a decade or a range. */
export function formatGroup(index) {
  const { names, step } = tables.groups;
  const name = names[index];
  if (!(Number.isInteger(step) && step > 1 && names.every((other) => /^[12]\d{3}$/.test(other)))) return name;
  return step === 10 ? `${name}s` : `${name}–${Number(name) + step - 1}`;
}

export function getGroupNoun() {
  return tables.groups.names.every((name) => /^[12]\d{3}(?!\d)/.test(name)) ? "period" : "group";
}

export function capitalizeText(text) {
  return text[0].toUpperCase() + text.slice(1);
}
