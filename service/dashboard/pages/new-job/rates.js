// The plan's learning rates: one curve, or one for each set of layers with a table of them.

import { seriesOrRamp } from "../../charts/colours.js";
import { curveOf } from "../../charts/curve.js";
import { count, number } from "../../lib/format.js";
import { swatch, table } from "../../ui/parts.js";
import { RATE_COLUMNS } from "../../ui/variables.js";

const MAX_LAYERS_NAMED = 3;

function nameOf({ layers }) {
  if (layers.length <= MAX_LAYERS_NAMED) return layers.join(", ");
  return `${layers[0]} … ${layers.at(-1)} (${count(layers.length)})`;
}

export function rateLines({ rate_curves: curves }) {
  return curves.map((curve, place) => ({
    label: nameOf(curve) + (curve.group === null ? "" : `, group ${curve.group}`),
    colour: seriesOrRamp(place, curves.length),
    curve: curveOf(curve),
  }));
}

export function rateTable({ rate_curves: curves }) {
  const colourOf = (curve) => seriesOrRamp(curves.indexOf(curve), curves.length);
  const columns = [
    ["Layers", (curve) => [swatch(colourOf(curve)), nameOf(curve)]],
    ["Optimizer", (curve) => curve.optimizers.join(", "), "optional"],
    ...RATE_COLUMNS,
    [
      "Peak",
      (curve) => number(curve.values.length ? Math.max(...curve.values) : null, 3),
      "number",
    ],
  ];
  return table(columns, curves);
}
