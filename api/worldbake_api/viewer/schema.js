// Fields made from a JSON Schema, so that a new key needs no change here. An empty field leaves its key alone.

import { RequestError } from "./api.js";
import { element, options } from "./dom.js";
import { words } from "./format.js";
import { field } from "./forms.js";
import { uploader } from "./uploads.js";

/** A property's schema, with `$ref` resolved and the null alternative dropped. */
export function resolve(property, definitions) {
  const choices = property.anyOf?.filter(({ type }) => type !== "null");
  const inner = property.$ref ? definitions[property.$ref.split("/").at(-1)] : choices?.length === 1 && choices[0];
  return inner
    ? { ...resolve(inner, definitions), ...(property.description && { description: property.description }) }
    : property;
}

export function schemaField(key, schema, label) {
  const choices = schema.enum ?? (schema.type === "boolean" && ["true", "false"]);
  const control = choices
    ? element("select", { name: key }, new Option("", ""), options(choices))
    : element("input", { name: key, autocomplete: "off", spellcheck: false });
  control.schema = schema;
  const name = key.split(".").at(-1);
  return field(label ?? words(name), control, schema.description, ...(name === "file" ? uploader(control) : []));
}

/** A field for each key, and a section for each table of keys. */
export function schemaFields(properties, definitions, prefix = "") {
  const [plain, sections] = [[], []];
  for (const [name, property] of Object.entries(properties)) {
    const schema = resolve(property, definitions);
    if (!schema.properties) plain.push(schemaField(prefix + name, schema));
    else {
      const title = element(
        "summary",
        {},
        words(name),
        " ",
        element("small", {}, schema.description?.split("\n")[0].replaceAll("`", "")),
      );
      sections.push(
        element("details.section", {}, title, schemaFields(schema.properties, definitions, `${prefix}${name}.`)),
      );
    }
  }
  return [element("div.fields", {}, plain), ...sections];
}

export const controlsIn = (scope) => [...scope.querySelectorAll("[name]")].filter((control) => control.schema);

/** Numbers stay text, which the service reads exactly. Lists and tables are JSON, whose outer brackets may be left out. */
export function valueOf({ name, value, schema }) {
  const text = value.trim();
  if (!text) return undefined;
  if (schema.type === "boolean") return text === "true";
  const bare = schema.type === "array" && /^[-\d.\s]+(,[-\d.\s]+)+$/.test(text);
  try {
    return bare ? JSON.parse(`[${text}]`) : /^([[{]|null$)/.test(text) ? JSON.parse(text) : text;
  } catch (error) {
    throw new RequestError(422, `${name}: not valid JSON: ${error.message}`);
  }
}

/** The fields that are filled in, as nested keys. */
export function readFields(scope) {
  const values = {};
  for (const control of controlsIn(scope).filter(({ value }) => value.trim())) {
    const path = control.name.split(".");
    path.slice(0, -1).reduce((table, key) => (table[key] ??= {}), values)[path.at(-1)] = valueOf(control);
  }
  return values;
}

export const asText = (value = "") => (typeof value === "string" ? value : JSON.stringify(value).replaceAll(",", ", "));

/** Shows the inherited `values` as the placeholders of empty fields. */
export function showInherited(scope, values) {
  for (const control of controlsIn(scope).filter(({ value }) => !value)) {
    const text = asText(control.name.split(".").reduce((table, key) => table?.[key], values) ?? "");
    if (control.options) control.options[0].text = text && `(${text})`;
    else control.placeholder = text;
  }
}
