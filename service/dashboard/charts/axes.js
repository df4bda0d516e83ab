// A chart's two axes, as uPlot takes them.

import { compact, count, digitsFor, number } from "../lib/format.js";
import { resolve } from "./colours.js";

const WHOLE_STEPS = Array.from({ length: 10 }, (_, power) =>
  [1, 2, 5].map((factor) => factor * 10 ** power),
).flat();
const CHARACTER_WIDTH = 6.5;

function stepLabels(_, steps) {
  const isRound = steps.every((step) => Number(step.toPrecision(3)) === step);
  return steps.map(isRound && steps.at(-1) >= 10_000 ? compact : count);
}

/** In one notation, and with enough digits to tell the ticks apart. */
function valueLabels(ticks) {
  const digits = digitsFor(ticks);
  const hasExponents = ticks.some((tick) => number(tick).includes("e"));
  const exponential = (tick) =>
    Number(tick.toPrecision(digits)).toExponential().replace("e+0", "").replace("e+", "e");
  return ticks.map((tick) => (hasExponents && tick ? exponential(tick) : number(tick, digits)));
}

/** `scale()` gives the vertical scale as it is now. */
export function axes(font, scale) {
  const both = {
    font: `11px ${font}`,
    stroke: () => resolve("var(--muted)"),
    ticks: { show: false },
  };
  const labels = () => valueLabels(scale().ticks);
  return [
    { ...both, grid: { show: false }, size: 26, space: 75, incrs: WHOLE_STEPS, values: stepLabels },
    {
      ...both,
      grid: { width: 1, stroke: () => resolve("var(--grid)") },
      size: () => 14 + CHARACTER_WIDTH * Math.max(6, ...labels().map((label) => label.length)),
      splits: () => scale().ticks.map(scale().place),
      values: labels,
    },
  ];
}
