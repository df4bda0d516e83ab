// A form with a field for each column that a model reads, and the model's answer.

import { send } from "../../lib/api.js";
import { h, replace } from "../../lib/dom.js";
import { count, number, plural, sentence } from "../../lib/format.js";
import { field, select, showFaults } from "../../ui/controls.js";
import { card, muted, progressBar, stat, table, unseen } from "../../ui/parts.js";
import { loading, notice, warningList } from "../../ui/states.js";

const MOST_LABELS = 10;

export function rowForm(jobId, columns, signal) {
  const controls = columns.map(controlFor);
  const hint = "The fields start at typical training values, where there are any.";
  const answer = h("div", { class: "stack", "aria-live": "polite" }, muted(hint));
  const fields = columns.map((column, at) => {
    const isWide = controls[at] instanceof HTMLTextAreaElement;
    return field(column.name, controls[at], { path: at, hint: hintFor(column), wide: isWide });
  });
  let latest = 0;

  async function predict(event) {
    event.preventDefault();
    const row = Object.fromEntries(columns.map(({ name }, at) => [name, controls[at].value]));
    const turn = ++latest;
    let [shown, faults] = [null, []];
    replace(answer, loading("Predicting…"));
    try {
      const options = { body: { rows: [row] }, signal };
      const { step, predictions } = await send("POST", `/jobs/${jobId}/predict`, options);
      shown = answerParts(predictions[0], step);
    } catch (error) {
      if (error.name === "AbortError") return;
      faults = (error.faults ?? []).map(({ field: path, message }) => {
        const at = columns.findIndex(({ name }) => path === `rows[0].${name}`);
        return { field: String(at), message };
      });
      shown = notice("bad", sentence(faults[0]?.message ?? error.message));
    }
    if (turn !== latest) return;
    showFaults(form, faults);
    replace(answer, shown);
  }

  const form = h(
    "form",
    { class: "stack", onsubmit: predict },
    h("div", { class: "fields" }, fields),
    h("div", { class: "row" }, h("button", { type: "submit", class: "primary" }, "Predict")),
  );
  return h("div", { class: "halves" }, card("One row", null, form), predictionCard(answer));
}

export function predictionCard(answer) {
  return h("div", { class: "data prediction" }, card("Prediction", null, answer));
}

function controlFor({ type, shape, typical, decimal_mark, choices }) {
  if (choices) return select([...choices, ["", "(no value)"]]);
  if (type === "text" || shape?.length) return h("textarea", { rows: 3 });
  const text = String(typical ?? "");
  const value = typeof typical === "number" ? text.replace(".", decimal_mark) : text;
  return h("input", { type: "text", value, autocomplete: "off", spellcheck: "false" });
}

function hintFor({ type, shape, unit, decimal_mark, choices }) {
  if (shape?.length) return `Numbers in JSON, of shape [${shape.join(", ")}]`;
  if (choices) return null;
  if (type === "boolean") return "True or false";
  if (type !== "number") return sentence(type);
  return `Number${unit ? ` in ${unit}` : ""}${decimal_mark === "," ? ", decimal comma" : ""}`;
}

export function answerParts({ probabilities, warnings = [], ...answers }, step) {
  const stats = Object.entries(answers).map(([name, value]) => stat(sentence(name), text(value)));
  const likeliest = Object.entries(probabilities ?? {}).sort(([, a], [, b]) => b - a);
  const columns = [
    ["Label", ([label]) => label, "user-text"],
    [unseen("Share"), ([label, p]) => progressBar(p, "running", label), "standing"],
    ["Probability", ([, p]) => p.toFixed(4), "number tight"],
  ];
  const more = likeliest.length - MOST_LABELS;
  const others = more > 0 ? ` Left out: ${plural(more, "less likely label")}.` : "";
  return [
    h("dl", { class: "stack answer" }, stats),
    warningList(warnings),
    likeliest.length > 0 && table(columns, likeliest.slice(0, MOST_LABELS)),
    muted(`From checkpoint ${count(step)}.${others}`),
  ];
}

function text(value) {
  if (Array.isArray(value)) return value.length ? value.map(text).join(", ") : muted("None");
  if (typeof value === "number") return Math.abs(value) < 1e4 ? number(value, 6) : count(value);
  return value === "" ? muted("None") : String(value);
}
