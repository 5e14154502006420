// Whether a rebake keeps the world's land.

import { checkbox, element } from "../dom.js";
import { isLocal } from "../sketch/kinds.js";
import { OWN } from "./state.js";

const HELP = "Its landscape and large rivers stay as they are, even after an upgrade. Only local features may change.";

const shaping = (features = []) =>
  JSON.stringify(features.filter((one) => !isLocal(one)).map(({ name, ...keys }) => keys));

/** Whether the form is a world's own recipe, with nothing changed but local features. */
function hasOnlyLocalChanges({ start, changes, world }) {
  const others = [...changes.keys()].filter((key) => key !== "features" && key !== "drawn_size");
  const features = changes.get("features") ?? world?.recipe.features ?? [];
  return (
    start === OWN && !others.length && Array.isArray(features) && shaping(features) === shaping(world.recipe.features)
  );
}

/**
 * `show(world)` takes the world that the bake replaces, if any. `keys()` gives the choice as a bake job takes it, and
 * `draftKeys()` as a draft does. `onChange()` is called when the user has changed it.
 */
export function landField(state, onChange) {
  let [replaced, wanted] = [null, null];
  const label = checkbox("Keep the land", { onchange: ({ target }) => ((wanted = target.checked), onChange()) });
  const node = element("div.field", { hidden: true }, label, element("small", {}, HELP));
  const keeps = () =>
    wanted ?? (replaced.keeps_land || (replaced.name === state.world?.name && hasOnlyLocalChanges(state)));
  function show(world = replaced) {
    if (world?.name !== replaced?.name) wanted = null;
    replaced = world;
    [node.hidden, label.firstChild.checked] = [!world, Boolean(world) && keeps()];
  }
  return {
    node,
    show,
    keys: () => (replaced ? { keep_land: keeps() } : {}),
    draftKeys: () => (replaced && keeps() ? { land_of: replaced.name } : {}),
  };
}
