// Flying the camera with the keyboard and the pointer.

import * as THREE from "../vendor/three/three.module.min.js";

const SPEED = 22; // blocks a second
const [HASTE, TURN_RATE, RADIANS_PER_PIXEL, STEEPEST] = [4, 1.4, 0.004, Math.PI / 2];
const CLICK_PIXELS = 4; // a press that moves further is a drag

export class Flight {
  #held = new Set();
  #hasty = false;

  /** `onMove()` asks for a frame. `onPoint(x, y, act)` gives the pointer's place from −1 to 1, and if it was a click. */
  constructor(canvas, camera, onMove, onPoint) {
    this.camera = camera;
    let dragged = null;
    const point = ({ offsetX, offsetY }, act) =>
      onPoint((2 * offsetX) / canvas.clientWidth - 1, 1 - (2 * offsetY) / canvas.clientHeight, act);

    canvas.onkeydown = canvas.onkeyup = (event) => {
      const down = event.type === "keydown" && !event.ctrlKey && !event.metaKey && !event.altKey;
      this.#hasty = event.shiftKey;
      if (down && event.key === "Enter" && !event.repeat) onPoint(0, 0, true);
      if (!/^(Key[WASDQE]|Arrow.*)$/.test(event.code)) return;
      this.#held[down ? "add" : "delete"](event.code);
      if (down) event.preventDefault();
      onMove();
    };
    canvas.onblur = () => this.#held.clear();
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
      camera.translateZ(3 * Math.sign(event.deltaY));
      onMove();
    };
  }

  #turn(left, up) {
    const { rotation } = this.camera;
    rotation.y = (rotation.y + left) % (2 * Math.PI);
    rotation.x = THREE.MathUtils.clamp(rotation.x + up, -STEEPEST, STEEPEST);
  }

  /** Moves by the keys that are held, and answers whether any is. */
  advance(seconds) {
    const axis = (more, less) => (this.#held.has(more) - this.#held.has(less)) * seconds;
    const speed = SPEED * (this.#hasty ? HASTE : 1);
    this.#turn(TURN_RATE * axis("ArrowLeft", "ArrowRight"), TURN_RATE * axis("ArrowUp", "ArrowDown"));
    this.camera.translateX(speed * axis("KeyD", "KeyA")).translateZ(speed * axis("KeyS", "KeyW"));
    this.camera.position.y += speed * axis("KeyE", "KeyQ");
    return this.#held.size > 0;
  }
}
