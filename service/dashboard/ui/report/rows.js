// Rows of the user's file, with what the model made of them.

import { h } from "../../lib/dom.js";
import { count, NONE, number } from "../../lib/format.js";
import { longTable, shown, shownAnswer } from "../data.js";
import { metric, muted } from "../parts.js";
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
  const repeatsPlace = (row) => row.picture && Object.values(row.inputs)[0] === row.place;
  const columns = [
    rows.some((row) => row.picture) && ["Picture", (row) => thumbnail(row.picture, ""), "tight"],
    ["Where", where, rows.every(repeatsPlace) ? "user-text" : "where"],
    has("target") && ["Target", (row) => shownAnswer(row.target) ?? muted(NONE), "answer"],
    has("prediction") && ["Prediction", prediction, "answer"],
    ["Loss", (row) => metric(row.loss), "number"],
    !rows.every(repeatsPlace) && ["Inputs", inputs, "example user-text"],
  ];
  return longTable(columns.filter(Boolean), rows, "row", 10);
}
