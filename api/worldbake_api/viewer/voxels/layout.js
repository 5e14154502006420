// The box of voxels from which one chunk is meshed: the chunk, and a margin from its neighbours.

export const CHUNK = 32;
export const BELOW = 16; // the margin under it is deep, for the tint of deep fluid; the others are one voxel
export const SOURCE = 8;

export const [EAST, SOUTH, UP] = [1, CHUNK + 2, (CHUNK + 2) ** 2];
export const BOX_VOXELS = UP * (BELOW + CHUNK + 1);

/** An index into the box, from coordinates within the chunk. */
export const inBox = (x, y, z) => (y + BELOW) * UP + (z + 1) * SOUTH + x + 1;

export const inChunk = (x, y, z) => (y * CHUNK + z) * CHUNK + x;

/** The indices that draw each four vertices as two triangles. */
export function quadIndices(quads) {
  const order = [0, 1, 2, 0, 2, 3];
  return Uint32Array.from({ length: 6 * quads }, (_, at) => 4 * Math.floor(at / 6) + order[at % 6]);
}
