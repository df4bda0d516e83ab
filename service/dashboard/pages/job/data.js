// How the job has read its files.

import { get } from "../../lib/api.js";
import { h, replace } from "../../lib/dom.js";
import { fullSentence } from "../../lib/format.js";
import { dataParts } from "../../ui/data.js";
import { card } from "../../ui/parts.js";
import { emptyState } from "../../ui/states.js";
import { onEachChange } from "./watching.js";

export const title = "Data";

const LEFT = ["Rows", "Columns"];

export function show(root, context) {
  // Every attempt reads the same files in the same way.
  let isShown = false;
  onEachChange(root, context, 2, async (visit) => {
    if (isShown) return;
    try {
      replace(root, cards(await get(`/jobs/${context.job().id}/data`, {}, visit)));
      isShown = true;
    } catch (error) {
      if (error.status !== 409) throw error;
      replace(root, emptyState("No description of the data", fullSentence(error.message)));
    }
  });
}

function cards(data) {
  const parts = dataParts(data).map(([name, content]) => card(name, null, content));
  const side = (isLeft) =>
    h(
      "div",
      { class: "stack" },
      parts.filter((part) => LEFT.includes(part.dataset.key) === isLeft),
    );
  return h("div", { class: "halves data" }, side(true), side(false));
}
