// The checkpoints that are kept, and all that can be downloaded.

import { titleOf } from "../../charts/metrics.js";
import { getAll, send } from "../../lib/api.js";
import { hasRole } from "../../lib/caller.js";
import { h, render } from "../../lib/dom.js";
import { bytes, count } from "../../lib/format.js";
import { link } from "../../lib/route.js";
import { button, toast } from "../../ui/controls.js";
import { download } from "../../ui/copying.js";
import { icon } from "../../ui/icons.js";
import { card, metric, muted, tableCard, time, unseen } from "../../ui/parts.js";
import { emptyState } from "../../ui/states.js";
import { onEachChange } from "./watching.js";

export const title = "Checkpoints";

const FORMAT_NAMES = {
  saved_model: "SavedModel",
  keras: "Keras",
  transformers: "Transformers",
  peft: "PEFT",
};

export function show(root, context) {
  onEachChange(root, context, 2, async (visit) => {
    const job = context.job();
    const kept = await getAll(`/jobs/${job.id}/checkpoints`, {}, visit, {
      most: 5000,
      idOf: (each) => each.step,
    });
    const text = "One is saved at each new best score, at the spec's intervals, and on a pause.";
    render(
      root,
      kept.length ? checkpointTable(job, kept.reverse()) : emptyState("No checkpoints", text),
      downloads(job),
    );
  });
}

function checkpointTable(job, kept) {
  const path = `/jobs/${job.id}`;
  const score = `eval/${job.spec.evaluation.metric}`;
  const exportModel = async (step, format) => {
    toast(`Exporting checkpoint ${count(step)}. The download starts when it is ready.`);
    const made = await send("POST", `${path}/exports`, { body: { checkpoint: step, format } });
    await download(made.url);
  };
  const actions = ({ step, export_formats: formats }) =>
    h(
      "div",
      { class: "row wrap end actions" },
      button("Weights", () => download(`${path}/checkpoints/${step}/weights`), {
        symbol: "download",
      }),
      job.spec.average &&
        button(
          "Averaged",
          () => download(`${path}/checkpoints/${step}/weights`, { averaged: true }),
          { symbol: "download" },
        ),
      hasRole("submit") &&
        formats.map((format) =>
          button(FORMAT_NAMES[format] ?? format, () => exportModel(step, format), {
            symbol: "download",
          }),
        ),
      hasRole("submit") &&
        h(
          "a",
          { class: "button", href: link("/new", { fork: job.id, checkpoint: step }) },
          icon("fork"),
          "Fork",
        ),
    );
  const columns = [
    [
      "Step",
      (each) => [
        count(each.step),
        " ",
        each.best && h("span", { class: "badge plain succeeded" }, "best"),
      ],
      "tight",
    ],
    ["Training loss", (each) => metric(each.metrics.loss), "number optional"],
    [titleOf(score), (each) => metric(each.metrics[score]), "number"],
    ["Size", (each) => bytes(each.size), "number optional"],
    ["Saved", (each) => muted(time(each.created_at)), "number optional"],
    [unseen("Actions"), actions, "whole"],
  ];
  return tableCard("stacked", columns, kept, (each) => each.step);
}

function downloads(job) {
  const offer = (label, part, query) =>
    button(label, () => download(`/jobs/${job.id}/${part}`, query), { symbol: "download" });
  const final = FORMAT_NAMES[job.pinned.export_format ?? "saved_model"];
  const offers = [
    job.state === "succeeded" && offer(`${final} of the best checkpoint`, "export"),
    offer("Metrics as CSV", "metrics", { format: "csv" }),
    job.spec.summaries.tensorboard && offer("TensorBoard event files", "tensorboard"),
    offer("Log", "logs"),
  ];
  return card("Downloads", null, h("div", { class: "row wrap" }, offers));
}
