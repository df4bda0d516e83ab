// Changing a column's type or use from the plan. Each change is one to the spec's `data`.

import { isMapping } from "../../lib/paths.js";
import { select } from "../../ui/controls.js";
import { applies } from "./sections.js";

const USES = ["feature", "unused"];

const listed = (names) => [names ?? []].flat();
const unlessEmpty = (value) => (Object.keys(value).length ? value : undefined);

/** `change(edit)` calls `edit(data)` for the fields to set, as the spec may have changed since. */
export function columnControls(columns, spec, schema, change) {
  const types = schema.$defs.Data.properties.types.additionalProperties.enum;
  const control = (label, choices, value, edit) =>
    select(choices, {
      "aria-label": label,
      class: `use-${value}`,
      value,
      onchange: ({ target }) => change((data) => edit(data, target.value)),
    });
  const type = ({ name, type: current }) =>
    types.includes(current) &&
    control(`Type of ${name}`, [...types, ["", "infer it"]], current, (data, chosen) =>
      withType(data, name, chosen),
    );
  const use = ({ name, use: current }) =>
    USES.includes(current) &&
    control(`Use of ${name}`, USES, current, (data, chosen) =>
      (chosen === "feature" ? including : excluding)(data, name, columns),
    );
  const choosesFeatures =
    applies("data.features", spec, schema) &&
    !spec.data.text &&
    !spec.data.inputs &&
    !columns.some(({ type }) => type === "image");
  return {
    type: applies("data.types", spec, schema) ? type : null,
    use: choosesFeatures ? use : null,
  };
}

function withType(data, name, type) {
  const others = Object.entries(isMapping(data.types) ? data.types : {}).filter(
    ([each]) => each !== name,
  );
  return { types: unlessEmpty(Object.fromEntries(type ? [...others, [name, type]] : others)) };
}

/** As the file spells them, unless the spec has changed since the plan. */
function features(data, columns) {
  const named = listed(data.features);
  if (named.length && named.every((name) => columns.some((each) => each.name === name)))
    return named;
  const isUsed = ({ name, use }) => use === "feature" && !listed(data.exclude).includes(name);
  return columns.filter(isUsed).map((each) => each.name);
}

function excluding(data, name, columns) {
  if (!data.features) return { exclude: [...new Set([...listed(data.exclude), name])] };
  return { features: features(data, columns).filter((each) => each !== name) };
}

/** A column that is left out by default comes back only if all the features are named. */
function including(data, name, columns) {
  if (!data.features && listed(data.exclude).includes(name))
    return { exclude: unlessEmpty(listed(data.exclude).filter((each) => each !== name)) };
  return { features: [...new Set([...features(data, columns), name])], exclude: undefined };
}
