// The chunks around the camera. They are fetched nearest first, and forgotten once they are out of range.

import { read } from "../api.js";
import { isBaked } from "../baked.js";
import { BELOW, BOX_VOXELS, CHUNK, SOURCE, inBox, inChunk } from "./layout.js";
import { BRIGHTEST, inLight, shadeOf } from "./light.js";
import { boxesOf, stateOf } from "./looks.js";

const PAGE = 192; // chunks in a request
const MAX_SINGLE = 48; // changed chunks that are fetched one by one
const ZEROS = { values: new Uint8Array(CHUNK ** 3), least: 0, most: 0 };
// How far a change affects each of a chunk's meshes and its light, in cells; and upward, if that differs.
const REACHES = { solids: [1], fluids: [1, BELOW], light: [BRIGHTEST + 1] };
const ALL = Object.keys(REACHES);

export const chunkOf = (position) => position.map((part) => Math.floor(part / CHUNK));
const within = (position) => position.map((part) => Math.floor(part) & (CHUNK - 1));
const squared = (from, to) => (from[0] - to[0]) ** 2 + (from[1] - to[1]) ** 2 + (from[2] - to[2]) ** 2;

/** A position and the others within `reach` of it along each axis. */
export function* around([x, y, z], reach = 1) {
  for (let up = -reach; up <= reach; up++) {
    for (let south = -reach; south <= reach; south++) {
      for (let east = -reach; east <= reach; east++) yield [x + east, y + up, z + south];
    }
  }
}

function layerOf(values) {
  let [least, most] = [255, 0];
  for (let at = 0; at < values.length; at++) {
    if (values[at] < least) least = values[at];
    if (values[at] > most) most = values[at];
  }
  return { values, least, most };
}

async function inflate(stream) {
  const inflated = new Response(stream).body.pipeThrough(new DecompressionStream("deflate"));
  return layerOf(new Uint8Array(await new Response(inflated).arrayBuffer()));
}

/** The chunks of a batch. Equal parts, such as solid stone, are inflated once and shared. */
function parse(buffer) {
  const [view, inflated, chunks] = [new DataView(buffer), new Map(), []];
  let at = 0;
  const part = () => {
    const [hash, length] = [view.getBigUint64(at, true), view.getUint32(at + 8, true)];
    at += 12 + length;
    if (!inflated.has(hash)) inflated.set(hash, length ? inflate(new Uint8Array(buffer, at - length, length)) : ZEROS);
    return inflated.get(hash);
  };
  while (at < buffer.byteLength) {
    const position = [0, 4, 8].map((offset) => view.getInt32(at + offset, true));
    at += 12;
    chunks.push(
      Promise.all([part(), part(), part()]).then(([blocks, levels, states]) => ({ position, blocks, levels, states })),
    );
  }
  return Promise.all(chunks);
}

/**
 * A chunk has `blocks`, `levels` and `states`, as they are shown. While a flow plays, `settled` has the revision's own.
 * `outdated` names what must be rebuilt: "solids", "fluids" and "light". A `stale` chunk is of an earlier revision.
 */
export class ChunkCache {
  chunks = new Map();

  constructor(world, { optics, looks }, signal) {
    Object.assign(this, { world, optics, looks, signal, water: world.palette.indexOf("water") });
  }

  get = (position) => this.chunks.get(`${position}`);

  /** Whether the service has a chunk: it is inside the world, and baked. */
  exists = (position) =>
    position.every((part, axis) => part >= 0 && part < this.world.chunks[axis]) &&
    isBaked(this.world, position[0] * CHUNK, position[2] * CHUNK);

  /**
   * The `block`, its `state` and the fluid's `level` at a position. Null past the world's sides, and where no chunk is
   * loaded. What stands in water counts as that water, and is `planted`.
   */
  voxel(position) {
    const [[x, y, z], { size, voxel_height: height }] = [position, this.world];
    if (x < 0 || z < 0 || x >= size[0] || z >= size[1]) return null;
    if (y >= height) return { block: 0, level: 0 };
    const [chunk, at] = [this.get(chunkOf(position)), inChunk(...within(position))];
    if (!chunk) return null;
    const [block, level, state] = [chunk.blocks, chunk.levels, chunk.states].map(({ values }) => values[at]);
    return this.looks.submerged[block] ? { block: this.water, level: SOURCE, planted: true } : { block, level, state };
  }

