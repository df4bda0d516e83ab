// Writing to a language model before and after its training, side by side.

import { h, replace } from "../../lib/dom.js";
import { count, sentence } from "../../lib/format.js";
import { generate } from "../../lib/generate.js";
import { button, field } from "../../ui/controls.js";
import { card, generated, muted } from "../../ui/parts.js";
import { notice } from "../../ui/states.js";

const turn = (role, ...content) => h("div", { class: `turn ${role}` }, content);

/** Each side goes on from its own answers. Without `isChat`, a text is continued as it stands. */
export function chatBox(jobId, isChat, signal) {
  const sides = [side("Before training", 0), side("After training", "best")];
  const text = h("textarea", { rows: 2, required: true, onkeydown: sendOnEnter });
  const system = h("input", { autocomplete: "off" });
  const length = h("input", { type: "number", min: 1, value: 128, required: true });
  const temperature = h("input", { type: "number", min: 0, step: "any", value: 0, required: true });
  const send = h("button", { type: "submit", class: "primary" }, isChat ? "Send" : "Continue");
  let asking = new AbortController();

  function side(title, checkpoint) {
    const log = h("div", { class: "stack turns", "aria-live": "polite" });
    return { checkpoint, log, messages: [], element: card(title, null, log) };
  }

  function sendOnEnter(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!send.disabled) form.requestSubmit();
  }

  async function answer({ checkpoint, log, messages }, content, stop) {
    const reply = turn("assistant", muted("Thinking…"));
    log.append(turn("user", content), reply);
    const asked = { role: "user", content };
    const start = system.value ? [{ role: "system", content: system.value }] : [];
    const request = {
      ...(isChat ? { messages: [...start, ...messages, asked] } : { prompt: content }),
      max_tokens: length.valueAsNumber,
      temperature: temperature.valueAsNumber,
      checkpoint,
    };
    try {
      const whole = await generate(jobId, request, (so) => replace(reply, so), stop);
      messages.push(asked, { role: "assistant", content: whole.text });
      const notes = [
        whole.step > 0 && `Checkpoint ${count(whole.step)}`,
        whole.finish_reason === "length" && `Cut at ${count(whole.tokens)} tokens`,
      ].filter(Boolean);
      const note = notes.length > 0 && h("p", { class: "hint" }, notes.join(" · "));
      replace(reply, generated(whole.text), note);
    } catch (error) {
      if (error.name !== "AbortError") reply.replaceWith(notice("bad", sentence(error.message)));
    }
  }

  async function submit(event) {
    event.preventDefault();
    const [content, stop] = [text.value, AbortSignal.any([signal, asking.signal])];
    [text.value, send.disabled] = ["", true];
    await Promise.all(sides.map((each) => answer(each, content, stop)));
    send.disabled = false;
  }

  function clear() {
    asking.abort();
    asking = new AbortController();
    for (const each of sides) {
      each.messages = [];
      replace(each.log);
    }
  }

  const form = h(
    "form",
    { class: "stack card", onsubmit: submit },
    h(
      "div",
      { class: "fields" },
      field(isChat ? "Message" : "Text to continue", text, { wide: true }),
      isChat && field("System message", system, { wide: true }),
      field("Most tokens", length),
      field("Temperature", temperature, { hint: "0 takes the likeliest token." }),
    ),
    h("div", { class: "row" }, send, button("Clear", clear)),
  );
  const both = sides.map((each) => each.element);
  return h("div", { class: "stack" }, h("div", { class: "halves" }, both), form);
}
