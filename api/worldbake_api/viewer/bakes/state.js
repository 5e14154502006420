// The bake form's state: its base recipe, and the changed keys. It does not touch the DOM.

export const [OWN, FILE] = [".own", ".file"]; // the starts that are not presets: the open world, and an elevation file

const valueAt = (table, key) => key.split(".").reduce((inner, name) => inner?.[name], table);
const blank = (value) => value === undefined || value === "";

export class BakeState {
  start = "island";
  /** The world's name as typed, or empty for the default. */
  name = "";
  /** Values by dotted key. A number that was typed stays text, which the service reads exactly. */
  changes = new Map();
  /** The whole recipe, as the service last filled it in. */
  checked = null;
  /** Each preset's keys, by its name. */
  presets = {};
  #events = new EventTarget();

  constructor(world) {
    this.world = world;
  }

  subscribe(listener, signal) {
    this.#events.addEventListener("change", () => listener(this), { signal });
  }

  /** Sets any of `name`, `checked`, `presets` and `world`, and tells the subscribers. */
  update(parts = {}) {
    Object.assign(this, parts).#events.dispatchEvent(new Event("change"));
  }

  /** Changes the base recipe. A seed or size carries over between presets; one world's changes never reach another. */
  startFrom(start) {
    if (start === this.start) return;
    const fresh = [start, this.start].some((one) => one === OWN || one === FILE);
    this.update({ start, ...(fresh && { name: "", changes: new Map(), checked: null }) });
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
    if (key === "features" && blank(value)) this.changes.delete("drawn_size"); // it was theirs
    this.update();
  }

  reset() {
    this.update({ changes: new Map() });
  }

  /** The scale keys to drop from the base recipe, because an elevation file decides them. */
  #leftToTheFile() {
    const scale = ["size", "cell_size"].filter((key) => !this.changes.has(key));
    if (!this.get("landscape.file")) return [];
    if (this.changes.has("landscape.file")) return scale;
    return this.start === OWN && this.world.georeference && scale.length === 1 ? scale : []; // it keeps its extent
  }

  /** A world keeps its features in its own cells. At another size they are scaled, as a preset's are. */
  #scaling() {
    const resized = this.start === OWN && this.changes.has("size") && !this.changes.has("features");
    return resized && this.world.recipe.features?.length ? [["drawn_size", this.world.size]] : [];
  }

  /** The `recipe` and `set` of a bake, a draft or a check. */
  body() {
    const [set, unset] = [{}, this.#leftToTheFile().map((key) => [key, null])];
    for (const [key, value] of [...unset, ...this.#scaling(), ...this.changes]) {
      const path = key.split(".");
      path.slice(0, -1).reduce((table, name) => (table[name] ??= {}), set)[path.at(-1)] = value;
    }
    return { recipe: this.start === OWN || this.start === FILE ? this.#base : this.start, set };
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

let kept = null;

/** The form's state for `world`, which may be null. It survives a change of view, but not of world. */
export function stateFor(world) {
  if (!kept || kept.world?.name !== world?.name) kept = new BakeState(world);
  return Object.assign(kept, { world });
}

/** The form's state, based on the world's own recipe. */
export function rebakeOf(world) {
  stateFor(world).startFrom(OWN);
  return kept;
}

/** Clears the state, once its changes are baked or its world is deleted. */
export function forgetState() {
  kept = null;
}
