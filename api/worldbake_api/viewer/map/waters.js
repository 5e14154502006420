// Rivers, lakes and deltas as shapes over the map.

import { readJson } from "../api.js";
import { element, facts } from "../dom.js";
import { area, metres, significant, words } from "../format.js";

const NONE = -1; // in a column that names a lake or a node
const MAX_SHAPES = 2000; // of one kind, at once
export const WATERS = { rivers: "#7fe0ff", lakes: "#ffffff", deltas: "#ffc857" };

export async function readFeatures(world, name, signal, query) {
  const features = [];
  for (;;) {
    const page = await readJson(world, name, signal, { ...query, offset: features.length });
    features.push(...page.features);
    if (features.length >= page.numberMatched) return features;
  }
}

const volume = (cubic) => (cubic < 1e8 ? `${significant(cubic)} m³` : `${significant(cubic / 1e9)} km³`);

/** A river's figures are those of its node that is nearest to the pointer. */
function river({ geometry, properties: { along } }, { lng, lat }) {
  const gaps = geometry.coordinates.map(([x, z]) => Math.hypot(x - lng, z - lat));
  const node = gaps.indexOf(Math.min(...gaps));
  return [
    ["Surface", metres(along.surface[node])],
    ["Width", metres(along.width[node])],
    ["Depth", metres(along.depth[node])],
    ["Discharge", `${significant(along.discharge[node])} m³/s`],
    ["Strahler order", `${along.order[node]}`],
  ];
}

const FIGURES = {
  rivers: river,
  lakes: ({ properties: lake }) => [
    ["Surface", metres(lake.level)],
    ["Greatest depth", metres(lake.depth)],
    ["Area", area(lake.area)],
    ["Volume", volume(lake.volume)],
    ["Inlets", `${lake.inlets}`],
    ["Outlet", lake.outlet === NONE ? "none" : "a river"],
  ],
  deltas: ({ properties: delta }) => [
    ["Built in", delta.lake === NONE ? "the sea" : `lake ${delta.lake}`],
    ["New land", area(delta.area)],
    ["Sediment", `${volume(delta.sediment)} a year`],
    ["Mouths", `${delta.mouths}`],
  ],
};

/** A layer of shapes. If the world has too many, it holds the largest of those in view, and follows the map. */
export async function overlay(map, world, name, signal) {
  const read = (query) => readJson(world, name, signal, { largest_first: true, limit: MAX_SHAPES, ...query });
  const { features, numberMatched } = await read();
  const greatest = features[0]?.properties.discharge || 1;
  const weight = ({ discharge }) => (name === "rivers" ? 1 + 2.5 * Math.sqrt(discharge / greatest) : 1.5);
  const shapes = L.geoJSON(features, {
    style: ({ properties }) => ({ color: WATERS[name], weight: weight(properties), opacity: 0.9, fillOpacity: 0.08 }),
    pointToLayer: (_, position) => L.circleMarker(position, { radius: name === "deltas" ? 13 : 3 }),
    onEachFeature: (feature, shape) => {
      const title = element("b", {}, `${words(name.slice(0, -1))} ${feature.id}`);
      const tell = ({ latlng }) =>
        shape.setTooltipContent(element("div", {}, title, facts(FIGURES[name](feature, latlng))));
      shape.bindTooltip("", { sticky: true }).on("mouseover mousemove click", tell);
    },
  });
  let latest;
  async function follow() {
    if (!map.hasLayer(shapes)) return;
    const bbox = (latest = map.getBounds().pad(0.1).toBBoxString());
    const { features: near } = await read({ bbox });
    if (bbox === latest && !signal.aborted) shapes.clearLayers().addData(near);
  }
  if (numberMatched > features.length) {
    shapes.on("add", follow);
    map.on("moveend", follow);
  }
  return shapes;
}
