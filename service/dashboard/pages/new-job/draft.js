// The spec that the page starts from, and the guesses that save typing.

import { get } from "../../lib/api.js";
import { number } from "../../lib/format.js";
import { isMapping, setValue, valueAt } from "../../lib/paths.js";

export const DATA_FIELDS = ["data.train", "data.validation", "data.test"];
export const FILE_FIELDS = [...DATA_FIELDS, "model.file", "init.file"];

const BLANK = {
  task: "classification",
  model: { type: "mlp" },
  optimizer: { type: "adamw" },
  schedule: { type: "cosine", warmup: { ratio: 0.05 } },
  clip: { global_norm: 1 },
  train: { epochs: 20 },
};

const FOR_DIALOGUES = {
  task: "language_modeling",
  model: { type: "pretrained", lora: { rank: 8 } },
  train: { epochs: 2, batch_size: 8 },
};

const FOR_PICTURES = {
  model: { type: "pretrained", name: "microsoft/resnet-50" },
  freeze: { embeddings: true, layers: 13 },
  schedule: { type: "cosine", learning_rate: 1e-3, warmup: { ratio: 0.05 } },
  train: { epochs: 4 },
};

export const holdsPictures = (file) => file?.columns?.some(({ type }) => type === "image");

/** Writes out `optimizer: sgd`, as the form needs a mapping. */
export function longhand(spec) {
  for (const name of ["model", "loss", "optimizer", "schedule"]) {
    if (typeof spec[name] === "string") spec[name] = { type: spec[name] };
  }
  return spec;
}

/** Gives `{spec, warnings}`. */
export async function firstDraft(query, signal) {
  if (query.has("spec")) {
    const spec = JSON.parse(query.get("spec"));
    if (!isMapping(spec)) throw new Error("The link holds no spec.");
    return { spec: longhand(spec), warnings: [] };
  }
  if (!query.has("fork")) return { spec: structuredClone(BLANK), warnings: [] };
  const job = await get(`/jobs/${encodeURIComponent(query.get("fork"))}`, {}, signal);
  return { spec: forkOf(job, query.get("checkpoint")), warnings: forkWarnings(job, query) };
}

/** Where the fork starts from a checkpoint, its plan says what held for the rate there. */
function forkWarnings({ learning_rate_scale: scale, is_legacy }, query) {
  const dropped = `The job's learning rate was scaled by ${number(scale)}, and this fork does not inherit that. To keep it, multiply the schedule's learning rate by ${number(scale)}.`;
  const reread =
    "The job reads its data as version 0.1.0 did. This fork reads it as new jobs do, so check the plan's columns.";
  return [scale !== 1 && !query.get("checkpoint") && dropped, is_legacy && reread].filter(Boolean);
}

/** The job's spec as its author wrote it, with its stored files and what has been changed since. */
export function forkOf(job, checkpoint) {
  const spec = longhand(structuredClone(job.submitted_spec.recipe ? job.spec : job.submitted_spec));
  for (const path of [...FILE_FIELDS, "init.job"])
    setValue(spec, path, valueAt(job.spec, path) ?? undefined);
  spec.name = `${job.name ?? job.id}-fork`;
  setValue(spec, "labels", Object.keys(job.labels).length ? job.labels : undefined);
  setValue(spec, "priority", job.priority || undefined);
  if (job.adjustments.some((each) => each.clip)) {
    for (const [name, limit] of Object.entries(job.clip))
      setValue(spec, `clip.${name}`, limit ?? undefined);
  }
  for (const [name, value] of Object.entries(job.spec.resources ?? {})) {
    const isDefault = [null, false, name === "device" ? "auto" : 1].includes(value);
    setValue(spec, `resources.${name}`, isDefault ? undefined : value);
  }
  if (checkpoint) {
    spec.init = {
      job: job.id,
      checkpoint: /^\d+$/.test(checkpoint) ? Number(checkpoint) : checkpoint,
      restore: "weights",
      ...(job.spec.init?.preprocessing === "refit" && { preprocessing: "refit" }),
    };
  }
  return spec;
}

