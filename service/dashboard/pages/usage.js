// Who has used the devices and the storage, and freeing some of it.

import { get, send } from "../lib/api.js";
import { hasRole } from "../lib/caller.js";
import { h, render, replace } from "../lib/dom.js";
import { bytes, count, duration, NONE, plural } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { currentRoute, link, remember, setTitle } from "../lib/route.js";
import { button, field, select, showFaults, toast } from "../ui/controls.js";
import { confirm } from "../ui/dialog.js";
import { card, jobLink, muted, table, tableCard } from "../ui/parts.js";
import { emptyState, failInto, loading } from "../ui/states.js";

const PERIODS = [
  ["", "All time"],
  ["1d", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
];

export function show(root, { signal, query }) {
  setTitle("Usage");
  const list = h("div", { class: "stack" });
  let visit = null;

  function load() {
    const { query } = currentRoute();
    const [label, since] = [query.get("label"), query.get("since")];
    const refresh = async (own) => {
      const { data } = await get("/usage", { by: label ? `label:${label}` : "user", since }, own);
      render(list, data.length ? usageTable(data, label) : emptyState("Nothing has been used"));
      return 15;
    };
    visit?.abort();
    visit = new AbortController();
    replace(list, loading());
    poll(refresh, AbortSignal.any([signal, visit.signal]), failInto(list));
  }

  const filter = (name) => ({
    value: query.get(name) ?? "",
    onchange: ({ target }) => (remember({ [name]: target.value.trim() || null }), load()),
  });
  root.append(
    h("header", { class: "heading" }, h("h1", {}, "Usage")),
    h(
      "div",
      { class: "toolbar" },
      h("label", { class: "row" }, "Period", select(PERIODS, filter("since"))),
      h(
        "label",
        { class: "row" },
        "Label",
        h("input", { placeholder: "none, so by user", ...filter("label") }),
      ),
    ),
    list,
    hasRole("admin") ? pruning(load) : "",
  );
  load();
}

function usageTable(rows, label) {
  const title = ({ key }) => {
    if (key === null) return muted(label ? "Without this label" : "Without a token");
    const filter = label ? { label: `${label}:${key}` } : { created_by: key };
    return h("a", { class: "name", href: link("/jobs", filter) }, key);
  };
  const time = (kind) => [
    `${kind.toUpperCase()} time`,
    ({ device_seconds: seconds }) => (seconds[kind] ? deviceTime(seconds[kind]) : muted(NONE)),
    "number",
  ];
  const kinds = ["cpu", "gpu", "tpu"].filter(
    (kind) => kind === "cpu" || rows.some((row) => row.device_seconds[kind]),
  );
  const columns = [
    [label ?? "User", title, "breaks"],
    ["Jobs", (row) => count(row.jobs), "number"],
    ...kinds.map(time),
    ["Stored now", (row) => bytes(row.stored_bytes), "number"],
  ];
  return tableCard("usage", columns, rows);
}

/** In hours, which is how devices are paid for. */
function deviceTime(seconds) {
  return seconds < 3600 ? duration(seconds) : `${count(Math.round(seconds / 360) / 10)} h`;
}

function pruning(onPruned) {
  const outcome = h("div", { class: "stack" });
  const age = h("input", { value: "30d", oninput: () => replace(outcome) });
  const fields = h(
    "div",
    { class: "fields" },
    field("Older than", age, { path: "older_than", hint: "Such as 12h, 30d or 8w." }),
  );
  const prune = (older_than, dry_run) => send("POST", "/prune", { body: { older_than, dry_run } });

  async function preview() {
    const olderThan = age.value.trim();
    showFaults(fields, []);
    const found = await prune(olderThan, true).catch((error) => {
      if (showFaults(fields, error.faults ?? []).length || !error.faults?.length) throw error;
    });
    if (!found) return;
    if (!found.data.length) return replace(outcome, muted("There is nothing to prune."));
    const act = async () => {
      toast(`Pruned ${summary(await prune(olderThan, false))}.`);
      replace(outcome);
      onPruned();
    };
    const ask = () => confirm(`Prune ${summary(found)}?`, "This cannot be undone.", "Prune", act);
    replace(
      outcome,
      h("div", { class: "row wrap" }, `${summary(found)} would go.`, button("Prune", ask)),
      table(PRUNED_COLUMNS, found.data),
    );
  }

  const text =
    "Removes old checkpoints of finished jobs, and old uploads that no job names. A job keeps its best and its last checkpoint, and its exports.";
  return card(
    "Prune",
    null,
    h(
      "div",
      { class: "stack" },
      h("p", { class: "muted" }, text),
      fields,
      h("div", {}, button("Preview", preview)),
      outcome,
    ),
  );
}

const summary = ({ checkpoints, files, size }) =>
  `${plural(checkpoints, "checkpoint")} and ${plural(files, "file")} (${bytes(size)})`;

const PRUNED_COLUMNS = [
  ["What", (each) => (each.type === "file" ? "Upload" : `Checkpoint ${count(each.step)}`), "tight"],
  ["Of", (each) => (each.type === "file" ? each.name : jobLink(each)), "breaks"],
  ["Size", (each) => bytes(each.size), "number"],
];
