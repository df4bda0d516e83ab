// What the job would do.

import { Chart } from "../../charts/chart.js";
import { h } from "../../lib/dom.js";
import { bytes, compact, count, NONE } from "../../lib/format.js";
import { dataParts } from "../../ui/data.js";
import { stat, table } from "../../ui/parts.js";
import { PlanPanel, planPart } from "../../ui/plan-panel.js";
import { warningList } from "../../ui/states.js";
import { hasOwnRates, variableColumns } from "../../ui/variables.js";
import { rateLines, rateTable } from "./rates.js";

function memoryPart(memory) {
  return planPart(
    `Memory: about ${bytes(memory.total)} on each device`,
    h(
      "dl",
      { class: "stats" },
      stat("Weights", bytes(memory.weights)),
      stat("Optimizer", bytes(memory.optimizer_state)),
      stat("Gradients", bytes(memory.gradients)),
      stat("Activations", bytes(memory.activations)),
    ),
  );
}

/** `controlsFor(columns)` lets those be changed. */
export function jobPlan(signal, onFaults, controlsFor) {
  const chart = new Chart({ label: "Planned learning rate", signal });
  return new PlanPanel("/jobs/plan", signal, onFaults, (plan) => parts(plan, chart, controlsFor));
}

function parts(plan, chart, controlsFor) {
  const { steps, steps_per_epoch, parameters, variables, warnings, spec } = plan;
  const decayed = variables
    .filter((row) => row.decayed)
    .reduce((sum, row) => sum + row.parameters, 0);
  if (steps) chart.show({ lines: rateLines(plan), span: [0, steps], isFromZero: true });
  return [
    warningList(warnings),
    h(
      "dl",
      { class: "stats" },
      stat(
        "Steps",
        steps ? count(steps) : NONE,
        steps_per_epoch && `${count(steps_per_epoch)} in an epoch`,
      ),
      stat("Trained", compact(parameters.trained), "parameters"),
      stat("Frozen", compact(parameters.frozen)),
      stat("Decayed", compact(decayed)),
    ),
    plan.memory && memoryPart(plan.memory),
    dataParts(plan, controlsFor(plan.columns)).map((part) => planPart(...part)),
    steps && h("div", {}, h("h3", {}, "Learning rate"), chart.element),
    hasOwnRates(variables, spec) && rateTable(plan),
    table(variableColumns(variables, spec), variables),
  ];
}
