// Rivers, lakes and deltas as shapes over the map.

import { readJson } from "../api.js";
import { element, facts } from "../dom.js";
import { significant, words } from "../format.js";

const NONE = -1; // in a column that names a lake or a node
export const WATERS = { rivers: "#7fe0ff", lakes: "#ffffff", deltas: "#ffc857" };

export async function readFeatures(world, name, signal, query) {
  const features = [];
  for (;;) {
    const page = await readJson(world, name, signal, { ...query, offset: features.length });
    features.push(...page.features);
    if (features.length >= page.numberMatched) return features;
  }
}

function columns(properties) {
  const shown = Object.entries(properties).filter(
    ([name, value]) => typeof value === "number" && value !== NONE && !/^[xz]$|_node$/.test(name),
  );
  return facts(shown.map(([name, value]) => [words(name), Number.isInteger(value) ? `${value}` : significant(value)]));
}

export async function overlay(world, name, signal) {
  const features = await readFeatures(world, name, signal);
  const greatest = features.reduce((most, { properties }) => Math.max(most, properties.discharge ?? 0), 0) || 1;
  const weight = ({ discharge }) => (name === "rivers" ? 1 + 2.5 * Math.sqrt(discharge / greatest) : 1.5);
  return L.geoJSON(features, {
    style: ({ properties }) => ({ color: WATERS[name], weight: weight(properties), opacity: 0.9, fillOpacity: 0.08 }),
    pointToLayer: (_, position) => L.circleMarker(position, { radius: name === "deltas" ? 13 : 3 }),
    onEachFeature: ({ id, properties }, shape) => {
      const title = `${words(name.slice(0, -1))} ${id}`;
      shape.bindTooltip(() => element("div", {}, element("b", {}, title), columns(properties)), { sticky: true });
    },
  });
}
