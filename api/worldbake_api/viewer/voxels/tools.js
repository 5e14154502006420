// Placing and digging. The service settles each edit, and the new revision comes back through the feed of changes.

import { postOnce, route, whenRecovered } from "../api.js";
import { element } from "../dom.js";
import { count } from "../format.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { aim } from "./aiming.js";

const SIDES = { north: [0, -1], east: [1, 0], south: [0, 1], west: [-1, 0] };
const FACING_AWAY = ["stairs", "door", "gate", "bed"]; // the shapes that face as the player does; others face back

/** The edits that put a tool's block at a cell, turned by the direction of view. A door and a bed take two cells. */
function placed(blocks, [x, y, z], edit, { x: east, z: south }) {
  const { shape, states } = blocks.find(({ name }) => name === edit.block) ?? {};
  if (!states?.facing || states.facing[0] === "up") return [{ x, y, z, ...edit }];
  const along = (side) => (FACING_AWAY.includes(shape) ? 1 : -1) * (SIDES[side][0] * east + SIDES[side][1] * south);
  const facing = Object.keys(SIDES).reduce((best, side) => (along(side) > along(best) ? side : best));
  const part = (more, cell) => ({ x, y, z, ...cell, block: `${edit.block}[facing=${facing}${more}]` });
  if (shape === "door") return [part(""), part(",half=upper", { y: y + 1 })];
  if (shape === "bed") return [part(""), part(",part=head", { x: x + SIDES[facing][0], z: z + SIDES[facing][1] })];
  return [part("")];
}

/** `palette.chosen` is the tool in hand. */
export function createTools(store, palette, camera, redraw) {
  const outcome = element("small", { role: "status" });
  const outline = new THREE.LineSegments(new THREE.EdgesGeometry(new THREE.BoxGeometry(1.02, 1.02, 1.02)));
  outline.visible = false;
  let sending = Promise.resolve(); // the world has one writer at a time

  async function apply(edits) {
    const url = route`worlds/${store.world.name}/edits`;
    outcome.textContent = "Settling…";
    try {
      const done = await postOnce(url, { edits, watch: "ticks" });
      // A watched edit stops at a limit and starts no job, so a longer flow needs a second request.
      const more = done.at_rest || done.repeats ? null : await postOnce(url, { edits: [] });
      const rest = more?.job ? " A job is settling the rest." : "";
      outcome.textContent = `${count(done.voxels + (more?.voxels ?? 0), "voxel")} changed.${rest}`;
    } catch (error) {
      outcome.textContent = error.message;
      whenRecovered(error, () => (outcome.textContent = ""));
    }
  }

  /** Outlines the cell that the tool would change, and with `act` changes it. */
  function point(x, y, act) {
    const [tool, caster] = [palette.chosen, new THREE.Raycaster()];
    camera.updateMatrixWorld();
    caster.setFromCamera({ x, y }, camera);
    const cell = tool.edit && aim(store, caster.ray.origin.toArray(), caster.ray.direction.toArray(), tool.edit);
    if (`${cell}` !== outline.name) redraw();
    [outline.name, outline.visible] = [`${cell}`, Boolean(cell)];
    if (cell) outline.position.fromArray(cell).addScalar(0.5);
    const edits = act && cell && placed(store.world.life.blocks, cell, tool.edit, caster.ray.direction);
    if (edits) sending = sending.then(() => apply(edits));
    else if (act) outcome.textContent = tool.edit ? "Nothing is in reach there." : "Choose a tool to change the world.";
  }

  return { outcome, outline, point };
}
