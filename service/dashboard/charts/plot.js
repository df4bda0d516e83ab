// A small plot of one quantity against another.

import { svg } from "../lib/dom.js";
import { digitsFor, number } from "../lib/format.js";
import { evenTicks } from "./scale.js";

const [WIDTH, LEFT, RIGHT, TOP, BOTTOM] = [400, 58, 18, 10, 40];
const CENTRED = { "text-anchor": "middle" };

/** The range of some values, with a margin. */
export function rangeOf(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = (high - low) * 0.04 || Math.abs(high) * 0.2 || 1;
  return [low - margin, high + margin];
}

/** An axis is `{title, place(value), ticks}`. `place` gives 0 to 1, and a tick is `[place, text]`. */
export function axisOf(title, place, values) {
  const digits = digitsFor(values);
  return { title, place, ticks: values.map((value) => [place(value), number(value, digits)]) };
}

export function linearAxis(title, low, high) {
  const place = (value) => (value - low) / (high - low);
  return axisOf(title, place, evenTicks(low, high + (high - low) * 1e-9));
}

/** `draw(x, y)` gives the marks, from functions of values to pixels. */
export function plot(label, across, up, draw, height = 300) {
  const x = (place) => LEFT + place * (WIDTH - LEFT - RIGHT);
  const y = (place) => height - BOTTOM - place * (height - TOP - BOTTOM);
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": label },
    across.ticks.map(([at, text]) => [
      svg("line", { class: "grid", x1: x(at), x2: x(at), y1: y(0), y2: y(1) }),
      svg("text", { x: x(at), y: y(0) + 15, ...CENTRED }, text),
    ]),
    up.ticks.map(([at, text]) => [
      svg("line", { class: "grid", x1: x(0), x2: x(1), y1: y(at), y2: y(at) }),
      svg("text", { x: LEFT - 6, y: y(at) + 4, "text-anchor": "end" }, text),
    ]),
    svg("text", { x: x(0.5), y: height - 5, ...CENTRED }, across.title),
    svg("text", { transform: `translate(11 ${y(0.5)}) rotate(-90)`, ...CENTRED }, up.title),
    draw(
      (value) => x(across.place(value)),
      (value) => y(up.place(value)),
    ),
  );
}

/** Through points, which are `[x, y]` in pixels. */
export const line = (points, kind) => svg("polyline", { class: kind, points: points.join(" ") });
