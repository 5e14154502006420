// The sketch over the draft, and over a world's map. Both change the bake form's `features`.

import { linkWithin } from "../address.js";
import { OWN, drawnLists, stateFor } from "../bakes/state.js";
import { element } from "../dom.js";
import { extent } from "../map/raster.js";
import { sketchEditor } from "./editor.js";

// Undo history: for each drawn list of features, the form's value and the features shown before it.
const earlier = new WeakMap();

export const isDrawn = (state) => drawnLists.has(state.changes.get("features"));

/** The recipe with the features as last drawn, or the service's copy if it has loaded or scaled them since. */
function sketched(state, recipe) {
  const isCurrent = isDrawn(state) && `${state.get("drawn_size")}` === `${recipe.size}`;
  const features = isCurrent ? state.get("features") : (recipe.features ?? []);
  return { ...recipe, features, undoable: earlier.has(state.changes.get("features")) };
}

/** With `drawn_size`, the sketch follows a later change of size. */
function write(state, features, shown) {
  earlier.set(features, { held: ["drawn_size", "features"].map((key) => [key, state.changes.get(key)]), shown });
  drawnLists.add(features);
  state.changes.set("drawn_size", shown.size);
  state.set("features", features);
}

function undo(state) {
  const { held, shown } = earlier.get(state.changes.get("features"));
  // Update the checked recipe now, so that the next stroke need not wait for the service.
  if (`${state.checked?.size}` === `${shown.size}`) state.checked = { ...state.checked, features: shown.features };
  for (const [key, value] of held) state.set(key, value);
}

export function sketchOnDraft({ state, frame, tools, signal }) {
  const read = () => state.checked && sketched(state, state.checked);
  const editor = sketchEditor({ read, write: (features) => write(state, features, read()), undo: () => undo(state) });
  frame.append(editor.overlay);
  tools.append(editor.panel);
  state.subscribe(editor.show, signal);
}

export function sketchOnMap({ map, world, panel, signal }) {
  const [state, recipe] = [stateFor(world), { life: { biomes: {} }, features: [], ...world.recipe, size: world.size }];
  const isChanged = () => state.start === OWN && state.changes.has("features");
  const read = () => (isChanged() ? sketched(state, recipe) : recipe);
  const editor = sketchEditor({
    read,
    write(features) {
      state.startFrom(OWN);
      if (state.start === OWN) write(state, features, read());
    },
    undo: () => undo(state),
    onTool: (tool) => map.getContainer().classList.toggle("drawing", Boolean(tool)),
  });
  const onward = element("a", { href: linkWithin({ view: "bakes" }), hidden: !isChanged() }, "See the draft, and bake");
  const layer = L.svgOverlay(editor.overlay, extent(world));
  const section = element("details.section", {}, element("summary", {}, "Sketch"), editor.panel, onward);
  section.ontoggle = () => {
    if (!section.open) editor.putAway();
    map[section.open ? "addLayer" : "removeLayer"](layer);
  };
  section.open = isChanged();
  state.subscribe(() => (onward.hidden = !isChanged()), signal);
  panel.append(section);
}
