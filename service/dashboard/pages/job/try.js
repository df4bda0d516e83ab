// Trying the job's model on new rows, or in a chat.

import { get } from "../../lib/api.js";
import { h, replace } from "../../lib/dom.js";
import { fullSentence } from "../../lib/format.js";
import { button } from "../../ui/controls.js";
import { emptyState, loading } from "../../ui/states.js";
import { chatBox } from "./chat.js";
import { pictureForm } from "./picture-form.js";
import { rowForm } from "./row-form.js";
import { onEachChange } from "./watching.js";

export const title = "Try";
export const role = "submit";

export function show(root, context) {
  const form = h("div", { class: "stack" });
  replace(root, form);
  let isShown = false;
  onEachChange(form, context, 2, async (visit) => {
    if (isShown) return;
    const { id, spec } = context.job();
    const kept = await get(`/jobs/${id}/checkpoints`, { limit: 1 }, visit);
    if (!kept.data.length) {
      replace(form, emptyState("No model yet", "You can try it once a checkpoint is saved."));
      return;
    }
    if (spec.task === "language_modeling") {
      // A job of version 0.1.0 has no description, and has learnt plain text.
      const { dialogues } = context.job().is_legacy ? {} : await get(`/jobs/${id}/data`, {}, visit);
      replace(form, chatBox(id, dialogues?.form === "chats", context.signal));
      isShown = true;
      return;
    }
    replace(form, loading("Loading the model…"));
    try {
      const { columns } = await get(`/jobs/${id}/inputs`, {}, visit);
      const picture = columns.find(({ type }) => type === "image");
      const { signal } = context;
      replace(form, picture ? pictureForm(id, picture, signal) : rowForm(id, columns, signal));
      isShown = true;
    } catch (error) {
      if (![409, 503].includes(error.status)) throw error;
      const again = error.status === 503 && button("Try again", () => show(root, context));
      replace(form, emptyState("No predictions", fullSentence(error.message), again));
      isShown = true;
    }
  });
}
