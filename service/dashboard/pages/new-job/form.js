// The spec as a form. It changes the spec in place, and keeps the fields that it does not show.

import { h, replace } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { setValue, valueAt } from "../../lib/paths.js";
import { formsOf } from "../../lib/schema.js";
import { fromYaml } from "../../lib/yaml.js";
import { button, field, formPart } from "../../ui/controls.js";
import { SEPARATORS } from "../../ui/data.js";
import { prose } from "../../ui/parts.js";
import { FILE_FIELDS, holdsPictures, suitFile, suitTarget } from "./draft.js";
import { describeFile } from "./files.js";
import { groupList } from "./groups.js";
import { choice, inputFor } from "./inputs.js";
import { applies, dependentDefault, EXCLUSIVE, HINTS, LABELS, SECTIONS } from "./sections.js";

const RESHAPING = /^(data\.(train|validation|test|split\.\w+)|\w+\.type|(model|init)\.file)$/;
const NESTED = ["warmup", "read", "split", "restarts", "lora"];
const COLUMN_FIELDS = /^data\.(target|text|image|messages|weight|split\.\w+)$/;

function unsetColumn(path, { task }) {
  if (task === "language_modeling") return "from the file";
  return ["data.target", "data.text"].includes(path) ? "choose…" : "none";
}

export class SpecForm {
  element = h("div", { class: "stack" });
  #opened = new Set();
  /** By section, the values that its present type has no field for. */
  #setAside = {};

  /** `zone` is where files are dropped. */
  constructor({ spec, schema, files, zone, onChange, onDrawn }) {
    Object.assign(this, { spec, schema, files, zone, onChange, onDrawn });
    this.isTaskChosen = Boolean(spec.data?.train);
    this.draw();
  }

  draw() {
    const focused = document.activeElement.closest("[data-path]")?.dataset.path;
    const sections = SECTIONS.filter(
      ({ key, main = [] }) =>
        applies(key, this.spec, this.schema) ||
        this.spec[key] ||
        main.some((name) => name.startsWith("/") && valueAt(this.spec, name.slice(1))),
    );
    const [rare, usual] = [true, false].map((wanted) =>
      sections.filter(({ key, isRare }) => Boolean(isRare && !this.spec[key]) === wanted),
    );
    const folded = h(
      "div",
      { class: "card flush" },
      rare.map((section) => this.#foldedSection(section)),
    );
    replace(
      this.element,
      h(
        "div",
        { class: "card flush" },
        usual.map((section) => this.#section(section)),
      ),
      rare.length > 0 && folded,
    );
    this.onDrawn();
    if (focused) this.focus(focused);
  }

  /** Draws it again, without losing what is being typed. */
  refresh() {
    const focused = document.activeElement.closest("[data-path]")?.dataset.path;
    if (focused) document.activeElement.blur();
    this.draw();
    if (focused) this.focus(focused);
  }

  showReading() {
    this.#opened.add("reading");
    this.refresh();
  }

  focus(path) {
    this.element.querySelector(`[data-path="${path}"] > [id^=field]`)?.focus();
  }

  set(path, value) {
    const { spec } = this;
    const { task } = spec;
    const tasks = this.schema["x-tasks"];
    setValue(spec, path, value);
    const rival = EXCLUSIVE.find((pair) => pair.includes(path))?.find((each) => each !== path);
    if (rival && value !== undefined) {
      setValue(spec, rival, undefined);
      const input = this.element.querySelector(`[data-path="${rival}"] > input`);
      if (input) input.value = "";
    }
    this.isTaskChosen ||= path === "task";
    if (path === "data.train" && this.files.has(value))
      suitFile(spec, this.files.get(value), tasks);
    if (path === "data.target" && !this.isTaskChosen)
      suitTarget(spec, this.files.get(spec.data?.train), tasks);
    if (path.endsWith(".type")) this.#fitFields(path.split(".")[0], value);
    if (RESHAPING.test(path) || path === "init" || spec.task !== task) this.draw();
    this.onChange();
  }

  /** Arrow keys pass through every type on their way, so what does not fit is only set aside. */
  #fitFields(key, type) {
    const properties = type === undefined ? {} : this.#shapeOf(key).properties;
    const values = Object.entries({ ...this.#setAside[key], ...this.spec[key] });
    const [fitting, others] = [true, false].map((fits) =>
      Object.fromEntries(values.filter(([name]) => name in properties === fits)),
    );
    this.#setAside[key] = others;
    setValue(this.spec, key, type === undefined ? undefined : fitting);
  }

  #formsOf(schema) {
    return formsOf(schema, this.schema.$defs);
  }

  #shapes(key) {
    return this.#formsOf(this.schema.properties[key]).filter((form) => form.properties);
  }

  #typeOf(key) {
    return this.spec[key]?.type ?? this.schema.properties[key].default?.type;
  }

  /** The schema of a section, for the type that it has now. */
  #shapeOf(key) {
    const shapes = this.#shapes(key);
    return shapes.find((shape) => shape.properties.type?.const === this.#typeOf(key)) ?? shapes[0];
  }

