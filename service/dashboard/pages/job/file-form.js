// Sending a file to be scored.

import { upload } from "../../lib/api.js";
import { h, replace } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { button, field, select, showFaults } from "../../ui/controls.js";
import { dropArea } from "../../ui/drop.js";
import { card } from "../../ui/parts.js";

const AS_IN_TRAINING = "as in training";

export function fileForm(job, onQueued, signal) {
  const controls = [];
  const named = (name, label, control, more) => {
    controls.push([name, control]);
    return field(label, control, { path: name, ...more });
  };
  const text = (name, label, placeholder, more) =>
    named(name, label, h("input", { type: "text", placeholder }), more);
  const headers = [
    ["", AS_IN_TRAINING],
    ["true", "Yes"],
    ["false", "No"],
  ];
  const options = h(
    "div",
    { class: "fields" },
    text("keep", "Columns to keep", "id, name"),
    text("checkpoint", "Checkpoint", "best"),
    named("header", "Header", select(headers)),
    text("separator", "Separator", AS_IN_TRAINING),
    text("encoding", "Encoding", AS_IN_TRAINING),
    text("sheet", "Sheet", AS_IN_TRAINING),
  );
  const again = h("div", { class: "row again" });

  async function take(file) {
    const filled = controls.filter(([, { value }]) => value);
    const fields = Object.fromEntries(filled.map(([name, { value }]) => [name, value]));
    const report = (share) => showUpload(file, share);
    replace(again);
    showFaults(options, []);
    report(0);
    try {
      const queued = await upload(file, fields, report, signal, `/jobs/${job.id}/predictions`);
      invite();
      await onQueued(queued);
    } catch (error) {
      const rest = showFaults(options, error.faults ?? []).map((each) => each.message);
      invite(error.faults?.length ? rest.join("\n") || null : sentence(error.message));
      replace(
        again,
        button("Send it again", () => take(file)),
      );
    }
  }

  const { zone, invite, showUpload } = dropArea({
    hint: "A table with the columns that the model reads, or a zip of pictures. Each row gets an answer.",
    tooMany: "Drop one file at a time.",
    take,
    signal,
  });
  return card(
    "Score a file",
    null,
    h("div", { class: "stack" }, options, h("div", {}, zone, again)),
  );
}
