// A new job: its spec as a form or as YAML, beside its plan.

import { get, idempotencyKey, send } from "../../lib/api.js";
import { hasRole } from "../../lib/caller.js";
import { curl, quote } from "../../lib/curl.js";
import { h, render, replace } from "../../lib/dom.js";
import { persist } from "../../lib/live.js";
import { isMapping, setValue, valueAt } from "../../lib/paths.js";
import { link, remember, setTitle } from "../../lib/route.js";
import { fromYaml, toYaml } from "../../lib/yaml.js";
import { button, field, segments, showFaults } from "../../ui/controls.js";
import { copy } from "../../ui/copying.js";
import { needsRole, warningList } from "../../ui/states.js";
import { columnControls } from "./columns.js";
import {
  DATA_FIELDS,
  fieldFor,
  fillIn,
  firstDraft,
  longhand,
  nextChoice,
  readOptions,
  unsentFiles,
} from "./draft.js";
import { dropZone, knownFiles } from "./files.js";
import { SpecForm } from "./form.js";
import { jobPlan } from "./plan.js";

export async function show(root, { signal, query }) {
  setTitle("New job");
  if (!hasRole("submit")) return root.append(needsRole("submit"));
  const { spec, warnings } = await persist(() => firstDraft(query, signal), signal);
  const [schema, files] = await persist(
    () => Promise.all([get("/job-spec.schema.json", {}, signal), knownFiles(spec, signal)]),
    signal,
  );
  new Editor({ spec, schema, files, signal }).mount(
    root,
    query.get("mode") === "yaml" ? "yaml" : "form",
    warnings,
  );
}

