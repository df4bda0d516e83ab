// What the charts know of one job: a thinned past, and the live points after it, in bounded memory.

import { get, getAll } from "../lib/api.js";
import { isCleanResume } from "../lib/jobs.js";
import { curveOf, emptyCurve, extend, thinToExtremes, thinToMeans } from "./curve.js";
import { fits, NOISY } from "./metrics.js";

const EXTREMES = 2000;
const MEANS = 1000;
const MAX_POINTS = 5000;
const MAX_MARKS = 2000;
const MARKED = ["bad_step", "rewind", "adjusted", "thawed"];

/** Leaves out the rows of a bad step, which can be many. */
function markOf({ id, type, step, message, data }) {
  return { id, type, step, message, lastStep: data.last_step ?? data.from_step ?? step };
}

export class History {
  curves = new Map();
  /** Of the noisy metrics. An average of the extremes in `curves` would be too high. */
  means = new Map();
  marks = [];
  #range = null;
  /** The messages that came while the past was being read. */
  #waiting = null;

  /** A name may end in `*`. */
  constructor(jobId, names) {
    this.jobId = jobId;
    this.names = names;
  }

  /**
   * Reads the steps `[first, last]` afresh, or all if `range` is null. The means of a long job
   * take a while, so `onCurves` is called before they are there.
   */
  async load(range, signal, onCurves) {
    const waiting = (this.#waiting = []);
    const path = `/jobs/${this.jobId}`;
    const read = async (names, query) => {
      const within = { names: names.join(), from_step: range?.[0], to_step: range?.[1], ...query };
      const { series } = await get(`${path}/metrics`, within, signal);
      return new Map(Object.entries(series).map(([name, each]) => [name, curveOf(each)]));
    };
    const [curves, events] = await Promise.all([
      read(this.names, { max_points: EXTREMES }),
      getAll(`${path}/events`, { type: MARKED.join(), sort: "newest" }, signal, {
        most: MAX_MARKS,
      }),
    ]);
    signal.throwIfAborted();
    const noisy = NOISY.filter((name) => curves.has(name));
    for (const name of noisy) if (!this.means.has(name)) this.means.set(name, emptyCurve());
    Object.assign(this, {
      curves,
      marks: events
        .filter((event) => !isCleanResume(event))
        .reverse()
        .map(markOf),
    });
    onCurves();
    const from_step = curves.get(noisy[0])?.steps[0];
    const averaged = { thinning: "mean", max_points: MEANS, from_step };
    const means = noisy.length ? await read(noisy, averaged) : new Map();
    signal.throwIfAborted();
    [this.means, this.#range, this.#waiting] = [means, range, null];
    for (const message of waiting) this.take(message);
  }

  /** Takes a message of the stream. After a rewind, `load` must follow. */
  take(message) {
    if (!message.series && (!MARKED.includes(message.type) || isCleanResume(message))) return;
    if (this.#waiting) this.#waiting.push(message);
    else if (message.series) this.#addPoints(message.series);
    else if (!this.marks.some((mark) => mark.id === message.id)) {
      this.marks = [...this.marks.slice(1 - MAX_MARKS), markOf(message)];
    }
  }

  #addPoints(series) {
    for (const [name, points] of Object.entries(series)) {
      const isWanted = this.names.some((pattern) => fits(name, pattern));
      if (!isWanted || points.steps.at(-1) < this.#range?.[0]) continue;
      this.#extend(this.curves, name, points, thinToExtremes);
      if (NOISY.includes(name)) this.#extend(this.means, name, points, thinToMeans);
    }
  }

  #extend(curves, name, points, thin) {
    const curve = curves.get(name) ?? emptyCurve();
    extend(curve, points, this.#range?.[1]);
    curves.set(name, curve.steps.length > MAX_POINTS ? thin(curve, MEANS) : curve);
  }
}