  /** A section's `{main, more, reading}` fields, each as `[path, schema]`. */
  #fieldsOf({ key, main = [], more, reading = [] }) {
    const own = Object.entries((key ? this.#shapeOf(key) : this.schema).properties).flatMap(
      ([name, schema]) => {
        if (!NESTED.includes(name)) return [[name, schema]];
        return Object.entries(this.#formsOf(schema)[0].properties).map(([part, each]) => [
          `${name}.${part}`,
          each,
        ]);
      },
    );
    const schemas = new Map([
      ...own,
      ["/task", this.schema.properties.task],
      ["/train.class_weight", this.schema.$defs.Train.properties.class_weight],
    ]);
    const hasPictures = key === "data" && holdsPictures(this.files.get(this.spec.data?.train));
    const suited = (name) => (hasPictures && name === "text" ? ["image_size", "augment"] : name);
    const first = main.flatMap(suited).filter((name) => schemas.has(name));
    const isPlaced = (name) =>
      [...first, ...reading].includes(name) ||
      SECTIONS.some((section) => section.main?.includes(`/${key}.${name}`));
    const rest = more ?? own.map(([name]) => name).filter((name) => !isPlaced(name));
    const entry = (name) => [
      name.startsWith("/") || !key ? name.replace("/", "") : `${key}.${name}`,
      schemas.get(name),
    ];
    return first.length
      ? { main: first.map(entry), more: rest.map(entry), reading: reading.map(entry) }
      : { main: rest.map(entry), more: [] };
  }

  #section(section) {
    if (section.key === "groups") return this.#groups(section);
    const { main, more, reading } = this.#fieldsOf(section);
    const fold = (name, title, entries) => {
      const open = entries.some(([path]) => valueAt(this.spec, path) !== undefined);
      return this.#fold(name, { open }, h("summary", {}, title), this.#fields(entries));
    };
    return formPart(
      section.title,
      section.key || null,
      section.key === "data" && [
        this.zone,
        h("div", { class: "reading" }, fold("reading", "How to read the files", reading)),
      ],
      this.#fields(main),
      section.key === "init" &&
        h(
          "div",
          {},
          button("Start from scratch instead", () => this.set("init", undefined)),
        ),
      more.length > 0 && fold(`${section.key} more`, "More", more),
    );
  }

  #groups({ key, title }) {
    const set = (groups, isReshaped) => {
      this.set(key, groups);
      if (isReshaped) this.draw();
    };
    return formPart(title, key, groupList(this.spec.groups, this.schema, set));
  }

  #foldedSection(section) {
    const { main, more } = this.#fieldsOf(section);
    const content = [
      h("summary", {}, section.title),
      h("p", { class: "fault" }),
      this.#fields([...main, ...more]),
    ];
    return this.#fold(section.key, { class: "part", "data-path": section.key }, content);
  }

  #fold(name, attributes, ...content) {
    const ontoggle = ({ target }) => this.#opened[target.open ? "add" : "delete"](name);
    return h(
      "details",
      { ...attributes, open: attributes.open || this.#opened.has(name), ontoggle },
      content,
    );
  }

  #fields(entries) {
    const one = ([path, schema]) => {
      const label = LABELS[path] ?? sentence(path.replace(/^\w+\./, "").replace(/[._]/g, " "));
      const file = FILE_FIELDS.includes(path) && this.files.get(valueAt(this.spec, path));
      const hint = file ? describeFile(file) : prose(HINTS[path] ?? schema.description);
      return field(label, this.#control(path, schema), { path, hint });
    };
    const isShown = ([path]) =>
      applies(path, this.spec, this.schema) || valueAt(this.spec, path) !== undefined;
    return h("div", { class: "fields" }, entries.filter(isShown).map(one));
  }

  #control(path, schema) {
    const [written, set] = [valueAt(this.spec, path), (chosen) => this.set(path, chosen)];
    // A null is the default only where the default is null.
    const value = written === null && (schema.default ?? null) === null ? undefined : written;
    const columns = this.files.get([this.spec.data?.train].flat()[0])?.columns;
    if (FILE_FIELDS.includes(path)) {
      return choice(
        [...this.files.values()].map((file) => [file.id, file.name]),
        value,
        set,
        "none",
      );
    }
    if (COLUMN_FIELDS.test(path) && columns) {
      return choice(
        columns.map(({ name, type }) => [name, `${name} (${type})`]),
        value,
        set,
        unsetColumn(path, this.spec),
      );
    }
    if (path === "data.read.separator")
      return choice(Object.entries(SEPARATORS), value, set, "from the file");
    if (path === "loss.type") {
      const types = this.schema["x-tasks"][this.spec.task]?.losses ?? [];
      const unset = `default (${dependentDefault(path, this.spec, this.schema) ?? "none"})`;
      return choice(
        types.map((type) => [type, type]),
        value,
        set,
        unset,
      );
    }
    if (path.endsWith(".type")) {
      const key = path.split(".")[0];
      const types = this.#shapes(key).map((shape) => shape.properties.type.const);
      return choice(
        types.map((type) => [type, type]),
        this.#typeOf(key),
        set,
      );
    }
    return inputFor(
      this.#formsOf(schema),
      value,
      dependentDefault(path, this.spec, this.schema) ?? schema.default,
      set,
      (text) => fromYaml(text, this.schema["x-text-fields"], path),
    );
  }
}
