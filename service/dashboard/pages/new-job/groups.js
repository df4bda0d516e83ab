// The form's list of groups, in the order in which they take their variables.

import { h } from "../../lib/dom.js";
import { isMapping } from "../../lib/paths.js";
import { formsOf } from "../../lib/schema.js";
import { fromYaml } from "../../lib/yaml.js";
import { button, field } from "../../ui/controls.js";
import { prose } from "../../ui/parts.js";
import { inputFor } from "./inputs.js";

const FIELDS = [
  ["match", "Variables", "Regular expressions, one on each line."],
  ["learning_rate_scale", "Rate scale", "Multiplies the schedule's rate."],
  ["optimizer", "Own optimizer", "`lion`, `weight_decay: 0`, or `type: sgd, momentum: 0.9`."],
];

/** `set(groups, isReshaped)` gets the new list, or undefined for none. */
export function groupList(written, schema, set) {
  const groups = [written ?? []].flat().map((group) => (isMapping(group) ? group : {}));
  const reshape = (next) => set(next.length ? next : undefined, true);

  const control = (group, name) => {
    const own = schema.$defs.Group.properties[name];
    const change = (value) => {
      if (value === undefined) delete group[name];
      else group[name] = value;
      set(groups, false);
    };
    const read = (text) => fromYaml(text, schema["x-text-fields"], `groups.${name}`);
    const fallback = name === "optimizer" ? "the job's" : own.default;
    return inputFor(formsOf(own, schema.$defs), group[name] ?? undefined, fallback, change, read);
  };
  const entry = (group, place) => {
    const others = groups.toSpliced(place, 1);
    const fields = FIELDS.map(([name, label, hint]) =>
      field(label, control(group, name), { path: `groups[${place}].${name}`, hint: prose(hint) }),
    );
    return h(
      "div",
      { class: "group", role: "group", "aria-label": `Group ${place}` },
      h(
        "div",
        { class: "row" },
        h("h3", { class: "grow" }, `Group ${place}`),
        place > 0 &&
          button("Move up", () => reshape(others.toSpliced(place - 1, 0, group)), {
            class: "quiet",
          }),
        button("Remove", () => reshape(others), { class: "quiet" }),
      ),
      h("div", { class: "fields" }, fields),
    );
  };
  const note = "A variable takes the rate and the optimizer of the first group that matches it.";
  return h(
    "div",
    { class: "stack groups" },
    groups.map(entry),
    h(
      "div",
      { class: "row wrap" },
      button("Add a group", () => reshape([...groups, {}])),
      h("span", { class: "hint" }, note),
    ),
  );
}
