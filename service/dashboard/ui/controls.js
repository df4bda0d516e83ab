// Buttons and fields.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { icon } from "./icons.js";

export function toast(message, kind = "") {
  const note = h("div", { class: `toast ${kind}` }, sentence(message));
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), kind === "bad" ? 9000 : 3500);
}

const busy = new WeakSet();

/** A click handler that ignores clicks while it runs, and tells of its failure. */
export function acting(action) {
  return async ({ currentTarget: control }) => {
    if (busy.has(control)) return;
    busy.add(control);
    try {
      await action();
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "bad");
    } finally {
      busy.delete(control);
    }
  };
}

export function button(label, action, { symbol, ...attributes } = {}) {
  const own = { type: "button", "data-key": label, onclick: acting(action), ...attributes };
  return h("button", own, symbol && icon(symbol), label);
}

export function iconButton(symbol, label, action) {
  const attributes = { class: "quiet square", title: label, "aria-label": label };
  return button("", action, { symbol, "data-key": label, ...attributes });
}

export const linkButton = (label, href) => h("a", { class: "button", href }, label);

/** One of a few `[value, label]`, side by side. */
export function segments(label, choices, chosen, choose) {
  const segment = ([value, text]) =>
    button(text, () => choose(value), { "aria-pressed": String(value === chosen) });
  return h("div", { class: "segments", role: "group", "aria-label": label }, choices.map(segment));
}

/** A choice is `[value, label]`, or a text that is both. */
export function select(choices, attributes) {
  const option = ([value, label = value]) => h("option", { value }, label);
  return h(
    "select",
    attributes,
    choices.map((choice) => option([choice].flat())),
  );
}

let fields = 0;

/** `path` is the name that the API's faults have for the field. */
export function field(label, control, { path, hint, wide } = {}) {
  control.id = `field-${++fields}`;
  control.setAttribute("aria-describedby", `${control.id}-fault ${control.id}-hint`);
  return h(
    "div",
    { class: wide ? "field wide" : "field", "data-path": path },
    h("label", { for: control.id }, label),
    control,
    h("p", { class: "fault", id: `${control.id}-fault` }),
    h("p", { class: "hint", id: `${control.id}-hint` }, hint),
  );
}

/** A section of a spec's form, with a place for the faults under `path`. */
export function formPart(title, path, ...content) {
  const head = [h("h2", {}, title), h("p", { class: "fault" })];
  return h("section", { class: "part", "data-path": path }, head, content);
}

const dotted = (path) => `${path}.`.replaceAll("[", ".");

/** Puts each fault at its field, or else at its section. Returns those that have no place. */
export function showFaults(form, faults) {
  const places = [...form.querySelectorAll("[data-path]")];
  const messages = new Map(places.map((place) => [place, []]));
  const homeless = faults.filter(({ field: path, message }) => {
    const isAround = ({ dataset }) => dotted(path).startsWith(dotted(dataset.path));
    const place = places.findLast(isAround);
    const text = place?.dataset.path === path ? sentence(message) : `${path}: ${message}`;
    messages.get(place)?.push(text);
    return !place;
  });
  for (const [place, texts] of messages) {
    place.querySelector(":scope > .fault").textContent = texts.join("\n");
    place.querySelector(":scope > [id^=field]")?.setAttribute("aria-invalid", texts.length > 0);
    for (let around = place; texts.length && around; around = around.parentElement) {
      if (around instanceof HTMLDetailsElement) around.open = true;
    }
  }
  return homeless;
}
