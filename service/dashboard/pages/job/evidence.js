// What a `bad_step` event knows: the variables, and the rows of the user's files.

import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { metric, muted } from "../../ui/parts.js";
import { pictureGrid } from "../../ui/pictures.js";

const MAX_NAMES = 8;
const MAX_ROWS = 40;

function shortened(items, most) {
  const rest = items.length - most;
  return [items.slice(0, most), rest > 0 && muted(` and ${count(rest)} more`)];
}

function rowsByFile(origins) {
  return [...Map.groupBy(origins, (origin) => origin.file)].map(([file, own]) => {
    const rows = own.map((origin) => origin.row).sort((a, b) => a - b);
    const items = rows.map((row, place) => `${place ? ", " : ""}${row}`);
    const [shown, rest] = shortened(items, MAX_ROWS);
    const all = rest && h("details", {}, h("summary", {}, rest), rows.slice(MAX_ROWS).join(", "));
    return h("div", {}, h("code", {}, file), ": ", shown.join(""), all);
  });
}

export function evidence({
  variables = [],
  largest_norms = {},
  rows = [],
  non_finite_rows = [],
  pictures = [],
}) {
  const norm = ([name, size]) =>
    h("div", { class: "row spread" }, h("code", {}, name), metric(size));
  const names = shortened(
    variables.map((name) => h("div", {}, h("code", {}, name))),
    MAX_NAMES,
  );
  const norms = Object.entries(largest_norms);
  const parts = [
    non_finite_rows.length > 0 && [
      "Rows that hold a NaN or an infinity, counted from 0",
      rowsByFile(non_finite_rows),
    ],
    variables.length > 0 && ["Variables whose gradient was not finite", names],
    norms.some(([, size]) => size !== "NaN") && ["Largest gradient norms", norms.map(norm)],
    pictures.length > 0 && ["Pictures of the first step", pictureGrid(pictures)],
    rows.length > 0 && ["Rows in these steps, counted from 0", rowsByFile(rows)],
  ];
  const part = ([title, content]) => h("div", {}, h("h3", {}, title), content);
  return h("div", { class: "evidence" }, parts.filter(Boolean).map(part));
}
