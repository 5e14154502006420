// What lies at a cell.

import { linkWithin } from "../address.js";
import { readJson } from "../api.js";
import { grow, isBaked } from "../baked.js";
import { button, element, facts } from "../dom.js";
import { metres, number, significant, words } from "../format.js";
import { readCell } from "../tiles.js";
import { reading } from "./readings.js";
import { readFeatures } from "./waters.js";

// In cells: the farthest that a wide river's bank lies from its centre line.
const WIDEST_REACH = 64;

/** The discharge and width of the nearest river node within `reach` cells. */
async function nearestRiver(world, x, z, reach, signal) {
  const bbox = [x - reach, z - reach, x + reach, z + reach];
  let nearest = null;
  for (const { geometry, properties } of await readFeatures(world, "rivers", signal, { bbox })) {
    geometry.coordinates.forEach(([east, south], node) => {
      const distance = Math.hypot(east - x, south - z);
      if (distance > reach) return;
      reach = distance;
      nearest = { discharge: properties.along.discharge[node], width: properties.along.width[node] };
    });
  }
  return nearest;
}

/** `slack` is how many cells a click may miss a river by. */
export async function probe(world, layer, x, z, slack, signal) {
  const title = element("h2", {}, `x ${x}, z ${z}`);
  const onward = element("a", { href: linkWithin({ view: "voxels", x, z }) }, "Fly here");
  if (!isBaked(world, x, z)) {
    const note = element("small", {}, "This land is not baked yet.");
    const growHere = () => {
      note.textContent = "Growing…";
      grow(world, [x, z, 1, 1]).catch(({ message }) => (note.textContent = message));
    };
    return [title, note, ...(world.pinned ? [] : [button("Grow here", growHere), onward])];
  }
  const { height, normal, biome, material, water } = await readJson(world, "point", signal, { x, z });
  const river = await nearestRiver(world, x, z, water?.kind === "river" ? WIDEST_REACH : slack, signal);
  const own = layer.dtype && !["height", "biome", "water_kind", "water_surface"].includes(layer.name);
  const values = own && (await readCell(world, layer.name, x, z, signal));
  return [
    title,
    facts([
      ["Height", metres(height)],
      ["Slope", `${number((Math.acos(normal[1]) * 180) / Math.PI, 0)}°`],
      ["Biome", biome?.replaceAll("_", " ")],
      ["Material", material],
      ["Water", water?.kind ?? "dry"],
      ["Surface", water && metres(water.surface)],
      ["Depth", water && metres(water.depth)],
      ["Discharge", river && `${significant(river.discharge)} m³/s`],
      ["River's width", river && metres(river.width)],
      [words(layer.name), values && reading(layer, values, world)],
    ]),
    onward,
  ];
}