class Editor {
  /** By id, the options under which a file's description was asked for. */
  #readings = new Map();
  /** Kept, to be shown again whenever the fields are drawn anew. */
  #faults = [];
  #modes = h("div");
  #pane = h("div", { class: "stack" });
  #text = h("textarea", {
    class: "yaml",
    rows: 24,
    spellcheck: "false",
    oninput: () => this.#typed(),
  });

  constructor({ spec, schema, files, signal }) {
    Object.assign(this, { files, signal });
    this.zone = dropZone({
      options: () => readOptions(this.form.spec),
      onStored: (file) => this.#stored(file),
      onRefused: () => this.mode === "form" && this.form.showReading(),
      onSpec: (text) => this.#dropped(text),
      signal,
    });
    this.form = new SpecForm({
      spec,
      schema,
      files,
      zone: this.zone,
      onChange: () => this.#changed(),
      onDrawn: () => this.#showFaults(),
    });
    this.plan = jobPlan(
      signal,
      (faults) => this.#showFaults(faults),
      (columns) => columnControls(columns, this.form.spec, schema, (edit) => this.#editData(edit)),
    );
  }

  mount(root, mode, warnings) {
    const actions = h(
      "div",
      { class: "row submit" },
      button("Copy as curl", () => this.#copy(), { symbol: "copy" }),
      button("Submit", () => this.#submit(), { class: "primary" }),
    );
    root.append(
      h("header", { class: "heading" }, h("h1", {}, "New job"), this.#modes),
      warningList(warnings) || "",
      h(
        "div",
        { class: "editor" },
        this.#pane,
        h("aside", { class: "stack" }, actions, this.plan.element),
      ),
    );
    this.#open(mode);
    this.#replan();
  }

  /** The spec's text. Typed YAML goes as it is, so that the API judges what the user wrote. */
  get #document() {
    return this.mode === "yaml" ? this.#text.value : toYaml(this.form.spec);
  }

  #open(mode) {
    if (mode === this.mode) return;
    if (this.mode === "yaml" && !this.#read()) return this.#text.focus();
    this.#text.value = toYaml(this.form.spec);
    this.mode = mode;
    remember({ mode: mode === "yaml" ? mode : null });
    render(
      this.#modes,
      segments(
        "Editor",
        [
          ["form", "Form"],
          ["yaml", "YAML"],
        ],
        mode,
        (chosen) => this.#open(chosen),
      ),
    );
    if (mode === "form") this.form.draw();
    const source = () =>
      h("div", { class: "card stack" }, this.zone, field("Spec", this.#text, { path: "spec" }));
    replace(this.#pane, mode === "yaml" ? source() : this.form.element);
    this.#showFaults();
  }

  #showFaults(faults = this.#faults) {
    showFaults(this.#pane, (this.#faults = faults));
  }

  /** Takes the YAML into the form, or says why it cannot. */
  #read() {
    try {
      const spec = fromYaml(this.#text.value, this.form.schema["x-text-fields"]);
      if (!isMapping(spec)) throw new Error("should be a mapping with task, model, data and train");
      // This refuses an alias that holds itself.
      this.form.spec = longhand(JSON.parse(JSON.stringify(spec)));
      this.#showFaults(this.#faults.filter(({ field }) => field !== "spec"));
      return true;
    } catch ({ message }) {
      this.plan.refuse({ faults: [{ field: "spec", message }] });
      return false;
    }
  }

  #typed() {
    if (this.#read()) this.#changed();
  }

  #stored(file) {
    this.files.set(file.id, file);
    // This takes in what is being typed, before the form is drawn again.
    document.activeElement.blur();
    if (this.mode === "yaml" && !this.#read()) return;
    if (fillIn(this.form.spec, file)) {
      this.#showFaults([]);
      return this.#reopen(this.mode, () => (this.form.draw(), this.#changed()));
    }
    if (file.format === "keras") this.form.spec.model = { type: "keras" };
    this.#reopen(this.mode, () =>
      this.form.set(fieldFor(file, this.form.spec, this.files), file.id),
    );
    this.form.focus("data.target");
  }

  #editData(edit) {
    if (this.mode === "yaml" && !this.#read()) return;
    this.#reopen(this.mode, () => {
      const { spec } = this.form;
      for (const [name, value] of Object.entries(edit(spec.data ?? {})))
        setValue(spec, `data.${name}`, value);
      this.form.draw();
      this.#changed();
    });
  }

  /** Under other options a file has other columns, and the form offers those. */
  async #describeAgain(path) {
    const [id, options] = [[valueAt(this.form.spec, path)].flat()[0], readOptions(this.form.spec)];
    const reading = JSON.stringify(options);
    if (!this.files.has(id) || reading === (this.#readings.get(id) ?? "{}")) return;
    this.#readings.set(id, reading);
    const outcome = await get(`/files/${id}`, options, this.signal).catch((error) => error);
    if (this.#readings.get(id) !== reading || this.signal.aborted) return;
    if (outcome instanceof Error) {
      const placed = ({ field, message }) => ({
        field: field === "file" ? path : `data.read.${field}`,
        message,
      });
      return this.plan.refuse({ message: outcome.message, faults: outcome.faults?.map(placed) });
    }
    this.files.set(id, outcome);
    if (this.mode === "form") this.form.refresh();
  }

  #dropped(text) {
    this.#reopen("yaml");
    this.#text.value = text;
    this.#typed();
  }

  /** Goes by way of the form, which `change` may alter. */
  #reopen(mode, change) {
    this.mode = "form";
    change?.();
    this.#open(mode);
  }

  #changed() {
    if (this.signal.aborted) return;
    remember({ spec: JSON.stringify(this.form.spec), fork: null, checkpoint: null });
    this.#replan();
  }

  #replan() {
    const { spec } = this.form;
    const missing = nextChoice(spec, this.files.get(spec.data?.train), this.form.schema["x-tasks"]);
    this.key = idempotencyKey();
    for (const path of DATA_FIELDS) this.#describeAgain(path);
    if (this.#asksForFiles()) return;
    if (!missing) return this.plan.request(this.#document);
    this.#showFaults([]);
    this.plan.withhold(h("p", { class: "muted" }, missing));
  }

  /** The API would advise to send them along with curl. */
  #asksForFiles() {
    const faults = unsentFiles(this.form.spec).map(([field, path]) => ({
      field,
      message: `names ${path}, which is not uploaded yet. Drop that file on this page.`,
    }));
    if (faults.length) this.plan.refuse({ faults });
    return faults.length > 0;
  }

  #copy() {
    if (this.mode === "yaml" && !this.#read()) return this.#text.focus();
    return copy(curl("/jobs", "--data-binary", quote(toYaml(this.form.spec))), "the command");
  }

  async #submit() {
    if (this.#asksForFiles()) return;
    try {
      const job = await send("POST", "/jobs", {
        body: this.#document,
        headers: { "Idempotency-Key": this.key },
      });
      location.assign(link(`/jobs/${job.id}`));
    } catch (error) {
      this.plan.refuse(error);
      this.#pane.querySelector("[aria-invalid=true]")?.focus();
    }
  }
}
