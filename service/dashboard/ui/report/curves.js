// ROC and precision-recall curves, and what a threshold does.

import { line, linearAxis, plot } from "../../charts/plot.js";
import { h, render, replace, svg } from "../../lib/dom.js";
import { NONE, number } from "../../lib/format.js";
import { button, select } from "../controls.js";
import { card, muted, stat } from "../parts.js";
import { amount } from "./rows.js";

export function curvesCard(curves) {
  const body = h("div", { class: "stack" }, curveView(curves[0]));
  const choice = select(
    curves.map((curve, at) => [at, curve.label]),
    { "aria-label": "Label", onchange: () => replace(body, curveView(curves[choice.value])) },
  );
  return card("Thresholds", curves.length > 1 && choice, body);
}

function curveView(curve) {
  const {
    thresholds,
    positives,
    negatives,
    true_positives: found,
    false_positives: alarms,
  } = curve;
  const f1 = (at) => (2 * found[at]) / (found[at] + alarms[at] + positives);
  const best = thresholds.reduce((most, _, at) => (f1(at) > f1(most) ? at : most), 0);
  const [effect, plots] = [h("dl", { class: "effect" }), h("div", { class: "halves" })];
  const output = h("output");
  // It moves over the curve's points, as most of a good model's lie near 0 or 1.
  const last = thresholds.length - 1;
  const slider = h("input", {
    type: "range",
    min: 0,
    max: last,
    "aria-label": "Threshold",
    oninput: () => choose(last - slider.value),
  });

  function choose(at) {
    slider.value = last - at;
    output.textContent = number(thresholds[at], thresholds[at] > 0.999 ? 7 : 4);
    slider.setAttribute("aria-valuetext", output.textContent);
    render(
      effect,
      stat("Precision", curve.precision[at].toFixed(3)),
      stat("Recall", curve.recall[at].toFixed(3)),
      stat("F1", found[at] ? f1(at).toFixed(3) : NONE),
      stat("Found", amount(found[at]), `of ${amount(positives)}`),
      stat("Missed", amount(positives - found[at])),
      stat("False alarms", amount(alarms[at]), `of ${amount(negatives)} others`),
    );
    render(plots, roc(curve, at), precisionRecall(curve, at));
  }

  choose(
    Math.max(
      thresholds.findLastIndex((each) => each >= 0.5),
      0,
    ),
  );
  const rule = muted("Answer ", h("code", {}, curve.label), " from a probability of");
  const toBest = button("Best F1", () => choose(best));
  return [h("div", { class: "row wrap threshold" }, rule, output, slider, toBest), effect, plots];
}

/** `points` and `baseline` are lists of `[x, y]`. */
function figure(title, across, up, points, baseline, [atX, atY]) {
  const draw = (x, y) => {
    const placed = (pairs) => pairs.map((pair) => [x(pair[0]), y(pair[1])]);
    return [
      line(placed(baseline), "reference"),
      line(placed(points)),
      svg("circle", { class: "chosen", cx: x(atX), cy: y(atY), r: 5 }),
    ];
  };
  const axes = [across, up].map((name) => linearAxis(name, 0, 1));
  return h("div", {}, h("h3", {}, title), plot(title, ...axes, draw));
}

function roc({ roc_auc, false_positive_rate: rates, recall }, at) {
  const points = rates.map((rate, place) => [rate, recall[place]]);
  const [title, origin] = [`ROC, area ${roc_auc.toFixed(3)}`, [0, 0]];
  const chance = [origin, [1, 1]];
  return figure(title, "False positive rate", "Recall", [origin, ...points], chance, points[at]);
}

function precisionRecall({ pr_auc, precision, recall, positives, negatives }, at) {
  // In steps, whose area is the average precision.
  const steps = precision.flatMap((value, place) => [
    [recall[place - 1] ?? 0, value],
    [recall[place], value],
  ]);
  const chance = [0, 1].map((end) => [end, positives / (positives + negatives)]);
  const title = `Precision and recall, area ${pr_auc.toFixed(3)}`;
  return figure(title, "Recall", "Precision", steps, chance, [recall[at], precision[at]]);
}
