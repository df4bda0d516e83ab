// What can be done to a job in its state.

import { get, send } from "../../lib/api.js";
import { hasRole, mayDelete } from "../../lib/caller.js";
import { isFinished, nameOf } from "../../lib/jobs.js";
import { link } from "../../lib/route.js";
import { setTicked } from "../../lib/ticks.js";
import { button, toast } from "../../ui/controls.js";
import { download } from "../../ui/copying.js";
import { confirm } from "../../ui/dialog.js";
import { adjust } from "./changes.js";

export function actions(job, onChange) {
  const path = `/jobs/${job.id}`;
  const isIn = (...states) => states.includes(job.state);
  const steer = (verb) => async () => onChange(await send("POST", `${path}/${verb}`));
  const cancel = () =>
    confirm(
      `Cancel ${nameOf(job)}?`,
      "Its checkpoints stay, so it can be resumed.",
      "Cancel the job",
      steer("cancel"),
    );
  // One key for both, so that the button keeps the focus.
  const runner = (symbol) => ({ symbol, "data-key": "run", class: isIn("paused") && "primary" });
  const model =
    isIn("succeeded") &&
    button("Download model", () => download(`${path}/export`), {
      symbol: "download",
      class: "primary",
    });
  if (!hasRole("submit")) return model;
  return [
    model,
    isIn("queued", "running", "pausing") && button("Pause", steer("pause"), runner("pause")),
    isIn("paused", "failed", "cancelled") && button("Resume", steer("resume"), runner("resume")),
    !isIn("succeeded") && button("Adjust", () => adjust(job, onChange), { symbol: "adjust" }),
    button("Fork", () => fork(job), { symbol: "fork" }),
    button("Sweep", () => location.assign(link("/sweeps/new", { job: job.id })), {
      symbol: "sweep",
    }),
    !isFinished(job) && !isIn("cancelling") && button("Cancel", cancel, { symbol: "cancel" }),
    isFinished(job) && mayDelete(job) && button("Delete", () => remove(job), { symbol: "delete" }),
  ];
}

async function fork(job) {
  const { data } = await get(`/jobs/${job.id}/checkpoints`, { limit: 1 });
  location.assign(link("/new", { fork: job.id, checkpoint: data.length ? "best" : null }));
}

function remove(job) {
  const text =
    "Its history, checkpoints, exports and predictions go with it. This cannot be undone.";
  confirm(`Delete ${nameOf(job)}?`, text, "Delete the job", async () => {
    await send("DELETE", `/jobs/${job.id}`);
    setTicked(job.id, false);
    toast(`Deleted ${nameOf(job)}.`);
    location.replace(link("/jobs"));
  });
}
