// Rows of the user's file, with what the model made of them.

import { h } from "../../lib/dom.js";
import { count, NONE, number } from "../../lib/format.js";
import { longTable, shown, shownAnswer } from "../data.js";
import { metric, muted, unseen } from "../parts.js";
import { thumbnail } from "../pictures.js";

/** A number of rows, or the sum of their weights. */
export const amount = (value) => (Number.isInteger(value) ? count(value) : number(value));

function where({ file, row, place }) {
  const index = `index ${count(row)}`;
  const title = "The index counts rows from 0, without the header and empty lines.";
  return [place ?? index, h("p", { class: "hint", title }, file, place && ` · ${index}`)];
}

function prediction(row) {
  const sureness = typeof row.probability === "number" && muted(` ${row.probability.toFixed(2)}`);
  return [shownAnswer(row.prediction) ?? muted(NONE), sureness];
}

function inputs(row) {
  // Unlike a prediction, a cell is not rounded.
  const text = (value) => (Array.isArray(value) ? shown(value) : String(value ?? ""));
  return Object.entries(row.inputs).map(([name, value]) => [
    h("span", { class: "cell" }, muted(`${name} `), text(value) || muted(NONE)),
    " ",
  ]);
}

export function rowTable(rows) {
  const has = (field) => rows.some((row) => row[field] !== null);
  // In class folders, a picture's place is its path, which need not be said twice.
  const isOnlyPlace = rows.every(
    ({ inputs, place }) => place && Object.values(inputs).join() === place,
  );
  const columns = [
    rows.some((row) => row.picture) && [
      unseen("Picture"),
      (row) => thumbnail(row.picture, ""),
      "tight",
    ],
    ["Where", where, isOnlyPlace ? "user-text" : "where"],
    has("target") && ["Target", (row) => shownAnswer(row.target) ?? muted(NONE), "answer"],
    has("prediction") && ["Prediction", prediction, "answer"],
    ["Loss", (row) => metric(row.loss), "number"],
    !isOnlyPlace && ["Inputs", inputs, "example user-text whole"],
  ];
  return h("div", { class: "stacked" }, longTable(columns.filter(Boolean), rows, "row", 10));
}
