// What has happened to a job, newest first.

import { get } from "../../lib/api.js";
import { h, render } from "../../lib/dom.js";
import { count, moment } from "../../lib/format.js";
import { isCleanResume } from "../../lib/jobs.js";
import { currentRoute, linkWith } from "../../lib/route.js";
import { segments } from "../../ui/controls.js";
import { paging } from "../../ui/paging.js";
import { muted, tableCard } from "../../ui/parts.js";
import { emptyState } from "../../ui/states.js";
import { evidence } from "./evidence.js";
import { onEachChange } from "./watching.js";

export const title = "Events";

const TROUBLE = "bad_step,rewind";
const GROUPS = [
  ["state,bad_step,rewind,adjusted,thawed,rung,exported,changed,preempted,pruned", "Main"],
  [TROUBLE, "Trouble"],
  ["evaluation", "Evaluations"],
  ["checkpoint", "Checkpoints"],
  ["", "All"],
];
const COLUMNS = [
  ["Time", (event) => muted(moment(event.time)), "tight optional"],
  ["Step", (event) => count(event.step), "number tight"],
  ["Type", typeBadge, "tight"],
  ["What happened", describe, "breaks"],
];

function typeBadge(event) {
  const type = isCleanResume(event) ? "resumed" : event.type;
  return h("span", { class: `badge plain ${type}` }, type.replace("_", " "));
}

function describe({ type, message, data, by }) {
  return type === "bad_step"
    ? h("details", {}, h("summary", {}, message), evidence(data))
    : [message, by && muted(` By ${by}.`)];
}

export function show(root, context) {
  const { query } = currentRoute();
  const [type, after] = [query.get("type") ?? GROUPS[0][0], query.get("after")];
  const list = h("div", { class: "stack" });
  const choose = (types) => location.assign(linkWith({ type: types, after: null }));
  root.append(h("div", { class: "toolbar" }, segments("Events", GROUPS, type, choose)), list);
  onEachChange(list, context, 2, async (visit) => {
    const found = await get(
      `/jobs/${context.job().id}/events`,
      { type, after, sort: "newest" },
      visit,
    );
    const shown = found.data.filter((event) => type !== TROUBLE || !isCleanResume(event));
    render(
      list,
      shown.length
        ? tableCard("events", COLUMNS, shown, (event) => event.id)
        : emptyState("No such events", "Nothing of this kind has happened to the job."),
      paging(found, ["Newest", "Older"]),
    );
  });
}
