// A person among the voxels: walking, jumping and swimming. Lengths are blocks, and times seconds.

import { fullness, heading } from "./fluids.js";
import { SOURCE } from "./layout.js";

export const EYE = 1.62;
const [HALF_WIDTH, TALL] = [0.3, 1.8];
const [WALK, RUN, JUMP, GRAVITY, FASTEST_FALL] = [4.3, 7.5, 8.6, 28, 50]; // a jump clears one block
const [GRIP, AIR_GRIP, STROKE] = [14, 3, 2]; // rates at which the speed comes to the one that is wanted
const [SWIMMING, AFLOAT] = [0.4, 0.75]; // the immersions at which the legs give up, and at which the head is just out
const RISING = 0.25; // of the swim speed, for a body that does nothing
const LONGEST_STEP = 1 / 80; // so that the fastest fall crosses less than a block
const [WHOLE, STEP_UP] = [[0, 0, 0, 1, 1, 1], 0.6];
const GAP = 1e-4; // between a body and a wall
const PATH_SAMPLES = 16; // along a push out of a block, which is at most about three blocks long

function* cellsIn(low, high) {
  for (let y = Math.floor(low[1]); y < high[1]; y++)
    for (let z = Math.floor(low[2]); z < high[2]; z++)
      for (let x = Math.floor(low[0]); x < high[0]; x++) yield [x, y, z];
}

export class Body {
  velocity = [0, 0, 0];
  grounded = false;
  #blocked = false;

  /**
   * `space.voxel(cell)` gives `{block, level}`, and `space.obstacles(cell)` the boxes in it that stop a body, or null
   * where it is unknown. `space.river(cell)` is the `current` layer there. By block, `movements` has a fluid's settings.
   */
  constructor(space, movements, feet) {
    Object.assign(this, { space, movements, feet });
  }

