// Which of a world's regions are baked, and asking for more. An area is [x, z, width, depth], in cells.

import { route, send } from "./api.js";

/** The first cells of the baked regions, for `isBaked`. Null if all are baked. */
export const bakedCorners = ({ complete, baked }) => (complete ? null : new Set(baked.map(([x, z]) => `${x},${z}`)));

export const isBaked = ({ corners, region_size: side }, x, z) =>
  !corners || corners.has(`${Math.floor(x / side) * side},${Math.floor(z / side) * side}`);

/** The cells that two areas share. Its width or depth is 0 or less if there are none. */
function overlap([x, z, width, depth], [otherX, otherZ, otherWidth, otherDepth]) {
  const [west, north] = [Math.max(x, otherX), Math.max(z, otherZ)];
  return [west, north, Math.min(x + width, otherX + otherWidth) - west, Math.min(z + depth, otherZ + otherDepth) - north];
}

/** The regions that an area touches. */
function regionsIn({ size, region_size: side }, area) {
  const [[x, z, width, depth], regions] = [overlap(area, [0, 0, ...size]), []];
  for (let north = z - (z % side); width > 0 && depth > 0 && north < z + depth; north += side)
    for (let west = x - (x % side); west < x + width; west += side)
      regions.push(overlap([west, north, side, side], [0, 0, ...size]));
  return regions;
}

export const unbakedIn = (world, area) => regionsIn(world, area).filter(([x, z]) => !isBaked(world, x, z));

/** The baked parts of an area. */
export function bakedIn({ complete, baked }, area) {
  if (complete) return [area];
  return baked.map((region) => overlap(region, area)).filter(([, , width, depth]) => width > 0 && depth > 0);
}

export const cellsOf = (areas) => areas.reduce((sum, [, , width, depth]) => sum + width * depth, 0);

/** The unbaked regions within `reach` of a position, each with its distance, nearest first. */
export function unbakedNear(world, x, z, reach) {
  const gap = (part, start, length) => Math.max(start - part, part - start - length, 0);
  const distance = ([west, north, width, depth]) => Math.hypot(gap(x, west, width), gap(z, north, depth));
  return unbakedIn(world, [Math.floor(x - reach), Math.floor(z - reach), 2 * reach + 2, 2 * reach + 2])
    .map((region) => ({ region, distance: distance(region) }))
    .filter(({ distance }) => distance <= reach)
    .sort((a, b) => a.distance - b.distance);
}

/** Resolves once the land is published. */
export const grow = ({ name }, area, signal, options) =>
  send("POST", route`worlds/${name}/grow`, { area }, signal, options);
