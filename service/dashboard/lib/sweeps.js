// What follows from a sweep's fields.

import { number } from "./format.js";
import { toLine } from "./yaml.js";

export const drawnOf = ({ counts }) => Object.values(counts).reduce((sum, each) => sum + each, 0);

/** The trials that have succeeded, and then those that came furthest, each by score. */
export function leaderboard({ trials, mode, best }) {
  const place = ({ number: own, score, state, rungs }) => [
    own !== best?.number,
    score === null,
    state !== "succeeded",
    state === "succeeded" ? 0 : -rungs.length,
    mode === "min" ? score : -score,
  ];
  const places = new Map(trials.map((trial) => [trial, place(trial)]));
  const differences = (a, b) => places.get(a).map((part, at) => part - places.get(b)[at]);
  return trials.toSorted((a, b) => differences(a, b).find(Boolean) ?? 0);
}

export function showParam(value) {
  if (typeof value === "number") return number(value, 6);
  return typeof value === "string" ? value : toLine(value);
}

export function describeParams(params) {
  const each = Object.entries(params).map(([path, value]) => `${path} ${showParam(value)}`);
  return each.join(", ");
}
