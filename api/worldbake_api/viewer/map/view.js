// The map: any layer down to single cells, with the waters and the towns over it.

import * as address from "../address.js";
import { readJson } from "../api.js";
import { checkbox, element } from "../dom.js";
import { words } from "../format.js";
import { sketchOnMap } from "../sketch/views.js";
import { growOnMap } from "./growth.js";
import { probe } from "./probe.js";
import { cellSystem, extent, raster } from "./raster.js";
import { meaningOf } from "./readings.js";
import { styleOf } from "./styles.js";
import { townsOnMap } from "./towns.js";
import { WATERS, overlay } from "./waters.js";

const RELIEF = { name: "relief", meaning: "The ground's materials and its water, lit from the north-west." };
const MAGNIFIED_ZOOMS = 5; // at the last, a cell is 32 pixels wide
const SLACK_PIXELS = 5;
const SPAWN = "#e5484d";

function createMap(stage, world) {
  const limits = { minZoom: -1, maxZoom: world.max_zoom + MAGNIFIED_ZOOMS };
  const controls = { zoomControl: false, attributionControl: false, zoomSnap: 0.25, preferCanvas: true };
  // Leaflet's zoom animation ends on a timer, which fails if the view has closed meanwhile.
  const map = L.map(stage, { crs: cellSystem(world), zoomAnimation: false, ...limits, ...controls });
  L.control.zoom({ position: "bottomright" }).addTo(map);
  map.distance = (from, to) => world.cell_size * Math.hypot(from.lat - to.lat, from.lng - to.lng);
  // Let the centre leave the world, but keep part of the world in view.
  const bounds = extent(world).pad(0.5);
  const within = (z, x) => [
    Math.min(Math.max(z, bounds.getSouth()), bounds.getNorth()),
    Math.min(Math.max(x, bounds.getWest()), bounds.getEast()),
  ];
  const [east, south] = address.place(world);
  const middle = within(address.numeric("z", south), address.numeric("x", east));
  const pixelsBetween = (from, to) => map.project(from).distanceTo(map.project(to));
  map.on("moveend", () => {
    const { lat, lng } = map.getCenter();
    const [z, x] = within(lat, lng);
    if (pixelsBetween([lat, lng], [z, x]) > 2) map.panTo([z, x]);
    // Until the map is moved no place is chosen, so the other views start at the spawn.
    const moved = address.hasPlace() || pixelsBetween(middle, [z, x]) > 2;
    address.remember({ ...(moved && { x, z }), zoom: map.getZoom() });
    stage.classList.toggle("cells", map.getZoom() >= world.max_zoom + 2);
  });
  map.setView(middle, address.numeric("zoom", map.getBoundsZoom(extent(world))));
  L.control.scale({ imperial: false }).addTo(map);
  return map;
}

// By world and recipe. The service searches each revision for its spawn, which an edit seldom moves.
const spawns = new Map();

async function markSpawn(map, world, signal) {
  const key = JSON.stringify([world.name, world.recipe]);
  if (!spawns.has(key)) spawns.set(key, await readJson(world, "spawn", signal));
  const [{ x, z }, look] = [spawns.get(key), { radius: 4, color: "#fff", weight: 2, fillColor: SPAWN, fillOpacity: 1 }];
  if (!signal.aborted) L.circleMarker([z, x], look).bindTooltip("Spawn").addTo(map);
}

function overlayBoxes(map, world, signal) {
  const chosen = new Set(
    address
      .text("overlays")
      ?.split(",")
      .filter((name) => Object.hasOwn(WATERS, name)),
  );
  return Object.keys(WATERS).map((name) => {
    let loading;
    const draw = async () => {
      const shapes = await (loading ??= overlay(map, world, name, signal));
      if (!signal.aborted) map[chosen.has(name) ? "addLayer" : "removeLayer"](shapes);
    };
    const onchange = ({ target }) => {
      chosen[target.checked ? "add" : "delete"](name);
      address.remember({ overlays: [...chosen].join(",") || null });
      draw();
    };
    if (chosen.has(name)) draw();
    return checkbox(words(name), { checked: chosen.has(name), onchange });
  });
}

export function open(root, world, signal) {
  const layers = [RELIEF, ...Object.values(world.maps)];
  const stage = element("div.stage", {
    role: "application",
    "aria-label": "Map. Arrows pan, + and − zoom, Enter inspects the middle.",
  });
  const chooser = element(
    "select",
    { onchange: showLayer },
    layers.map(({ name }) => new Option(words(name), name)),
  );
  const legend = element("div.legend", { role: "group", "aria-label": "Legend" });
  const meaning = element("small.wide");
  const answer = element(
    "aside.panel.right.stack",
    { "aria-label": "Cell", "aria-live": "polite" },
    element("small", {}, "Click the map for height, biome and water."),
  );
  root.append(stage);
  const map = createMap(stage, world);
  const overlays = element("div.row", {}, overlayBoxes(map, world, signal));
  const choice = element("label.field", {}, "Layer", chooser);
  const panel = element("aside.panel.stack", {}, choice, legend, meaning, overlays);
  root.append(panel, answer);
  markSpawn(map, world, signal);
  townsOnMap({ map, world, row: overlays, signal });
  growOnMap({ map, world, panel, signal });
  sketchOnMap({ map, world, panel, signal });
  signal.addEventListener("abort", () => map.remove());

  const marker = L.circleMarker([0, 0], { radius: 6, color: "#fff", weight: 2, interactive: false });
  let tiles;
  function showLayer() {
    const layer = layers[chooser.selectedIndex];
    const style = styleOf(layer, world);
    tiles?.off("load").remove();
    tiles = raster(world, layer, style).on({
      loading: () => (root.ariaBusy = true),
      load: () => (root.ariaBusy = false),
    });
    tiles.addTo(map);
    legend.replaceChildren(...style.legend);
    meaning.textContent = meaningOf(layer, world);
    address.remember({ layer: layer.name });
    if (map.hasLayer(marker)) inspect(marker.getLatLng());
  }
  chooser.selectedIndex = Math.max(
    layers.findIndex(({ name }) => name === address.text("layer")),
    0,
  );
  showLayer();

  let probing = new AbortController();
  async function inspect(position) {
    const [x, z] = [Math.round(position.lng), Math.round(position.lat)];
    if (!extent(world).contains([z, x])) return;
    probing.abort();
    probing = new AbortController();
    marker.setLatLng([z, x]).addTo(map);
    const slack = SLACK_PIXELS * 2 ** (world.max_zoom - map.getZoom());
    const stop = AbortSignal.any([signal, probing.signal]);
    answer.replaceChildren(...(await probe(world, layers[chooser.selectedIndex], x, z, slack, stop)));
  }
  map.on("click", ({ latlng }) => stage.classList.contains("drawing") || inspect(latlng));
  stage.addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter" && target === stage) inspect(map.getCenter());
  });
  // The crosshair is for keyboard use. Leaflet's own focus() would show it after a click too.
  stage.addEventListener("pointerdown", () => stage.classList.add("pointed"));
  addEventListener("keydown", () => stage.classList.remove("pointed"), { signal, capture: true });
}
