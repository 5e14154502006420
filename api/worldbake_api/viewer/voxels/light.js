// Sky light and glow, in levels from 0 to 15. Sky light falls straight down undimmed. Sideways, and for glow in every
// direction, each cell costs a level, or what its block absorbs if that is more.

import { CHUNK, inChunk } from "./layout.js";

export const BRIGHTEST = 15;
export const LIT = CHUNK + 2; // cells along a chunk's light, which has a margin of one
const MARGIN = BRIGHTEST + 1; // nothing further off can reach that
const SIDE = CHUNK + 2 * MARGIN;
const [SOUTH, UP] = [SIDE, SIDE ** 2];
const STEPS = [1, -1, SOUTH, -SOUTH, UP, -UP];
const SHADES = { cube: BRIGHTEST, stairs: 4, slab: 4 }; // a roof dims a room, and its own faces stay lit

/** An index into a chunk's light, from coordinates within the chunk. */
export const inLight = (x, y, z) => ((y + 1) * LIT + z + 1) * LIT + x + 1;

/** By block: the levels that it `absorbs`, and the red, green and blue that it `emits`. */
export function opticsOf({ life, fluids }) {
  const optics = { absorbs: new Uint8Array(256), emits: [0, 1, 2].map(() => new Uint8Array(256)) };
  life.blocks.forEach(({ name, kind, shape, aquatic, colour, light }, block) => {
    const fluid = Object.hasOwn(fluids.definitions, name) && fluids.definitions[name].appearance;
    const medium = fluid || (aquatic && shape !== "cube" && fluids.definitions.water.appearance);
    const solid = kind === "air" ? 0 : kind === "leaves" ? 1 : (SHADES[shape] ?? 0);
    optics.absorbs[block] = medium ? medium.attenuation : solid;
    const glow = colour.map((band) => Math.round(light * (0.45 + (0.55 * band) / Math.max(...colour, 1))));
    (fluid ? fluid.emission : glow).forEach((level, band) => (optics.emits[band][block] = level));
  });
  return optics;
}

/** The levels that sky light loses in each column of a chunk, from its top down to the layer `lowest`. */
export function shadeOf(blocks, absorbs, lowest = 0) {
  const shade = new Uint8Array(CHUNK ** 2);
  for (let column = 0; column < shade.length; column++) {
    let lost = 0;
    for (let y = CHUNK - 1; y >= lowest && lost < BRIGHTEST; y--) lost += absorbs[blocks[y * CHUNK ** 2 + column]];
    shade[column] = Math.min(lost, BRIGHTEST);
  }
  return shade;
}

/** The chunk and its margin as one array. Its outermost cells stop light, so that spreading needs no bounds. */
function gather(chunks, absorbs) {
  const [blocks, costs] = [new Uint8Array(SIDE ** 3), new Uint8Array(SIDE ** 3).fill(BRIGHTEST)];
  const part = (index) => (index + MARGIN) >> 5; // which of the three chunks, for an index into the array
  const inside = (index) => (index + MARGIN) & (CHUNK - 1);
  for (let y = 1; y < SIDE - 1; y++) {
    for (let z = 1; z < SIDE - 1; z++) {
      const [row, first] = [9 * part(y) + 3 * part(z), inChunk(0, inside(y), inside(z))];
      for (let x = 1, at = y * UP + z * SOUTH + 1; x < SIDE - 1; x++, at++) {
        const chunk = chunks[row + part(x)];
        costs[at] = absorbs[(blocks[at] = chunk ? chunk[first + inside(x)] : 0)];
      }
    }
  }
  return { blocks, costs };
}

/** Spreads `levels` in place from the cells in `queues`, which are by level. The brightest go first. */
function spread(levels, costs, queues) {
  for (let level = BRIGHTEST; level > 1; level--) {
    for (const at of queues[level]) {
      if (levels[at] !== level) continue;
      for (let side = 0; side < 6; side++) {
        const next = at + STEPS[side];
        const reaching = level - (costs[next] || 1);
        if (reaching <= levels[next]) continue;
        levels[next] = reaching;
        queues[reaching].push(next);
      }
    }
  }
  return levels;
}

const emptyQueues = () => Array.from({ length: BRIGHTEST + 1 }, () => []);

function skyLight(costs, chunks, shades, absorbs) {
  const [levels, queues] = [new Uint8Array(SIDE ** 3), emptyQueues()];
  const upper = chunks.slice(18).map((blocks) => blocks && shadeOf(blocks, absorbs, MARGIN - 1));
  for (let z = 1; z < SIDE - 1; z++) {
    for (let x = 1; x < SIDE - 1; x++) {
      const [east, south] = [x + MARGIN, z + MARGIN];
      const [stack, column] = [3 * (south >> 5) + (east >> 5), inChunk(east & (CHUNK - 1), 0, south & (CHUNK - 1))];
      let level = BRIGHTEST - (shades[stack]?.[column] ?? 0) - (upper[stack]?.[column] ?? 0);
      for (let at = (SIDE - 2) * UP + z * SOUTH + x; (level -= costs[at]) > 0; at -= UP) levels[at] = level;
    }
  }
  const dimmer = (at, level) => levels[at] < level - (costs[at] || 1);
  for (let at = UP; at < levels.length - UP; at++) {
    const level = levels[at];
    if (
      level > 1 &&
      (dimmer(at + 1, level) || dimmer(at - 1, level) || dimmer(at + SOUTH, level) || dimmer(at - SOUTH, level))
    )
      queues[level].push(at);
  }
  return spread(levels, costs, queues);
}

function glow(costs, blocks, sources, emits) {
  const [levels, queues] = [new Uint8Array(SIDE ** 3), emptyQueues()];
  for (const at of sources) queues[(levels[at] = emits[blocks[at]])].push(at);
  return spread(levels, costs, queues);
}

/**
 * A chunk's light, four bits each of sky, red, green and blue from the lowest. If all cells are equal, it is one value.
 * `chunks` are the `blocks` of it and its 26 neighbours, in the order of `around`, with null for air. `shades` are
 * the sky light lost above each of the upper nine, if any.
 */
export function lightChunk(chunks, shades, { absorbs, emits }) {
  const { blocks, costs } = gather(chunks, absorbs);
  const [glows, sources] = [absorbs.map((_, block) => emits.some((band) => band[block])), []];
  for (let at = 0; at < blocks.length; at++) if (glows[blocks[at]]) sources.push(at);
  const bands = [skyLight(costs, chunks, shades, absorbs)];
  if (sources.length) bands.push(...emits.map((band) => glow(costs, blocks, sources, band)));
  const light = new Uint16Array(LIT ** 3);
  bands.forEach((levels, band) => {
    for (let y = 0, at = 0; y < LIT; y++) {
      for (let z = 0; z < LIT; z++) {
        const first = (y + MARGIN - 1) * UP + (z + MARGIN - 1) * SOUTH + MARGIN - 1;
        for (let x = 0; x < LIT; x++) light[at++] |= levels[first + x] << (4 * band);
      }
    }
  });
  return light.every((value) => value === light[0]) ? light.slice(0, 1) : light;
}
