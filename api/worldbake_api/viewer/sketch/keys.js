// The fields of the chosen feature, and of its chosen point.

import { element, options } from "../dom.js";
import { words } from "../format.js";
import { KINDS } from "./kinds.js";

const FLAGS = ["delta", "routed", "town", "local"];
const UNITS = { height: "m", level: "m", depth: "m", radius: "cells", width: "cells", plants: "0 to 1" };

const labelOf = (key, where = "") => words(key) + where + (UNITS[key] ? ` (${UNITS[key]})` : "");

/** `change(value)` gets null for a field that is emptied. */
function keyField(label, type, value, change, choices) {
  const control = choices
    ? element("select", { value }, new Option("", ""), options(choices))
    : element("input", { type, step: "any", checked: value === true, value: value === false ? 0 : value });
  control.onchange = () => {
    const typed = !choices && type === "number" ? Number(control.value) : control.value;
    change(type === "checkbox" ? control.checked : control.value === "" ? null : typed);
  };
  return type === "checkbox" ? element("label", {}, control, ` ${label}`) : element("label.field", {}, label, control);
}

/** `choices` has the values of each key that is chosen from a list. Only `generated` land can be shaped. */
export function keyFields(feature, { choices, generated }, change) {
  const { keys = [], acts } = KINDS[feature.kind] ?? {};
  const applies = { radius: feature.at, land: generated || feature.land, local: acts === "either" };
  return ["name", ...keys, "local"]
    .filter((key) => !(key in applies) || applies[key])
    .map((key) => {
      const type = FLAGS.includes(key) ? "checkbox" : key === "name" ? "text" : "number";
      const field = keyField(labelOf(key), type, feature[key] ?? "", (value) => change(key, value), choices[key]);
      field.querySelector("input, select").disabled = key === "local" && !generated && Boolean(feature.local);
      return field;
    });
}

/** `change(list, value)` sets the point's entry in `heights` or `widths`. */
export const pointFields = (feature, index, change) =>
  (KINDS[feature.kind]?.perPoint ? ["height", "width"] : []).map((key) => {
    const list = `${key}s`;
    const field = keyField(labelOf(key, " here"), "number", feature[list]?.[index] ?? "", (value) =>
      change(list, value),
    );
    field.lastChild.placeholder = "auto";
    return field;
  });
