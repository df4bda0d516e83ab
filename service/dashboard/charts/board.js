// The live charts of one job, or of several overlaid.

import { h, render, replace } from "../lib/dom.js";
import { clipLevels, nameOf } from "../lib/jobs.js";
import { currentRoute, remember } from "../lib/route.js";
import { metric, swatch } from "../ui/parts.js";
import { emptyState, failInto, loading } from "../ui/states.js";
import { seriesColour } from "./colours.js";
import { emptyCurve, smooth } from "./curve.js";
import { Feed } from "./feed.js";
import { MARKS, standingMarks } from "./marks.js";
import {
  colourOf,
  FURTHER,
  inOrder,
  isOfMachine,
  isTelling,
  MAIN,
  marksFor,
  mayExplode,
  titleOf,
} from "./metrics.js";
import { Panel } from "./panel.js";
import { needsLog } from "./scale.js";
import { Toolbar } from "./toolbar.js";

const DEFAULT_SMOOTHING = 0.8;
/** Smoothing looks the same at any zoom: it treats the steps in view as at most this many. */
const SMOOTHED_POINTS = 1000;
const REDRAW_MS = 500;

function validRange(ends) {
  const [first, last] = [Math.max(Math.floor(ends?.[0]), 0), Math.ceil(ends?.[1])];
  return Number.isSafeInteger(first) && Number.isSafeInteger(last) && first < last
    ? [first, last]
    : null;
}

export class Board {
  element = h("div", { class: "stack" }, loading());
  #grid = h("div", { class: "charts" });
  #panels = new Map();
  #timer = null;

  /** `jobs()` gives the jobs as they are now. */
  constructor(jobs, signal) {
    const { query } = currentRoute();
    const [range, smoothing] = [query.get("steps"), Number(query.get("smoothing") ?? NaN)];
    Object.assign(this, { jobs, signal, isSingle: jobs().length === 1 });
    this.smoothing = smoothing >= 0 && smoothing < 1 ? smoothing : DEFAULT_SMOOTHING;

    this.toolbar = new Toolbar({
      smoothing: this.smoothing,
      onSmooth: (factor) => this.#smooth(factor),
      onZoom: (ends) => this.#zoom(ends),
      onTyped: (ends) => this.#zoomAsTyped(ends),
    });
    this.feed = new Feed({
      jobs,
      signal,
      names: this.isSingle ? [...MAIN, ...FURTHER] : MAIN,
      range: validRange(range?.split("-").map(Number)),
      onLoad: () => this.#draw(),
      onMessage: () => this.#drawSoon(),
      onError: failInto(this.element),
    });
    this.toolbar.showRange(this.feed.range);
  }

