// Choosing among the stored files, and adding to them.

import { get, upload } from "../../lib/api.js";
import { h, replace } from "../../lib/dom.js";
import { bytes, plural, sentence } from "../../lib/format.js";
import { valueAt } from "../../lib/paths.js";
import { button } from "../../ui/controls.js";
import { describeReading } from "../../ui/data.js";
import { dropArea } from "../../ui/drop.js";
import { FILE_FIELDS } from "./draft.js";

/** The newest files and those that the spec names, by id. */
export async function knownFiles(spec, signal) {
  const files = new Map((await get("/files", {}, signal)).data.map((file) => [file.id, file]));
  const named = FILE_FIELDS.flatMap((path) => valueAt(spec, path) ?? []);
  for (const id of named.filter((each) => /^file_\w+$/.test(each) && !files.has(each))) {
    // The plan says at its field that a file is gone.
    await get(`/files/${id}`, {}, signal).then(
      (file) => files.set(id, file),
      () => {},
    );
  }
  return files;
}

export function describeFile({ format, size, rows, columns, read, warnings = [] }) {
  const facts = [
    format,
    bytes(size),
    rows && plural(rows, "row"),
    columns && plural(columns.length, "column"),
    ...describeReading(read),
  ];
  const warning = (text) => h("span", { class: "doubt" }, sentence(text));
  return [facts.filter(Boolean).join(" · "), warnings.map(warning)];
}

/** A YAML file is taken as a spec, and is not uploaded. `options()` says how to read a table. */
export function dropZone({ options, onStored, onRefused, onSpec, signal }) {
  const again = h("div", { class: "row wrap again" });
  async function store(file) {
    const report = (share) => showUpload(file, share);
    replace(again);
    try {
      if (/\.ya?ml$/i.test(file.name)) return onSpec(await file.text());
      report(0);
      const stored = await upload(
        file,
        /\.(keras|safetensors)$/i.test(file.name) ? {} : options(),
        report,
        signal,
      );
      invite();
      onStored(stored);
    } catch (error) {
      invite(error.message);
      if (error.status !== 422) return;
      const hint = h("span", { class: "hint" }, "If it was misread, first say how to read it.");
      replace(
        again,
        button("Upload it again", () => store(file)),
        hint,
      );
      onRefused();
    }
  }
  const { zone, invite, showUpload } = dropArea({
    hint: "A table, text, arrays, a zip of pictures, a Keras model, weights or a YAML spec",
    tooMany: "Drop one file at a time: the training data first.",
    take: store,
    signal,
  });
  return h("div", {}, zone, again);
}
