// The style sheet's colours, for a canvas.

import { h } from "../lib/dom.js";

export const SERIES_COLOURS = 10;
export const seriesColour = (place) => `var(--series-${place % SERIES_COLOURS})`;

/** From the first to the last of things that have an order. */
export function rampColour(place, many) {
  const percent = Math.round((100 * place) / Math.max(many - 1, 1));
  return `color-mix(in oklch, var(--ramp-last) ${percent}%, var(--ramp-first))`;
}

/** Too many to tell apart are coloured by their order. */
export function seriesOrRamp(place, many) {
  return many > SERIES_COLOURS ? rampColour(place, many) : seriesColour(place);
}

const resolved = new Map();
addEventListener("themechange", () => resolved.clear());

export function resolve(colour) {
  if (!resolved.has(colour)) {
    const probe = document.body.appendChild(h("i", { style: { color: colour } }));
    resolved.set(colour, getComputedStyle(probe).color);
    probe.remove();
  }
  return resolved.get(colour);
}
