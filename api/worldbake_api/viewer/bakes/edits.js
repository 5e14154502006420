// What a rebake does with a world's edits.

import { element } from "../dom.js";
import { field } from "../forms.js";

const select = (choices) =>
  element(
    "select",
    {},
    Object.entries(choices).map(([value, text]) => new Option(text, value)),
  );

/** `keys()` gives the choice as a bake job takes it. */
export function editFields(label) {
  const edits = select({
    keep_changes: "Keep the edits and weather",
    discard_changes: "Discard the edits and weather",
  });
  const moved = select({
    "": "Publish nothing",
    carry: "Carry the builds with their ground",
    leave: "Leave the builds where they are",
  });
  const movedField = field("If the ground has moved", moved);
  edits.onchange = () => (movedField.hidden = edits.value !== "keep_changes");
  return {
    node: element("div.stack", {}, field(label, edits), movedField),
    keys: () => ({ [edits.value]: true, ...(!movedField.hidden && moved.value && { moved_edits: moved.value }) }),
  };
}
