// The sketch over the draft, and over a world's map. Both change the bake form's `features`.

import { linkWithin } from "../address.js";
import { get, route, send } from "../api.js";
import { OWN, SKETCH_SCALE, drawnLists, stateFor } from "../bakes/state.js";
import { element } from "../dom.js";
import { reworded } from "../error_messages.js";
import { extent } from "../map/raster.js";
import { readCell } from "../tiles.js";
import { sketchEditor } from "./editor.js";

// Undo history: for each drawn list of features, the form's value and the features shown before it.
const earlier = new WeakMap();

export const isDrawn = (state) => drawnLists.has(state.changes.get("features"));

/** A fault of a drawn feature as a sentence, or null for any other line. */
export function sketchFault(line) {
  const prefix = /^(?:[^:]+: )?features: /;
  return prefix.test(line) ? line.replace(prefix, "").replace(/^the /, "The ") : null;
}

/** What the editor reads. The features are as last drawn, or the service's copy if it has loaded or scaled them since. */
function sketchOf(state, recipe, schema, isChanged = true) {
  const isCurrent = isChanged && isDrawn(state) && `${state.get("drawn_size")}` === `${recipe.size}`;
  const { land, material } = schema?.$defs.Zone.properties ?? {};
  return {
    features: isCurrent ? state.get("features") : (recipe.features ?? []),
    size: recipe.size,
    cell_size: recipe.cell_size,
    choices: {
      biome: Object.keys(recipe.life?.biomes ?? {}),
      material: material?.anyOf[0].enum ?? [],
      land: land?.examples ?? [],
    },
    generated: !recipe.landscape.file && !recipe.landscape.base?.length,
    undoable: isChanged && earlier.has(state.changes.get("features")),
  };
}

/** The height of a world at a point of a sketch of that `size`, or null if it cannot be read. */
function groundOf(world, size, point) {
  const [x, z] = point.map((cells, axis) => Math.min(Math.round(cells), size[axis] - 1));
  if (!world || `${world.size}` !== `${size}`) return Promise.resolve(null);
  return readCell(world, "height", x, z).then(
    ([height]) => height,
    () => null,
  );
}

/** With `drawn_size`, the sketch follows a later change of size. */
function write(state, features, shown) {
  earlier.set(features, { held: [...SKETCH_SCALE, "features"].map((key) => [key, state.changes.get(key)]), shown });
  drawnLists.add(features);
  state.changes.set("drawn_size", shown.size);
  if (state.get("drawn_cell_size")) state.changes.set("drawn_cell_size", null); // the shown heights are scaled already
  state.set("features", features);
}

function undo(state) {
  const { held, shown } = earlier.get(state.changes.get("features"));
  // Update the checked recipe now, so that the next stroke need not wait for the service.
  if (`${state.checked?.size}` === `${shown.size}`) state.checked = { ...state.checked, features: shown.features };
  for (const [key, value] of held) state.set(key, value);
}

export function sketchOnDraft({ state, schema, frame, tools, signal }) {
  const isOwn = () => state.start === OWN;
  const read = () =>
    state.checked && { ...sketchOf(state, state.checked, schema), reaches: state.reaches, baked: isOwn() };
  const editor = sketchEditor({
    read,
    write: (features) => write(state, features, read()),
    undo: () => undo(state),
    ground: (point) => groundOf(isOwn() && state.world, read().size, point),
  });
  frame.append(editor.overlay);
  tools.append(editor.panel);
  state.subscribe(editor.show, signal);
}

export function sketchOnMap({ map, world, panel, signal }) {
  const [state, recipe] = [stateFor(world), { ...world.recipe, size: world.size, cell_size: world.cell_size }];
  let [schema, reaches, checking] = [null, null, new AbortController()];
  const isChanged = () => state.start === OWN && state.changes.has("features");
  const read = () => ({ ...sketchOf(state, recipe, schema, isChanged()), reaches, baked: true });
  const editor = sketchEditor({
    read,
    write(features) {
      state.startFrom(OWN);
      if (state.start === OWN) write(state, features, read());
      check();
    },
    undo: () => (undo(state), check()),
    ground: (point) => groundOf(world, world.size, point),
    onTool: (tool) => map.getContainer().classList.toggle("drawing", Boolean(tool)),
  });
  const fault = element("p.fault", { role: "alert" });

  /** Asks for the features' reaches and faults. Without the token there are none, and the bake form says why. */
  async function check() {
    checking.abort();
    const stop = AbortSignal.any([signal, (checking = new AbortController()).signal]);
    const body = { recipe: world.recipe, set: { features: read().features } };
    const verdict = await send("POST", route`recipes/check`, body, stop, { quiet: true }).catch(() => ({ faults: [] }));
    if (stop.aborted) return;
    reaches = verdict.reaches;
    fault.textContent = verdict.faults
      .map(reworded)
      .map((line) => sketchFault(line) ?? line)
      .join("\n");
    editor.show();
  }

  const onward = element("a", { href: linkWithin({ view: "bakes" }), hidden: !isChanged() }, "See the draft, and bake");
  const footer = element("div.stack", {}, fault, onward);
  const layer = L.svgOverlay(editor.overlay, extent(world));
  const section = element("details.section", {}, element("summary", {}, "Sketch"), editor.panel, footer);
  section.ontoggle = async () => {
    map[section.open ? "addLayer" : "removeLayer"](layer);
    if (!section.open) return editor.putAway();
    schema ??= await get(route`recipes/schema`, signal);
    check();
  };
  section.open = isChanged();
  state.subscribe(() => (onward.hidden = !isChanged()), signal);
  panel.append(section);
}
