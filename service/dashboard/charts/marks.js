// What is drawn on a chart beside its lines: events, limits, and values that are not finite.

import { number } from "../lib/format.js";
import { resolve } from "./colours.js";

export const MARKS = {
  bad_step: { label: "Bad step", colour: "var(--bad)" },
  rewind: { label: "Rewind", colour: "var(--amber)" },
  adjusted: { label: "Adjustment", colour: "var(--adjusted)" },
  thawed: { label: "Thaw", colour: "var(--muted)" },
};

/** Without the bad steps that a later rewind has voided: the curves no longer hold them. */
export function standingMarks(marks) {
  let voidedAfter = Infinity;
  return marks.toReversed().filter((mark) => {
    if (mark.type === "rewind") voidedAfter = Math.min(voidedAfter, mark.step);
    return mark.type !== "bad_step" || mark.step <= voidedAfter;
  });
}

export function drawOverlay(plot, { lines, marks = [], levels = [] }, scale, font) {
  const { ctx, bbox } = plot;
  const pixel = devicePixelRatio;
  const pen = {
    ctx,
    pixel,
    ...bbox,
    x: (step) => plot.valToPos(step, "x", true),
    y: (value) => plot.valToPos(scale.place(value), "y", true),
    dip: (colour) => (ctx.strokeStyle = ctx.fillStyle = resolve(colour)),
  };
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left - 5 * pixel, 0, bbox.width + 10 * pixel, bbox.top + bbox.height);
  ctx.clip();
  Object.assign(ctx, { lineWidth: pixel, font: `${11 * pixel}px ${font}` });
  const { min, max } = plot.scales.x;
  for (const mark of marks) if (mark.lastStep >= min && mark.step <= max) drawMark(pen, mark);
  levels.forEach((level, place) => {
    const end = Math.min(levels[place + 1]?.step ?? max, max);
    if (
      level.value !== null &&
      scale.place(level.value) !== null &&
      level.step <= max &&
      end > min
    ) {
      drawLevel(pen, level.value, Math.max(level.step, min), end);
    }
  });
  for (const line of lines) drawNonFinite(pen, line.curve);
  ctx.restore();
}

function drawMark({ ctx, pixel, top, height, x, dip }, mark) {
  const left = x(mark.step);
  dip(MARKS[mark.type].colour);
  ctx.globalAlpha = 0.1;
  ctx.fillRect(left, top, x(mark.lastStep) - left, height);
  ctx.globalAlpha = mark.type === "bad_step" ? 0.2 : 0.75;
  ctx.fillRect(Math.round(left - pixel / 2), top, pixel, height);
  ctx.globalAlpha = 1;
  ctx.beginPath();
  ctx.moveTo(left - 4 * pixel, top - 6 * pixel);
  ctx.lineTo(left + 4 * pixel, top - 6 * pixel);
  ctx.lineTo(left, top);
  ctx.fill();
}

function drawLevel({ ctx, pixel, x, y, dip }, value, first, last) {
  dip("var(--text)");
  ctx.setLineDash([5 * pixel, 4 * pixel]);
  ctx.beginPath();
  ctx.moveTo(x(first), y(value));
  ctx.lineTo(x(last), y(value));
  ctx.stroke();
  ctx.setLineDash([]);
  const label = `clip ${number(value)}`;
  if (x(last) - x(first) < ctx.measureText(label).width + 8 * pixel) return;
  Object.assign(ctx, { textAlign: "right", textBaseline: "bottom" });
  const corner = [x(last) - 4 * pixel, y(value) - 3 * pixel];
  Object.assign(ctx, { strokeStyle: resolve("var(--surface)"), lineWidth: 3 * pixel });
  ctx.strokeText(label, ...corner);
  ctx.fillText(label, ...corner);
  ctx.lineWidth = pixel;
}

/** A cross at the top for each, or at the bottom for minus infinity. */
function drawNonFinite({ ctx, pixel, top, height, x, dip }, { steps, values }) {
  const arm = 3 * pixel;
  let previous = -Infinity;
  dip("var(--bad)");
  ctx.lineWidth = 1.5 * pixel;
  ctx.beginPath();
  values.forEach((value, place) => {
    if (Number.isFinite(value) || x(steps[place]) - previous < 2 * arm) return;
    const middle = value === -Infinity ? top + height - 2 * arm : top + 2 * arm;
    previous = x(steps[place]);
    for (const slant of [arm, -arm]) {
      ctx.moveTo(previous - arm, middle - slant);
      ctx.lineTo(previous + arm, middle + slant);
    }
  });
  ctx.stroke();
}
