// Moves the camera: flying through anything, or on a body that walks and swims.

import { Body, EYE } from "./body.js";
import { CHUNK } from "./layout.js";

const [FLIGHT, HASTE] = [22, 4]; // blocks a second, and how many times that with Shift

export class CameraRig {
  #walking = false;
  #unchecked = true;

  constructor(camera, store) {
    const { life, fluids, size, voxel_height: height } = store.world;
    const solid = life.blocks.map(({ kind, shape }) => kind !== "air" && kind !== "fluid" && shape === "cube");
    const movements = Object.entries(fluids.blocks).map(([name, block]) => [block, fluids.definitions[name].movement]);
    Object.assign(this, { camera, store, solid, limits: [size[0], height + 2 * CHUNK, size[1]] });
    this.body = new Body(store, Object.fromEntries(movements), [0, 0, 0]);
  }

  set walking(wanted) {
    [this.#walking, this.body.velocity] = [wanted, [0, 0, 0]];
  }

  /** Checks again whether the camera is buried, as after an edit. */
  checkBuried() {
    this.#unchecked = true;
  }

  /** Lifts a buried camera to the first free place above. It continues as chunks arrive. */
  #surface() {
    const { position } = this.camera;
    const inRock = (y) => this.solid[this.store.voxel([position.x, y, position.z])?.block];
    const lifting = inRock(position.y);
    while (lifting && (inRock(position.y) || inRock(position.y - 1)))
      position.y = Math.floor(position.y) + 1 + (EYE % 1);
    this.#unchecked = !this.store.voxel(position.toArray());
  }

  /** Moves the camera as `wish` asks, and returns whether it moved. */
  advance(seconds, wish) {
    const [{ body, limits }, { position }] = [this, this.camera];
    const before = position.clone();
    const margin = this.#walking ? 0.5 : 0; // a body must fit within the world
    const keepInside = () =>
      position.fromArray(
        position.toArray().map((part, axis) => Math.min(Math.max(part, margin), limits[axis] - margin - 1e-3)),
      );
    let moving = false;
    if (this.#walking) {
      if (!body.feet.every((part, axis) => Math.abs(part + (axis === 1) * EYE - before.getComponent(axis)) < 1e-6)) {
        keepInside();
        body.feet = [position.x, position.y - EYE, position.z];
      }
      body.getClear();
      moving = body.advance(seconds, wish);
      position.set(body.feet[0], body.feet[1] + EYE, body.feet[2]);
    } else {
      const length = seconds * FLIGHT * (wish.haste ? HASTE : 1);
      position.fromArray(
        wish.gaze.map((part, axis) => before.getComponent(axis) + length * (part + (axis === 1) * wish.rise)),
      );
      keepInside();
      if (this.#unchecked) this.#surface();
    }
    return moving || !position.equals(before);
  }
}