  #drawSoon() {
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      this.#draw();
    }, REDRAW_MS);
  }

  #smooth(factor) {
    this.smoothing = factor;
    this.#draw();
    // Browsers limit how often the URL may change.
    clearTimeout(this.remembering);
    this.remembering = setTimeout(
      () => this.signal.aborted || remember({ smoothing: factor }),
      200,
    );
  }

  #zoom(ends) {
    const range = validRange(ends);
    this.toolbar.showRange(range);
    this.#show(range);
  }

  /** An end that is null is the job's own. False if the ends make no range. */
  #zoomAsTyped([first, last]) {
    const lastDrawn = spanOf([...this.feed.histories.values()])[1];
    const lastStep = Math.max(lastDrawn, ...this.jobs().map((job) => job.step));
    const range = validRange([first ?? 0, last ?? lastStep]);
    if (range) this.#show(range);
    return Boolean(range);
  }

  #show(range) {
    remember({ steps: range?.join("-") ?? null });
    this.feed.zoom(range);
    this.#draw();
  }

  #draw() {
    if (this.signal.aborted || !this.feed.isLoaded) return;
    const histories = [...this.feed.histories.values()];
    const names = this.#chartNames(histories);
    if (!names.length) {
      return render(
        this.element,
        emptyState("No steps yet", "The charts begin with the first step."),
      );
    }
    if (!this.#grid.isConnected) replace(this.element, this.toolbar.element, this.#grid);
    const span = this.feed.range ?? spanOf(histories);
    const marks = this.isSingle ? standingMarks(histories[0].marks) : [];
    names.forEach((name, place) => {
      const { element } = this.#panel(name);
      if (this.#grid.children[place] !== element)
        this.#grid.insertBefore(element, this.#grid.children[place]);
      this.#drawPanel(name, span, marks);
    });
    this.toolbar.showSpan(span);
    render(this.toolbar.legend, this.#legend(marks, histories));
  }

  /** A chart that has been shown stays, even if a zoom or a rewind leaves it empty. */
  #chartNames(histories) {
    const [job] = this.jobs();
    const found = histories
      .flatMap((history) => [...history.curves.keys()])
      .filter((name) => isTelling(name, job));
    const names = new Set([...(this.feed.range ? ["loss"] : []), ...this.#panels.keys(), ...found]);
    return inOrder([...names], job);
  }

  #panel(name) {
    if (!this.#panels.has(name)) {
      const options = { signal: this.signal, group: "board", onZoom: (ends) => this.#zoom(ends) };
      this.#panels.set(name, new Panel(name, titleOf(name), options));
    }
    return this.#panels.get(name);
  }

  #drawPanel(name, span, marks) {
    const unit = Math.max((span[1] - span[0]) / SMOOTHED_POINTS, 1);
    const lines = this.jobs().map((job, place) => {
      const { curves, means } = this.feed.histories.get(job.id);
      const isSmoothed = this.smoothing > 0 && means.has(name);
      return {
        label: this.isSingle ? name : nameOf(job),
        colour: this.isSingle ? colourOf(name) : seriesColour(place),
        curve: curves.get(name) ?? emptyCurve(),
        smoothed: isSmoothed ? smooth(means.get(name), this.smoothing, unit) : null,
      };
    });
    const levels = this.isSingle && name === "grad_norm" ? clipLevels(this.jobs()[0]) : [];
    const isLog = mayExplode(name) && needsLog(lines.map((line) => line.curve.values));
    const isFromZero = isOfMachine(name) || (name === "learning_rate" && !this.feed.range);
    const last = lines[0].curve.values.at(-1);
    const note =
      this.isSingle && last !== undefined && metric(Number.isFinite(last) ? last : String(last));
    this.#panel(name).show(
      { lines, span, isLog, isFromZero, levels, marks: marksFor(name, marks) },
      note,
    );
  }

  #legend(marks, histories) {
    const entry = (sign, label) => h("span", {}, sign, label);
    const flag = (colour) => h("i", { class: "flag", style: { "--colour": colour } });
    const curves = histories.flatMap((history) => [...history.curves.values()]);
    const hasNonFinite = curves.some((curve) => !curve.values.every(Number.isFinite));
    return [
      !this.isSingle &&
        this.jobs().map((job, place) => entry(swatch(seriesColour(place)), nameOf(job))),
      Object.entries(MARKS)
        .filter(([type]) => marks.some((mark) => mark.type === type))
        .map(([, { colour, label }]) => entry(flag(colour), label)),
      hasNonFinite && entry(h("b", { class: "bad" }, "× "), "NaN or ∞"),
      !this.feed.range && h("span", { class: "optional" }, "Drag across a chart to zoom"),
    ];
  }
}

function spanOf(histories) {
  const all = histories
    .flatMap((history) => [...history.curves.values()])
    .filter((c) => c.steps.length);
  if (!all.length) return [0, 1];
  const first = Math.max(Math.min(...all.map((curve) => curve.steps[0])) - 1, 0);
  return [first, Math.max(...all.map((curve) => curve.steps.at(-1)))];
}
