// The form's layout. A section's fields come from the spec's schema: those in `main` show at once,
// and the others under "More".

export const SECTIONS = [
  {
    key: "data",
    title: "Data",
    main: ["train", "target", "/task", "text", "validation", "validation_fraction", "test"],
    reading: ["read.header", "read.separator", "read.encoding", "read.sheet"],
  },
  {
    key: "init",
    title: "Starting point",
    main: ["job", "checkpoint", "restore", "preprocessing"],
    isRare: true,
  },
  {
    key: "model",
    title: "Model",
    main: ["type", "hidden", "name", "file", "layers", "width", "heads", "dropout", "lora.rank"],
  },
  { key: "loss", title: "Loss", main: ["type", "delta", "gamma", "/train.class_weight"] },
  { key: "train", title: "Length", main: ["epochs", "steps", "batch_size"] },
  {
    key: "optimizer",
    title: "Optimizer",
    main: ["type", "weight_decay", "momentum", "layer_decay"],
  },
  { key: "groups", title: "Groups" },
  {
    key: "schedule",
    title: "Schedule",
    main: [
      "type",
      "learning_rate",
      "boundaries",
      "values",
      "decay_rate",
      "peak_at",
      "warmup.ratio",
      "warmup.steps",
    ],
  },
  { key: "freeze", title: "Freeze", main: ["layers", "match", "until_step", "thaw_every_steps"] },
  { key: "clip", title: "Clip", main: ["global_norm", "norm", "value", "auto"] },
  {
    key: "",
    title: "Job",
    main: ["name", "labels", "priority"],
    more: ["max_attempts", "timeout_seconds"],
  },
  { key: "resources", title: "Resources", isRare: true },
  { key: "average", title: "Average of the weights", isRare: true },
  { key: "guard", title: "Guard", isRare: true },
  { key: "regularization", title: "Regularization", isRare: true },
  { key: "evaluation", title: "Evaluation", isRare: true },
  { key: "checkpoint", title: "Checkpoints", isRare: true },
  { key: "summaries", title: "Summaries", isRare: true },
];

export const LABELS = {
  "data.train": "Training data",
  "data.validation": "Validation data",
  "data.test": "Test data",
  "data.text": "Text column",
  "data.image": "Picture column",
  "data.image_size": "Picture size",
  "data.augment": "Augmentation",
  "data.pixels": "Range of the pixels",
  "data.weight": "Row weights",
  "data.split.time": "Split by time",
  "data.split.group": "Split by group",
  "data.read.header": "Header",
  "data.read.separator": "Separator",
  "data.read.encoding": "Encoding",
  "data.read.sheet": "Sheet",
  "model.type": "Model type",
  "loss.type": "Loss",
  "optimizer.type": "Optimizer",
  "schedule.type": "Schedule",
  "model.hidden": "Hidden widths",
  "model.name": "Model name",
  "model.lora.rank": "LoRA rank",
  "model.lora.alpha": "LoRA alpha",
  "model.lora.dropout": "LoRA dropout",
  "model.lora.match": "Kernels for LoRA",
  "model.lora.base_type": "Type of the frozen weights",
  "data.messages": "Chat column",
  "freeze.layers": "First layers",
  "freeze.match": "Names that match",
  "freeze.until_step": "Frozen until step",
  "freeze.thaw_every_steps": "Steps between thaws",
  "optimizer.match": "Matrices for Muon",
  "schedule.restarts.steps": "Restart after",
  "schedule.restarts.factor": "Growth of each cycle",
  "clip.auto": "Automatic",
  "clip.norm": "Each norm",
  "clip.value": "Each value",
};

export const HINTS = {
  "data.target": "The column to predict.",
  "data.validation_fraction": "Held out if there is no validation data.",
  "data.augment": "Any of `crop, flip, color`.",
  "data.types": "`zip: category, signup: date`, in place of what is inferred.",
  "data.exclude": "A column to leave out, or `[notes, id]`.",
  "data.read.header": "Without one, the columns are `column_1`, `column_2`, ...",
  "data.read.separator": "",
  "loss.delta": "In the target's own units. A larger error counts linearly.",
  "train.class_weight": "`balanced`, or `fraud: 20`. Other labels weigh 1.",
  "model.lora.rank": "Such as 8. Trains small adapters in place of all the weights.",
  "evaluation.prompts": '`"One latte, please", "Hello"`. Answered at each evaluation.',
  "freeze.layers": "How many blocks, from `layer_0` on.",
  "freeze.match": "Regular expressions, one on each line.",
  "schedule.learning_rate": "The peak.",
  "optimizer.weight_decay": "Leaves out biases and normalisation.",
  "optimizer.layer_decay": "Scales the rate again at each block down.",
  "freeze.until_step": "By default for the whole job.",
  "freeze.thaw_every_steps": "One block at a time, from the top.",
  "average.decay": "Such as 0.99. Scores and exports then use the average.",
  "clip.global_norm": "Of all gradients together.",
  "clip.auto": "Clips spikes alone.",
  "init.restore": "`all` also keeps the step and the optimizer's state.",
  "init.checkpoint": "`best`, `latest` or a step.",
  labels: "`team: vision, try: 2`",
};

/** Setting the first of a pair clears the second, and the other way round. */
export const EXCLUSIVE = [
  ["train.steps", "train.epochs"],
  ["schedule.warmup.steps", "schedule.warmup.ratio"],
  ["clip.norm", "clip.global_norm"],
  ["data.validation", "data.validation_fraction"],
  ["data.split.time", "data.split.group"],
];

/** Whether a field could change anything. The form shows the others only if they are set. */
export function applies(path, { task, model }, schema) {
  if (path.split(".")[0] === "loss") return schema["x-tasks"][task]?.losses.length > 0;
  const lists = (entry) => entry?.fields.some((field) => `${path}.`.startsWith(`${field}.`));
  const isTaken = (table, name) => lists(table[name]) || !Object.values(table).some(lists);
  return isTaken(schema["x-tasks"], task) && isTaken(schema["x-models"], model?.type);
}

/** The defaults that depend on other fields, which a field's own schema cannot tell. */
export function dependentDefault(path, spec, schema) {
  const { lora } = spec.model ?? {};
  if (path === "model.lora.rank" && !lora) return "no LoRA";
  if (path === "schedule.learning_rate" && lora) return 5e-4;
  if (path === "data.max_length" && lora && spec.task === "language_modeling") return 1024;
  if (path === "schedule.learning_rate") return schema["x-models"][spec.model?.type]?.learning_rate;
  if (path === "evaluation.metric") return schema["x-tasks"][spec.task]?.metrics[0];
  if (path === "data.validation_fraction" && !spec.data?.validation) return 0.1;
  if (path.startsWith("data.read.")) return "from the file";
  if (path === "loss.type")
    return spec.model?.type === "keras" ? "as compiled" : schema["x-tasks"][spec.task]?.losses[0];
  if (path === "loss.delta") return "a standard deviation";
  if (path === "clip.auto") return false;
  if (path === "average.decay" && !spec.average) return "no average";
  if (path === "data.scale") return "by the model";
  return path === "evaluation.mode" ? "by the metric" : undefined;
}
