// A schema as a list of fields, whose parts unfold on demand.

import { h } from "../../lib/dom.js";
import { formsOf } from "../../lib/schema.js";
import { toLine } from "../../lib/yaml.js";
import { muted, prose } from "../../ui/parts.js";

function typeName(schema, definitions) {
  if (schema.$ref?.endsWith("/JsonValue")) return "any";
  const nameOf = (form) => {
    if (form.enum || "const" in form) return (form.enum ?? [form.const]).join(" | ");
    if (form.type === "array")
      return `list of ${typeName(form.items ?? form.prefixItems[0], definitions)}`;
    return (
      form.name?.replace(/^Page_(\w+)_$/, "page of $1").replace(/View$/, "") ?? form.type ?? "any"
    );
  };
  return [...new Set(formsOf(schema, definitions).map(nameOf))].join(" | ");
}

/** A field is `{name, schema, required, description}`. */
export function fieldList(fields, definitions) {
  const row = ({ name, schema, required, description = schema.description }) => {
    // A default beyond the safe integers stands for no limit.
    const hasDefault =
      typeof (schema.default ?? null) !== "object" && !(schema.default > Number.MAX_SAFE_INTEGER);
    const facts = [
      typeName(schema, definitions),
      required && "required",
      hasDefault && `default ${toLine(schema.default)}`,
    ];
    const details = [
      muted(facts.filter(Boolean).join(" · ")),
      description && h("p", {}, prose(description)),
    ];
    return [h("dt", {}, h("code", {}, name)), h("dd", {}, details, shapesIn(schema, definitions))];
  };
  return h("dl", { class: "field-list" }, fields.map(row));
}

/** One fold for each kind of mapping that the schema allows. */
export function shapesIn(schema, definitions, { isReply } = {}) {
  const forms = formsOf(schema, definitions).flatMap((form) =>
    form.items ? formsOf(form.items, definitions) : form,
  );
  const fold = (form) => {
    const fields = Object.entries(form.properties).map(([name, each]) => ({
      name,
      schema: each,
      required: !isReply && !/View/.test(form.name) && form.required?.includes(name),
    }));
    const ontoggle = ({ target }) =>
      target.children.length === 1 && target.append(fieldList(fields, definitions));
    return h("details", { ontoggle }, h("summary", {}, `Fields of ${typeName(form, definitions)}`));
  };
  return forms.filter((form) => form.properties).map(fold);
}