  /** The boxes in a cell that stop a body, from 0 to 1. Null where `voxel` is. */
  obstacles([x, y, z]) {
    const voxel = this.voxel([x, y, z]);
    if (!voxel || stateOf(this.looks, voxel.block, voxel.state).passable) return voxel && [];
    return boxesOf(this.looks, voxel.block, voxel.state, (east, south) => this.voxel([x + east, y, z + south])?.block);
  }

  /** The `current` layer's two values, at a position in water. */
  river(position) {
    const [x, , z] = within(position);
    const currents = this.voxel(position)?.block === this.water && this.get(chunkOf(position))?.currents;
    return currents && currents.subarray(2 * (z * CHUNK + x));
  }

  /** The levels of sky light and of red, green and blue glow at a position. Null where it has not been worked out. */
  light(position) {
    const levels = this.get(chunkOf(position))?.light?.image.data;
    const packed = levels?.[levels.length > 1 ? inLight(...within(position)) : 0];
    return levels ? [0, 4, 8, 12].map((shift) => (packed >> shift) & BRIGHTEST) : null;
  }

  async #fetch(world, home, query) {
    const [x, y, z] = home.map((part) => (part + 0.5) * CHUNK);
    const reply = await read(world, "chunks", this.signal, { x, y, z, states: true, ...query });
    return parse(await reply.arrayBuffer());
  }

  #take({ position, blocks, levels, states }) {
    const held = this.get(position);
    if (held) return Object.assign(held, { stale: false, settled: { blocks, levels, states } });
    this.chunks.set(`${position}`, { position, blocks, levels, states, outdated: new Set(ALL) });
    if (blocks.most) this.#unlightBelow(position);
  }

  /** Fetches the next page of missing chunks within `radius` chunks of `home`. Returns whether any were missing. */
  async extend(home, radius) {
    const ball = [...around(home, radius)].filter(
      (position) => this.exists(position) && squared(position, home) <= radius ** 2,
    );
    const missing = (position) => this.get(position)?.stale ?? !this.get(position);
    const nearest = ball.reduce(
      (least, position) => (missing(position) ? Math.min(least, squared(position, home)) : least),
      Infinity,
    );
    if (nearest === Infinity) return false;
    // The service sorts chunks by distance, so skip all that are nearer than the first missing one.
    const offset = ball.filter((position) => squared(position, home) < nearest).length;
    const tied = ball.filter((position) => squared(position, home) === nearest).length;
    for (const chunk of await this.#fetch(this.world, home, { radius, offset, limit: Math.max(PAGE, tied) })) {
      if (missing(chunk.position)) this.#take(chunk);
    }
    return true;
  }

  /** Forgets the chunks beyond `radius`, and returns them. */
  trim(home, radius) {
    const far = [...this.chunks.values()].filter(({ position }) => squared(position, home) > radius ** 2);
    for (const { position } of far) {
      this.chunks.delete(`${position}`);
      // It may have changed by the time it is loaded again.
      for (const other of [...around(position)].map(this.get)) if (other) other.outdated = new Set(ALL);
    }
    return far;
  }

  nearestFirst = (home) =>
    [...this.chunks.values()].sort((a, b) => squared(a.position, home) - squared(b.position, home));

  /**
   * Moves to a new revision, and returns how many of the loaded chunks are among `changed`. A few are fetched now,
   * and `settle` shows them. Many are left to `extend`. If it fails, nothing has changed.
   */
  async revise(world, changed) {
    const loaded = [...new Set(changed.map(this.get))].filter(Boolean);
    const few = loaded.length > MAX_SINGLE ? [] : loaded;
    const fetched = await Promise.all(few.map(({ position }) => this.#fetch(world, position, { radius: 0 })));
    for (const chunk of this.chunks.values()) chunk.edited = false;
    for (const chunk of loaded) Object.assign(chunk, { stale: true, currents: few.length ? chunk.currents : null });
    for (const [fresh] of fetched) this.#take(fresh);
    const before = this.world;
    this.world = world;
    if (world.baked.length > before.baked.length) this.#outdateBorder(before);
    return loaded.length;
  }

  /** Chunks that were meshed at the edge of the baked land must be meshed again once land grows beside them. */
  #outdateBorder(before) {
    const isNew = (position) => this.exists(position) && !isBaked(before, position[0] * CHUNK, position[2] * CHUNK);
    for (const chunk of this.chunks.values())
      if ([...around(chunk.position)].some(isNew)) chunk.outdated = new Set(ALL);
  }

  /** Shows the cells of a frame, each as x, y, z, block and level. */
  set(cells) {
    for (const some of Map.groupBy(cells, (cell) => `${chunkOf(cell.slice(0, 3))}`).values()) {
      const chunk = this.get(chunkOf(some[0].slice(0, 3)));
      if (!chunk) continue;
      chunk.settled ??= { blocks: chunk.blocks, levels: chunk.levels, states: chunk.states };
      const [blocks, levels] = [chunk.blocks.values.slice(), chunk.levels.values.slice()];
      for (const [x, y, z, ...state] of some) {
        const at = inChunk(...within([x, y, z]));
        [blocks[at], levels[at]] = state;
      }
      this.#show(chunk, { blocks: layerOf(blocks), levels: layerOf(levels), states: chunk.settled.states });
    }
  }

  /** Shows each chunk as its revision has it. */
  settle() {
    for (const chunk of this.chunks.values()) {
      if (chunk.settled) this.#show(chunk, chunk.settled);
      chunk.settled = null;
    }
  }

  #show(chunk, fresh) {
    const { absorbs, emits } = this.optics;
    const [old, spans] = [{ ...chunk }, { solids: new Span(), fluids: new Span(), light: new Span() }];
    Object.assign(chunk, fresh, { shade: null });
    const [was, is, wasLevel, isLevel, wasState, isState] = ["blocks", "levels", "states"].flatMap((layer) => [
      old[layer].values,
      fresh[layer].values,
    ]);
    for (let at = 0; at < CHUNK ** 3; at++) {
      if (wasState[at] !== isState[at]) spans.solids.add(at);
      if (was[at] === is[at] && wasLevel[at] === isLevel[at]) continue;
      spans.fluids.add(at);
      if ((wasLevel[at] ? 0 : was[at]) !== (isLevel[at] ? 0 : is[at])) spans.solids.add(at);
      if ([absorbs, ...emits].some((table) => table[was[at]] !== table[is[at]])) spans.light.add(at);
    }
    for (const [part, span] of Object.entries(spans)) {
      for (const other of span.touched(chunk.position, ...REACHES[part]).map(this.get)) {
        other?.outdated.add(part);
        if (other?.meshes) other.edited = true;
      }
    }
    if (!spans.light.empty) this.#unlightBelow(chunk.position);
  }

  /** The sky light that each of a chunk's columns absorbs. */
  #shade(chunk) {
    return (chunk.shade ??= shadeOf(chunk.blocks.values, this.optics.absorbs));
  }

  /** Marks the light under a chunk as outdated, down to the first opaque chunk. */
  #unlightBelow([x, top, z]) {
    for (let y = top - 1, chunk; (chunk = this.get([x, y, z])); y--) {
      for (const other of around([x, y, z])) this.get(other)?.outdated.add("light");
      if (chunk.blocks.most && this.#shade(chunk).every((lost) => lost === BRIGHTEST)) return;
    }
  }

  /** The arguments of `lightChunk`. The sky is assumed open above the highest loaded chunk. */
  surroundings({ position }) {
    const near = [...around(position)];
    const shades = near.slice(18).map(([x, top, z]) => {
      let sum = null;
      for (let y = top + 1, chunk; (chunk = this.get([x, y, z])); y++) {
        if (chunk.blocks.most) sum = this.#shade(chunk).map((lost, at) => Math.min(lost + (sum?.[at] ?? 0), BRIGHTEST));
      }
      return sum;
    });
    return { chunks: near.map(this.get).map((chunk) => (chunk?.blocks.most ? chunk.blocks.values : null)), shades };
  }

  /** Whether all that borders a chunk is loaded. Beyond the baked land there is nothing to wait for. */
  surrounded = ({ position }) => [...around(position)].every((other) => this.get(other) || !this.exists(other));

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

/** The bounds of some cells of a chunk. */
class Span {
  low = [CHUNK, CHUNK, CHUNK];
  high = [-1, -1, -1];

  get empty() {
    return this.high[0] < 0;
  }

  add(at) {
    [at % CHUNK, Math.floor(at / CHUNK ** 2), Math.floor(at / CHUNK) % CHUNK].forEach((part, axis) => {
      [this.low[axis], this.high[axis]] = [Math.min(this.low[axis], part), Math.max(this.high[axis], part)];
    });
  }

  /** The chunk at `position`, and its neighbours within `reach` of the cells, or `upward` over them. */
  touched(position, reach, upward = reach) {
    const near = (side, axis) =>
      !side || (side < 0 ? this.low[axis] < reach : this.high[axis] >= CHUNK - (axis === 1 ? upward : reach));
    const touches = (other) => other.every((part, axis) => near(part - position[axis], axis));
    return this.empty ? [] : [...around(position)].filter(touches);
  }
}
