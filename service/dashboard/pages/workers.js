// The workers and their devices.

import { getAll, send } from "../lib/api.js";
import { hasRole } from "../lib/caller.js";
import { h, render } from "../lib/dom.js";
import { number, plural } from "../lib/format.js";
import { ACTIVE } from "../lib/jobs.js";
import { poll } from "../lib/live.js";
import { setTitle } from "../lib/route.js";
import { button } from "../ui/controls.js";
import { codeBlock } from "../ui/copying.js";
import { confirm } from "../ui/dialog.js";
import { badge, jobLink, jobProgress, muted, table, time } from "../ui/parts.js";
import { emptyState, failInto, loading, notice, warningList } from "../ui/states.js";

export function show(root, { signal }) {
  setTitle("Workers");
  const [summary, list] = [h("span", { class: "muted" }), h("div", { class: "stack" }, loading())];
  root.append(h("header", { class: "heading" }, h("h1", {}, "Workers"), summary), list);
  const refresh = async (visit) => {
    const [workers, running] = await Promise.all([
      getAll("/workers", {}, visit),
      getAll("/jobs", { state: ACTIVE.join() }, visit),
    ]);
    const jobs = new Map(running.map((job) => [job.id, job]));
    const devices = workers
      .filter((worker) => worker.state !== "lost")
      .flatMap((worker) => worker.devices);
    const busy = devices.filter((device) => device.job || device.prediction).length;
    render(summary, devices.length > 0 && `${busy} of ${plural(devices.length, "device")} in use`);
    render(list, workers.length ? workers.map((worker) => workerCard(worker, jobs)) : noWorkers());
    return 2;
  };
  poll(refresh, signal, failInto(list));
}

function noWorkers() {
  const text = "Jobs wait in the queue until one is started.";
  return emptyState("No workers", text, codeBlock("trainop worker", "the command"));
}

function workerCard(worker, jobs) {
  const use = ({ job: id, prediction }) => {
    if (prediction) return h("span", { title: prediction }, "A prediction of a whole file");
    if (id) return [jobLink(jobs.get(id) ?? { id }), jobs.has(id) && jobProgress(jobs.get(id))];
    return worker.holds_for
      ? [muted("Held for "), jobLink({ id: worker.holds_for })]
      : muted(worker.state === "lost" ? "Unknown" : "Free");
  };
  const columns = [
    ["Device", (device) => h("code", {}, `${device.kind}:${device.index}`), "device"],
    ["Hardware", hardware],
    ["Job", use, "standing"],
  ];
  const facts = [
    worker.pool && `pool ${worker.pool}`,
    plural(worker.slots, "slot"),
    `process ${worker.pid}`,
  ];
  const head = h(
    "header",
    {},
    h("h2", {}, worker.host),
    badge(worker.state),
    h(
      "span",
      { class: "muted grow", title: worker.id },
      facts.filter(Boolean).join(" · "),
      " · seen ",
      time(worker.last_seen),
    ),
    hasRole("admin") && [
      ["idle", "busy"].includes(worker.state) && button("Drain", () => drain(worker)),
      worker.state === "draining" && button("Undo the drain", () => steer(worker, "resume")),
    ],
  );
  return h(
    "section",
    { class: "card flush", "data-key": worker.id },
    head,
    worker.drain && drainNotice(worker.drain),
    warningList(worker.warnings),
    table(columns, worker.devices),
  );
}

function hardware({ model, cores, memory_gib }) {
  const memory = memory_gib && `${number(memory_gib, 3)} GiB`;
  return [model, cores && plural(cores, "core"), memory].filter(Boolean).join(" · ");
}

const steer = (worker, verb) => send("POST", `/workers/${encodeURIComponent(worker.id)}/${verb}`);

function drain(worker) {
  const text =
    "It saves its jobs, puts them back in the queue, and takes no others until you undo this.";
  confirm(`Drain ${worker.host}?`, text, "Drain", () => steer(worker, "drain"));
}

function drainNotice({ reason, by }) {
  return notice("info", reason, by && muted(` Asked by ${by}.`));
}
