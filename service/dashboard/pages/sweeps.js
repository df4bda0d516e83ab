// The list of sweeps.

import { get } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { count, NONE } from "../lib/format.js";
import { nameOf } from "../lib/jobs.js";
import { poll } from "../lib/live.js";
import { link, setTitle } from "../lib/route.js";
import { drawnOf } from "../lib/sweeps.js";
import { codeBlock } from "../ui/copying.js";
import { paging } from "../ui/paging.js";
import { badge, metric, muted, tableCard, time } from "../ui/parts.js";
import { emptyState, failInto, loading } from "../ui/states.js";

const PAGE = 50;
const EXAMPLE = "trainop sweep job.yaml --vary 'schedule.learning_rate=log(1e-4,1e-1)' --watch";

const titleOf = (sweep) => [
  h("a", { class: "name", href: link(`/sweeps/${sweep.id}`) }, nameOf(sweep)),
  h("div", { class: "hint" }, Object.keys(sweep.spec.search).join(", ")),
];
const bestOf = ({ best, metric: name }) =>
  best ? [metric(best.score), " ", muted(name)] : muted(NONE);
const COLUMNS = [
  ["Sweep", titleOf, "breaks"],
  ["State", (sweep) => badge(sweep.state)],
  ["Trials", (sweep) => `${count(drawnOf(sweep))} of ${count(sweep.spec.trials)}`, "number"],
  ["Best", bestOf, "number optional"],
  ["Created", (sweep) => muted(time(sweep.created_at)), "number optional"],
];

export function show(root, { signal, query }) {
  setTitle("Sweeps");
  const list = h("div", { class: "stack" }, loading());
  const refresh = async (visit) => {
    const found = await get("/sweeps", { limit: PAGE, after: query.get("after") }, visit);
    const text = "Open a job and press Sweep, or start one from a terminal.";
    render(
      list,
      found.data.length
        ? tableCard("", COLUMNS, found.data, (sweep) => sweep.id)
        : emptyState("No sweeps yet", text, codeBlock(EXAMPLE, "the command")),
      paging(found),
    );
    return 2;
  };
  root.append(h("header", { class: "heading" }, h("h1", {}, "Sweeps")), list);
  poll(refresh, signal, failInto(list));
}
