// Map tiles as typed arrays.

import { read } from "./api.js";
import { bakedIn } from "./baked.js";

export const TILE = 256;
const ARRAYS = {
  float32: Float32Array,
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  uint32: Uint32Array,
  int32: Int32Array,
};

/** The RGBA of the picture in a response. */
export async function pixelsOf(response) {
  const picture = await createImageBitmap(await response.blob());
  const context = new OffscreenCanvas(picture.width, picture.height).getContext("2d", { willReadFrequently: true });
  context.drawImage(picture, 0, 0);
  return context.getImageData(0, 0, picture.width, picture.height).data;
}

/** A quarter of a tile, at twice the size. `east` and `south` are 0 or 1. */
function magnified(values, east, south) {
  const [out, channels] = [new values.constructor(values.length), values.length / TILE ** 2];
  for (let row = 0, to = 0; row < TILE; row++) {
    for (let column = 0; column < TILE; column++) {
      const from = (((south * TILE + row) >> 1) * TILE + ((east * TILE + column) >> 1)) * channels;
      for (let band = 0; band < channels; band++) out[to++] = values[from + band];
    }
  }
  return out;
}

/** Heights that `magnified` has made, without their steps, which would cast a grid of shadows. */
function smoothed(heights) {
  const blur = (values, stride) =>
    values.map((value, at) => {
      const index = Math.floor(at / stride) % TILE;
      return (values[index ? at - stride : at] + 2 * value + values[index < TILE - 1 ? at + stride : at]) / 4;
    });
  return blur(blur(heights, 1), TILE);
}

/**
 * A layer's values, by rows, with its channels together. "relief" is a picture, and comes as RGBA.
 * Land that is not baked comes from the backdrop. Null if the tile has no other, and the backdrop lacks the layer.
 */
export async function readTile(world, layer, zoom, x, z, signal) {
  const side = TILE * 2 ** (world.max_zoom - zoom);
  if (!bakedIn(world, [x * side, z * side, side, side]).length) {
    if (layer !== "relief" && !world.backdrop.includes(layer)) return null;
    if (side === TILE) {
      const values = magnified(await readTile(world, layer, zoom - 1, x >> 1, z >> 1, signal), x & 1, z & 1);
      return layer === "height" ? smoothed(values) : values;
    }
  }
  const response = await read(world, `tiles/${layer}/${zoom}/${x}/${z}.${layer === "relief" ? "png" : "bin"}`, signal);
  return layer === "relief" ? pixelsOf(response) : new ARRAYS[world.maps[layer].dtype](await response.arrayBuffer());
}

/** One cell's channels. */
export async function readCell(world, layer, x, z, signal) {
  const values = await readTile(world, layer, world.max_zoom, Math.floor(x / TILE), Math.floor(z / TILE), signal);
  const channels = values.length / TILE ** 2;
  const first = ((z % TILE) * TILE + (x % TILE)) * channels;
  return [...values.subarray(first, first + channels)];
}
