// How one variable's values and gradients have been spread over time.

import { ridges } from "../../charts/ridges.js";
import { getAll } from "../../lib/api.js";
import { h, render } from "../../lib/dom.js";
import { currentRoute, remember } from "../../lib/route.js";
import { acting, select } from "../../ui/controls.js";
import { card, muted, prose } from "../../ui/parts.js";

const KINDS = { variable: "Values", gradient: "Gradients" };

export class Histograms {
  #body = h("div", { class: "halves" });

  constructor(job, variables, signal) {
    Object.assign(this, { job, signal });
    if (!job.spec.summaries.histograms_every_steps) {
      this.element = card(
        "Histograms",
        null,
        muted(prose("To record them, set `summaries.histograms_every_steps` in the spec.")),
      );
      return;
    }
    const names = variables.map((row) => row.name);
    const wanted = currentRoute().query.get("variable");
    this.choice = select(names, {
      "aria-label": "Variable",
      value: names.includes(wanted) ? wanted : names[0],
      onchange: (event) => {
        remember({ variable: this.choice.value });
        acting(() => this.load())(event);
      },
    });
    this.element = card("Histograms", this.choice, this.#body);
  }

  async load() {
    if (!this.choice) return;
    const name = this.choice.value;
    const found = await getAll(
      `/jobs/${this.job.id}/histograms`,
      { name, sort: "newest" },
      this.signal,
    );
    if (name !== this.choice.value) return this.load();
    const half = ([kind, title]) => {
      const own = found.filter((each) => each.kind === kind).reverse();
      return h(
        "div",
        {},
        h("h3", {}, title),
        own.length ? ridges(own, `${title} of ${name}`) : muted("None so far."),
      );
    };
    render(this.#body, Object.entries(KINDS).map(half));
  }
}
