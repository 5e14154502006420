// Streams chunks as the camera and the world change: it fetches, meshes, lights and drops them.

import { TILE, readTile } from "../tiles.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { CHUNK } from "./layout.js";
import { LIT } from "./light.js";
import { Playback } from "./playback.js";
import { ChunkCache, chunkOf } from "./chunk_cache.js";

const BATCH = 24; // chunks that are meshed between two looks at the camera
const RELIT = 4; // chunks that are only lit again, which must not hold up a flow's next frame
const BOUNDS = new THREE.Sphere(new THREE.Vector3().setScalar(CHUNK / 2), CHUNK);
const PARTS = ["solids", "fluids"];

/** Starts a web worker, and returns a function that sends it a task. */
function startWorker(signal) {
  const [worker, answers] = [new Worker(new URL("worker.js", import.meta.url), { type: "module" }), []];
  worker.onmessage = ({ data }) => answers.shift().resolve(data);
  worker.onerror = ({ message }) => answers.shift()?.reject(new Error(`A chunk could not be drawn: ${message}`));
  signal.addEventListener("abort", () => worker.terminate());
  return (task, transfer) => {
    worker.postMessage(task, transfer);
    return new Promise((resolve, reject) => answers.push({ resolve, reject }));
  };
}

function lightTexture(levels) {
  const side = levels.length > 1 ? LIT : 1;
  const format = { format: THREE.RedIntegerFormat, type: THREE.UnsignedShortType, needsUpdate: true };
  return Object.assign(new THREE.Data3DTexture(levels, side, side, side), format);
}

export class ChunkStreamer extends THREE.Group {
  /** Counts of the chunks dropped since the view opened, and of those fetched and meshed for the last revision. */
  counts = { dropped: 0, refetched: 0, solids: new Set(), fluids: new Set() };
  /** The distance from the camera, in blocks, within which everything is drawn. */
  reach = 0;
  /** The least milliseconds between two frames of a flow. With Infinity, only its end is shown. */
  pace = 0;
  playback = new Playback();
  #revisions = [];
  #currents = new Map();
  #working = false;
  #again = false;
  #played = 0;
  #timer = 0;

