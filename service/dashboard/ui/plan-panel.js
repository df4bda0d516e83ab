// A plan, kept in step with the spec that is being written.

import { send } from "../lib/api.js";
import { h, render, replace } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { button } from "./controls.js";
import { notice } from "./states.js";

const SETTLE_MS = 700;

export const planPart = (title, content) =>
  h("section", { class: "data" }, h("h3", {}, title), content);

export class PlanPanel {
  #status = h("span", { class: "muted", role: "status" });
  #message = h("div", { class: "stack" });
  #body = h("div", { class: "stack" });
  #wanted = null;
  #timer = null;
  #isAsking = false;

  /** `onFaults` shows faults at their fields, and `partsOf(plan)` gives what to show. */
  constructor(route, signal, onFaults, partsOf) {
    Object.assign(this, { route, signal, onFaults, partsOf });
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
    const outcome = await send("POST", this.route, { body: text, signal: this.signal }).catch(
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
    const focused = this.#body.contains(document.activeElement) && document.activeElement.ariaLabel;
    this.#say("");
    this.#body.classList.remove("stale");
    replace(this.#body, this.partsOf(plan));
    [...this.#body.querySelectorAll("select")].find((each) => each.ariaLabel === focused)?.focus();
  }
}
