// Keyboard and pointer input for the camera.

import { element } from "../dom.js";
import * as THREE from "../vendor/three/three.module.min.js";

const [TURN_RATE, RADIANS_PER_PIXEL, STEEPEST] = [1.4, 0.004, Math.PI / 2];
const CLICK_PIXELS = 4; // a press that moves further is a drag
const PAD = { KeyW: ["Forward", "↑"], KeyS: ["Back", "↓"], KeyE: ["Up or jump", "⤒"], KeyQ: ["Down", "⤓"] };

export class Controls {
  #held = new Set();
  #tapped = new Set(); // since the last frame, so that a slow one misses no press
  #hasty = false;

  /**
   * `onMove()` requests a frame. `onPoint(x, y, act)` gets the pointer's position from −1 to 1, and whether it clicked.
   * `onKey(code)` gets the other keys, and `onWheel(way)` the wheel.
   */
  constructor(canvas, camera, signal, { onMove, onPoint, onKey, onWheel }) {
    this.camera = camera;
    const press = (code, down) => {
      this.#held[down ? "add" : "delete"](code);
      if (down) this.#tapped.add(code);
      onMove();
    };
    // Letter keys move the camera wherever the focus is. A focused control keeps the keys that operate it.
    const onkey = (event) => {
      const { code, target, repeat } = event;
      const down = event.type === "keydown";
      this.#hasty = event.shiftKey;
      if (!down && this.#held.has(code)) return press(code, false);
      if (!down || event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog, header select")) return;
      const free = target === canvas || target === document.body;
      if (/^Key[WASDQE]$/.test(code) || (free && /^(Arrow.*|Space)$/.test(code))) press(code, true);
      else if (free && event.key === "Enter") repeat || onPoint(0, 0, true);
      else if (repeat || !onKey(code)) return;
      event.preventDefault();
    };
    for (const type of ["keydown", "keyup"]) addEventListener(type, onkey, { signal });
    addEventListener("blur", () => this.#held.clear(), { signal });

    const buttons = Object.entries(PAD).map(([code, [name, sign]]) => {
      const [onpointerdown, onpointerup] = [true, false].map((down) => () => press(code, down));
      return element("button", { "aria-label": name, onpointerdown, onpointerup, onpointerleave: onpointerup }, sign);
    });
    this.pad = element("div.pad", { oncontextmenu: () => false }, buttons); // for a screen with no keys

    let dragged = null;
    const point = ({ offsetX, offsetY }, act) =>
      onPoint((2 * offsetX) / canvas.clientWidth - 1, 1 - (2 * offsetY) / canvas.clientHeight, act);
    canvas.onpointerdown = (event) => {
      dragged = event.button ? null : 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (dragged === null) return point(event, false);
      dragged += Math.hypot(event.movementX, event.movementY);
      if (dragged <= CLICK_PIXELS) return;
      this.#turn(-event.movementX * RADIANS_PER_PIXEL, -event.movementY * RADIANS_PER_PIXEL);
      onMove();
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (event.type === "pointerup" && dragged !== null && dragged <= CLICK_PIXELS) point(event, true);
      dragged = null;
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      onWheel(Math.sign(event.deltaY));
    };
  }

  #turn(left, up) {
    const { rotation } = this.camera;
    rotation.y = (rotation.y + left) % (2 * Math.PI);
    rotation.x = THREE.MathUtils.clamp(rotation.x + up, -STEEPEST, STEEPEST);
  }

  /** Turns the camera by the arrow keys, and returns the other keys' input in the form that `Body.advance` takes. */
  read(seconds) {
    const keys = new Set([...this.#held, ...this.#tapped]);
    const axis = (more, less) => keys.has(more) - keys.has(less);
    this.#tapped.clear();
    this.#turn(
      TURN_RATE * seconds * axis("ArrowLeft", "ArrowRight"),
      TURN_RATE * seconds * axis("ArrowUp", "ArrowDown"),
    );
    const way = new THREE.Vector3(axis("KeyD", "KeyA"), 0, axis("KeyS", "KeyW")).normalize();
    return {
      level: way.clone().applyAxisAngle(this.camera.up, this.camera.rotation.y).toArray(),
      gaze: way.applyEuler(this.camera.rotation).toArray(),
      rise: (keys.has("Space") || keys.has("KeyE")) - keys.has("KeyQ"),
      haste: this.#hasty,
      active: keys.size > 0,
    };
  }
}
