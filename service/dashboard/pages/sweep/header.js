// Who the sweep is, where it stands, and what can be done to it.

import { send } from "../../lib/api.js";
import { hasRole, mayDelete } from "../../lib/caller.js";
import { h } from "../../lib/dom.js";
import { count, duration, NONE } from "../../lib/format.js";
import { isFinished, nameOf } from "../../lib/jobs.js";
import { link } from "../../lib/route.js";
import { drawnOf } from "../../lib/sweeps.js";
import { button, field, toast } from "../../ui/controls.js";
import { confirm, openDialog } from "../../ui/dialog.js";
import { badge, labelChips, metric, muted, progressBar, stat, time } from "../../ui/parts.js";

export function heading(sweep, onChange) {
  const { sampler, parallel, halving } = sweep.spec;
  const facts = h(
    "div",
    { class: "row wrap facts" },
    h("code", {}, sweep.id),
    h("span", {}, `${sampler}, ${count(parallel)} at once`),
    halving &&
      h("span", {}, `halving by ${halving.factor} from step ${count(halving.first_steps)}`),
    h(
      "span",
      {},
      "created ",
      time(sweep.created_at),
      sweep.created_by && ` by ${sweep.created_by}`,
    ),
    h("span", { class: "row wrap" }, labelChips(sweep.labels)),
  );
  const title = h("div", { class: "row" }, h("h1", {}, nameOf(sweep)), badge(sweep.state));
  const winner = sweep.best?.job;
  return h(
    "header",
    { class: "heading" },
    h("div", { class: "title-block" }, title, facts),
    h(
      "div",
      { class: "row wrap actions" },
      winner &&
        h("a", { class: "button primary", href: link(`/jobs/${winner}`) }, "Open the winner"),
      hasRole("submit") && actions(sweep, onChange),
    ),
  );
}

export function standing(sweep) {
  const { best, counts, spec, trials } = sweep;
  const states = Object.entries(counts).map(([state, many]) => `${count(many)} ${state}`);
  const ended = sweep.finished_at ?? Date.now();
  const seconds = sweep.started_at && (new Date(ended) - new Date(sweep.started_at)) / 1000;
  return h(
    "dl",
    { class: "card stats" },
    stat(
      "Trials",
      [count(drawnOf(sweep)), " ", muted(`of ${count(spec.trials)}`)],
      [progressBar(drawnOf(sweep) / spec.trials, sweep.state, "Progress"), states.join(" · ")],
    ),
    stat(`Best ${sweep.metric}`, metric(best?.score), best && `trial ${best.number}`),
    stat("Steps", count(trials.reduce((sum, trial) => sum + trial.step, 0)), "of all trials"),
    stat(isFinished(sweep) ? "Took" : "Running for", seconds === null ? NONE : duration(seconds)),
  );
}

function actions(sweep, onChange) {
  const [path, name] = [`/sweeps/${sweep.id}`, nameOf(sweep)];
  const isIn = (...states) => states.includes(sweep.state);
  const steer = (verb) => async () => onChange(await send("POST", `${path}/${verb}`));
  const cancel = () =>
    confirm(`Cancel ${name}?`, "It can be resumed later.", "Cancel the sweep", steer("cancel"));
  const remove = () => {
    const text = "The jobs of all its trials go with it, the winner too. This cannot be undone.";
    confirm(`Delete ${name}?`, text, "Delete the sweep", async () => {
      await send("DELETE", path);
      toast(`Deleted ${name}.`);
      location.replace(link("/sweeps"));
    });
  };
  const runner = (symbol) => ({ symbol, "data-key": "run" });
  return [
    isIn("queued", "running") && button("Pause", steer("pause"), runner("pause")),
    isIn("paused", "failed", "cancelled") && button("Resume", steer("resume"), runner("resume")),
    button("More trials", () => extend(sweep, onChange), { symbol: "plus" }),
    !isFinished(sweep) && !isIn("cancelling") && button("Cancel", cancel, { symbol: "cancel" }),
    isFinished(sweep) && mayDelete(sweep) && button("Delete", remove, { symbol: "delete" }),
  ];
}

function extend(sweep, onChange) {
  const input = h("input", { value: 2 * sweep.spec.trials, inputmode: "numeric" });
  const hint = `It has ${count(sweep.spec.trials)} now. An earlier loser may be promoted after all.`;
  openDialog({
    title: "More trials",
    body: field("Trials in all", input, { path: "trials", hint }),
    verb: "Apply",
    act: async () =>
      onChange(await send("PATCH", `/sweeps/${sweep.id}`, { body: { trials: input.value } })),
  });
}
