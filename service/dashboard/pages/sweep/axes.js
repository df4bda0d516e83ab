// Axes for a sweep's params and scores.

import { axisOf } from "../../charts/plot.js";
import { fitScale } from "../../charts/scale.js";
import { showParam } from "../../lib/sweeps.js";

const MAX_CHOICES_NAMED = 8;
const MAX_LABEL_LENGTH = 16;
// One trial that has all but diverged would flatten the differences between the good ones.
const SHARE_TO_SCALE = 0.9;

function numeric(title, values, isLog, isWhole) {
  const { place, ticks } = fitScale([values], isLog);
  const shown = ticks.filter((tick) => !isWhole || Number.isInteger(tick));
  return axisOf(title, (value) => Math.min(Math.max(place(value), 0), 1), shown);
}

export function paramAxis(path, range) {
  const [[kind, values]] = Object.entries(range);
  if (kind !== "choice") return numeric(path, values, kind.startsWith("log"), kind.endsWith("int"));
  const texts = values.map(showParam);
  const places = new Map(texts.map((text, at) => [text, (at + 0.5) / texts.length]));
  const short = (text) =>
    text.length > MAX_LABEL_LENGTH ? `${text.slice(0, MAX_LABEL_LENGTH - 1)}…` : text;
  const every = Math.ceil(texts.length / MAX_CHOICES_NAMED);
  return {
    title: path,
    place: (value) => places.get(showParam(value)),
    ticks: texts.filter((_, at) => at % every === 0).map((text) => [places.get(text), short(text)]),
  };
}

/** The worst scores may lie beyond it, and are then placed at its edge. */
export function scoreAxis({ metric, mode }, trials) {
  const scores = trials.map((trial) => trial.score);
  scores.sort((a, b) => (mode === "min" ? a - b : b - a));
  return numeric(metric, scores.slice(0, Math.ceil(SHARE_TO_SCALE * scores.length)), false, false);
}
