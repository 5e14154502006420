// The colours of materials, which match the service's relief pictures.

export const COLOURS = {
  grass: [118, 152, 80],
  dirt: [150, 130, 98],
  rock: [146, 140, 136],
  snow: [246, 248, 252],
  sand: [222, 206, 156],
  mud: [108, 106, 74],
  gravel: [160, 154, 142],
  trees: [50, 92, 54],
  dry: [226, 222, 208],
  sea: [24, 70, 130],
  lake: [40, 150, 170],
  river: [90, 150, 250],
  none: [226, 222, 208],
  "cave mouth": [40, 30, 30],
  // The same as in the relief pictures.
  "deep sea": [20, 58, 112],
  "shallow sea": [64, 164, 186],
  "lake, river": [48, 116, 168],
  soil: [118, 152, 80],
  "wet rock": [90, 92, 104],
  "wet sand": [170, 150, 104],
  "under water": [52, 110, 190],
  "any other fluid": [230, 110, 40],
  verge: [176, 200, 150],
  site: [226, 120, 60],
  road: [70, 62, 58],
  ford: [70, 160, 220],
  bridge: [190, 50, 130],
  cleared: [236, 200, 90],
  // Biomes, in colours that tell them apart.
  ocean: [24, 70, 130],
  beach: [238, 226, 180],
  palm_beach: [250, 206, 170],
  wetland: [70, 150, 140],
  grassland: [160, 200, 96],
  forest: [66, 140, 60],
  rainforest: [10, 96, 40],
  taiga: [52, 92, 96],
  tundra: [160, 150, 170],
  snowfield: [246, 248, 252],
  steppe: [172, 160, 120],
  savanna: [206, 184, 66],
  desert: [228, 150, 80],
};

/** A name that is not listed gets a stable colour from its hash. */
export function colourOf(name) {
  if (Object.hasOwn(COLOURS, name)) return COLOURS[name];
  const hash = [...name].reduce((sum, letter) => Math.imul(sum ^ letter.codePointAt(0), 16777619), 2166136261);
  return [0, 8, 16].map((shift) => 70 + ((hash >>> shift) & 127));
}
