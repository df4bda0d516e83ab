// A new sweep over a job's spec, beside its plan.

import { get, idempotencyKey, send } from "../../lib/api.js";
import { hasRole } from "../../lib/caller.js";
import { h, replace } from "../../lib/dom.js";
import { nameOf } from "../../lib/jobs.js";
import { persist } from "../../lib/live.js";
import { setValue, valueAt } from "../../lib/paths.js";
import { link, setTitle } from "../../lib/route.js";
import { fromYaml, toYaml } from "../../lib/yaml.js";
import { button, field, formPart, showFaults } from "../../ui/controls.js";
import { codeBlock } from "../../ui/copying.js";
import { jobLink, prose } from "../../ui/parts.js";
import { PlanPanel } from "../../ui/plan-panel.js";
import { emptyState, needsRole } from "../../ui/states.js";
import { forkOf } from "../new-job/draft.js";
import { inputFor } from "../new-job/inputs.js";
import { planParts } from "./plan.js";
import { SearchRows } from "./search.js";

const TRIALS = 27;
const [TEXT, NUMBER] = [[{ type: "string" }], [{ type: "number" }]];
/** Each is `[path, label, forms, default, hint]`. */
const FIELDS = [
  ["name", "Name", TEXT],
  ["trials", "Trials", NUMBER, 20],
  ["sampler", "Sampler", [{ enum: ["tpe", "random", "grid"] }], "tpe", "`tpe` learns from scores."],
  ["parallel", "At once", NUMBER, 4],
  ["halving.first_steps", "First rung", NUMBER, "no halving", "Trials wait at this step."],
  ["halving.factor", "Factor", NUMBER, 3, "One in this many goes on."],
  ["seed", "Seed", NUMBER, 0],
];

export async function show(root, { signal, query }) {
  setTitle("New sweep");
  if (!hasRole("submit")) return root.append(needsRole("submit"));
  if (!query.has("job")) return root.append(emptyState("Open a job, and press Sweep there"));
  const path = `/jobs/${encodeURIComponent(query.get("job"))}`;
  const [job, schema] = await persist(
    () => Promise.all([get(path, {}, signal), get("/job-spec.schema.json", {}, signal)]),
    signal,
  );
  const { name, ...spec } = forkOf(job);
  const firstRung = Math.floor(job.total_steps / TRIALS);
  const sweep = { name: `${nameOf(job)}-sweep`, trials: TRIALS };
  if (firstRung) sweep.halving = { first_steps: firstRung };

  const form = h("div", { class: "card flush" });
  const onFaults = (faults) => showFaults(form, faults);
  const plan = new PlanPanel("/sweeps/plan", signal, onFaults, planParts);
  const whole = () => ({ ...sweep, search: rows.search(), job: spec });
  let key;
  const replan = () => {
    key = idempotencyKey();
    plan.request(toYaml(whole()));
  };
  const rows = new SearchRows(job.spec, schema, replan);

  const start = async () => {
    try {
      const options = { body: toYaml(whole()), headers: { "Idempotency-Key": key } };
      location.assign(link(`/sweeps/${(await send("POST", "/sweeps", options)).id}`));
    } catch (error) {
      if (!error.faults?.length) throw error;
      plan.refuse(error);
    }
  };
  const setting = ([at, label, forms, fallback, hint]) => {
    const set = (value) => (setValue(sweep, at, value), replan());
    const control = inputFor(forms, valueAt(sweep, at), fallback, set, fromYaml);
    return field(label, control, { path: at, hint: prose(hint) });
  };
  replace(
    form,
    formPart("What to vary", "search", rows.element),
    formPart("Trials", null, h("div", { class: "fields" }, FIELDS.map(setting))),
    formPart(["The spec of ", jobLink(job)], "job", codeBlock(toYaml(spec), "the YAML")),
  );
  const actions = h("div", { class: "row submit" }, button("Start", start, { class: "primary" }));
  root.append(
    h("header", { class: "heading" }, h("h1", {}, "New sweep")),
    h("div", { class: "editor" }, form, h("aside", { class: "stack" }, actions, plan.element)),
  );
  replan();
}
