// How well the best checkpoint does on the rows that it was not trained on.

import { get } from "../../lib/api.js";
import { h, replace } from "../../lib/dom.js";
import { count, fullSentence } from "../../lib/format.js";
import { isActive } from "../../lib/jobs.js";
import { currentRoute, remember } from "../../lib/route.js";
import { button, segments } from "../../ui/controls.js";
import { muted } from "../../ui/parts.js";
import { reportView } from "../../ui/report/report.js";
import { emptyState, loading, warningList } from "../../ui/states.js";
import { onEachChange } from "./watching.js";

export const title = "Report";

export function show(root, context) {
  const { data } = context.job().spec;
  const splits = [
    (data.validation || data.validation_fraction !== 0) && ["validation", "Validation"],
    data.test && ["test", "Test"],
  ].filter(Boolean);
  const wanted = currentRoute().query.get("split");
  let [split] = splits.find(([name]) => name === wanted) ?? splits[0] ?? ["validation"];
  let [seen, loads] = [null, 0];

  function choose(name) {
    remember({ split: (split = name) });
    return load();
  }

  function frame(heading, ...content) {
    const choice = splits.length > 1 && segments("Rows", splits, split, choose);
    replace(root, (choice || heading) && h("div", { class: "toolbar" }, choice, heading), content);
  }

  async function load() {
    const [job, number] = [context.job(), ++loads];
    const waiting = emptyState("Scoring the best checkpoint", "A worker makes this report now.");
    frame(null, job.state === "succeeded" && !job.is_legacy ? loading() : waiting);
    try {
      const report = await get(`/jobs/${job.id}/report`, { split, cells: true }, context.signal);
      if (number !== loads) return;
      const step = `The best checkpoint, of step ${count(report.checkpoint)}, on the ${split} rows`;
      const fresh = report.warnings.filter((each) => !job.warnings.includes(each));
      const again = isActive(job) && button("Update", load);
      frame([muted(step), again], warningList(fresh), reportView(report));
    } catch (error) {
      if (number !== loads || context.signal.aborted) return;
      const again = splits.length > 0 && button("Try again", load);
      frame(null, emptyState("No report", fullSentence(error.message), again));
    }
  }

  onEachChange(root, context, 1, () => {
    const job = context.job();
    // The best checkpoint of a job that trains changes faster than a worker could score it.
    const mayChange = splits.length > 0 && (isActive(job) || job.state === "queued");
    const now = mayChange ? "training" : `${job.state} ${job.attempt}`;
    if (now === seen) return;
    seen = now;
    if (!mayChange) return void load();
    const ask = button("Score the best checkpoint so far", load);
    loads++;
    frame(null, emptyState("The report comes when the job ends", null, ask));
  });
}
