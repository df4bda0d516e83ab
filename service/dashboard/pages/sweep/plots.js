// A sweep's scores against its params. The trials that they get are scored, the best first.

import { line, plot } from "../../charts/plot.js";
import { h, svg } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import { link } from "../../lib/route.js";
import { describeParams } from "../../lib/sweeps.js";
import { card, swatch } from "../../ui/parts.js";
import { paramAxis, scoreAxis } from "./axes.js";

const MAX_TRIALS_DRAWN = 1000;

const KINDS = { best: "The best", ended: "Trained to the end", stopped: "Stopped earlier" };

/** The best are drawn last, and so on top. Of very many, an even share of the rest is left out. */
function marks(sweep, trials, draw) {
  const every = Math.ceil(trials.length / MAX_TRIALS_DRAWN);
  const mark = (trial) => {
    const isBest = trial.number === sweep.best?.number;
    const score = `${sweep.metric} ${number(trial.score)} by step ${count(trial.step)}`;
    const text = `Trial ${trial.number}: ${score}; ${describeParams(trial.params)}`;
    const kind = isBest ? "best" : trial.state === "succeeded" ? "ended" : "stopped";
    const href = trial.job && link(`/jobs/${trial.job}`);
    return svg("a", { class: kind, href, tabindex: -1 }, svg("title", {}, text), draw(trial));
  };
  return trials
    .filter((_, place) => place % every === 0)
    .toReversed()
    .map(mark);
}

export function scoreByParam(sweep, trials) {
  const up = scoreAxis(sweep, trials);
  const scatter = ([path, range]) => {
    const draw = (x, y) =>
      marks(sweep, trials, ({ params, score }) =>
        svg("circle", { cx: x(params[path]), cy: y(score), r: 4 }),
      );
    return plot(`${sweep.metric} against ${path}`, paramAxis(path, range), up, draw, 240);
  };
  const plots = h(
    "div",
    { class: "scatters trials" },
    Object.entries(sweep.spec.search).map(scatter),
  );
  const entry = ([kind, meaning]) => h("span", { class: kind }, swatch("var(--tone)"), meaning);
  const legend = h("div", { class: "legend trials" }, Object.entries(KINDS).map(entry));
  return card("The score against each parameter", legend, plots);
}

export function parallelCoordinates(sweep, trials) {
  const searched = Object.entries(sweep.spec.search);
  const axes = [...searched.map((each) => paramAxis(...each)), scoreAxis(sweep, trials)];
  const room = Math.min(innerWidth - 280, 1000);
  const [gap, side, height] = [Math.max(room / searched.length, 150), 110, 300];
  const [x, y] = [(place) => side + place * gap, (place) => height - 10 - place * (height - 44)];
  const axis = ({ title, ticks }, place) => [
    svg("line", { class: "axis", x1: x(place), x2: x(place), y1: y(0), y2: y(1) }),
    svg("text", { x: x(place), y: 16, "text-anchor": "middle" }, title),
    ticks.map(([at, text]) =>
      svg("text", { class: "tick", x: x(place) - 6, y: y(at) + 4, "text-anchor": "end" }, text),
    ),
  ];
  const through = ({ params, score }) => {
    const values = [...searched.map(([path]) => params[path]), score];
    return line(values.map((value, place) => [x(place), y(axes[place].place(value))]));
  };
  const width = x(searched.length) + side / 2;
  const frame = {
    class: "plot",
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": "Parallel coordinates",
    style: { "min-width": `${Math.round(0.7 * width)}px` },
  };
  const drawn = svg("svg", frame, marks(sweep, trials, through), axes.map(axis));
  return card("Parallel coordinates", null, h("div", { class: "scroll trials" }, drawn));
}
