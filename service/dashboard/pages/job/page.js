// One job. A tab is `show(root, {job, signal})`, where `job()` gives the job as it is now.

import { get } from "../../lib/api.js";
import { hasRole } from "../../lib/caller.js";
import { h, render } from "../../lib/dom.js";
import { isFinished, nameOf } from "../../lib/jobs.js";
import { persist, poll } from "../../lib/live.js";
import { link, setTitle } from "../../lib/route.js";
import { failInto, warningList } from "../../ui/states.js";
import * as charts from "./charts.js";
import * as checkpoints from "./checkpoints.js";
import * as data from "./data.js";
import * as events from "./events.js";
import { explainFailure, lastBadSteps } from "./failure.js";
import { heading, standing } from "./header.js";
import * as layers from "./layers.js";
import * as log from "./log.js";
import * as predictions from "./predictions.js";
import * as report from "./report.js";
import * as samples from "./samples.js";
import { scores } from "./scores.js";
import * as spec from "./spec.js";
import * as trying from "./try.js";

const TABS = new Map(
  Object.entries({
    charts,
    samples,
    report,
    try: trying,
    predictions,
    data,
    layers,
    events,
    log,
    spec,
    checkpoints,
  }),
);

export async function show(root, { signal, query, id }) {
  const [top, tabs, body] = [
    h("div", { class: "stack" }),
    h("nav", { class: "tabs", "aria-label": "Views" }),
    h("div", { class: "tab" }),
  ];
  let [job, badSteps, tab] = [null, null, null];

  async function take(news, visit = signal) {
    const isDiverged = news.error?.code === "diverged";
    if (!isDiverged) badSteps = null;
    else if (news.finished_at !== job?.finished_at) badSteps = await lastBadSteps(news, visit);
    job = news;
    setTitle(nameOf(job));
    render(
      top,
      heading(job, take),
      job.error && explainFailure(job, badSteps),
      standing(job),
      scores(job),
      warningList(job.warnings),
    );
  }

  function openTab(wanted) {
    const isOffered = ([, { role = "read", fits = () => true }]) => hasRole(role) && fits(job);
    const offered = new Map([...TABS].filter(isOffered));
    const name = offered.has(wanted.get("tab")) ? wanted.get("tab") : "charts";
    const tabLink = ([each, { title }]) => {
      const href = link(`/jobs/${id}`, { tab: each === "charts" ? null : each });
      return h("a", { href, "aria-current": each === name && "page" }, title);
    };
    render(tabs, [...offered].map(tabLink));
    tab?.abort();
    tab = new AbortController();
    const content = h("div", { class: "stack" });
    body.replaceChildren(content);
    TABS.get(name).show(content, { job: () => job, signal: AbortSignal.any([signal, tab.signal]) });
  }

  async function refresh(visit) {
    await take(await get(`/jobs/${id}`, {}, visit), visit);
    return isFinished(job) ? 3 : 1;
  }

  await persist(() => refresh(signal), signal);
  root.append(top, tabs, body);
  openTab(query);
  poll(refresh, signal, (error) => {
    tab.abort();
    failInto(root)(error);
  });
  return (wanted) => {
    openTab(wanted);
    // A link in the explanation of a failure leads to what is below it.
    if (top.contains(document.activeElement)) tabs.scrollIntoView();
  };
}
