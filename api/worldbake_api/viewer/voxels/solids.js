// The visible faces of a chunk's solid blocks, with their corners darkened where other blocks crowd them.

import { CHUNK, EAST, SOUTH, UP, inBox, quadIndices } from "./layout.js";

const STEPS = [EAST, UP, SOUTH];
const CORNERS = [
  [0, 0],
  [1, 0],
  [1, 1],
  [0, 1],
];

/** Two bits for each corner of the face in front of `open`: 3 is unshaded. */
function openness(solid, open, along, across) {
  let packed = 0;
  for (let corner = 0; corner < 4; corner++) {
    const first = CORNERS[corner][0] ? along : -along;
    const second = CORNERS[corner][1] ? across : -across;
    const sides = solid[open + first] + solid[open + second];
    packed |= (sides === 2 ? 0 : 3 - sides - solid[open + first + second]) << (2 * corner);
  }
  return packed;
}

/**
 * `paints` has each cube's paint, and 0 elsewhere. Each vertex has a `position`, and in `look` its paint, its face
 * (2·axis, plus 1 if it faces back) and its openness.
 */
export function meshSolids(paints) {
  const solid = paints.map((paint) => paint > 0);
  const [position, look] = [[], []];

  for (let face = 0; face < 6; face++) {
    const [axis, back] = [face >> 1, face & 1];
    const [u, v] = [
      [2, 1],
      [0, 2],
      [0, 1],
    ][axis]; // runs of equal faces are joined along u, which is level
    const [out, along, across] = [back ? -STEPS[axis] : STEPS[axis], STEPS[u], STEPS[v]];
    const clockwise = (axis === 2) === Boolean(back);
    const kind = (at) =>
      solid[at] && !solid[at + out] ? (paints[at] << 8) | openness(solid, at + out, along, across) : 0;

    for (let layer = 0; layer < CHUNK; layer++) {
      for (let row = 0; row < CHUNK; row++) {
        const start = inBox(0, 0, 0) + layer * STEPS[axis] + row * across;
        for (let first = 0, length = 1; first < CHUNK; first += length, length = 1) {
          const found = kind(start + first * along);
          if (!found) continue;
          const open = [0, 2, 4, 6].map((shift) => (found >> shift) & 3);
          const even = open[0] === open[1] && open[2] === open[3];
          while (even && first + length < CHUNK && kind(start + (first + length) * along) === found) length++;
          const turn = open[0] + open[2] < open[1] + open[3] ? 1 : 0; // split along the brighter diagonal
          for (let count = 0; count < 4; count++) {
            const corner = (turn + (clockwise ? 4 - count : count)) % 4;
            const point = [];
            [point[axis], point[u], point[v]] = [
              layer + 1 - back,
              first + CORNERS[corner][0] * length,
              row + CORNERS[corner][1],
            ];
            position.push(...point);
            look.push(found >> 8, face, open[corner]);
          }
        }
      }
    }
  }
  return { position: new Uint8Array(position), look: new Uint16Array(look), index: quadIndices(position.length / 12) };
}
