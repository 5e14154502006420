// The chunks around the camera. They are fetched nearest first, and forgotten once they are out of range.

import { read } from "../api.js";
import { BELOW, BOX_VOXELS, CHUNK, inBox, inChunk } from "./layout.js";

const PAGE = 192; // chunks in a request
const ZEROS = { hash: 0n, values: new Uint8Array(CHUNK ** 3), least: 0, most: 0 };

export const chunkOf = (position) => position.map((part) => Math.floor(part / CHUNK));
const squared = (from, to) => (from[0] - to[0]) ** 2 + (from[1] - to[1]) ** 2 + (from[2] - to[2]) ** 2;

/** A position and the others within `reach` of it along each axis. */
export function* around([x, y, z], reach = 1) {
  for (let up = -reach; up <= reach; up++) {
    for (let south = -reach; south <= reach; south++) {
      for (let east = -reach; east <= reach; east++) yield [x + east, y + up, z + south];
    }
  }
}

async function inflate(hash, stream) {
  const inflated = new Response(stream).body.pipeThrough(new DecompressionStream("deflate"));
  const values = new Uint8Array(await new Response(inflated).arrayBuffer());
  let [least, most] = [255, 0];
  for (let at = 0; at < values.length; at++) [least, most] = [Math.min(least, values[at]), Math.max(most, values[at])];
  return { hash, values, least, most };
}

/** The chunks of a batch. Equal parts, such as solid stone, are inflated once and shared. */
function parse(buffer) {
  const [view, inflated, chunks] = [new DataView(buffer), new Map(), []];
  let at = 0;
  const part = () => {
    const [hash, length] = [view.getBigUint64(at, true), view.getUint32(at + 8, true)];
    at += 12 + length;
    if (!inflated.has(hash))
      inflated.set(hash, length ? inflate(hash, new Uint8Array(buffer, at - length, length)) : ZEROS);
    return inflated.get(hash);
  };
  while (at < buffer.byteLength) {
    const position = [0, 4, 8].map((offset) => view.getInt32(at + offset, true));
    at += 12;
    chunks.push(Promise.all([part(), part()]).then(([blocks, levels]) => ({ position, blocks, levels })));
  }
  return Promise.all(chunks);
}

export class Store {
  chunks = new Map();

  constructor(world, signal) {
    Object.assign(this, { world, signal });
  }

  get = (position) => this.chunks.get(`${position}`);

  inWorld = (position) => position.every((part, axis) => part >= 0 && part < this.world.chunks[axis]);

  /** The block and the fluid level at a position, or null where no chunk is loaded. */
  voxel(position) {
    const chunk = this.get(chunkOf(position));
    const at = inChunk(...position.map((part) => Math.floor(part) & (CHUNK - 1)));
    return chunk ? { block: chunk.blocks.values[at], level: chunk.levels.values[at] } : null;
  }

  async #fetch(home, query) {
    const [x, y, z] = home.map((part) => (part + 0.5) * CHUNK);
    return parse(await (await read(this.world, "chunks", this.signal, { x, y, z, ...query })).arrayBuffer());
  }

  /** Fetches the next page of what is missing within `radius` chunks of `home`. Answers whether anything was. */
  async extend(home, radius) {
    const ball = [...around(home, radius)].filter(
      (position) => this.inWorld(position) && squared(position, home) <= radius ** 2,
    );
    const nearest = ball.reduce(
      (least, position) => (this.get(position) ? least : Math.min(least, squared(position, home))),
      Infinity,
    );
    if (nearest === Infinity) return false;
    // The service sorts the ball by distance, so all that is nearer than the first gap can be skipped.
    const offset = ball.filter((position) => squared(position, home) < nearest).length;
    const tied = ball.filter((position) => squared(position, home) === nearest).length;
    for (const chunk of await this.#fetch(home, { radius, offset, limit: Math.max(PAGE, tied) })) {
      if (!this.get(chunk.position)) this.chunks.set(`${chunk.position}`, chunk);
    }
    return true;
  }

  #unmesh(positions) {
    for (const chunk of [...positions].map(this.get)) if (chunk) chunk.meshed = false;
  }

  /** Forgets the chunks beyond `radius`, and returns them. */
  trim(home, radius) {
    const far = [...this.chunks.values()].filter(({ position }) => squared(position, home) > radius ** 2);
    for (const { position } of far) {
      this.chunks.delete(`${position}`);
      this.#unmesh(around(position)); // it may come back changed
    }
    return far;
  }

  nearestFirst = (home) =>
    [...this.chunks.values()].sort((a, b) => squared(a.position, home) - squared(b.position, home));

  /** Moves to a new revision, fetching only the loaded chunks among `changed`. Returns how many those were. */
  async revise(world, changed) {
    this.world = world;
    const loaded = changed.filter(this.get);
    for (const [fresh] of await Promise.all(loaded.map((position) => this.#fetch(position, { radius: 0 })))) {
      const chunk = this.get(fresh.position);
      this.#unmesh(disturbed(chunk, fresh));
      Object.assign(chunk, fresh);
    }
    return loaded.length;
  }

  /** Whether all that borders a chunk is loaded. Beyond the world there is nothing to wait for. */
  surrounded = ({ position }) => [...around(position)].every((other) => this.get(other) || !this.inWorld(other));

  /** Whether a chunk is air, or is solid and shut in by solid chunks. */
  faceless({ position, blocks }) {
    const solid = (chunk) => chunk && chunk.blocks.least > 0 && !chunk.levels.most;
    const touching = [...around(position)].filter((other) => squared(other, position) <= 1 && other[1] >= 0);
    return !blocks.most || touching.map(this.get).every(solid);
  }

  /** One layer of a chunk with its margin, as layout.js describes. */
  box({ position }, layer) {
    const box = new Uint8Array(BOX_VOXELS);
    for (const offset of around([0, 0, 0])) {
      const part = this.get(position.map((index, axis) => index + offset[axis]))?.[layer];
      if (!part?.most) continue;
      const [[west, east], [low, high], [north, south]] = offset.map((side, axis) =>
        side < 0 ? [axis === 1 ? -BELOW : -1, 0] : side ? [CHUNK, CHUNK + 1] : [0, CHUNK],
      );
      for (let y = low; y < high; y++) {
        for (let z = north; z < south; z++) {
          const first = inChunk(west & (CHUNK - 1), y & (CHUNK - 1), z & (CHUNK - 1));
          box.set(part.values.subarray(first, first + east - west), inBox(west, y, z));
        }
      }
    }
    return box;
  }
}

/** A changed chunk, and those neighbours in whose margin the change lies. */
function disturbed(old, fresh) {
  const found = new Map();
  const sides = (index, reach = 1) => [0, ...(index ? [] : [-1]), ...(index >= CHUNK - reach ? [1] : [])];
  for (let at = 0; at < CHUNK ** 3; at++) {
    const fluid = old.levels.values[at] !== fresh.levels.values[at];
    if (!fluid && old.blocks.values[at] === fresh.blocks.values[at]) continue;
    for (const up of sides(Math.floor(at / CHUNK ** 2), fluid ? BELOW : 1)) {
      for (const south of sides(Math.floor(at / CHUNK) % CHUNK)) {
        for (const east of sides(at % CHUNK)) found.set(`${east},${up},${south}`, [east, up, south]);
      }
    }
  }
  return [...found.values()].map((offset) => old.position.map((index, axis) => index + offset[axis]));
}