/** The field that an uploaded file is most likely meant for. */
export function fieldFor(file, spec, files) {
  const byFormat = { keras: "model.file", safetensors: "init.file" }[file.format];
  const word = file.name.match(/(?:^|[^a-z])(val|valid|validation|dev|test)(?:[^a-z]|$)/i)?.[1];
  const heldOut = word?.toLowerCase() === "test" ? "data.test" : "data.validation";
  return byFormat ?? (word && files.has(spec.data?.train) ? heldOut : "data.train");
}

/** The files that the spec names by a path on the user's machine, as `[field, path]`. */
export function unsentFiles(spec) {
  const isLocal = (name) => typeof name === "string" && !/^file_\w+$|:\/\//.test(name);
  return FILE_FIELDS.flatMap((field) =>
    [valueAt(spec, field)]
      .flat()
      .filter(isLocal)
      .map((name) => [field, name]),
  );
}

/** Puts a stored file wherever the spec names it by its path. False if the spec does not. */
export function fillIn(spec, file) {
  const named = unsentFiles(spec).filter(([, path]) => path.split(/[/\\]/).at(-1) === file.name);
  // Of train/data.csv and test/data.csv, each upload stands for the first that is left.
  const places = named.filter(([, path]) => path === named[0][1]);
  for (const [field, path] of places) {
    const value = valueAt(spec, field);
    const filled = [value].flat().map((each) => (each === path ? file.id : each));
    setValue(spec, field, Array.isArray(value) ? filled : filled[0]);
  }
  return places.length > 0;
}

/** Those of `data.read` that are set. */
export function readOptions(spec) {
  const options = Object.entries(isMapping(spec.data?.read) ? spec.data.read : {});
  return Object.fromEntries(options.filter(([, value]) => value !== null));
}

export function suitFile(spec, file, tasks) {
  const hasColumn = (name) => file.columns?.some((column) => column.name === name);
  if (!hasColumn(spec.data.target)) setValue(spec, "data.target", undefined);
  if (holdsPictures(file) && hasColumn("label")) spec.data.target ??= "label";
  if (spec.model?.type !== "mlp") return;
  if (holdsPictures(file)) {
    Object.assign(spec, structuredClone(FOR_PICTURES));
    return;
  }
  const holdsChats = file.list_columns?.includes("messages");
  if (holdsChats || ["prompt", "completion"].every(hasColumn)) {
    Object.assign(spec, structuredClone(FOR_DIALOGUES));
    return;
  }
  const task = Object.keys(tasks).find((name) => tasks[name].formats.includes(file.format));
  if (task) Object.assign(spec, { task, model: { type: tasks[task].models[0] ?? "mlp" } });
}

export function suitTarget(spec, file, tasks) {
  const column = file?.columns?.find((each) => each.name === spec.data?.target);
  const chosen = new Map(Object.entries(spec.data?.types ?? {})).get(column?.name);
  const holdsLabels = chosen ? chosen !== "number" : file?.label_columns?.includes(column?.name);
  const holdsLists = !chosen && file?.list_columns?.includes(column?.name);
  const type = holdsLists ? "list" : holdsLabels ? "text" : (chosen ?? column?.type);
  const task = Object.keys(tasks).find((name) => tasks[name].target_type === type);
  if (task && tasks[spec.task]?.target_type) spec.task = task;
}

/** What must be chosen before a plan is worth asking for. */
export function nextChoice(spec, file, tasks) {
  if (!spec.data?.train) return "Add your data, and the plan appears here.";
  if (spec.model?.type === "pretrained" && !spec.model.name)
    return "Name the model, and the plan appears here.";
  const predicts = tasks[spec.task]?.target_type;
  const needsTarget = predicts && file?.columns && file.format !== "npz" && !spec.data.target;
  return needsTarget ? "Pick the target, and the plan appears here." : null;
}
