// The ground's own colours, from the splat maps and the blocks of each biome, as the service's pictures have them.

import { COLOURS } from "../colours.js";

const PLAIN = { turf: "grass", soil: "dirt", rock: "stone", sand_block: "sand", species: {} }; // without biomes
const WOOD_COVER = 0.62; // how much of the ground the thickest wood hides

/** The colours of a biome's seven materials, in the order of `splat` and `splat2`, and then of its woods. */
function paints({ blocks, species }, biome) {
  const colour = (name) => blocks.find((block) => block.name === name)?.colour ?? COLOURS.rock;
  const weight = (plant) => (plant.leaves && !plant.wetness[0] && biome.species[plant.name]) || 0;
  const commonest = species.filter(weight).sort((a, b) => weight(b) - weight(a))[0];
  const names = [biome.turf, biome.soil, biome.rock, "snow", biome.sand_block, "mud", "gravel"];
  return [...names.map(colour), commonest ? colour(commonest.leaves) : COLOURS.trees].flat();
}

/** RGB for each sample of a mosaic. */
export function groundColours({ life, recipe }, { splat, splat2, vegetation, biome, width, depth }) {
  const tables = (life.biomes.length ? life.biomes : [PLAIN]).map((entry) => paints(life, entry));
  const colours = new Uint8ClampedArray(3 * width * depth);
  for (let at = 0; at < width * depth; at++) {
    const [table, first] = [tables[biome?.[at] ?? 0], 4 * at];
    const bare = 1 - (splat2[first] + splat2[first + 1] + splat2[first + 2]) / 255;
    const wood = recipe.voxels?.bare ? 0 : (WOOD_COVER * vegetation[3 * at + 1]) / 255;
    for (let band = 0; band < 3; band++) {
      let sum = 0;
      for (let channel = 0; channel < 4; channel++) sum += bare * splat[first + channel] * table[3 * channel + band];
      for (let channel = 0; channel < 3; channel++) sum += splat2[first + channel] * table[12 + 3 * channel + band];
      const ground = (sum / 255) * (1 - splat2[first + 3] / 2550); // wet ground is darker
      colours[3 * at + band] = ground + (0.88 * table[21 + band] - ground) * wood;
    }
  }
  return colours;
}
