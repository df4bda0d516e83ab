// The dialogs that change a job. They send only what the user has changed.

import { send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { isActive } from "../../lib/jobs.js";
import { isMapping, setValue } from "../../lib/paths.js";
import { fromYaml, toLine, toYaml } from "../../lib/yaml.js";
import { field, select } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";

const input = (value, placeholder) =>
  h("input", { value: value === null ? "" : toLine(value), placeholder });
const OFF_OR_ON = [
  ["", "off"],
  ["true", "on"],
];
const asText = (text) => text;

/** An entry is `{path, label, control, hint, read}`. An emptied field is sent as null. */
function changeDialog(job, onChange, { title, note, entries }) {
  const before = entries.map(({ control }) => control.value);
  const act = async () => {
    const body = {};
    entries.forEach(({ path, control, read = fromYaml, whenEmpty = null }, place) => {
      if (control.value === before[place]) return;
      try {
        setValue(body, path, control.value.trim() ? read(control.value) : whenEmpty);
      } catch ({ message }) {
        throw Object.assign(new Error(message), { faults: [{ field: path, message }] });
      }
    });
    await onChange(await send("PATCH", `/jobs/${job.id}`, { body: toYaml(body) }));
  };
  const fields = entries.map(({ label, control, ...rest }) => field(label, control, rest));
  const body = [note && h("p", { class: "muted" }, note), h("div", { class: "fields" }, fields)];
  openDialog({ title, body, verb: "Apply", act });
}

export function adjust(job, onChange) {
  const now =
    "learning_rate" in job.metrics ? ` The rate is now ${number(job.metrics.learning_rate)}.` : "";
  const clip = (name, label) => ({
    path: `clip.${name}`,
    label,
    control: input(job.clip[name], "none"),
  });
  changeDialog(job, onChange, {
    title: "Adjust",
    note: "A change holds from the trainer's next steps, and from that same step after any restart.",
    entries: [
      {
        path: "learning_rate_scale",
        label: "Learning rate scale",
        control: input(job.learning_rate_scale, "1"),
        hint: `Multiplies the schedule's rate, in place of any earlier scale.${now}`,
        whenEmpty: 1,
        wide: true,
      },
      clip("global_norm", "Clip global norm"),
      clip("norm", "Clip each norm"),
      clip("value", "Clip each value"),
      clip("adaptive", "Clip against the weights"),
      {
        path: "clip.auto",
        label: "Clip spikes automatically",
        control: select(OFF_OR_ON, { value: job.clip.auto ? "true" : "" }),
      },
    ],
  });
}

export function edit(job, onChange) {
  const removals = Object.fromEntries(Object.keys(job.labels).map((key) => [key, null]));
  const readLabels = (text) => {
    const labels = fromYaml(text, ["labels.*"], "labels");
    if (!isMapping(labels)) throw new Error("write one key: value on each line");
    return { ...removals, ...labels };
  };
  const labels = h("textarea", {
    rows: 3,
    value: Object.keys(removals).length ? toYaml(job.labels) : "",
    placeholder: "team: vision",
  });
  const { device, count, pool } = job.spec.resources ?? {};
  const devices = ["auto", "cpu", "gpu", "tpu"];
  const resources = [
    { path: "resources.device", label: "Device", control: select(devices, { value: device }) },
    { path: "resources.count", label: "Devices on each host", control: input(count ?? 1, "1") },
    {
      path: "resources.pool",
      label: "Pool",
      control: h("input", { value: pool, placeholder: "none" }),
      read: asText,
    },
  ];
  const canMove = !isActive(job) && job.state !== "succeeded";
  changeDialog(job, onChange, {
    title: "Edit",
    note: isActive(job) && "To change its resources, pause the job first.",
    entries: [
      {
        path: "name",
        label: "Name",
        control: h("input", { value: job.name }),
        read: asText,
        wide: true,
      },
      {
        path: "labels",
        label: "Labels",
        control: labels,
        read: readLabels,
        whenEmpty: removals,
        wide: true,
      },
      ...(canMove ? resources : []),
      {
        path: "priority",
        label: "Priority",
        control: input(job.priority, "0"),
        hint: "Higher runs first.",
        whenEmpty: 0,
      },
    ],
  });
}
