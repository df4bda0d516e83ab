// What stands in for content: nothing yet, or something wrong.

import { h } from "../lib/dom.js";
import { fullSentence } from "../lib/format.js";
import { link } from "../lib/route.js";
import { button, linkButton } from "./controls.js";

export function emptyState(title, text, ...more) {
  const body = [h("h2", {}, title), text && h("p", {}, text), more];
  return h("div", { class: "card empty", "data-key": title }, body);
}

export function needsRole(role) {
  const text = "Sign in with another token, or ask whoever runs the service for one.";
  return emptyState(`This needs the role ${role}`, text);
}

export const loading = (text = "Loading…") => h("p", { class: "loading", role: "status" }, text);
export const toAllJobs = () => linkButton("All jobs", link("/jobs"));

export function errorState(error) {
  const isMissing = error.status === 404;
  const way = isMissing ? toAllJobs() : button("Try again", () => location.reload());
  return emptyState(
    isMissing ? "Not found" : "That did not work",
    fullSentence(error.message),
    way,
  );
}

/** An error handler that puts the error in place of the element's content. */
export const failInto = (element) => (error) => element.replaceChildren(errorState(error));

/** `kind` is `info`, `warning` or `bad`. */
export const notice = (kind, ...content) => h("div", { class: `notice ${kind}` }, content);

export function warningList(warnings) {
  const items = warnings.map((text) => h("li", {}, fullSentence(text)));
  return warnings.length > 0 && notice("warning", h("ul", { "aria-label": "Warnings" }, items));
}
