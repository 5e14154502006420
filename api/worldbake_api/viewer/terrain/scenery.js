// The whole world from an overview, with finer tiles and trees around one place. Its unit is the cell.

import { asUniforms, backdrop } from "../scene.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { MAX_TILES, blockAround, highestAround, readMosaic, sample } from "./mosaic.js";
import { Patch } from "./patch.js";
import { BEYOND } from "./shaders.js";
import { Trees, readInstances, windowAround } from "./trees.js";

/** The sea's colour. Its alpha is 1 if the sea surrounds the world, and so can extend to the horizon. */
function ocean({ width, depth, water_surface: surface, relief }) {
  const rim = [];
  for (let column = 0; column < width; column++) rim.push(column, (depth - 1) * width + column);
  for (let row = 0; row < depth; row++) rim.push(row * width, row * width + width - 1);
  return new THREE.Vector4(...relief.subarray(0, 3), 255 * rim.every((at) => surface[at] === 0)).divideScalar(255);
}

export const hasTrees = (world) => Boolean(world.maps.plants && world.life.species.length);

export function readOverview(world, signal) {
  return readMosaic(world, blockAround(world, Math.min(world.max_zoom, Math.log2(MAX_TILES)), [0, 0]), null, signal);
}

export class Scenery extends THREE.Group {
  #inner = null;
  #trees = null;
  #wanted = "";
  #loading = new AbortController();

  /** `whole` is the world's overview, and `stride` the samples between vertices. */
  constructor(world, whole, stride) {
    super();
    // Nothing is drawn within `clearing` of the eye. `seaLevel` is the sea's y in the scene.
    const uniforms = asUniforms({ ocean: ocean(whole), haze: 0, clearing: 0, seaLevel: 0 });
    Object.assign(this, { world, whole, stride, uniforms, outer: new Patch(world, whole, uniforms, true, stride) });
    this.sky = backdrop(BEYOND, uniforms);
    this.add(this.outer, this.sky);
  }

  groundAt = ({ x, z }) => sample(this.whole, this.whole.top, x, z);

  /** The height from which no part of the meshes is within `radius` of a position. */
  clearHeight({ x, z }, radius) {
    const mosaics = [this.whole, this.#inner?.mosaic].filter(Boolean);
    const highest = (mosaic) => highestAround(mosaic, x, z, radius + (this.stride - 1) * mosaic.step);
    return Math.max(this.groundAt({ x, z }), ...mosaics.map(highest)) + radius;
  }

  /** Shows the tiles of `zoom` around a position, and the trees in a window of `woods` cells, which may be 0. */
  async refine(position, zoom, woods, signal) {
    const { world, whole, uniforms } = this;
    const block = zoom > whole.zoom ? blockAround(world, zoom, position) : null;
    const area = woods && hasTrees(world) ? windowAround(world, position, woods) : null;
    if (JSON.stringify([block, area]) === this.#wanted) return this.#loading.done;
    this.#loading.abort();
    [this.#wanted, this.#loading] = [JSON.stringify([block, area]), new AbortController()];
    const [stop, held] = [AbortSignal.any([signal, this.#loading.signal]), this.#inner?.mosaic];
    const same = block && held && `${[block.zoom, block.first]}` === `${[held.zoom, held.first]}`;
    const parts = [same || (block && readMosaic(world, block, whole, stop)), area && readInstances(world, area, stop)];
    return (this.#loading.done = Promise.all(parts).then(([mosaic, found]) => {
      stop.throwIfAborted();
      if (!same) this.#inner?.dispose();
      if (!same) this.#inner = mosaic && new Patch(world, mosaic, uniforms, false, this.stride);
      this.#trees?.dispose();
      this.#trees = found && new Trees(world, area, found, whole, uniforms);
      for (const part of [this.#inner, this.#trees]) if (part) this.add(part);
      this.outer.makeRoomFor(this.#inner);
    }));
  }

  dispose() {
    this.#loading.abort();
    this.removeFromParent();
    for (const part of [this.outer, this.#inner, this.#trees, this.sky.geometry, this.sky.material]) part?.dispose();
  }
}
