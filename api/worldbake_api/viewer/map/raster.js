// A map layer for Leaflet, painted in the browser from the tiles' own values.

import { element } from "../dom.js";
import { TILE, readTile } from "../tiles.js";

/** Positions are [z, x] in cells, with a cell's centre at a whole number. */
export function cellSystem(world) {
  const scale = 2 ** -world.max_zoom;
  return L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(scale, scale / 2, scale, scale / 2) });
}

export const extent = ({ size }) => L.latLngBounds([-0.5, -0.5], [size[1] - 0.5, size[0] - 0.5]);

async function paint(canvas, world, layer, { colour }, { x, y, z: zoom }, signal) {
  const names = colour ? [layer.name, "normal"] : [layer.name];
  const [values, normals] = await Promise.all(names.map((name) => readTile(world, name, zoom, x, y, signal)));
  if (!values) return;
  const pixels = colour ? new Uint8ClampedArray(4 * TILE ** 2) : values;
  for (let cell = 0; colour && cell < TILE ** 2; cell++) {
    // A little light from the north-west shows where on the land a value lies.
    const light = 1 + (255 - normals[3 * cell] - normals[3 * cell + 2]) / 700;
    const rgb = colour(values, cell * layer.channels);
    for (let band = 0; band < 3; band++) pixels[4 * cell + band] = rgb[band] * light;
    pixels[4 * cell + 3] = 255;
  }
  const step = 2 ** (world.max_zoom - zoom);
  const inside = [x, y].map((index, axis) => Math.ceil(world.size[axis] / step) - index * TILE);
  canvas.getContext("2d").putImageData(new ImageData(pixels, TILE), 0, 0, 0, 0, ...inside);
}

export function raster(world, layer, style) {
  const finer = devicePixelRatio > 1 ? 1 : 0; // a dense screen gets the next zoom's tiles, at half their size
  const zooms = { minZoom: -1, minNativeZoom: -finer, maxNativeZoom: world.max_zoom - finer };
  const grid = L.gridLayer({ bounds: extent(world), tileSize: TILE >> finer, ...zooms });
  grid.createTile = ({ x, y, z }, done) => {
    const position = { x, y, z: z + finer };
    const canvas = element("canvas", { width: TILE, height: TILE, loading: new AbortController() });
    paint(canvas, world, layer, style, position, canvas.loading.signal).finally(
      () => canvas.isConnected && done(null, canvas),
    );
    return canvas;
  };
  return grid.on("tileunload", ({ tile }) => tile.loading.abort());
}
