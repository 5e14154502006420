// The kinds of feature that can be drawn: each one's shape, default keys and editable keys.

/** `shape` is the key that holds its points. `start(side)` sizes a new one for a map of that many cells across. */
export const KINDS = {
  land: { shape: "outline", keys: [] },
  peak: { shape: "at", keys: ["height", "radius"], start: (side, cell) => ({ height: tall(side, 0.08, cell) }) },
  ridge: { shape: "path", keys: ["height", "width"], start: (side, cell) => ({ height: tall(side, 0.05, cell) }) },
  lake: { shape: "at", keys: ["radius", "level"], start: (side) => ({ radius: wide(side, 0.04, 200) }) },
  river: { shape: "path", keys: ["delta"] },
  site: { shape: "at", keys: ["radius", "height"], start: (side) => ({ radius: wide(side, 0.025, 60) }), local: true },
  mound: {
    shape: "at",
    keys: ["radius", "height"],
    start: (side, cell) => ({ radius: wide(side, 0.025, 60), height: tall(side, 0.008, cell) }),
    local: true,
  },
  road: { shape: "path", keys: ["width", "grade", "routed"], start: () => ({ routed: true }), local: true },
  zone: { shape: "outline", keys: ["biome", "material", "plants"], start: () => ({ biome: "desert" }), local: true },
};

export const MIN_POINTS = { at: 1, path: 2, outline: 3 };

const wide = (side, share, most) => Math.min(Math.ceil(side * share), most);
const tall = (side, share, cell) => Math.ceil(Math.min(side, 2048) * share * cell);

/** The key that holds a feature's points. A zone that has a mask has none. */
export const shapeOf = (feature) => Object.keys(MIN_POINTS).find((key) => feature[key]);

export const pointsOf = (feature) => (feature.at ? [feature.at] : (feature[shapeOf(feature)] ?? []));

export const withPoints = (feature, points) => ({ ...feature, [shapeOf(feature)]: feature.at ? points[0] : points });

export function moved(feature, [east, south]) {
  const shift = (line) => line.map(([x, z]) => [x + east, z + south]);
  if (!shapeOf(feature)) return feature;
  return { ...withPoints(feature, shift(pointsOf(feature))), ...(feature.holes && { holes: feature.holes.map(shift) }) };
}

export const titleOf = ({ kind, name }, index) => `${index + 1}. ${kind}${name ? `: ${name}` : ""}`;
