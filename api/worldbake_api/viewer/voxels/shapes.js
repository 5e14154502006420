// Blocks that are no solid cube, such as stairs, fences and glass, each as the faces of its boxes.

import { CHUNK, EAST, SOUTH, UP, inBox, quadIndices } from "./layout.js";
import { BOXES, CLEAR, CUBE, boxesOf, stateOf } from "./looks.js";

const STEPS = [EAST, UP, SOUTH];
const UNSHADED = 3;

/** Adds one face of a box, numbered as in solids.js. Its corners go anticlockwise as seen from outside. */
function addFace({ position, look }, cell, box, face, paint) {
  const [axis, back] = [face >> 1, face & 1];
  const [u, v] = [(axis + 1 + back) % 3, (axis + 2 - back) % 3];
  for (let corner = 0; corner < 4; corner++) {
    const point = [...cell];
    point[axis] += box[axis + 3 * (1 - back)];
    point[u] += box[u + 3 * (corner === 1 || corner === 2)];
    point[v] += box[v + 3 * (corner > 1)];
    position.push(...point);
    look.push(paint, face, UNSHADED);
  }
}

/** The vertices are those of `meshSolids`. `forms` says how each voxel of the box is meshed. */
export function meshShapes(blocks, states, forms, looks) {
  const mesh = { position: [], look: [] };
  for (let y = 0; y < CHUNK; y++) {
    for (let z = 0; z < CHUNK; z++) {
      for (let x = 0, at = inBox(0, y, z); x < CHUNK; x++, at++) {
        if (forms[at] !== BOXES && forms[at] !== CLEAR) continue;
        const { paint } = stateOf(looks, blocks[at], states[at]);
        const beside = (east, south) => blocks[at + east * EAST + south * SOUTH];
        for (const box of boxesOf(looks, blocks[at], states[at], beside)) {
          for (let face = 0; face < 6; face++) {
            const [axis, back] = [face >> 1, face & 1];
            const next = at + (back ? -STEPS[axis] : STEPS[axis]);
            const covered = forms[next] === CUBE || (forms[at] === CLEAR && blocks[next] === blocks[at]);
            if (!(covered && box[axis + 3 * (1 - back)] === 1 - back)) addFace(mesh, [x, y, z], box, face, paint);
          }
        }
      }
    }
  }
  const index = quadIndices(mesh.position.length / 12);
  return { position: new Float32Array(mesh.position), look: new Uint16Array(mesh.look), index };
}
