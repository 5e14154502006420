// The kinds of feature that can be drawn: each one's shape, default keys and editable keys.

const tall = ({ side, cell }, share) => Math.ceil(Math.min(side, 2048) * share * cell);
const wide = ({ side }, share, most, least = 1) => Math.max(Math.min(Math.ceil(side * share), most), least);
/** A local landform stands on the ground that is there, and stays small, so that it reaches less far. */
const raised = (place, share) =>
  place.local ? Math.ceil(Math.max(place.ground ?? 0, 0) + tall(place, share / 4)) : tall(place, share);
const trough = (width, depth) => (place) => ({ width: wide(place, width, 300, 8), depth: tall(place, depth) });

/**
 * `shape` is the key that holds its points, and `perPoint` says whether each may have a height and a width.
 * `acts` is "shaping", "local", or "either", which the key `local` decides.
 * `start(place)` gives a new one's keys, from the map's `side` and `cell`, whether it is `local`, and the highest
 * `ground` under its points, if that is known.
 */
export const KINDS = {
  land: { shape: "outline", acts: "shaping", keys: [] },
  peak: {
    shape: "at",
    acts: "either",
    keys: ["height", "radius"],
    start: (place) => ({ height: raised(place, 0.08) }),
  },
  ridge: {
    shape: "path",
    acts: "either",
    keys: ["height", "width"],
    perPoint: true,
    start: (place) => ({ height: raised(place, 0.05) }),
  },
  pass: {
    shape: "at",
    acts: "either",
    keys: ["height", "width"],
    start: (place) => ({ height: Math.ceil(place.ground > 0 ? 0.7 * place.ground : tall(place, 0.025)) }),
  },
  plateau: { shape: "outline", acts: "either", keys: ["height"], start: (place) => ({ height: raised(place, 0.03) }) },
  valley: { shape: "path", acts: "either", keys: ["width", "depth"], start: trough(0.07, 0.008) },
  gorge: { shape: "path", acts: "either", keys: ["width", "depth"], start: trough(0.02, 0.012) },
  lake: {
    shape: "at",
    acts: "either",
    keys: ["radius", "level"],
    start: (place) => ({ radius: wide(place, 0.04, 200) }),
  },
  river: { shape: "path", acts: "either", keys: ["delta"], perPoint: true },
  waterfall: { shape: "at", acts: "shaping", keys: ["height"], start: (place) => ({ height: tall(place, 0.006) }) },
  site: {
    shape: "at",
    acts: "local",
    keys: ["radius", "height", "town"],
    start: (place) => ({ radius: wide(place, 0.025, 60) }),
  },
  mound: {
    shape: "at",
    acts: "local",
    keys: ["radius", "height"],
    start: (place) => ({ radius: wide(place, 0.025, 60), height: tall(place, 0.008) }),
  },
  road: {
    shape: "path",
    acts: "local",
    keys: ["width", "grade", "routed"],
    perPoint: true,
    start: () => ({ routed: true }),
  },
  zone: {
    shape: "outline",
    acts: "local",
    keys: ["land", "biome", "material", "plants"],
    start: () => ({ biome: "desert" }),
  },
};

/** Whether a feature leaves the land beyond its reach as it is. A zone's `land` shapes it. */
export function isLocal({ kind, local, land }) {
  const acts = KINDS[kind]?.acts;
  return acts === "either" ? Boolean(local) : acts !== "shaping" && !land;
}

export const titleOf = ({ kind, name, local }, index) =>
  `${index + 1}. ${local ? "local " : ""}${kind}${name ? `: ${name}` : ""}`;