  #box([x, y, z] = this.feet) {
    return [
      [x - HALF_WIDTH, y, z - HALF_WIDTH],
      [x + HALF_WIDTH, y + TALL, z + HALF_WIDTH],
    ];
  }

  #voxels = (feet) => [...cellsIn(...this.#box(feet))].map((cell) => this.space.voxel(cell));

  /** The boxes that it overlaps at a position, each as its lowest and highest corner. `unknown` is an unloaded cell's. */
  #overlaps(feet, unknown = [WHOLE]) {
    const [low, high] = this.#box(feet);
    const placed = (cell, box) => [0, 3].map((first) => cell.map((part, axis) => part + box[first + axis]));
    return [...cellsIn(low, high)]
      .flatMap((cell) => (this.space.obstacles(cell) ?? unknown).map((box) => placed(cell, box)))
      .filter(([from, to]) => from.every((part, axis) => part < high[axis] && low[axis] < to[axis]));
  }

  /** Whether it is within a block, as after an edit or a rebake. */
  get buried() {
    return this.#overlaps(this.feet, []).length > 0;
  }

  #isOpen = (cell) => this.space.obstacles(cell)?.length === 0;

  /** Positions within a cell of this one, at which the body is flush with the faces of cells. The nearest is first. */
  #flushPositions() {
    const [xs, ys, zs] = this.feet.map((part, axis) => {
      const [before, after] = axis === 1 ? [0, TALL] : [HALF_WIDTH, HALF_WIDTH];
      const faces = [-1, 0, 1, 2].map((offset) => Math.floor(part) + offset);
      const [lows, highs] = axis === 1 ? [faces, faces.slice(2)] : [faces.slice(0, 3), faces.slice(1)];
      return [part, ...lows.map((face) => face + before + GAP), ...highs.map((face) => face - after - GAP)];
    });
    const distance = (feet) => Math.hypot(...feet.map((part, axis) => part - this.feet[axis]));
    return xs.flatMap((x) => ys.flatMap((y) => zs.map((z) => [x, y, z]))).sort((a, b) => distance(a) - distance(b));
  }

  /**
   * Pushes a body that overlaps blocks the shortest way out, but never through one. If there is no such way, it stays,
   * unless its head is buried: then it rises to the first free place.
   */
  getClear() {
    if (!this.buried) return;
    const eyeCell = (to, share) =>
      this.feet.map((part, axis) => Math.floor(part + share * (to[axis] - part) + (axis === 1) * EYE));
    const eye = eyeCell(this.feet, 0);
    const fits = (feet) => !this.#overlaps(feet).length;
    const reachable = (feet) =>
      Array.from({ length: PATH_SAMPLES }, (_, step) => eyeCell(feet, step / PATH_SAMPLES)).every(
        (cell) => `${cell}` === `${eye}` || this.#isOpen(cell),
      );
    const nearest = this.#flushPositions().find((feet) => fits(feet) && reachable(feet));
    if (nearest) this.feet = nearest;
    else if (this.space.obstacles(eye)?.length) while (this.buried) this.feet[1] = Math.floor(this.feet[1]) + 1;
  }

  /** The current at a cell of fluid, as a unit vector or zeros. */
  #current([x, y, z], { level }, covered) {
    if (covered && level === SOURCE - 1) return [0, -1, 0];
    const beside = (east, up, south) => this.space.voxel([x + east, y + up, z + south]);
    const angle = heading(beside, this.space.river([x, y, z]));
    return angle === null ? [0, 0, 0] : [Math.cos(angle), 0, Math.sin(angle)];
  }

  /** Like the service's `body` query: the immersed share, the main fluid's movement, and the summed current. */
  immersion() {
    const [[low, high], shares, current] = [this.#box(), new Map(), [0, 0, 0]];
    for (const cell of cellsIn(low, high)) {
      const voxel = this.space.voxel(cell);
      if (!voxel?.level) continue;
      const covered = this.space.voxel([cell[0], cell[1] + 1, cell[2]])?.block === voxel.block;
      const share = cell.reduce((product, start, axis) => {
        const end = start + (axis === 1 ? fullness(voxel.level, covered) : 1);
        return (
          (product * Math.max(Math.min(end, high[axis]) - Math.max(start, low[axis]), 0)) / (high[axis] - low[axis])
        );
      }, 1);
      shares.set(voxel.block, (shares.get(voxel.block) ?? 0) + share);
      const push = share * this.movements[voxel.block].current_strength;
      this.#current(cell, voxel, covered).forEach((part, axis) => (current[axis] += push * part));
    }
    const [most] = [...shares].sort((a, b) => b[1] - a[1]);
    const share = [...shares.values()].reduce((sum, part) => sum + part, 0);
    return { share, movement: most && this.movements[most[0]], current };
  }

  /** Moves along one axis, and returns whether it collided. On foot it steps up a slab. Unloaded cells are solid. */
  #slide(axis, distance) {
    const feet = this.feet.with(axis, this.feet[axis] + distance);
    const hit = this.#overlaps(feet);
    const raised = feet.with(1, Math.max(feet[1], ...hit.map(([, high]) => high[1] + GAP)));
    const stepping = axis !== 1 && this.grounded && raised[1] - feet[1] < STEP_UP && !this.#overlaps(raised).length;
    if (hit.length && !stepping) {
      const [front, faces] = [this.#box(feet)[+(distance > 0)][axis], hit.map((box) => box[+(distance < 0)][axis])];
      feet[axis] += distance > 0 ? Math.min(...faces) - front - GAP : Math.max(...faces) - front + GAP;
      this.velocity[axis] = 0;
    }
    this.feet = stepping ? raised : feet;
    return hit.length > 0 && !stepping;
  }

  #step(seconds, { level, gaze, rise, haste }) {
    const { share, movement, current } = this.immersion();
    const approach = (axis, wanted, rate) =>
      (this.velocity[axis] = wanted + (this.velocity[axis] - wanted) * Math.exp(-rate * seconds));
    if (share > SWIMMING) {
      const stroke = [gaze[0], gaze[1] + rise, gaze[2]];
      const effort = Math.hypot(...stroke);
      const way = effort ? stroke.map((part) => part / Math.max(effort, 1)) : [0, share > AFLOAT ? RISING : 0, 0];
      const rate = effort ? Math.max(movement.drag, STROKE) : movement.drag;
      way.forEach((part, axis) => approach(axis, part * movement.swim_speed + current[axis], rate));
    } else {
      for (const axis of [0, 2])
        approach(axis, level[axis] * (haste ? RUN : WALK) + current[axis], this.grounded ? GRIP : AIR_GRIP);
    }
    const climbing = this.#blocked && share > 0 && share < AFLOAT + 0.1; // out on to a bank
    if (rise > 0 && (climbing || (this.grounded && share < AFLOAT))) this.velocity[1] = JUMP;
    this.velocity[1] -= GRAVITY * Math.max(1 - share / AFLOAT, 0) * seconds;
    this.velocity = this.velocity.map((part) => Math.min(Math.max(part, -FASTEST_FALL), FASTEST_FALL));
    const falling = this.velocity[1] < 0;
    this.grounded = this.#slide(1, this.velocity[1] * seconds) && falling;
    this.#blocked = [0, 2].map((axis) => this.#slide(axis, this.velocity[axis] * seconds)).includes(true);
  }

  /**
   * Returns whether the body is still moving. `level` is the wanted horizontal direction, and `gaze` is that direction
   * pitched with the camera. `rise` is 1 to jump or swim up, and −1 to dive.
   */
  advance(seconds, wish) {
    if (this.#voxels().includes(null) || this.buried) return false;
    const [before, steps] = [this.feet, Math.ceil(seconds / LONGEST_STEP)];
    for (let step = 0; step < steps; step++) this.#step(seconds / steps, wish);
    return Math.hypot(...this.velocity) > 0.02 || this.feet.some((part, axis) => Math.abs(part - before[axis]) > 1e-3);
  }
}
