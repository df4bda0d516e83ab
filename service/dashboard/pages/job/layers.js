// Norms by layer, and each variable with its norms and histograms.

import { seriesOrRamp } from "../../charts/colours.js";
import { nearest } from "../../charts/curve.js";
import { Panel } from "../../charts/panel.js";
import { get } from "../../lib/api.js";
import { h, render, replace } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { isFinished } from "../../lib/jobs.js";
import { metric, muted, prose, swatch, table } from "../../ui/parts.js";
import { emptyState } from "../../ui/states.js";
import { describeParameters, variableColumns } from "../../ui/variables.js";
import { Histograms } from "./histograms.js";
import { onEachChange } from "./watching.js";

export const title = "Layers";

const KINDS = {
  grad_norm: "Gradient norm by layer",
  var_norm: "Weight norm by layer",
  update_ratio: "Update over weight by layer",
};
const POINTS = 200;

/** Its numbered block, or else all of its name but the last part. */
const layerOf = (name) =>
  name.match(/^(.*\/)?layer_\d+(?=\/)/)?.[0] ?? name.replace(/\/[^/]*$/, "");

export function show(root, context) {
  const { job, signal } = context;
  const path = `/jobs/${job().id}`;
  const panels = Object.entries(KINDS).map(
    ([kind, name]) => new Panel(kind, name, { signal, group: "layers" }),
  );
  const [legend, list] = [
    h("div", { class: "legend" }),
    h("section", { class: "card flush variables" }),
  ];
  const charts = h(
    "div",
    { class: "stack" },
    legend,
    h(
      "div",
      { class: "charts" },
      panels.map((panel) => panel.element),
    ),
    h(
      "p",
      { class: "hint" },
      prose("`summaries.variables_every_steps` sets how often these are recorded."),
    ),
  );
  let [variables, histograms] = [null, null];

  onEachChange(root, context, 5, async (visit) => {
    variables ??= job().step || isFinished(job()) ? await readVariables(path, visit) : null;
    if (!variables)
      return render(root, emptyState("No model yet", "Its variables show from the first step on."));
    const names = Object.keys(KINDS)
      .map((kind) => `${kind}/*`)
      .join();
    const { series } = await get(
      `${path}/metrics`,
      { names, thinning: "mean", max_points: POINTS },
      visit,
    );
    const step = Math.max(0, ...Object.values(series).map((each) => each.steps.at(-1)));
    const latest = step
      ? (await get(`${path}/metrics`, { names, from_step: step }, visit)).series
      : {};
    histograms ??= new Histograms(job(), variables.data, signal);
    if (!list.isConnected) replace(root, charts, histograms.element, list);
    charts.hidden = !step;
    const first = Math.min(...Object.values(series).map((each) => each.steps[0]));
    const span = [first < step ? first : 0, step || 1];
    const layers = [
      ...Map.groupBy(
        variables.data.filter((row) => row.role !== "state"),
        (row) => layerOf(row.name),
      ),
    ];
    render(
      legend,
      layers.map(([name], place) =>
        h("span", {}, swatch(seriesOrRamp(place, layers.length)), name),
      ),
    );
    for (const panel of panels)
      panel.show({ lines: layerLines(layers, panel.name, series), span, isLog: true });
    render(list, variableTable(variables, job().spec, latest, step));
    await histograms.load();
  });
}

async function readVariables(path, signal) {
  try {
    return await get(`${path}/variables`, {}, signal);
  } catch (error) {
    if (error.status === 409) return null;
    throw error;
  }
}

function layerLines(layers, kind, series) {
  // A variable has no gradient or update until it thaws.
  const valueAt = (name, step) => {
    const { steps, values } = series[name] ?? { steps: [] };
    return steps[0] <= step ? Number(values[nearest(steps, step)]) : 0;
  };
  return layers.flatMap(([label, rows], place) => {
    const known = rows.map((row) => series[`${kind}/${row.name}`]).filter(Boolean);
    if (!known.length) return [];
    const [{ steps }] = known.toSorted((a, b) => a.steps[0] - b.steps[0]);
    const values = steps.map((step) => {
      const [own, sizes] = [kind, "var_norm"].map((prefix) =>
        rows.map((row) => valueAt(`${prefix}/${row.name}`, step)),
      );
      if (kind !== "update_ratio") return Math.hypot(...own);
      return Math.hypot(...own.map((ratio, at) => ratio * sizes[at])) / (Math.hypot(...sizes) || 1);
    });
    return { label, colour: seriesOrRamp(place, layers.length), curve: { steps, values } };
  });
}

function variableTable({ parameters, data }, spec, latest, step) {
  const normColumn = (heading, kind, more = "") => {
    const norm = (row) => latest[`${kind}/${row.name}`]?.values.at(-1);
    const largest = Math.max(...data.map(norm).filter(Number.isFinite));
    const bar = (row) =>
      norm(row) !== undefined &&
      h("i", { class: "share", style: { "--share": norm(row) / largest || 0 } });
    return [heading, (row) => [metric(norm(row)), bar(row)], `number ${more}`];
  };
  const note = [describeParameters(parameters), step > 0 && `; norms at step ${count(step)}`];
  return [
    h("header", {}, h("h2", {}, "Variables"), muted(note)),
    table(
      [
        ...variableColumns(data, spec),
        normColumn("Weight norm", "var_norm", "optional"),
        normColumn("Update ratio", "update_ratio", "optional"),
        normColumn("Gradient norm", "grad_norm"),
      ],
      data,
    ),
  ];
}
