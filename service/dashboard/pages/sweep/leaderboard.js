// A sweep's trials, the best first.

import { h, render } from "../../lib/dom.js";
import { count, sentence } from "../../lib/format.js";
import { link } from "../../lib/route.js";
import { showParam } from "../../lib/sweeps.js";
import { button } from "../../ui/controls.js";
import { badge, metric, table, unseen } from "../../ui/parts.js";

const [FIRST_ROWS, MORE_ROWS] = [10, 100];

function trialLink({ number, job }) {
  const name = `Trial ${number}`;
  return job ? h("a", { class: "name", href: link(`/jobs/${job}`) }, name) : name;
}

function note({ error, status_message: status }) {
  const text = error?.message ?? status;
  return (
    text && h("p", { class: `reason ${error ? "bad" : "muted"}`, title: text }, sentence(text))
  );
}

export class Leaderboard {
  element = h("section", { class: "card flush leaderboard", "aria-label": "Leaderboard" });
  #rows = FIRST_ROWS;

  show(sweep, ranked) {
    const paramColumn = (path) => [path, ({ params }) => showParam(params[path]), "number"];
    const columns = [
      ["Trial", trialLink, "tight"],
      [sweep.metric, (trial) => metric(trial.score), "number"],
      ["Step", (trial) => count(trial.step), "number"],
      ...Object.keys(sweep.spec.search).map(paramColumn),
      ["State", (trial) => badge(trial.state), "tight"],
      [unseen("Reason"), note, "optional"],
    ];
    const showMore = () => {
      this.#rows += MORE_ROWS;
      this.show(sweep, ranked);
    };
    const hidden = ranked.length - this.#rows;
    const asJobs = h("a", { href: link("/jobs", { sweep: sweep.id }) }, "List them as jobs");
    this.element.hidden = !ranked.length;
    render(
      this.element,
      h("header", {}, h("h2", {}, "Leaderboard"), asJobs),
      table(columns, ranked.slice(0, this.#rows), (trial) => trial.number),
      hidden > 0 &&
        h(
          "footer",
          {},
          button(`Show ${count(Math.min(hidden, MORE_ROWS))} more`, showMore, {
            "data-key": "more",
          }),
        ),
    );
  }
}
