// Keeps the scene in step with the camera and the world: it fetches, meshes and drops chunks, one task at a time.

import { TILE, readTile } from "../tiles.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { CHUNK } from "./layout.js";
import { Store, chunkOf } from "./store.js";

const BATCH = 24; // chunks that are meshed between two looks at the camera
const BOUNDS = new THREE.Sphere(new THREE.Vector3().setScalar(CHUNK / 2), CHUNK);

export class Landscape extends THREE.Group {
  /** Chunks dropped since the view opened, and those that the last new revision touched. */
  counts = { dropped: 0, refetched: 0, remeshed: 0 };
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  #answers = [];
  #revisions = [];
  #currents = new Map();
  #working = false;
  #again = false;

  /** `onProgress(busy)` is called after each step. */
  constructor(world, materials, signal, onProgress) {
    super();
    Object.assign(this, { materials, signal, onProgress, store: new Store(world, signal) });
    this.#worker.onmessage = ({ data }) => this.#answers.shift().resolve(data);
    this.#worker.onerror = ({ message }) =>
      this.#answers.shift()?.reject(new Error(`A chunk could not be meshed: ${message}`));
    signal.addEventListener("abort", () => this.#worker.terminate());
  }

  /** Shows the chunks within `range` chunks of a position. */
  follow(position, range) {
    const home = chunkOf(position);
    home[1] = Math.min(Math.max(home[1], 0), this.store.world.chunks[1] - 1);
    if (`${home}` === `${this.home}` && range === this.range) return; // after a failure too, until the camera moves on
    Object.assign(this, { home, range });
    this.#work();
  }

  revise(world, changed) {
    this.#revisions.push([world, changed]);
    if (this.home) this.#work();
  }

  async #work() {
    this.#again = true;
    if (this.#working) return;
    this.#working = true;
    try {
      while (this.#again) {
        this.#again = false;
        this.onProgress(true);
        if (await this.#step()) this.#again = true;
        this.signal.throwIfAborted();
      }
    } finally {
      this.#working = false;
      if (!this.signal.aborted) this.onProgress(false);
    }
  }

  /** Answers whether more may be left to do. */
  async #step() {
    const { store, home, range, counts } = this;
    for (const chunk of store.trim(home, range + 3)) {
      this.#clear(chunk);
      counts.dropped++;
    }
    if (this.#revisions.length) {
      const shown = [...store.chunks.values()].filter((chunk) => chunk.meshed);
      counts.refetched = await store.revise(...this.#revisions.shift());
      counts.remeshed = shown.filter((chunk) => !chunk.meshed).length;
    }
    const batch = [];
    for (const chunk of store.nearestFirst(home)) {
      if (batch.length === BATCH) break;
      if (chunk.meshed || !store.surrounded(chunk)) continue;
      chunk.meshed = true;
      if (store.faceless(chunk)) this.#clear(chunk);
      else batch.push(this.#mesh(chunk));
    }
    await Promise.all(batch);
    // A chunk is meshed only once all its neighbours are here, so the ball reaches further than the eye.
    return batch.length > 0 || this.#revisions.length > 0 || store.extend(home, range + 2);
  }

  /** The rivers' flow over a column of chunks. */
  async #currentsOver([cx, , cz]) {
    const { world } = this.store;
    const tile = [cx, cz].map((index) => Math.floor((index * CHUNK) / TILE));
    if (this.#currents.size > 64) this.#currents.clear();
    if (!this.#currents.has(`${tile}`))
      this.#currents.set(`${tile}`, readTile(world, "current", world.max_zoom, ...tile, this.signal));
    const [values, currents] = [await this.#currents.get(`${tile}`), new Uint8Array(2 * CHUNK ** 2)];
    for (let row = 0; row < CHUNK; row++) {
      const first = 2 * ((((cz * CHUNK) % TILE) + row) * TILE + ((cx * CHUNK) % TILE));
      currents.set(values.subarray(first, first + 2 * CHUNK), 2 * row * CHUNK);
    }
    return currents;
  }

  async #mesh(chunk) {
    const { store } = this;
    const currents = chunk.levels.most && store.world.maps.current ? await this.#currentsOver(chunk.position) : null;
    const [blocks, levels] = [store.box(chunk, "blocks"), store.box(chunk, "levels")];
    const [water, { slender, fluids, plants: tufts, solid }] = [store.world.palette.indexOf("water"), this.materials];
    this.#worker.postMessage({ blocks, levels, currents, water, slender }, [blocks.buffer, levels.buffer]);
    const parts = await new Promise((resolve, reject) => this.#answers.push({ resolve, reject }));
    this.#clear(chunk);
    chunk.meshes = parts.map(({ block, plants, position, look, index, lamps = [] }) => {
      const geometry = new THREE.BufferGeometry()
        .setAttribute("position", new THREE.BufferAttribute(position, 3))
        .setAttribute("look", new THREE.BufferAttribute(look, block ? 4 : 3))
        .setIndex(new THREE.BufferAttribute(index, 1));
      geometry.boundingSphere = BOUNDS;
      const mesh = new THREE.Mesh(geometry, block ? fluids.get(block) : plants ? tufts : solid);
      mesh.position.fromArray(chunk.position).multiplyScalar(CHUNK);
      const { glow } = mesh.material.userData;
      mesh.userData.lamps = glow
        ? lamps.map((lamp) => ({ glow, position: new THREE.Vector3(...lamp).add(mesh.position) }))
        : [];
      this.add(mesh);
      return mesh;
    });
  }

  #clear(chunk) {
    for (const mesh of chunk.meshes ?? []) mesh.removeFromParent().geometry.dispose();
    chunk.meshes = [];
  }
}
