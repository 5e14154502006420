// Forms that show each error at the field that it names.

import { whenRecovered } from "./api.js";
import { element } from "./dom.js";

let made = 0;

/** A labelled control. Its `name` is the dotted key that the service's errors use. */
export function field(label, control, help = "", ...extras) {
  const id = (control.id = `field-${made++}`);
  control.fault = element("p.fault", { id: `${id}-fault` });
  control.setAttribute("aria-describedby", `${id}-fault ${id}-help`);
  const note = help && element("small", { id: `${id}-help` }, help.replaceAll("`", ""));
  return element("div.field", {}, element("label", { htmlFor: id }, label), control, extras, control.fault, note);
}

export const textField = (label, name, help, properties) =>
  field(label, element("input", { name, autocomplete: "off", spellcheck: false, ...properties }), help);

const controlsIn = (scope) => [...scope.querySelectorAll("[name]")].filter((control) => control.fault);

/** The control whose key or file a line names, as in "set: landscape.land: too large", and the rest of the line. */
function locate(controls, line) {
  const parts = line.split(": ");
  // The key comes first, or after the recipe's origin; a rule on a whole table names its key last.
  for (const [first, end] of [
    [1, 3],
    [1, 2],
    [0, 1],
  ]) {
    const key = parts
      .slice(first, end)
      .join(".")
      .replace(/^job\./, "");
    const control = controls.find(
      ({ name }) => key === name || key.startsWith(`${name}.`) || key.startsWith(`${name}[`),
    );
    if (control && end < parts.length)
      return [control, parts.slice(key === control.name || end > first + 1 ? end : first).join(": ")];
  }
  for (const control of controls.filter(({ name }) => /(^|\.)file$/.test(name))) {
    const at = parts.findIndex((part) => part.split("/").at(-1) === (control.value || control.placeholder));
    if (at >= 0 && at < parts.length - 1) return [control, parts.slice(at + 1).join(": ")];
  }
  return [null, line.replace(/^(set|recipe|preset \w+): /, "")];
}

/** Whether a line belongs to one of the fields in `scope`. */
export const hasField = (scope, line) => Boolean(locate(controlsIn(scope), line)[0]);

/** Shows each line at its field, or else in `rest`. Returns the first invalid control. */
function showFaults(scope, rest, lines) {
  const controls = controlsIn(scope);
  for (const control of controls.filter(({ ariaInvalid }) => ariaInvalid))
    [control.fault.textContent, control.ariaInvalid] = ["", null];
  rest.textContent = "";
  for (const line of lines) {
    const [control, message] = locate(controls, line);
    (control?.fault ?? rest).append(`${message}\n`);
    if (control) control.ariaInvalid = true;
    for (let section = control; (section = section?.parentElement.closest("details"));) section.open = true;
  }
  return scope.querySelector("[aria-invalid=true]");
}

/**
 * A form that runs `submit()`, one at a time, and shows why the service refused it. `scope()` holds its fields.
 * The errors stay until a field changes.
 */
export function form(children, action, submit, scope) {
  const [rest, outcome] = [element("p.fault", { role: "alert" }), element("p.dim", { role: "status" })];
  const node = element(
    "form.stack",
    {},
    children,
    rest,
    element("div.row", {}, element("button.primary", {}, action), outcome),
  );
  node.showFaults = (lines) => showFaults(scope?.() ?? node, rest, lines);
  node.say = (text) => (outcome.textContent = text);
  node.addEventListener("input", ({ target }) => {
    rest.textContent = outcome.textContent = "";
    if (target.fault) [target.fault.textContent, target.ariaInvalid] = ["", null];
  });
  let sending = false;
  node.onsubmit = async (event) => {
    event.preventDefault();
    if (sending) return;
    sending = true;
    try {
      const uploads = controlsIn(scope?.() ?? node).flatMap(({ upload }) => upload ?? []);
      node.say(uploads.length ? "Waiting for the upload…" : "");
      if ((await Promise.all(uploads)).includes(false)) return node.say("Not sent, because the upload failed.");
      node.showFaults([]);
      node.say((await submit()) ?? "");
    } catch (error) {
      if (error.status === undefined) throw error;
      node.say("");
      node.showFaults(error.message.split("\n"))?.focus();
      whenRecovered(error, () => (rest.textContent = ""));
    } finally {
      sending = false;
    }
  };
  return node;
}
