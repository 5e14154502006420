// The panel of the voxel view's settings. Each is kept in the address, once it has been changed.

import * as address from "../address.js";
import { checkbox, element } from "../dom.js";

export const MAX_RANGE = 16; // chunks
const [MIN_RANGE, USUAL_RANGE] = [2, 10];
// The least milliseconds between two frames of a flow.
const PACES = { all: ["Every step", 0], some: ["Once a second", 1000], end: ["Only the result", Infinity] };

/** `slow` is for a machine with no graphics card. `onChange(key)` follows each change. */
export function createSettings(slow, canGrow, onChange) {
  const calm = matchMedia("(prefers-reduced-motion)").matches;
  const changed = (key, value) => {
    address.remember({ [key]: value });
    onChange(key);
  };
  const box = (key, text, usual) =>
    checkbox(text, {
      checked: Boolean(address.numeric(key, +usual)),
      onchange: ({ target }) => changed(key, +target.checked),
    });
  const boxes = {
    walk: box("walk", "Walk (F)", false),
    lamp: box("lamp", "Lamp (L)", false),
    horizon: box("horizon", "Horizon", true),
    animate: box("animate", "Animate fluids", !slow && !calm),
    ...(canGrow && { grow: box("grow", "Grow ahead", true) }),
  };
  const range = element("input", {
    type: "range",
    min: MIN_RANGE,
    max: MAX_RANGE,
    value: address.numeric("range", slow ? USUAL_RANGE / 2 : USUAL_RANGE),
    oninput: () => changed("range", range.value),
  });
  const flow = element(
    "select",
    { onchange: () => changed("flow", flow.value) },
    Object.entries(PACES).map(([key, [text]]) => new Option(text, key)),
  );
  flow.value = address.text("flow");
  flow.value ||= calm ? "end" : slow ? "some" : "all";
  return {
    nodes: [
      element("div.boxes", {}, Object.values(boxes)),
      element("label.field", {}, "View distance", range),
      element("label.field", {}, "Flow after an edit", flow),
    ],
    on: (key) => boxes[key]?.control.checked,
    toggle: (key) => boxes[key].control.click(),
    range: () => range.valueAsNumber,
    pace: () => PACES[flow.value][1],
  };
}
