// The trainer's output, followed live.

import { streamText } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { isFinished } from "../../lib/jobs.js";
import { sleep, whileVisible } from "../../lib/live.js";
import { button } from "../../ui/controls.js";
import { download } from "../../ui/copying.js";
import { card } from "../../ui/parts.js";
import { failInto } from "../../ui/states.js";

export const title = "Log";

const MAX_CHARACTERS = 300_000;

export function show(root, { job, signal }) {
  const path = `/jobs/${job().id}/logs`;
  const [text, note] = [document.createTextNode(""), h("span", { class: "muted grow" })];
  const view = h("pre", { class: "log", tabindex: 0, "aria-label": "Log" }, text);
  let unshown = "";

  function flush() {
    const isAtEnd = view.scrollTop + view.clientHeight >= view.scrollHeight - 20;
    text.appendData(unshown);
    unshown = "";
    const isLong = text.length > MAX_CHARACTERS;
    if (isLong) text.deleteData(0, text.length - MAX_CHARACTERS);
    note.textContent = isLong ? "This is its end. The download has the rest." : "";
    if (isAtEnd) view.scrollTop = view.scrollHeight;
  }

  async function read(visit) {
    let isFirst = true;
    for await (const piece of streamText("GET", path, { query: { follow: true }, signal: visit })) {
      if (isFirst) [text.data, unshown, isFirst] = ["", "", false];
      if (!unshown) setTimeout(flush, 100);
      unshown = (unshown + piece).slice(-MAX_CHARACTERS - 1);
    }
  }

  async function follow(visit) {
    for (let endedIn = null; !visit.aborted; await sleep(2000, visit)) {
      // The log ends with the job, which may yet be resumed.
      if (isFinished(job()) && job().attempt === endedIn) continue;
      try {
        await read(visit);
        endedIn = job().attempt;
      } catch (error) {
        if (!error.isPassing) throw error;
      }
    }
  }

  note.textContent = "The trainer has written nothing yet.";
  root.append(
    card(
      "Trainer output",
      [note, button("Download", () => download(path), { symbol: "download" })],
      view,
    ),
  );
  whileVisible(follow, signal, failInto(root));
}
