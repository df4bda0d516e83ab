// How far predicted numbers lie from their targets.

import { line, linearAxis, plot, rangeOf } from "../../charts/plot.js";
import { h, svg } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import { card, muted } from "../parts.js";

export function residualsCard(residuals) {
  const { mean, quantiles } = residuals;
  const [low, high] = [quantiles["0.05"], quantiles["0.95"]].map((each) => number(each, 3));
  return card(
    "Residuals",
    muted("the target minus the prediction"),
    h("p", {}, `Their mean is ${number(mean, 3)}, and nine in ten lie from ${low} to ${high}.`),
    h("div", { class: "halves" }, scatter(residuals), histogram(residuals)),
  );
}

function scatter({ targets, predictions }) {
  const range = rangeOf([...targets, ...predictions]);
  const draw = (x, y) => [
    line(
      range.map((end) => [x(end), y(end)]),
      "reference",
    ),
    targets.map((target, at) => svg("circle", { cx: x(predictions[at]), cy: y(target), r: 2.5 })),
  ];
  const axes = ["Prediction", "Target"].map((title) => linearAxis(title, ...range));
  return plot("Targets against predictions", ...axes, draw);
}

function histogram({ edges, counts }) {
  const draw = (x, y) =>
    counts.map((many, at) => {
      const [from, to] = [edges[at], edges[at + 1]];
      const box = { x: x(from), width: x(to) - x(from), y: y(many), height: y(0) - y(many) };
      return svg("rect", box, svg("title", {}, `${number(from)} to ${number(to)}: ${count(many)}`));
    });
  const up = linearAxis("Values", 0, Math.max(...counts, 5) * 1.05);
  return plot("Histogram of the residuals", linearAxis("Residual", ...rangeOf(edges)), up, draw);
}
