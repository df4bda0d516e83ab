// The API's reference, drawn from its OpenAPI document.

import { get, request } from "../../lib/api.js";
import { hasRole } from "../../lib/caller.js";
import { curl } from "../../lib/curl.js";
import { h, replace } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { persist } from "../../lib/live.js";
import { setTitle } from "../../lib/route.js";
import { button } from "../../ui/controls.js";
import { codeBlock, download } from "../../ui/copying.js";
import { card, muted, prose } from "../../ui/parts.js";
import { exampleOf, sampleIds, SAVED, SPEC } from "./examples.js";
import { fieldList, shapesIn } from "./shapes.js";

const MAX_REPLY_LENGTH = 20_000;
const ORDER =
  "jobs files metrics streams reports predict predictions generate artifacts sweeps workers usage webhooks system openai".split(
    " ",
  );

export async function show(root, { signal }) {
  setTitle("API");
  const [api, ids] = await persist(
    () => Promise.all([get("/openapi.json", {}, signal), sampleIds(signal)]),
    signal,
  );
  const operations = Object.entries(api.paths)
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, rest]) => ({ path, method, ...rest })),
    )
    .sort((a, b) => ORDER.indexOf(a.tags[0]) - ORDER.indexOf(b.tags[0]));
  const groups = [
    ...Map.groupBy(operations, ({ tags: [tag] }) => (tag === "openai" ? "OpenAI" : sentence(tag))),
  ];
  const entry = (operation) => h("a", { href: `#${operation.operationId}` }, route(operation));
  const contents = groups.map(([tag, own]) => [h("h3", {}, tag), own.map(entry)]);
  const sections = groups.map(([tag, own]) => [
    h("h2", { class: "group" }, tag),
    own.map((each) => describe(each, api.components.schemas, ids)),
  ]);
  root.append(
    h(
      "header",
      { class: "heading" },
      h("h1", {}, "API ", muted(api.info.version)),
      h("div", { class: "row wrap" }, ["openapi.json", "job-spec.schema.json"].map(offer)),
    ),
    h(
      "div",
      { class: "docs" },
      h("nav", { "aria-label": "Routes" }, contents),
      h("div", { class: "stack" }, introduction(api.components.schemas), sections),
    ),
  );
  const goToAnchor = () => document.getElementById(location.hash.slice(1))?.scrollIntoView();
  goToAnchor();
  return goToAnchor;
}

const offer = (name) => button(name, () => download(`/${name}`), { symbol: "download" });

function route({ method, path }) {
  return [h("span", { class: `method ${method}` }, method.toUpperCase()), h("code", {}, path)];
}

function introduction(definitions) {
  const commands = [
    curl("/jobs", "-F spec=@job.yaml", "-F file=@train.csv"),
    curl("/jobs/JOB_ID/stream", "-N"),
    curl("/jobs/JOB_ID/export", ...SAVED),
  ];
  const paragraph = (text) => h("p", {}, prose(text));
  return card(
    "Train a model",
    null,
    h(
      "div",
      { class: "stack" },
      paragraph("Write a spec, in YAML or JSON, to `job.yaml`:"),
      codeBlock(SPEC, "the spec"),
      paragraph("Submit it with its data, watch it train, and download the model:"),
      codeBlock(commands.join("\n"), "the commands"),
      paragraph(
        'A list takes `limit` and `after`. A number that is not finite is the string `"NaN"`, `"Infinity"` or `"-Infinity"`. An error is a problem document, whose `detail` says what to do.',
      ),
      shapesIn({ $ref: "Problem" }, definitions, { isReply: true }),
    ),
  );
}

function describe(operation, definitions, ids) {
  const { method, path, parameters, requestBody, responses } = operation;
  const part = (title, ...content) => h("div", {}, h("h3", {}, title), content);
  const content = (kinds = {}, options) => {
    const schema = Object.values(kinds).find((kind) => kind.schema?.$ref)?.schema;
    return [muted(Object.keys(kinds).join(", ")), schema && shapesIn(schema, definitions, options)];
  };
  const replies = Object.entries(responses).filter(([status]) => status.startsWith("2"));
  const reply = ([status, each]) =>
    h("div", {}, `${status} ${each.description} `, content(each.content, { isReply: true }));
  const asked = parameters.filter((parameter) => parameter.in !== "path");
  const example = exampleOf(method, path, ids);
  const role = operation.description.match(/Role: (\w+)/)?.[1] ?? "read";
  const canRun = method === "get" && hasRole(role) && !/ -[NO]\b|_ID/.test(example.command);
  return h(
    "section",
    { class: "card stack operation", id: operation.operationId },
    h("h2", {}, route(operation)),
    h("p", {}, prose(operation.summary), " ", muted(prose(operation.description))),
    asked.length > 0 && part("Parameters", fieldList(asked, definitions)),
    requestBody && part("Body", content(requestBody.content)),
    part("Reply", replies.map(reply)),
    codeBlock(example.command, "the command"),
    canRun && runner(example.path),
  );
}

function runner(path) {
  const output = h("div");
  const run = async () => {
    const response = await request("GET", path);
    const isJson = response.headers.get("Content-Type").includes("json");
    const text = isJson ? JSON.stringify(await response.json(), null, 2) : await response.text();
    const shown = text.length > MAX_REPLY_LENGTH ? `${text.slice(0, MAX_REPLY_LENGTH)}…` : text;
    replace(output, h("pre", { class: "reply", tabindex: 0 }, shown || "(empty)"));
  };
  return h("div", {}, button("Run it", run, { symbol: "resume" }), output);
}
