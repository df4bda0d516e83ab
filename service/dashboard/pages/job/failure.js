// Why a job failed.

import { get } from "../../lib/api.js";
import { hasRole } from "../../lib/caller.js";
import { h } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { link } from "../../lib/route.js";
import { evidence } from "./evidence.js";

const TITLES = {
  invalid_spec: "The spec does not fit the model or the data",
  invalid_data: "The data cannot be trained on",
  diverged: "Training diverged",
  out_of_memory: "The job ran out of memory",
  timeout: "The job ran out of time",
  storage: "The storage failed",
  worker_lost: "The job lost its worker too often",
};
const STEPS_BEFORE = 100;

/** The event of the bad steps that ended the job, if such steps did. */
export async function lastBadSteps(job, signal) {
  const query = { type: "bad_step,rewind", sort: "newest", limit: 1 };
  const [event] = (await get(`/jobs/${job.id}/events`, query, signal)).data;
  return event?.type === "bad_step" ? event : null;
}

export function explainFailure(job, badSteps) {
  const to = (label, query) => h("a", { href: link(`/jobs/${job.id}`, query) }, label);
  const lead = badSteps && `${Math.max(badSteps.step - STEPS_BEFORE, 0)}-${job.step}`;
  return h(
    "section",
    { class: "failure", role: "alert" },
    h("h2", {}, TITLES[job.error.code] ?? "The trainer failed"),
    h("p", {}, sentence(job.error.message)),
    badSteps && evidence(badSteps.data),
    h(
      "div",
      { class: "row wrap ways" },
      badSteps && to("Zoom to these steps", { steps: lead }),
      to("Read the log", { tab: "log" }),
      hasRole("submit") &&
        h("a", { href: link("/new", { fork: job.id }) }, "Change the spec and start afresh"),
    ),
  );
}
