// What the job would do, kept in step with the spec.

import { Chart } from "../../charts/chart.js";
import { send } from "../../lib/api.js";
import { h, render, replace } from "../../lib/dom.js";
import { bytes, compact, count, NONE, sentence } from "../../lib/format.js";
import { button } from "../../ui/controls.js";
import { dataParts } from "../../ui/data.js";
import { stat, table } from "../../ui/parts.js";
import { notice, warningList } from "../../ui/states.js";
import { hasOwnRates, variableColumns } from "../../ui/variables.js";
import { rateLines, rateTable } from "./rates.js";

const SETTLE_MS = 700;

function memoryPart(memory) {
  return h(
    "section",
    { class: "data" },
    h("h3", {}, `Memory: about ${bytes(memory.total)} on each device`),
    h(
      "dl",
      { class: "stats" },
      stat("Weights", bytes(memory.weights)),
      stat("Optimizer", bytes(memory.optimizer_state)),
      stat("Gradients", bytes(memory.gradients)),
      stat("Activations", bytes(memory.activations)),
    ),
  );
}

export class Plan {
  #status = h("span", { class: "muted", role: "status" });
  #message = h("div", { class: "stack" });
  #body = h("div", { class: "stack" });
  #wanted = null;
  #timer = null;
  #isAsking = false;

  /** `onFaults` shows faults at their fields, and `controlsFor(columns)` lets those be changed. */
  constructor(signal, onFaults, controlsFor) {
    Object.assign(this, {
      signal,
      onFaults,
      controlsFor,
      chart: new Chart({ label: "Planned learning rate", signal }),
    });
    const head = h("header", {}, h("h2", {}, "Plan"), this.#status);
    this.element = h(
      "section",
      { class: "card plan", "aria-label": "Plan" },
      head,
      this.#message,
      this.#body,
    );
  }

  /** Drops the plan that is on its way, and says why there is none. */
  withhold(...reason) {
    this.#wanted = null;
    this.#say("", reason);
  }

  /** Each plan costs a worker some seconds, so this waits for a pause and asks for one at a time. */
  request(text) {
    this.#wanted = text;
    this.#say("Planning…");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#ask(), SETTLE_MS);
  }

  refuse(error) {
    const fault = ({ field, message }) => h("li", {}, h("code", {}, field), ` ${message}`);
    this.onFaults(error.faults ?? []);
    this.withhold(
      notice(
        "bad",
        error.faults?.length ? h("ul", {}, error.faults.map(fault)) : sentence(error.message),
      ),
    );
  }

  #say(status, message) {
    this.#status.textContent = status;
    this.#body.classList.add("stale");
    render(this.#message, message);
  }

  async #ask() {
    const text = this.#wanted;
    if (this.#isAsking || text === null || this.signal.aborted) return;
    this.#isAsking = true;
    const outcome = await send("POST", "/jobs/plan", { body: text, signal: this.signal }).catch(
      (error) => error,
    );
    this.#isAsking = false;
    if (text !== this.#wanted || this.signal.aborted) return this.#ask();
    this.#wanted = null;
    this.onFaults([]);
    if (!(outcome instanceof Error)) return this.#show(outcome);
    if (!outcome.isPassing) return this.refuse(outcome);
    const again = h(
      "div",
      {},
      button("Try again", () => this.request(text)),
    );
    this.withhold(notice("warning", `There is no plan: ${outcome.message}`), again);
  }

  #show(plan) {
    const { steps, steps_per_epoch, parameters, variables, warnings, spec } = plan;
    const part = ([title, content]) => h("section", { class: "data" }, h("h3", {}, title), content);
    const focused = this.#body.contains(document.activeElement) && document.activeElement.ariaLabel;
    this.#say("");
    this.#body.classList.remove("stale");
    const decayed = variables
      .filter((row) => row.decayed)
      .reduce((sum, row) => sum + row.parameters, 0);
    replace(
      this.#body,
      warningList(warnings),
      h(
        "dl",
        { class: "stats" },
        stat(
          "Steps",
          steps ? count(steps) : NONE,
          steps_per_epoch && `${count(steps_per_epoch)} in an epoch`,
        ),
        stat("Trained", compact(parameters.trained), "parameters"),
        stat("Frozen", compact(parameters.frozen)),
        stat("Decayed", compact(decayed)),
      ),
      plan.memory && memoryPart(plan.memory),
      dataParts(plan, this.controlsFor(plan.columns)).map(part),
      steps && h("div", {}, h("h3", {}, "Learning rate"), this.chart.element),
      hasOwnRates(variables, spec) && rateTable(plan),
      table(variableColumns(variables, spec), variables),
    );
    [...this.#body.querySelectorAll("select")].find((each) => each.ariaLabel === focused)?.focus();
    if (steps) this.chart.show({ lines: rateLines(plan), span: [0, steps], isFromZero: true });
  }
}
