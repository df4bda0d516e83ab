// What a sweep would do.

import { h } from "../../lib/dom.js";
import { count, NONE } from "../../lib/format.js";
import { showParam } from "../../lib/sweeps.js";
import { stat, table } from "../../ui/parts.js";
import { planPart } from "../../ui/plan-panel.js";
import { warningList } from "../../ui/states.js";

const RUNG_COLUMNS = [
  ["At step", (rung) => count(rung.step), "number"],
  ["Trials", (rung) => count(rung.trials), "number"],
  ["Go on", (rung) => count(rung.promoted), "number"],
];

export function planParts(plan) {
  const { steps, steps_without_halving: unhalved, rungs, draws } = plan;
  const paramColumn = (path) => [path, (params) => showParam(params[path]), "number"];
  const saving =
    steps && rungs.length > 0 && `${Math.round((100 * steps) / unhalved)}% of ${count(unhalved)}`;
  return [
    warningList(plan.warnings),
    h(
      "dl",
      { class: "stats" },
      stat("Trials", count(plan.trials)),
      stat("Steps in all", steps ? count(steps) : NONE, saving && `${saving} without halving`),
      stat("Score", plan.metric, plan.mode === "min" ? "the lowest wins" : "the highest wins"),
    ),
    rungs.length > 0 && planPart("Rungs", table(RUNG_COLUMNS, rungs)),
    planPart("The first trials", table(Object.keys(plan.spec.search).map(paramColumn), draws)),
  ];
}
