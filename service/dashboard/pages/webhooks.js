// The webhooks, each with its latest deliveries.

import { get, getAll, send } from "../lib/api.js";
import { hasRole } from "../lib/caller.js";
import { h, render, replace } from "../lib/dom.js";
import { fullSentence, moment } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { link, setTitle } from "../lib/route.js";
import { fromYaml } from "../lib/yaml.js";
import { button, field, iconButton } from "../ui/controls.js";
import { codeBlock } from "../ui/copying.js";
import { confirm, openDialog } from "../ui/dialog.js";
import { badge, muted, table, time } from "../ui/parts.js";
import { emptyState, failInto, loading, needsRole, notice } from "../ui/states.js";

const DELIVERIES_SHOWN = 10;

export function show(root, { signal }) {
  setTitle("Webhooks");
  if (!hasRole("admin")) return root.append(needsRole("admin"));
  const [secret, list] = [h("div", { hidden: true }), h("div", { class: "stack" }, loading())];

  async function refresh(visit = signal) {
    const withDeliveries = async (webhook) => {
      const path = `/webhooks/${webhook.id}/deliveries`;
      return { ...webhook, ...(await get(path, { limit: DELIVERIES_SHOWN }, visit)) };
    };
    const webhooks = await Promise.all((await getAll("/webhooks", {}, visit)).map(withDeliveries));
    const text = "A webhook tells a URL, such as Slack's, when a job starts, ends or rolls back.";
    render(
      list,
      webhooks.length
        ? webhooks.map((webhook) => webhookCard(webhook, refresh))
        : emptyState("No webhooks", text),
    );
    return 3;
  }

  function added(webhook) {
    const text = `Deliveries to ${webhook.url} are signed with this secret. It is shown only now.`;
    replace(secret, notice("info", h("p", {}, text), codeBlock(webhook.secret, "the secret")));
    secret.hidden = false;
    return refresh();
  }

  const adder = button("New webhook", () => add(added), { symbol: "plus", class: "primary" });
  root.append(h("header", { class: "heading" }, h("h1", {}, "Webhooks"), adder), secret, list);
  poll(refresh, signal, failInto(list));
}

async function add(onAdded) {
  const { components } = await get("/openapi.json");
  const events = components.schemas.Subscription.properties.events.items.enum;
  const url = h("input", { required: true, placeholder: "https://", autocomplete: "off" });
  const labels = h("input", { placeholder: "any job" });
  const ticks = events.map((value) => h("input", { type: "checkbox", checked: true, value }));
  const act = async () => {
    const body = {
      url: url.value.trim(),
      events: ticks.filter((tick) => tick.checked).map((tick) => tick.value),
      labels: fromYaml(`{${labels.value}}`, ["labels.*"], "labels"),
    };
    await onAdded(await send("POST", "/webhooks", { body }));
  };
  const hint = "Only jobs that have them all, such as team: vision";
  const body = [
    h(
      "div",
      { class: "fields" },
      field("URL", url, { path: "url", wide: true }),
      field("Labels", labels, { path: "labels", hint, wide: true }),
    ),
    h(
      "div",
      { class: "row wrap", role: "group", "aria-label": "Events" },
      ticks.map((tick) => h("label", { class: "row" }, tick, tick.value)),
    ),
  ];
  openDialog({ title: "New webhook", body, verb: "Add", act });
}

function webhookCard({ id, url, events, labels, created_by, data }, refresh) {
  const path = `/webhooks/${id}`;
  const remove = () =>
    confirm("Delete this webhook?", "Its pending deliveries are dropped.", "Delete it", () =>
      send("DELETE", path).then(() => refresh()),
    );
  const wanted = Object.entries(labels).map(([key, value]) => `${key}: ${value ?? "any"}`);
  const facts = [events.join(", "), ...wanted, created_by && `added by ${created_by}`];
  const head = h(
    "header",
    {},
    h(
      "div",
      { class: "grow" },
      h("h2", { class: "name" }, url),
      h("p", { class: "hint" }, facts.filter(Boolean).join(" · ")),
    ),
    h(
      "div",
      { class: "row" },
      button("Send a test", () => send("POST", `${path}/test`).then(() => refresh())),
      iconButton("delete", "Delete the webhook", remove),
    ),
  );
  const deliveries = data.length > 0 && table(DELIVERY_COLUMNS, data, (each) => each.id);
  return h("section", { class: "card flush stacked", "data-key": id }, head, deliveries);
}

function outcome({ status, error, next_attempt_at: next }) {
  const retry = error && next && muted(` Next try: ${moment(next)}`);
  return [error ? fullSentence(error) : status && `Answered ${status}`, retry];
}

const DELIVERY_COLUMNS = [
  ["Event", (each) => h("code", {}, each.type), "tight"],
  [
    "Job",
    (each) => each.job && h("a", { href: link(`/jobs/${each.job}`) }, h("code", {}, each.job)),
  ],
  ["State", (each) => badge(each.state), "tight"],
  ["Outcome", outcome, "breaks"],
  ["Tries", (each) => each.attempts, "number optional"],
  ["Created", (each) => muted(time(each.created_at)), "number optional"],
];
