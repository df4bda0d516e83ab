// The rows that say which fields a sweep varies, and over what.

import { h, replace } from "../../lib/dom.js";
import { isMapping } from "../../lib/paths.js";
import { fromYaml } from "../../lib/yaml.js";
import { button, field, select } from "../../ui/controls.js";

const KINDS = [
  ["log", "from, to: by factors"],
  ["uniform", "from, to: evenly"],
  ["int", "from, to: whole numbers"],
  ["log_int", "from, to: whole, by factors"],
  ["choice", "one of"],
];

function pathsOf(spec, prefix = "") {
  return Object.entries(spec).flatMap(([key, value]) => [
    prefix + key,
    ...(isMapping(value) ? pathsOf(value, `${prefix}${key}.`) : []),
  ]);
}

function firstRow({ schedule: { learning_rate: rate } }) {
  if (!rate) return { path: "train.batch_size", kind: "choice", text: "16, 32, 64" };
  const ends = [rate / 10, rate * 10].map((end) => Number(end.toPrecision(3)));
  return { path: "schedule.learning_rate", kind: "log", text: ends.join(", ") };
}

export class SearchRows {
  element = h("div", { class: "stack groups" });
  #rows;

  /** `spec` is the job's, with every default. */
  constructor(spec, schema, onChange) {
    const options = pathsOf(spec).map((value) => h("option", { value }));
    Object.assign(this, { schema, onChange, paths: h("datalist", { id: "paths" }, options) });
    this.#rows = [firstRow(spec)];
    this.#draw();
  }

  search() {
    const range = ({ path, kind, text }) => {
      try {
        const textFields = kind === "choice" ? this.schema["x-text-fields"] : [];
        return [path, { [kind]: fromYaml(`[${text}]`, textFields, path) }];
      } catch {
        // For the API to say what it should be.
        return [path, { [kind]: text }];
      }
    };
    return Object.fromEntries(this.#rows.filter((row) => row.path).map(range));
  }

  #reshape(rows) {
    this.#rows = rows;
    this.#draw();
    this.onChange();
  }

  #draw() {
    const add = () => this.#reshape([...this.#rows, { path: "", kind: "uniform", text: "" }]);
    replace(
      this.element,
      this.paths,
      this.#rows.map((row, place) => this.#row(row, place)),
      h("div", {}, button("Vary another field", add)),
    );
  }

  #row(row, place) {
    const bound = (name) => ({
      value: row[name],
      spellcheck: "false",
      onchange: ({ target }) => {
        row[name] = target.value.trim();
        values.dataset.path = `search.${row.path}`;
        this.onChange();
      },
    });
    const values = field("Values", h("input", bound("text")), { path: `search.${row.path}` });
    return h(
      "div",
      { class: "search-row", role: "group", "aria-label": `Field ${place + 1}` },
      field("Field", h("input", { ...bound("path"), list: "paths" })),
      field("Range", select(KINDS, bound("kind"))),
      values,
      button("Remove", () => this.#reshape(this.#rows.toSpliced(place, 1)), { class: "quiet" }),
    );
  }
}
