// The list of jobs.

import { get } from "../lib/api.js";
import { caller, hasRole } from "../lib/caller.js";
import { h, render, replace } from "../lib/dom.js";
import { count, duration, NONE } from "../lib/format.js";
import { ACTIVE, describeModel, isActive, nameOf } from "../lib/jobs.js";
import { poll, sleep } from "../lib/live.js";
import { currentRoute, link, linkWith, remember, setTitle } from "../lib/route.js";
import { clearTicks, setTicked, ticked } from "../lib/ticks.js";
import { button, linkButton, segments, select } from "../ui/controls.js";
import { codeBlock } from "../ui/copying.js";
import { icon } from "../ui/icons.js";
import { paging } from "../ui/paging.js";
import {
  badge,
  bestOf,
  jobLink,
  jobProgress,
  labelChips,
  metric,
  muted,
  table,
  time,
  unseen,
} from "../ui/parts.js";
import { emptyState, failInto, loading } from "../ui/states.js";

const PAGE = 50;
const TYPING_MS = 200;
const FILTERS = ["state", "label", "created_by", "sweep", "after"];
const STATES = [
  ["", "All"],
  [ACTIVE.join(), "Running"],
  ["queued", "Queued"],
  ["paused", "Paused"],
  ["succeeded", "Succeeded"],
  ["failed", "Failed"],
  ["cancelled", "Cancelled"],
];

export function show(root, { signal, query }) {
  setTitle("Jobs");
  const [filters, actions, list] = [
    h("div", { class: "row wrap" }),
    h("div", { class: "row" }),
    h("div", { class: "stack" }),
  ];
  let [listing, found] = [null, null];

  const filter = (changes, delay) => {
    remember({ ...changes, after: null });
    load(delay);
  };
  const search = h("input", {
    type: "search",
    class: "grow",
    placeholder: "Name, id or label",
    "aria-label": "Search",
    value: query.get("search") ?? "",
    oninput: () => filter({ search: search.value || null }, TYPING_MS),
  });
  const sort = select(
    [
      ["newest", "Newest first"],
      ["best", "Best first"],
    ],
    {
      "aria-label": "Order",
      value: query.get("sort") ?? "newest",
      onchange: () => filter({ sort: sort.value }),
    },
  );

  function draw() {
    render(filters, filterControls(filter));
    render(actions, compareButtons(draw), newJobLink());
    if (found)
      render(list, found.data.length ? jobTables(found.data, draw) : nothingFound(), paging(found));
  }

  async function load(delay = 0) {
    listing?.abort();
    [listing, found] = [new AbortController(), null];
    const own = AbortSignal.any([signal, listing.signal]);
    const refresh = async (visit) => {
      found = await findJobs(currentRoute().query, visit);
      draw();
      return 2;
    };
    replace(list, loading());
    draw();
    await sleep(delay, own);
    poll(refresh, own, failInto(list));
  }

  root.append(
    h("header", { class: "heading" }, h("h1", {}, "Jobs"), actions),
    h("div", { class: "toolbar" }, filters, h("div", { class: "row grow finder" }, search, sort)),
    list,
  );
  load();
}

function findJobs(query, signal) {
  const filters = Object.fromEntries(
    [...FILTERS, "sort"].map((name) => [name, query.getAll(name)]),
  );
  return get("/jobs", { ...filters, q: query.get("search"), limit: PAGE }, signal);
}

function filterControls(filter) {
  const { query } = currentRoute();
  const [labels, creator, me] = [query.getAll("label"), query.get("created_by"), caller()?.name];
  const remover = (text, changes) =>
    button(`${text} ×`, () => filter(changes), {
      class: "toggle",
      "aria-pressed": "true",
      title: "Remove this filter",
    });
  return [
    segments("State", STATES, query.get("state") ?? "", (state) =>
      filter({ state: state || null }),
    ),
    creator
      ? remover(`by ${creator}`, { created_by: null })
      : me && button("Mine", () => filter({ created_by: me }), { class: "toggle" }),
    query.has("sweep") && remover("trials of one sweep", { sweep: null }),
    labels.map((label) => remover(label, { label: labels.filter((each) => each !== label) })),
  ];
}

const newJobLink = () =>
  hasRole("submit") &&
  h("a", { class: "button primary", href: link("/new") }, icon("plus"), "New job");

function compareButtons(onTicked) {
  const ids = ticked();
  const isReady = ids.length > 1;
  const go = () => location.assign(link("/compare", { jobs: ids.join() }));
  return [
    ids.length > 0 && button("Untick all", () => (clearTicks(), onTicked()), { class: "quiet" }),
    button(isReady ? `Compare ${ids.length}` : "Compare", go, {
      "data-key": "compare",
      disabled: !isReady,
      title: !isReady && "Tick two or more jobs",
    }),
  ];
}

/** Scores of different metrics cannot be ranked together. */
function jobTables(jobs, onTicked) {
  const isRanked = currentRoute().query.get("sort") === "best";
  const titleOf = ({ best }) => (best ? `By ${best.metric}` : "Without a score");
  return [...Map.groupBy(jobs, (job) => isRanked && titleOf(job))].map(([title, own]) =>
    h(
      "div",
      { class: "card flush job-list", "data-key": title },
      title && h("header", {}, h("h2", {}, title)),
      jobTable(own, onTicked),
    ),
  );
}

function jobTable(jobs, onTicked) {
  const [ids, labels] = [ticked(), currentRoute().query.getAll("label")];
  const tick = (job) =>
    h("input", {
      type: "checkbox",
      "aria-label": `Select ${nameOf(job)}`,
      checked: ids.includes(job.id),
      onchange: ({ target }) => (setTicked(job.id, target.checked), onTicked()),
    });
  const narrowed = (label) => linkWith({ label: [...new Set([...labels, label])], after: null });
  const title = (job) => [
    jobLink(job),
    h(
      "div",
      { class: "row wrap hint" },
      describeModel(job),
      job.created_by && ` · ${job.created_by}`,
      labelChips(job.labels, narrowed),
    ),
  ];
  const columns = [
    [unseen("Select"), tick, "tick"],
    ["Job", title, "title"],
    ["State", (job) => badge(job.state)],
    ["Progress", standing, "standing"],
    ["Loss", (job) => metric(job.metrics.loss), "number optional"],
    ["Best", bestOf, "number"],
    ["Created", (job) => muted(time(job.created_at)), "number optional"],
  ];
  return table(columns, jobs, (job) => job.id);
}

function standing(job) {
  const reason =
    job.error?.message ?? (job.state === "queued" || !job.step ? job.status_message : null);
  if (reason)
    return h("p", { class: `reason ${job.error ? "bad" : "muted"}`, title: reason }, reason);
  const left = isActive(job) && job.eta_seconds !== null && `${duration(job.eta_seconds)} left`;
  const steps = job.total_steps ? `${count(job.step)} of ${count(job.total_steps)}` : NONE;
  return [
    jobProgress(job),
    h("div", { class: "row spread hint" }, h("span", {}, steps), h("span", {}, left)),
  ];
}

function nothingFound() {
  if ([...FILTERS, "search"].some((name) => currentRoute().query.has(name))) {
    const all = linkButton("Show all jobs", link("/jobs"));
    return emptyState("No job matches", "Try other words or another state.", all);
  }
  if (!hasRole("submit")) return emptyState("No jobs yet");
  const text = "Drop in a table and pick what to predict, or submit a spec from a terminal.";
  return emptyState(
    "No jobs yet",
    text,
    newJobLink(),
    codeBlock("trainop submit job.yaml --watch", "the command"),
  );
}
