// The curves of a sweep's leading trials.

import { SERIES_COLOURS, seriesColour } from "../../charts/colours.js";
import { curveOf, emptyCurve } from "../../charts/curve.js";
import { titleOf } from "../../charts/metrics.js";
import { Panel } from "../../charts/panel.js";
import { needsLog } from "../../charts/scale.js";
import { get } from "../../lib/api.js";
import { h, render } from "../../lib/dom.js";
import { swatch } from "../../ui/parts.js";

const POINTS = 100;

/** A trial that lost before its first evaluation has only its scores at the rungs. */
function scoresOf({ rungs }, evaluated) {
  if (evaluated) return curveOf(evaluated);
  return { steps: rungs.map((rung) => rung.step), values: rungs.map((rung) => rung.score ?? NaN) };
}

export class Curves {
  element = h("div", { class: "stack", hidden: true });
  #legend = h("div", { class: "legend" });
  #panels = null;
  /** By job and step. */
  #series = new Map();

  constructor(signal) {
    this.signal = signal;
  }

  async show(sweep, ranked, visit) {
    const score = `eval/${sweep.metric}`;
    const leaders = ranked.filter((trial) => trial.job && trial.step).slice(0, SERIES_COLOURS);
    const read = async ({ job, step }) => {
      const [key, query] = [`${job} ${step}`, { names: [score, "loss"], thinning: "mean" }];
      const known = this.#series.get(key);
      const path = `/jobs/${job}/metrics`;
      return [key, known ?? (await get(path, { ...query, max_points: POINTS }, visit)).series];
    };
    this.#series = new Map(await Promise.all(leaders.map(read)));
    this.element.hidden = !leaders.length;
    if (!leaders.length) return;
    this.#panels ??= this.#mount([score, "loss"]);
    const series = [...this.#series.values()];
    const curves = [
      leaders.map((trial, place) => scoresOf(trial, series[place][score])),
      series.map(({ loss }) => (loss ? curveOf(loss) : emptyCurve())),
    ];
    const span = [0, Math.max(...leaders.map((trial) => trial.step))];
    const labelOf = (place) => `Trial ${leaders[place].number}`;
    this.#panels.forEach((panel, at) => {
      const line = (curve, place) => ({
        label: labelOf(place),
        colour: seriesColour(place),
        curve,
      });
      const isLog = needsLog(curves[at].map((curve) => curve.values));
      panel.show({ lines: curves[at].map(line), span, isLog });
    });
    render(
      this.#legend,
      leaders.map((_, place) => h("span", {}, swatch(seriesColour(place)), labelOf(place))),
    );
  }

  #mount(names) {
    const options = { signal: this.signal, group: "sweep" };
    const panels = names.map((name) => new Panel(name, titleOf(name), options));
    const charts = panels.map((panel) => panel.element);
    this.element.append(this.#legend, h("div", { class: "charts" }, charts));
    return panels;
  }
}
