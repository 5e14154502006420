// The terrain and the water beyond the chunks, out to the horizon.

import { Scenery, readOverview } from "../terrain/scenery.js";
import * as THREE from "../vendor/three/three.module.min.js";

const REFINED_EVERY = 64; // blocks of travel
const SUNK = 0.5; // blocks under the voxels' own surface, so that it does not show over their edge

export class Horizon {
  scene = new THREE.Scene();
  camera = new THREE.PerspectiveCamera();
  scenery = null;
  #around = null; // where it was last refined
  #outdated = true;
  #pending = 0;

  /** `onChange()` is called as loading starts and ends. A `coarse` one has fewer triangles and trees. */
  constructor(world, coarse, signal, onChange) {
    Object.assign(this, { world, coarse, signal, onChange });
  }

  get loading() {
    return this.#pending > 0;
  }

  /** After an edit within the chunks, the horizon reloads only once the camera has moved on. */
  revise(world, { tiles }, coveredByChunks) {
    this.world = world;
    if (this.scenery) this.scenery.world = world;
    this.#outdated ||= Object.values(tiles).some((changed) => changed.length);
    if (this.#outdated && !coveredByChunks) this.#around = null;
  }

  async #load({ x, z }) {
    const { world, coarse, signal } = this;
    let { scenery } = this;
    if (this.#outdated || !scenery) {
      this.#outdated = false;
      scenery = new Scenery(world, await readOverview(world, signal), coarse ? 4 : 2);
      // From cells to blocks. The sea's surface is at the top of the block at `sea_level`.
      scenery.position.set(0.5, world.sea_level + 1 - SUNK - world.datum / world.block_height, 0.5);
      scenery.scale.y = world.cell_size / world.block_height;
      scenery.uniforms.seaLevel.value = scenery.position.y;
      this.scenery?.dispose();
      this.scene.add((this.scenery = scenery));
    }
    await scenery.refine([x, z], world.max_zoom, coarse ? 768 : 1024, signal);
  }

  /** Copies the camera's view, clipping what is nearer than `clearing`. `shared` are the voxels' uniforms. */
  follow(eye, clearing, shared) {
    const far = 3 * Math.max(...this.world.size) + 1000;
    Object.assign(this.camera.copy(eye), { near: Math.max(clearing / 4, 1), far }).updateProjectionMatrix();
    if (this.scenery) {
      const { uniforms } = this.scenery.outer.material;
      [uniforms.clearing.value, uniforms.haze.value] = [clearing, shared.haze.value];
      for (const name of ["relief", "ground", "bounds"]) shared[name].value = uniforms[name].value;
    }
    if (this.loading || this.#around?.distanceTo(eye.position) < REFINED_EVERY) return;
    this.#around = eye.position.clone();
    this.#pending++;
    this.onChange();
    this.#load(this.#around).finally(() => {
      this.#pending--;
      if (!this.signal.aborted) this.onChange();
    });
  }
}
