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
  parched: [176, 164, 112],
  stone: [138, 136, 134],
  deepslate: [76, 76, 86],
  bedrock: [40, 40, 44],
  dry: [226, 222, 208],
  sea: [24, 70, 130],
  lake: [40, 150, 170],
  river: [90, 150, 250],
  soil: [118, 152, 80],
  "wet rock": [90, 92, 104],
  "wet sand": [170, 150, 104],
  "under water": [52, 110, 190],
  "any other fluid": [230, 110, 40],
};

/** A name that is not listed gets a colour of its own, the same each time. */
export function colourOf(name) {
  if (Object.hasOwn(COLOURS, name)) return COLOURS[name];
  const hash = [...name].reduce((sum, letter) => Math.imul(sum ^ letter.codePointAt(0), 16777619), 2166136261);
  return [0, 8, 16].map((shift) => 70 + ((hash >>> shift) & 127));
}
