// How the answers to `evaluation.prompts` have changed.

import { getAll } from "../../lib/api.js";
import { h, render } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { card, generated, muted, table } from "../../ui/parts.js";
import { emptyState } from "../../ui/states.js";
import { onEachChange } from "./watching.js";

export const title = "Samples";
export const fits = (job) => job.spec.evaluation.prompts?.length > 0;

const MAX_LATEST = 1000;
const COLUMNS = [
  ["Step", ({ step }) => (step ? count(step) : "Start"), "tight"],
  ["Answer", answer, "written"],
];

function answer({ data: { text, finish_reason } }) {
  return [generated(text), finish_reason === "length" && muted(" …")];
}

export function show(root, context) {
  onEachChange(root, context, 2, async (visit) => {
    const job = context.job();
    const read = (sort, most) =>
      getAll(`/jobs/${job.id}/events`, { type: "sample", sort }, visit, { most });
    const { prompts } = job.spec.evaluation;
    const [first, latest] = await Promise.all([
      read("oldest", prompts.length),
      read("newest", MAX_LATEST),
    ]);
    // After a rewind, a step's later answer replaces its earlier one.
    const byPrompt = prompts.map(() => new Map());
    for (const event of [...first, ...latest.reverse()])
      if (event.step <= job.step) byPrompt[event.data.index].set(event.step, event);
    const cards = prompts.map((prompt, index) => {
      const answers = [...byPrompt[index].values()].sort((a, b) => a.step - b.step);
      const asked = h("div", { class: "turn user" }, written(prompt));
      const rows = table(COLUMNS, answers, (event) => event.step);
      return card(`Prompt ${index + 1}`, null, h("div", { class: "stack" }, asked, rows));
    });
    const text = "The prompts are answered before the first step, and at each evaluation.";
    render(root, latest.length ? cards : emptyState("No answers yet", text));
  });
}

function written(prompt) {
  if (typeof prompt === "string") return prompt;
  const line = ({ role, content }) =>
    `${role}: ${typeof content === "string" ? content : JSON.stringify(content)}`;
  return prompt.map(line).join("\n");
}
