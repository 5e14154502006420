// Towns by name, and the roads between them, over the map.

import * as address from "../address.js";
import { checkbox, element } from "../dom.js";
import { readFeatures } from "./waters.js";

const ROAD = { color: "#f4dfb0", weight: 2, opacity: 0.9, interactive: false };
const CASING = { color: "#4a3a28", weight: 4, opacity: 0.55, interactive: false };
const LETTER = 7; // pixels that a letter of a name may take
const LINE = 18;

/** The towns in view whose names do not cover one another. The largest come first. */
function legible(map, towns) {
  const [view, shown] = [map.getBounds().pad(0.1), []];
  for (const { properties: town } of towns) {
    if (!view.contains([town.z, town.x])) continue;
    const [middle, half] = [map.project([town.z, town.x]), [(LETTER * town.name.length) / 2 + LINE, LINE]];
    const box = L.bounds(middle.subtract(half), middle.add(half));
    if (!shown.some((other) => other.box.intersects(box))) shown.push({ town, box });
  }
  return shown.map(({ town }) => town);
}

function label({ name, x, z }) {
  const icon = L.divIcon({ className: "town", html: element("span", {}, name), iconSize: [0, 0] });
  return L.marker([z, x], { icon, interactive: false, keyboard: false });
}

/** Adds a box that hides them to `row`, if the world has any. */
export async function townsOnMap({ map, world, row, signal }) {
  const towns = await readFeatures(world, "towns", signal, { largest_first: true });
  if (!towns.length) return;
  const roads = await readFeatures(world, "roads", signal);
  if (signal.aborted) return;
  const lines = roads.map(({ geometry }) => geometry.coordinates.map(([x, z]) => [z, x]));
  const [names, ways] = [L.layerGroup(), L.layerGroup([CASING, ROAD].map((look) => L.polyline(lines, look)))];
  let shown = address.text("towns") !== "hidden";
  function draw() {
    names.clearLayers();
    if (shown) for (const town of legible(map, towns)) names.addLayer(label(town));
    // From a pixel a cell, the picture itself shows the roads.
    map[shown && map.getZoom() <= world.max_zoom ? "addLayer" : "removeLayer"](ways);
  }
  const onchange = ({ target }) => {
    shown = target.checked;
    address.remember({ towns: shown ? null : "hidden" });
    draw();
  };
  row.append(checkbox("Towns", { checked: shown, onchange }));
  map.addLayer(names).on("moveend", draw);
  draw();
}
