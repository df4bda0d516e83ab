// Small pieces that several pages show.

import { h } from "../lib/dom.js";
import { ago, moment, NONE, number, sentence } from "../lib/format.js";
import { nameOf } from "../lib/jobs.js";
import { link } from "../lib/route.js";

export const badge = (state) => h("span", { class: `badge ${state}` }, sentence(state));
export const muted = (...content) => h("span", { class: "muted" }, content);
export const unseen = (text) => h("span", { class: "unseen" }, text);
export const time = (value) => h("time", { datetime: value, title: moment(value) }, ago(value));
export const jobLink = (job) =>
  h("a", { class: "name", href: link(`/jobs/${job.id}`) }, nameOf(job));
export const swatch = (colour) => h("i", { class: "swatch", style: { "--colour": colour } });

export function metric(value) {
  const isBad = typeof value === "string";
  return h("span", { class: isBad ? "bad" : null }, number(value));
}

/** What a language model wrote, which may well be blank early in its training. */
export const generated = (text) =>
  text.trim() ? text : muted(text ? "Only white space" : "Nothing");

export function bestOf({ best }) {
  return best ? [metric(best.value), " ", muted(best.metric)] : muted(NONE);
}

export function labelChips(labels, linkTo = (label) => link("/jobs", { label })) {
  return Object.entries(labels).map(([key, value]) => {
    const href = linkTo(`${key}:${value}`);
    return h("a", { class: "chip", href }, muted(`${key}: `), value);
  });
}

export function progressBar(share, kind, label) {
  const percent = Math.min(100 * share, 100);
  const meaning = {
    role: "progressbar",
    "aria-label": label,
    "aria-valuenow": Math.floor(percent),
  };
  return h(
    "div",
    { class: `bar ${kind}`, ...meaning },
    h("i", { style: { width: `${percent}%` } }),
  );
}

export function jobProgress(job) {
  return progressBar(job.total_steps ? job.step / job.total_steps : 0, job.state, "Progress");
}

export function stat(label, value, detail) {
  const parts = [
    h("dt", {}, label),
    h("dd", {}, value),
    detail && h("dd", { class: "hint" }, detail),
  ];
  return h("div", { class: "stat" }, parts);
}

export function card(title, extra, ...content) {
  const head = h("header", {}, h("h2", {}, title), extra);
  return h("section", { class: "card", "data-key": title }, head, content);
}

/** A column is `[heading, cell(row), class]`. Within `.stacked`, a phone shows rows as blocks. */
export function table(columns, rows, keyOf = () => null) {
  const heading = ([title, , kind]) => h("th", { class: kind, scope: "col" }, title);
  const line = (row) => {
    const cells = columns.map(([title, cell, kind]) =>
      h("td", { class: kind, "data-title": typeof title === "string" && title }, cell(row)),
    );
    return h("tr", { "data-key": keyOf(row) }, cells);
  };
  const head = h("thead", {}, h("tr", {}, columns.map(heading)));
  return h("div", { class: "scroll" }, h("table", {}, head, h("tbody", {}, rows.map(line))));
}

/** A card that holds only a table. */
export const tableCard = (kind, ...content) =>
  h("div", { class: `card flush ${kind}` }, table(...content));

/** Text of the API's own, in which backticks mark code. */
export function prose(text = "") {
  return text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
}
