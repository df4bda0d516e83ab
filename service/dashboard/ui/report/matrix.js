// The confusion matrix. A click on a cell lists its rows.

import { h, replace } from "../../lib/dom.js";
import { count, plural } from "../../lib/format.js";
import { card, muted } from "../parts.js";
import { amount, rowTable } from "./rows.js";

const MAX_ROOMY_LABELS = 12;

export function matrixCard({ labels, counts }, cells) {
  const name = (at) => labels[at] ?? "(others)";
  const describe = (actual, predicted) => `True ${name(actual)}, predicted ${name(predicted)}`;
  const listing = h("div", { "aria-live": "polite" });
  const totals = counts.map((row) => row.reduce((sum, each) => sum + each, 0));

  function list(actual, predicted, { currentTarget }) {
    matrix.querySelector("[aria-pressed]")?.removeAttribute("aria-pressed");
    currentTarget.setAttribute("aria-pressed", "true");
    const { count: many, rows } = cells.find(
      (each) => each.target === labels[actual] && each.prediction === labels[predicted],
    );
    const some = rows.length < many ? `, of which ${count(rows.length)} with the highest loss` : "";
    const title = `${describe(actual, predicted)}: ${plural(many, "row")}${some}`;
    replace(listing, h("h3", { class: "user-text" }, title), rowTable(rows));
    listing.scrollIntoView({ block: "nearest" });
  }

  function cell(actual, value, predicted) {
    if (!value) return h("td", {}, labels.length <= MAX_ROOMY_LABELS && muted("0"));
    const title = `${describe(actual, predicted)}: ${amount(value)}`;
    const attributes = {
      type: "button",
      class: actual === predicted && labels[actual] !== null && "right",
      style: { "--share": value / totals[actual] },
      title,
      "aria-label": title,
      disabled: !cells,
      onclick: (event) => list(actual, predicted, event),
    };
    return h("td", {}, h("button", attributes, amount(value)));
  }

  const heading = (scope, at) => h("th", { scope, title: name(at) }, h("span", {}, name(at)));
  const matrix = h(
    "table",
    { class: labels.length > MAX_ROOMY_LABELS ? "matrix dense" : "matrix" },
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        h("td"),
        labels.map((_, at) => heading("col", at)),
      ),
    ),
    h(
      "tbody",
      {},
      counts.map((row, actual) =>
        h(
          "tr",
          {},
          heading("row", actual),
          row.map((value, at) => cell(actual, value, at)),
        ),
      ),
    ),
  );
  const help = `True labels down, predicted labels across.${cells ? " Click a cell for its rows." : ""}`;
  return card("Confusion", muted(help), h("div", { class: "matrix-frame" }, matrix), listing);
}
