// Several jobs side by side.

import { Board } from "../charts/board.js";
import { SERIES_COLOURS, seriesColour } from "../charts/colours.js";
import { get } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { count, NONE, plural } from "../lib/format.js";
import { isFinished, nameOf } from "../lib/jobs.js";
import { persist, poll } from "../lib/live.js";
import { leaves } from "../lib/paths.js";
import { linkWith, setTitle } from "../lib/route.js";
import { setTicked } from "../lib/ticks.js";
import { toLine } from "../lib/yaml.js";
import { iconButton } from "../ui/controls.js";
import { badge, bestOf, jobLink, metric, muted, swatch, table, unseen } from "../ui/parts.js";
import { emptyState, failInto, notice, toAllJobs } from "../ui/states.js";

export async function show(root, { signal, query }) {
  setTitle("Compare");
  root.append(h("header", { class: "heading" }, h("h1", {}, "Compare")));
  const ids = [...new Set((query.get("jobs") ?? "").split(",").filter((id) => /^\w+$/.test(id)))];
  const fits = ids.length >= 2 && ids.length <= SERIES_COLOURS;
  let jobs = fits ? await persist(() => readJobs(ids, signal), signal) : [];
  const gone = ids.filter((id) => fits && !jobs.some((job) => job.id === id));
  if (gone.length) {
    root.append(
      notice("warning", `Left out ${plural(gone.length, "deleted job")}: ${gone.join(", ")}`),
    );
    for (const id of gone) setTicked(id, false);
  }
  if (!jobs.length) {
    const text = `Tick from 2 to ${SERIES_COLOURS} jobs in the list, then press Compare.`;
    root.append(emptyState("Choose the jobs", text, toAllJobs()));
    return;
  }
  const files = await fileFacts(jobs, signal);
  const [above, below] = [
    h("div", { class: "card flush" }),
    h("section", { class: "card flush differences" }),
  ];
  const draw = () => {
    render(above, results(jobs));
    render(below, differences(jobs, files));
  };
  const refresh = async (visit) => {
    const now = await readJobs(
      jobs.map((job) => job.id),
      visit,
    );
    // The charts are made for one set of jobs.
    if (now.length < jobs.length) location.reload();
    else jobs = now;
    draw();
    return jobs.every(isFinished) ? 10 : 2;
  };
  draw();
  root.append(above, new Board(() => jobs, signal).element, below);
  poll(refresh, signal, failInto(root));
}

/** Without those that were deleted. Equal names get the end of their ids. */
async function readJobs(ids, signal) {
  const read = (id) =>
    get(`/jobs/${id}`, {}, signal).catch((error) => {
      if (error.status !== 404) throw error;
    });
  const jobs = (await Promise.all(ids.map(read))).filter(Boolean);
  const byName = Map.groupBy(jobs, nameOf);
  return jobs.map((job) =>
    byName.get(nameOf(job)).length > 1
      ? { ...job, name: `${job.name} (…${job.id.slice(-6)})` }
      : job,
  );
}

const titled = (job, jobs) => [swatch(seriesColour(jobs.indexOf(job))), jobLink(job)];

function results(jobs) {
  const remover = (job) => {
    const others = jobs.filter((each) => each !== job).map((each) => each.id);
    return iconButton("cancel", "Leave this job out", () =>
      location.assign(linkWith({ jobs: others.join() })),
    );
  };
  const columns = [
    ["Job", (job) => titled(job, jobs), "breaks"],
    ["State", (job) => badge(job.state), "optional"],
    ["Step", (job) => count(job.step), "number optional"],
    ["Adjustments", (job) => job.adjustments.length, "number optional"],
    ["Loss", (job) => metric(job.metrics.loss), "number optional"],
    ["Best", bestOf, "number"],
    jobs.length > 2 && [unseen("Actions"), remover, "tight"],
  ];
  return table(columns.filter(Boolean), jobs, (job) => job.id);
}

/** Each upload has its own id, so two jobs' data is told apart by its name and hash. */
async function fileFacts(jobs, signal) {
  const values = jobs.flatMap((job) => leaves(job.spec).flatMap(([, value]) => value));
  const ids = new Set(values.filter((value) => /^file_\w+$/.test(value)));
  const describe = async (id) => {
    const file = await get(`/files/${id}`, {}, signal).catch(() => null);
    return [id, file ? `${file.name} (${file.sha256.slice(0, 8)})` : id];
  };
  return new Map(await Promise.all([...ids].map(describe)));
}

function fieldsOf(job, files) {
  const named = (value) => (Array.isArray(value) ? value.map(named) : (files.get(value) ?? value));
  const { name, groups = [], ...spec } = job.spec;
  groups.forEach((group, place) => (spec[`groups[${place}]`] = group));
  const fields = leaves(spec).map(([path, value]) => [path, toLine(named(value))]);
  return new Map([...fields, ...job.adjustments.map(adjustmentField)]);
}

function adjustmentField({ number, step, learning_rate_scale, clip }) {
  const changes = Object.fromEntries(leaves({ learning_rate_scale, clip }));
  if (clip && !leaves(clip).length) changes.clip = null;
  return [
    `adjustment ${number}`,
    `${toLine(changes)} from ${step === null ? "its next step" : `step ${step}`}`,
  ];
}

function differences(jobs, files) {
  const fields = jobs.map((job) => fieldsOf(job, files));
  const paths = [...new Set(fields.flatMap((each) => [...each.keys()]))].sort();
  const differing = paths.filter((path) => new Set(fields.map((each) => each.get(path))).size > 1);
  const column = (job, place) => [
    titled(job, jobs),
    (path) => (fields[place].has(path) ? h("code", {}, fields[place].get(path)) : muted(NONE)),
  ];
  return [
    h(
      "header",
      {},
      h(
        "h2",
        {},
        differing.length ? "Where the jobs differ" : "The specs and adjustments are the same",
      ),
    ),
    differing.length > 0 &&
      table([["Field", (path) => h("code", {}, path)], ...jobs.map(column)], differing),
  ];
}