  /** `onProgress(changed)` is called around each step, with true if the step showed an edit. */
  constructor(world, materials, signal, onProgress) {
    super();
    Object.assign(this, { materials, signal, onProgress, store: new ChunkCache(world, materials, signal) });
    [this.mesher, this.lighter] = [startWorker(signal), startWorker(signal)];
    this.mesher({ looks: materials.looks });
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  get busy() {
    return this.#working || this.playback.playing;
  }

  /** Shows the chunks within `range` chunks of a position. */
  follow(position, range) {
    const home = chunkOf(position);
    home[1] = Math.min(Math.max(home[1], 0), this.store.world.chunks[1] - 1);
    if (`${home}` === `${this.home}` && range === this.range) return;
    Object.assign(this, { home, range });
    this.#work();
  }

  revise(world, changes) {
    this.#revisions.push({ world, ...changes });
    if (this.home) this.#work();
  }

  async #work() {
    this.#again = true;
    if (this.#working) return;
    this.#working = true;
    try {
      while (this.#again) {
        this.#again = false;
        this.onProgress(false);
        if (await this.#step()) this.#again = true;
        this.signal.throwIfAborted();
      }
    } catch (error) {
      // If the revision has been pruned or deleted, the change feed brings its successor.
      if (error.status !== 404 || this.store.world.pinned) throw error;
    } finally {
      this.#working = false;
      if (!this.signal.aborted) this.onProgress(false);
    }
    if (this.#again) this.#work();
  }

  /** Advances to the newest revision. Pending changes stay queued until its chunks have arrived. */
  async #catchUp() {
    const revisions = [...this.#revisions];
    const refetched = await this.store.revise(
      revisions.at(-1).world,
      revisions.flatMap(({ chunks }) => chunks),
    );
    this.#revisions.splice(0, revisions.length);
    this.#currents.clear();
    Object.assign(this.counts, { refetched, solids: new Set(), fluids: new Set() });
    const complete = ({ since, revision, watched }) =>
      new Set(watched.map((one) => one.revision)).size === revision - since;
    if (!revisions.every(complete)) return this.playback.stop();
    this.playback.add(
      revisions.flatMap(({ watched }) => watched),
      performance.now(),
    );
    this.#played = -Infinity;
  }

  /** Shows the frames that are due, and after the last of them the revision itself. */
  #play() {
    const [{ playback, store }, now] = [this, performance.now()];
    if (this.pace === Infinity) playback.stop();
    if (playback.playing && now >= Math.max(playback.due, this.#played + this.pace)) {
      store.set(playback.take(now));
      this.#played = now;
    }
    clearTimeout(this.#timer);
    if (!playback.playing) return store.settle();
    this.#timer = setTimeout(() => this.#work(), Math.max(playback.due, this.#played + this.pace) - now);
  }

  /** Does one step of work, and returns whether more may remain. */
  async #step() {
    const { store, home, range } = this;
    for (const chunk of store.trim(home, range + 3)) {
      this.#replace(chunk, PARTS, []);
      chunk.light?.dispose();
      this.counts.dropped++;
    }
    const revised = this.#revisions.length > 0;
    if (revised) await this.#catchUp();
    this.#play();
    const sorted = store.nearestFirst(home);
    const pick = (most, wanted) => {
      const found = [];
      for (const chunk of sorted)
        if (found.length < most && wanted(chunk) && store.surrounded(chunk)) found.push(chunk);
      return found;
    };
    const unmeshed = pick(BATCH, ({ outdated }) => PARTS.some((part) => outdated.has(part)));
    const unlit = (chunk) => chunk.outdated.has("light") && (chunk.meshes?.length || chunk === sorted[0]);
    const relit = unmeshed.length ? [] : pick(RELIT, unlit);
    const changed = revised || [...unmeshed, ...relit].some(({ edited }) => edited);
    await Promise.all([...unmeshed.map((chunk) => this.#mesh(chunk)), ...relit.map((chunk) => this.#light(chunk))]);
    const gap = sorted.find(({ meshes }) => !meshes);
    this.reach = !gap
      ? sorted.length
        ? Infinity
        : 0
      : CHUNK * (Math.hypot(...gap.position.map((part, axis) => part - home[axis])) - 1);
    if (changed) this.onProgress(true);
    // A chunk is meshed only once all its neighbours are loaded, so load beyond the view distance.
    return unmeshed.length + relit.length + this.#revisions.length > 0 || store.extend(home, range + 2);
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

  async #light(chunk) {
    chunk.outdated.delete("light");
    const levels = await this.lighter({ ...this.store.surroundings(chunk), optics: this.materials.optics });
    chunk.light?.dispose();
    chunk.light = lightTexture(levels);
  }

  /** Meshes those parts of a chunk that are outdated. */
  async #mesh(chunk) {
    const [{ store }, wet] = [this, chunk.levels.most > 0];
    if (wet && store.world.maps.current) chunk.currents ??= await this.#currentsOver(chunk.position);
    const outdated = PARTS.filter((part) => chunk.outdated.delete(part));
    const parts = outdated.filter((part) => (part === "fluids" ? wet : !store.faceless(chunk)));
    for (const part of chunk.edited ? parts : []) this.counts[part].add(chunk);
    let made = [];
    if (parts.length) {
      const [blocks, levels, states] = ["blocks", "levels", "states"].map((layer) => store.box(chunk, layer));
      const task = { parts, blocks, levels, states, currents: chunk.currents, water: store.water };
      made = await this.mesher(task, [blocks.buffer, levels.buffer, states.buffer]);
    }
    if (made.length && chunk.outdated.has("light")) await this.#light(chunk);
    this.#replace(chunk, outdated, made);
  }

  #replace(chunk, parts, made) {
    const { fluids, plants: tufts, solid, uniforms } = this.materials;
    const kept = (chunk.meshes ?? []).filter((mesh) => !parts.includes(mesh.name));
    for (const mesh of chunk.meshes ?? []) if (!kept.includes(mesh)) mesh.removeFromParent().geometry.dispose();
    const fresh = made.map(({ block, plants, position, look, index }) => {
      const geometry = new THREE.BufferGeometry()
        .setAttribute("position", new THREE.BufferAttribute(position, 3))
        .setAttribute("look", new THREE.BufferAttribute(look, block ? 4 : 3))
        .setIndex(new THREE.BufferAttribute(index, 1));
      geometry.boundingSphere = BOUNDS;
      const mesh = new THREE.Mesh(geometry, block ? fluids.get(block) : plants ? tufts : solid);
      mesh.name = block ? "fluids" : "solids";
      mesh.position.fromArray(chunk.position).multiplyScalar(CHUNK);
      // Light is a separate texture, so it can change without a new mesh.
      mesh.onBeforeRender = () => ([uniforms.lights.value, mesh.material.uniformsNeedUpdate] = [chunk.light, true]);
      this.add(mesh);
      return mesh;
    });
    chunk.meshes = [...kept, ...fresh];
  }
}
