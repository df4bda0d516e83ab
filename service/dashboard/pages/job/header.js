// Who the job is, and where it stands.

import { hasRole } from "../../lib/caller.js";
import { h } from "../../lib/dom.js";
import {
  bytes,
  compact,
  count,
  duration,
  fullSentence,
  NONE,
  number,
  plural,
} from "../../lib/format.js";
import { describeModel, isActive, isFinished, nameOf } from "../../lib/jobs.js";
import { link } from "../../lib/route.js";
import { iconButton } from "../../ui/controls.js";
import { copy } from "../../ui/copying.js";
import {
  badge,
  jobLink,
  jobProgress,
  labelChips,
  metric,
  muted,
  stat,
  time,
} from "../../ui/parts.js";
import { notice } from "../../ui/states.js";
import { actions } from "./actions.js";
import { edit } from "./changes.js";

export function heading(job, onChange) {
  const title = h(
    "div",
    { class: "row" },
    h("h1", {}, nameOf(job)),
    badge(job.state),
    hasRole("submit") &&
      iconButton("edit", "Edit the name, labels, priority and resources", () =>
        edit(job, onChange),
      ),
  );
  const facts = h(
    "div",
    { class: "row wrap facts" },
    h(
      "button",
      { class: "bare", title: "Copy the id", onclick: () => copy(job.id, "the id") },
      h("code", {}, job.id),
    ),
    h("span", {}, describeModel(job)),
    h("span", {}, "created ", time(job.created_at), job.created_by && ` by ${job.created_by}`),
    job.stored_bytes > 0 && h("span", {}, `stores ${bytes(job.stored_bytes)}`),
    job.spec.init?.job && h("span", {}, "forked from ", jobLink({ id: job.spec.init.job })),
    job.sweep && h("a", { href: link(`/sweeps/${job.sweep}`) }, "a trial of a sweep"),
    job.is_legacy && h("span", {}, "reads its data and model as version 0.1.0 did"),
    h("span", { class: "row wrap" }, labelChips(job.labels)),
  );
  return h(
    "header",
    { class: "heading" },
    h("div", { class: "title-block" }, title, facts),
    h("div", { class: "row wrap actions" }, actions(job, onChange)),
  );
}

export function standing(job) {
  return [
    statusNotice(job),
    h("dl", { class: "card stats" }, progress(job), results(job), timing(job)),
  ];
}

function statusNotice(job) {
  const isWaiting = !isFinished(job) && job.adjustments.some((each) => each.step === null);
  const message = job.status_message && `${fullSentence(job.status_message)} `;
  const parts = [
    message,
    job.state === "queued" && h("a", { href: link("/workers") }, "See the workers"),
    isWaiting && " An adjustment will hold from the trainer's next steps.",
  ];
  return parts.some(Boolean) && notice("info", parts);
}

function progress(job) {
  const steps = [count(job.step), " ", job.total_steps && muted(`of ${count(job.total_steps)}`)];
  const skipped = job.skipped_steps > 0 && ` · ${count(job.skipped_steps)} skipped`;
  return stat("Step", steps, [
    jobProgress(job),
    job.epoch > 0 && `epoch ${count(job.epoch)}`,
    skipped,
  ]);
}

function results({ metrics, best, spec, learning_rate_scale: scale, clipped_share: share }) {
  const clipped = share !== null && h("p", {}, `${number(100 * share, 3)}% of steps clipped`);
  const norm = "grad_norm" in metrics && ["gradient norm ", metric(metrics.grad_norm), clipped];
  return [
    stat("Loss", metric(metrics.loss), norm),
    stat(
      `Best ${spec.evaluation.metric}`,
      metric(best?.value),
      best && `at step ${count(best.step)}${spec.average ? ", averaged" : ""}`,
    ),
    stat("Learning rate", metric(metrics.learning_rate), [
      spec.schedule.type,
      scale !== 1 && `, scaled by ${number(scale)}`,
    ]),
  ];
}

function timing(job) {
  const speed = job.metrics.examples_per_second;
  const devices = job.hosts.flatMap((host) => host.devices);
  const hosts = job.hosts.length > 1 ? plural(job.hosts.length, "host") : job.hosts[0]?.host;
  const place = devices.length > 2 ? plural(devices.length, "device") : devices.join(", ");
  const since =
    job.started_at && (new Date(job.finished_at ?? Date.now()) - new Date(job.started_at)) / 1000;
  const rate = speed && `${compact(speed)} examples/s`;
  return [
    isFinished(job)
      ? stat("Took", since === null ? NONE : duration(since), rate)
      : stat(
          "Time left",
          isActive(job) && job.eta_seconds !== null ? duration(job.eta_seconds) : NONE,
          isActive(job) && rate,
        ),
    stat(
      "Device",
      h("span", { title: hosts }, place || NONE),
      job.attempt > 0 && `attempt ${job.attempt}`,
    ),
  ];
}
