// The fields of the chosen feature.

import { element, options } from "../dom.js";
import { words } from "../format.js";
import { KINDS } from "./kinds.js";

const FLAGS = ["delta", "routed"];
const MATERIALS = ["grass", "dirt", "rock", "snow", "sand", "mud", "gravel"];
const UNITS = { height: " (m)", level: " (m)", radius: " (cells)", width: " (cells)", plants: " (0 to 1)" };

/** `change(key, value)` gets null for a field that is emptied. */
export function keyFields(feature, biomes, change) {
  const keys = (KINDS[feature.kind]?.keys ?? []).filter((key) => key !== "radius" || feature.at);
  return ["name", ...keys].map((key) => {
    const [choices, value] = [{ biome: biomes, material: MATERIALS }[key], feature[key] ?? ""];
    const type = FLAGS.includes(key) ? "checkbox" : key === "name" ? "text" : "number";
    const control = choices
      ? element("select", { value }, new Option("", ""), options(choices))
      : element("input", { type, step: "any", checked: value === true, value: value === false ? 0 : value });
    control.onchange = () => {
      const typed = !choices && type === "number" ? Number(control.value) : control.value;
      change(key, type === "checkbox" ? control.checked : control.value === "" ? null : typed);
    };
    const label = words(key) + (UNITS[key] ?? "");
    return type === "checkbox" ? element("label", {}, control, ` ${label}`) : element("label.field", {}, label, control);
  });
}
