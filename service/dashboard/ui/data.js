// How a job's files were read, as the plan and a job show it.

import { h } from "../lib/dom.js";
import { count, NONE, number, plural } from "../lib/format.js";
import { button } from "./controls.js";
import { muted, stat, table } from "./parts.js";
import { pictureGrid } from "./pictures.js";

const ROWS_AT_FIRST = 50;
const SPLITS = { train: "Training", validation: "Validation", test: "Test" };
export const SEPARATORS = {
  ",": "commas",
  ";": "semicolons",
  tab: "tabs",
  " ": "spaces",
  "|": "bars",
};

export function describeReading({ header, separator, encoding, sheet } = {}) {
  const known = SEPARATORS[separator === "\t" ? "tab" : separator];
  return [
    sheet && `sheet "${sheet}"`,
    typeof header === "boolean" && (header ? "a header" : "no header"),
    separator && (known ?? `separated by "${separator}"`),
    encoding,
  ].filter(Boolean);
}

/** `[title, content]` of each part. `controls.type` and `.use` may give a column's controls. */
export function dataParts(data, controls = {}) {
  const examples = data.dialogues ? transcripts : exampleList;
  return [
    ["Rows", [splitSizes(data), fileList(data.files)]],
    ["Columns", data.columns.length > 0 && columnTable(data.columns, controls)],
    ["Labels", data.labels?.length > 0 && labelTable(data)],
    ["Tokens", data.dialogues && tokenTable(data.dialogues.counts)],
    ["Rows as the model sees them", data.examples.length > 0 && examples(data.examples)],
  ].filter(([, content]) => content);
}

function splitSizes({ rows, is_whole }) {
  const size = ([split, title]) => stat(title, split in rows ? count(rows[split]) : NONE);
  return [
    h("dl", { class: "splits" }, Object.entries(SPLITS).map(size)),
    !is_whole && h("p", { class: "hint" }, "Only the first rows of large files were counted."),
  ];
}

function fileList(files) {
  const columns = [
    ["File", (file) => [file.name, " ", muted(file.field.replace("data.", ""))], "user-text"],
    ["Read as", (file) => [file.format, ...describeReading(file.read)].join(" · ")],
  ];
  return files.length > 0 && longTable(columns, files, "file", 6);
}

function columnTable(columns, { type, use }) {
  const name = (each) => [h("code", {}, each.name), h("p", { class: "hint" }, each.reason)];
  const badge = (each) => h("span", { class: `badge plain use-${each.use}` }, each.use);
  const cells = [
    ["Column", name, "user-text"],
    ["Type", (each) => type?.(each) || each.type, "tight"],
    ["Use", (each) => use?.(each) || badge(each), "tight"],
  ];
  return longTable(cells, columns, "column");
}

function labelTable({ labels, rows, positive_label }) {
  const counts = Object.entries(SPLITS)
    .filter(([split]) => split in rows)
    .map(([split, title]) => [title, (each) => count(each[split] ?? each.count), "number"]);
  if (labels.some(({ weight }) => typeof weight === "number"))
    counts.push(["Weight", (each) => shown(each.weight) ?? NONE, "number"]);
  const name = ({ label }) => [label, label === positive_label && muted(" (positive)")];
  return longTable([["Label", name, "user-text"], ...counts], labels, "label", 12);
}

function tokenTable(counts) {
  const names = {
    tokens: "Tokens",
    trained: "Trained",
    cut_rows: "Rows cut",
    skipped_rows: "Left out",
  };
  const columns = Object.entries(names).map(([key, title]) => [
    title,
    ([, each]) => count(each[key]),
    "number",
  ]);
  return table([["Split", ([split]) => SPLITS[split]], ...columns], Object.entries(counts));
}

function exampleList(examples) {
  const [{ picture, inputs }] = examples;
  if (picture) return pictures(examples);
  const isText = Array.isArray(inputs.tokens) && typeof inputs.tokens[0] === "string";
  return isText ? tokenLists(examples) : exampleTable(examples);
}

function tokenLists(examples) {
  const token = (text) => h("span", {}, text);
  const one = ({ file, row, inputs, target }) =>
    h(
      "div",
      { class: "user-text" },
      h(
        "p",
        {},
        target !== null && [h("strong", {}, shownAnswer(target)), " "],
        h("span", { class: "hint" }, `Row ${count(row)} of ${file}`),
      ),
      h("p", { class: "tokens" }, inputs.tokens.map(token)),
    );
  const hasBytes = examples.some(({ inputs }) => inputs.tokens.some((each) => each?.includes("Ġ")));
  const hint = [
    "A long row shows only its first tokens.",
    hasBytes && " Ġ is a space, and Ċ a line break.",
  ];
  return h("div", { class: "stack" }, examples.map(one), h("p", { class: "hint" }, hint));
}

function transcripts([first, ...others]) {
  const part = ({ text, is_trained }) => (is_trained ? h("mark", {}, text) : text);
  const one = ({ file, row, transcript }) => [
    h("p", { class: "hint" }, `Row ${count(row)} of ${file}. The model learns what is marked.`),
    h("pre", { class: "transcript", tabindex: 0 }, transcript.parts.map(part)),
  ];
  const rest = h("div", { class: "stack" }, others.map(one));
  const more = others.length > 0 && h("details", {}, h("summary", {}, "More rows"), rest);
  return h("div", { class: "stack" }, one(first), more);
}

function pictures(examples) {
  const [size] = Object.values(examples[0].inputs);
  const grid = pictureGrid(examples, ({ target }) => h("strong", {}, shownAnswer(target)));
  return h("div", { class: "stack" }, grid, h("p", { class: "hint" }, `Each has ${size}.`));
}

/** Each row is a column here, as a table has more inputs than fit side by side. */
function exampleTable(examples) {
  const inputs = examples.map((each) => new Map(Object.entries(each.inputs)));
  const lines = [...new Set(inputs.flatMap((each) => [...each.keys()]))].map((name) => ({
    title: h("code", {}, name),
    values: inputs.map((each) => each.get(name)),
  }));
  if (examples.some((each) => each.target !== null))
    lines.unshift({
      title: h("strong", {}, "Target"),
      values: examples.map((each) => shownAnswer(each.target)),
    });
  const heading = ({ file, row }) =>
    h("span", { title: `Of ${file}, counted from 0` }, `Row ${count(row)}`);
  const columns = examples.map((each, place) => [
    heading(each),
    ({ values }) => shown(values[place]) ?? muted("unknown"),
    "example",
  ]);
  return longTable([["Input", (line) => line.title, "example"], ...columns], lines, "input", 12);
}

/** Labels are joined by commas, as one may have spaces in it. */
export function shownAnswer(answer) {
  const isLabels = Array.isArray(answer) && answer.every((each) => typeof each === "string");
  return isLabels ? answer.join(", ") || "no labels" : shown(answer);
}

export function shown(value) {
  if (Array.isArray(value)) {
    return value.map((each) => (Array.isArray(each) ? `[${shown(each)}]` : shown(each))).join(" ");
  }
  if (value === null || value === undefined) return null;
  return typeof value === "number" && !Number.isInteger(value) ? number(value) : String(value);
}

export function longTable(columns, rows, noun, most = ROWS_AT_FIRST) {
  const showAll = () => element.replaceChildren(table(columns, rows));
  const element = h(
    "div",
    {},
    table(columns, rows.slice(0, most)),
    rows.length > most &&
      button(`Show all ${plural(rows.length, noun)}`, showAll, { class: "toggle" }),
  );
  return element;
}
