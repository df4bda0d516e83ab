// Predictions of whole files: a place to drop one, those so far, and the chosen one's report.

import { get, send } from "../../lib/api.js";
import { hasRole, mayDelete } from "../../lib/caller.js";
import { h, render, replace } from "../../lib/dom.js";
import { count, plural } from "../../lib/format.js";
import { isFinished } from "../../lib/jobs.js";
import { poll } from "../../lib/live.js";
import { currentRoute, remember } from "../../lib/route.js";
import { button, iconButton, toast } from "../../ui/controls.js";
import { download } from "../../ui/copying.js";
import { confirm } from "../../ui/dialog.js";
import { badge, metric, muted, progressBar, tableCard, time, unseen } from "../../ui/parts.js";
import { reportView } from "../../ui/report/report.js";
import { emptyState, failInto, loading, warningList } from "../../ui/states.js";
import { fileForm } from "./file-form.js";

export const fits = (job) => job.spec.task !== "language_modeling";
export const title = "Predictions";

const FORMATS = { csv: "CSV", parquet: "Parquet", jsonl: "JSON Lines" };
const PAGE = 20;

export function show(root, { job, signal }) {
  const [list, details] = [h("div", { class: "stack" }, loading()), h("div", { class: "stack" })];
  let [chosen, shown, limit, loads] = [currentRoute().query.get("prediction"), null, PAGE, 0];

  function choose(id) {
    remember({ prediction: (chosen = id) });
    return refresh();
  }

  async function refresh(visit = signal) {
    const number = ++loads;
    const { data, has_more } = await get(`/jobs/${job().id}/predictions`, { limit }, visit);
    if (number !== loads) return 1;
    const current = data.find(({ id }) => id === chosen) ?? data[0];
    const more = () => ((limit += 5 * PAGE), refresh());
    render(
      list,
      data.length
        ? predictionTable(job(), data, current, { choose, refresh })
        : !hasRole("submit") && emptyState("No predictions"),
      has_more && limit < 900 && h("div", {}, button("Show more", more)),
    );
    await showDetails(current, visit);
    return data.every(isFinished) ? 3 : 1;
  }

  async function showDetails(prediction, visit) {
    const id = prediction?.state === "succeeded" ? prediction.id : null;
    if (id === shown) return;
    const number = loads;
    const whole = id && (await get(`/predictions/${id}`, { cells: true }, visit));
    if (number === loads) replace(details, (shown = id) && describe(whole));
  }

  replace(
    root,
    hasRole("submit") && fileForm(job(), ({ id }) => choose(id), signal),
    list,
    details,
  );
  poll(refresh, signal, failInto(list));
}

function describe({ file, checkpoint, warnings, report }) {
  const heading = [h("h2", { class: "name" }, file), muted(`by checkpoint ${count(checkpoint)}`)];
  return [
    h("div", { class: "row wrap" }, heading),
    warningList([...warnings, ...(report?.warnings ?? [])]),
    report
      ? reportView(report)
      : h("p", { class: "hint" }, "A file with the target gets a report."),
  ];
}

function predictionTable(job, predictions, current, { choose, refresh }) {
  const name = job.spec.evaluation.metric;
  const actions = (each) => {
    const path = `/predictions/${each.id}`;
    const offer = ([format, label]) =>
      button(label, () => download(`${path}/rows`, { format }), { symbol: "download" });
    const pressed = { class: "choice", "aria-pressed": String(each === current) };
    const remove = () =>
      confirm(`Delete the prediction of ${each.file}?`, "This cannot be undone.", "Delete it", () =>
        send("DELETE", path).then(() => (toast("Deleted the prediction."), refresh())),
      );
    return h(
      "div",
      { class: "row wrap end actions" },
      each.state === "succeeded" && [
        button(each.metrics ? "Report" : "Details", () => choose(each.id), pressed),
        Object.entries(FORMATS).map(offer),
      ],
      hasRole("submit") &&
        ["queued", "running"].includes(each.state) &&
        button("Cancel", () => send("POST", `${path}/cancel`).then(() => refresh())),
      isFinished(each) && mayDelete(each) && iconButton("delete", "Delete the prediction", remove),
    );
  };
  const columns = [
    ["File", (each) => h("span", { class: "name", title: each.id }, each.file), "whole"],
    ["State", standing, "standing"],
    [name, (each) => metric(each.metrics?.[name]), "number"],
    ["Created", (each) => muted(time(each.created_at)), "number optional"],
    [unseen("Actions"), actions, "whole"],
  ];
  return tableCard("stacked", columns, predictions, (each) => each.id);
}

function standing({ state, status_message, rows, failed_rows, total_rows, error }) {
  const facts = [
    state === "succeeded" && plural(rows, "row"),
    state === "running" && total_rows && `${count(rows)} of ${plural(total_rows, "row")}`,
    failed_rows > 0 && `${count(failed_rows)} not scored`,
    status_message,
  ];
  return [
    badge(state),
    " ",
    muted(facts.filter(Boolean).join(" · ")),
    state === "running" && progressBar(total_rows ? rows / total_rows : 0, state, "Progress"),
    error && h("p", { class: "fault" }, error.message),
  ];
}
