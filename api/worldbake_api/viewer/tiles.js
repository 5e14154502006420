// Map tiles as typed arrays.

import { read } from "./api.js";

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

/** A layer's values, by rows, with its channels together. "relief" is a picture, and comes as RGBA. */
export async function readTile(world, layer, zoom, x, z, signal) {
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
