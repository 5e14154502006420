// The bake form's state: its base recipe, and the changed keys.
// The browser stores it for each world until it is baked, so that no sketch is lost.

import { baseRecipe, fileScale } from "./rebake.js";

export const [OWN, FILE] = [".own", ".file"]; // the starts that are not presets: the open world, and an elevation file
export const SKETCH_SCALE = ["drawn_size", "drawn_cell_size"]; // the keys that belong to `features`
const DEFAULT_START = "island";

const valueAt = (table, key) => key.split(".").reduce((inner, name) => inner?.[name], table);
const blank = (value) => value === undefined || value === "";

/** The lists of features that were drawn, and not typed or loaded. */
export const drawnLists = new WeakSet();

/** The table that an optional file and its options form, such as `masks.land`. */
const tableOf = (key) => key !== "landscape.file" && key.match(/^(.+)\.file$/)?.[1];

export class BakeState {
  start = DEFAULT_START;
  /** The world's name as typed, or empty for the default. */
  name = "";
  /** Values by dotted key. A number that was typed stays text, which the service reads exactly. */
  changes = new Map();
  /** The whole recipe, as the service last filled it in. */
  checked = null;
  /** How many cells each of that recipe's features reaches. */
  reaches = null;
  /** The `id` of the last job that the form submitted, and the form's `contents` then. */
  submitted = null;
  /** Each preset's keys, by its name. */
  presets = {};
  #events = new EventTarget();

  constructor(world) {
    this.world = world;
  }

  subscribe(listener, signal) {
    this.#events.addEventListener("change", () => listener(this), { signal });
  }

  /** Sets any of `name`, `checked`, `reaches`, `submitted`, `presets` and `world`, and tells the subscribers. */
  update(parts = {}) {
    Object.assign(this, parts).#events.dispatchEvent(new Event("change"));
  }

  /**
   * Changes the base recipe. A seed or size carries over between presets; one world's changes never reach another.
   * The user is asked before a sketch is discarded.
   */
  startFrom(start) {
    if (start === this.start) return;
    const fresh = [start, this.start].some((one) => one === OWN || one === FILE);
    const hasSketch = drawnLists.has(this.changes.get("features"));
    if (fresh && hasSketch && !confirm("Discard the sketch in the bake form? It has not been baked.")) this.update();
    else this.update({ start, ...(fresh && { name: "", changes: new Map(), checked: null }) });
  }

  get #base() {
    return this.start === OWN ? this.world.recipe : (this.presets[this.start] ?? {});
  }

  /** A key's changed value, or else its value in the base recipe. */
  get(key) {
    return this.changes.has(key) ? this.changes.get(key) : valueAt(this.#base, key);
  }

  /** Setting `undefined` resets the key. */
  set(key, value) {
    if (blank(value)) this.changes.delete(key);
    else this.changes.set(key, value);
    if (key === "features" && blank(value)) for (const scale of SKETCH_SCALE) this.changes.delete(scale);
    this.update();
  }

  reset() {
    this.update({ changes: new Map() });
  }

  /** Returns to an empty form. */
  clear() {
    this.update({ start: DEFAULT_START, name: "", changes: new Map(), checked: null, submitted: null });
  }

  /** All that the user has chosen, as text to compare. */
  get contents() {
    return JSON.stringify([this.start, this.name, [...this.changes]]);
  }

  /** Takes a file out of the recipe, together with its options. */
  removeFile(key) {
    const table = tableOf(key);
    for (const changed of this.changes.keys())
      if (table && changed.startsWith(`${table}.`)) this.changes.delete(changed);
    this.set(key, valueAt(this.#base, key) ? null : undefined);
  }

  /** A world keeps its features in its own cells. At another size they are scaled, as a preset's are. */
  #scaling(keys) {
    const resized = this.start === OWN && keys.has("size") && !keys.has("features");
    return resized && this.world.recipe.features?.length ? [["drawn_size", this.world.size]] : [];
  }

  /** The `recipe` and `set` of a bake, a draft or a check. */
  body() {
    const [set, world] = [{}, this.start === OWN ? this.world : null];
    const keys = new Map([...(this.get("landscape.file") ? fileScale(this.changes, world) : []), ...this.changes]);
    const removed = [...keys].flatMap(([key, value]) => (value === null && tableOf(key) ? [[tableOf(key), null]] : []));
    for (const [key, value] of [...this.#scaling(keys), ...keys, ...removed]) {
      const path = key.split(".");
      path.slice(0, -1).reduce((table, name) => (table[name] ??= {}), set)[path.at(-1)] = value;
    }
    if (world) return { recipe: baseRecipe(world.recipe, (key) => this.get(key)), set };
    return { recipe: this.start === FILE ? {} : this.start, set };
  }

  /** The default world name: the open world's for its own recipe, or else one that is not `taken`. */
  usualName(taken) {
    if (this.start === OWN) return this.world.name;
    const file = `${this.get("landscape.file") ?? ""}`.split(".")[0].replace(/[^\w-]/g, "");
    const stem = this.start === FILE ? file.slice(0, 90) || "place" : this.start;
    let name = stem;
    for (let count = 2; taken.has(name); count++) name = `${stem}-${count}`;
    return name;
  }
}

const storageKey = (name = "") => `worldbake-form ${location.pathname} ${name}`;

function save({ world, start, name, changes, submitted }) {
  const saved = { start, name, submitted, changes: [...changes], drawn: drawnLists.has(changes.get("features")) };
  if (changes.size || submitted) localStorage.setItem(storageKey(world?.name), JSON.stringify(saved));
  else localStorage.removeItem(storageKey(world?.name));
}

function restore(world) {
  const { changes, drawn, ...saved } = JSON.parse(localStorage.getItem(storageKey(world?.name))) ?? {};
  const state = Object.assign(new BakeState(world), saved, { changes: new Map(changes) });
  if (drawn) drawnLists.add(state.changes.get("features"));
  // Only a change is saved, so that an idle tab does not overwrite another's sketch.
  const chosen = () => JSON.stringify([state.contents, state.submitted]);
  let last = chosen();
  state.subscribe(() => last === (last = chosen()) || save(state));
  return state;
}

let kept = null;

/** The form's state for `world`, which may be null. */
export function stateFor(world) {
  if (!kept || kept.world?.name !== world?.name) kept = restore(world);
  return Object.assign(kept, { world });
}

/** Drops the state of a world that has been deleted. */
export function forgetState(name) {
  localStorage.removeItem(storageKey(name));
  kept = null;
}
