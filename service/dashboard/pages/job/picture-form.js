// A place to drop a picture, and the model's answer.

import { send } from "../../lib/api.js";
import { h, replace } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { dropArea } from "../../ui/drop.js";
import { card, muted } from "../../ui/parts.js";
import { thumbnail } from "../../ui/pictures.js";
import { loading, notice } from "../../ui/states.js";
import { answerParts, predictionCard } from "./row-form.js";

const asDataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

export function pictureForm(jobId, column, signal) {
  const answer = h("div", { class: "stack", "aria-live": "polite" }, muted("No picture yet."));
  const tried = h("div", { class: "tried" });
  let latest = 0;

  async function take(file) {
    const turn = ++latest;
    let shown;
    replace(answer, loading("Predicting…"));
    try {
      const picture = await asDataUrl(file);
      replace(tried, thumbnail(picture, file.name));
      const options = { body: { rows: [{ [column.name]: picture }] }, signal };
      const { step, predictions } = await send("POST", `/jobs/${jobId}/predict`, options);
      shown = answerParts(predictions[0], step);
    } catch (error) {
      if (error.name === "AbortError") return;
      shown = notice("bad", sentence(error.faults?.[0]?.message ?? error.message));
    }
    if (turn === latest) replace(answer, shown);
  }

  const hint = "JPEG, PNG or WebP, of up to 12 MB.";
  const { zone } = dropArea({ hint, tooMany: "Drop one picture at a time.", take, signal });
  const form = h("div", { class: "stack" }, zone, tried);
  return h("div", { class: "halves" }, card("One picture", null, form), predictionCard(answer));
}
