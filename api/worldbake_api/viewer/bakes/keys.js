// Keeps the recipe's fields and the form's state in sync, and highlights the changed keys.

import { button, element, showRows } from "../dom.js";
import { asText, controlsIn, valueOf } from "../schema.js";

const LONGEST_VALUE = 40; // letters, in the list of changes

/** Returns the list of changes, and `faults()`: a line for each field whose text cannot be read. */
export function bindKeys(form, state, signal) {
  const [controls, unreadable, list] = [controlsIn(form), new Map(), element("ul.changes")];
  const reset = () => {
    unreadable.clear();
    state.reset();
  };
  const node = element("div.row", { role: "group", "aria-label": "Changed keys" }, list, button("Reset all", reset));
  let typing = null;

  form.addEventListener("input", ({ target }) => {
    if (!target.schema) return;
    let value;
    unreadable.delete(target);
    try {
      value = valueOf(target);
    } catch (error) {
      unreadable.set(target, error.message);
    }
    typing = target;
    state.set(target.name, value);
    typing = null;
  });

  const removers = controls
    .filter(({ name }) => name.endsWith(".file"))
    .map((control) => {
      const remove = button("Remove", () => state.removeFile(control.name), { "aria-label": `Remove ${control.name}` });
      control.fault.before(remove);
      return [control.name, remove];
    });

  function show() {
    for (const [key, remove] of removers) remove.hidden = !state.get(key);
    for (const control of controls) {
      const value = state.changes.get(control.name);
      if (control !== typing && value !== control.shown) unreadable.delete(control);
      if (control !== typing && !unreadable.has(control) && (value !== control.shown || value === undefined))
        control.value = asText(value);
      control.shown = value;
      control.parentElement.classList.toggle("changed", value !== undefined);
    }
    node.hidden = !state.changes.size;
    showRows(list, [...state.changes], ([key, value]) => {
      const text = asText(value);
      const brief = Array.isArray(value) ? `a list of ${value.length}` : `${text.slice(0, LONGEST_VALUE)}…`;
      const shown = `${key} = ${text.length > LONGEST_VALUE ? brief : text}`;
      return [shown, button("×", () => state.set(key, undefined), { "aria-label": `Reset ${key}`, title: "Reset" })];
    });
  }

  state.subscribe(show, signal);
  show();
  return { node, faults: () => [...unreadable.values()] };
}
