// The cell that a tool acts on.

import { SOURCE } from "./layout.js";

const REACH = 160; // blocks

const isSmallPlant = ({ kind, shape }) => kind === "plant" && shape !== "cube";

/** The first cell on a ray that `stops`, with its voxel and the cell before it. An unloaded cell ends the ray. */
function cast(store, from, along, stops) {
  const cell = from.map(Math.floor);
  const next = along.map((part, axis) => (part ? (cell[axis] + (part > 0) - from[axis]) / part : Infinity));
  while (Math.min(...next) < REACH) {
    const [axis, before] = [next.indexOf(Math.min(...next)), [...cell]];
    cell[axis] += Math.sign(along[axis]);
    next[axis] += 1 / Math.abs(along[axis]);
    const voxel = store.voxel(cell);
    if (!voxel) return null;
    if (stops(voxel)) return { cell, before, voxel };
  }
  return null;
}

/**
 * The cell that `edit` would change, seen from a position along a direction, or null.
 * Only digging stops at a small plant, so what is placed replaces it.
 */
export function aim(store, from, along, edit) {
  const isBlock = ({ block, level }) => block && !level;
  const isSolid = (voxel) => isBlock(voxel) && !isSmallPlant(store.world.life.blocks[voxel.block]);
  const isSource = ({ level }) => level === SOURCE;
  if (edit.block === "air") return cast(store, from, along, (voxel) => isBlock(voxel) || voxel.planted)?.cell ?? null;
  if (edit.block) return cast(store, from, along, isSolid)?.before ?? null;
  const hit = cast(store, from, along, (voxel) => isSource(voxel) || isSolid(voxel));
  return hit && isSource(hit.voxel) ? hit.cell : null;
}
