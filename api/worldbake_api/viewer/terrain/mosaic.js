// A block of tiles at one zoom, joined into one array for each layer, so that no seam lies within it.

import { TILE, readTile } from "../tiles.js";

const LAYERS = ["height", "water_surface", "normal", "splat", "splat2", "vegetation", "relief"];
export const MAX_TILES = 4; // along a side
const SUN_RISE = 0.53 / 0.6; // its rays fall this far for each step east and north

/** The block at `zoom` that is centred nearest to a position in cells. */
export function blockAround(world, zoom, position) {
  const step = 2 ** (world.max_zoom - zoom);
  const pixels = world.size.map((side) => Math.ceil(side / step));
  const first = pixels.map((side, axis) => {
    const centred = Math.round(position[axis] / step / TILE - MAX_TILES / 2);
    return Math.max(Math.min(centred, Math.ceil(side / TILE) - MAX_TILES), 0);
  });
  const [width, depth] = pixels.map((side, axis) => Math.min(side - first[axis] * TILE, MAX_TILES * TILE));
  const [x, z] = first.map((index) => index * TILE * step + (step - 1) / 2); // the first sample's position
  return { zoom, step, first, width, depth, x, z };
}

async function readLayer(world, name, { zoom, first, width, depth }, signal) {
  let joined;
  const place = async (left, top) => {
    const tile = await readTile(world, name, zoom, first[0] + left / TILE, first[1] + top / TILE, signal);
    const channels = tile.length / TILE ** 2;
    joined ??= new tile.constructor(width * depth * channels);
    for (let row = 0; row < Math.min(TILE, depth - top); row++) {
      const line = tile.subarray(row * TILE * channels, (row * TILE + Math.min(TILE, width - left)) * channels);
      joined.set(line, ((top + row) * width + left) * channels);
    }
  };
  const loading = [];
  for (let top = 0; top < depth; top += TILE)
    for (let left = 0; left < width; left += TILE) loading.push(place(left, top));
  await Promise.all(loading);
  return joined;
}

/** The value of `values`, a map over the mosaic, that is nearest to a position in cells. */
export function sample({ x, z, step, width, depth }, values, east, south) {
  const index = (offset, side) => Math.min(Math.max(Math.round(offset / step), 0), side - 1);
  return values[index(south - z, depth) * width + index(east - x, width)];
}

/** The highest sample within `radius` cells of a position, along each axis. It is −Infinity off the mosaic. */
export function highestAround({ x, z, step, width, depth, top }, east, south, radius) {
  const span = (offset, side) => [
    Math.max(Math.floor((offset - radius) / step), 0),
    Math.min(Math.ceil((offset + radius) / step), side - 1),
  ];
  const [[left, right], [first, last]] = [span(east - x, width), span(south - z, depth)];
  let highest = -Infinity;
  for (let row = first; row <= last; row++)
    for (let column = left; column <= right; column++) highest = Math.max(highest, top[row * width + column]);
  return highest;
}

/** The height below which each sample is in shadow. The sun is in the south-west, so one sweep finds them all. */
function shadowLine(mosaic, outer) {
  const { x, z, step, width, depth, top } = mosaic;
  const line = new Float32Array(top.length);
  for (let row = depth - 1; row >= 0; row--) {
    for (let column = 0; column < width; column++) {
      const [at, sunward] = [row * width + column, (row + 1) * width + column - 1];
      if (column && row < depth - 1) line[at] = Math.max(line[sunward], top[sunward]) - SUN_RISE * step;
      else line[at] = outer ? sample(outer, outer.shadow, x + column * step, z + row * step) : top[at] - step;
    }
  }
  return line;
}

/** `top` is the ground or the water over it, in cell sizes. `outer` is a wider mosaic, whose hills shade this one. */
export async function readMosaic(world, block, outer, signal) {
  const names = world.life.biomes.length ? [...LAYERS, "biome"] : LAYERS;
  const arrays = await Promise.all(names.map((name) => readLayer(world, name, block, signal)));
  const mosaic = { ...block, ...Object.fromEntries(names.map((name, index) => [name, arrays[index]])) };
  const surface = mosaic.water_surface;
  mosaic.top = mosaic.height.map((ground, at) => (Number.isNaN(surface[at]) ? ground : surface[at]) / world.cell_size);
  mosaic.shadow = shadowLine(mosaic, outer);
  return mosaic;
}
