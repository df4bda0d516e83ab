// A model's variables, as the plan and a job show them.

import { h } from "../lib/dom.js";
import { compact, count, NONE, number, plural } from "../lib/format.js";
import { muted } from "./parts.js";

/** A long name breaks after a slash. */
const breakable = (name) => name.split(/(?<=\/)/).map((part) => [part, h("wbr")]);

const COLUMNS = [
  ["Variable", (row) => h("code", {}, breakable(row.name))],
  ["Shape", (row) => row.shape.join(" × ") || "scalar", "number optional"],
  ["Role", (row) => h("span", { class: `badge plain ${row.role}` }, row.role)],
  ["Decayed", (row) => (row.decayed ? "yes" : muted(NONE)), "optional"],
];

/** Of a variable, or of a plan's rate curve. */
export const RATE_COLUMNS = [
  ["Group", (row) => String(row.group ?? NONE), "number"],
  ["Rate scale", (row) => number(row.learning_rate_scale, 3), "number"],
  ["From step", (row) => (row.first_step ? count(row.first_step) : NONE), "number"],
];

/** Whether the schedule and the job's optimizer do not tell how each variable moves. */
export function hasOwnRates(rows, spec) {
  const differs = (row) =>
    row.group !== null ||
    (row.learning_rate_scale ?? 1) !== 1 ||
    row.first_step > 1 ||
    (row.optimizer ?? spec.optimizer.type) !== spec.optimizer.type;
  return rows.some(differs);
}

export function variableColumns(rows, spec) {
  const optimizer = ["Optimizer", (row) => row.optimizer ?? NONE, "optional"];
  const rates = RATE_COLUMNS.map(([title, cell]) => [title, cell, "number optional"]);
  return hasOwnRates(rows, spec) ? [...COLUMNS, optimizer, ...rates] : COLUMNS;
}

export function describeParameters({ total, trained, frozen }) {
  if (!frozen) return plural(total, "parameter");
  return `${count(total)} parameters: ${compact(trained)} trained, ${compact(frozen)} frozen`;
}
