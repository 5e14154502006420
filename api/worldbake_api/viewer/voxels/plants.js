// Small plants, each as two crossed quads whose shape the shader cuts out.

import { CHUNK, inBox, quadIndices } from "./layout.js";
import { TUFT, stateOf } from "./looks.js";

const CORNERS = [
  [0, 0],
  [1, 0],
  [1, 1],
  [0, 1],
];

/** Each vertex has in `look` its paint, and its place across and up. */
export function meshPlants(blocks, states, forms, looks) {
  const [position, look] = [[], []];
  for (let y = 0; y < CHUNK; y++) {
    for (let z = 0; z < CHUNK; z++) {
      for (let x = 0; x < CHUNK; x++) {
        const at = inBox(x, y, z);
        if (forms[at] !== TUFT) continue;
        const { paint } = stateOf(looks, blocks[at], states[at]);
        const { hangs } = looks.paints[paint];
        const tip = blocks[inBox(x, hangs ? y - 1 : y + 1, z)] !== blocks[at]; // only the last of a stack tapers
        for (const turned of [0, 1]) {
          for (const [across, up] of CORNERS) {
            position.push(x + across, y + up, z + (across ^ turned));
            look.push(paint, across, (hangs ? 1 - up : up) * tip);
          }
        }
      }
    }
  }
  const index = quadIndices(position.length / 12);
  return { plants: true, position: new Uint8Array(position), look: new Uint16Array(look), index };
}
