// Building elements. Children that are strings become text, never markup.

export function element(tag, properties = {}, ...children) {
  return fill(document.createElement(tag), properties, children);
}

export function shape(tag, properties = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

function fill(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export function button(text, title, onclick, properties = {}) {
  return element("button", { type: "button", title, onclick, ...properties }, text);
}

/** Numbers from JSON, which writes infinities as text and NaN as null. */
export function toNumbers(list) {
  return Float64Array.from(list, (value) => ({ inf: Infinity, "-inf": -Infinity })[value] ?? value ?? NaN);
}

export function written(value, digits = 4) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "n/a" : value > 0 ? "∞" : "-∞";
  if (Math.abs(value) < 1e-9) return "0";
  if (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e7) return value.toExponential(digits > 3 ? 1 : 0);
  const nudged = value * (1 + 1e-9); // so that 7.075 rounds up, as it does by hand
  return String(Math.abs(value) >= 10 ** digits ? Math.round(value) : Number(nudged.toPrecision(digits)));
}

export const counted = (count) => count.toLocaleString("en");
