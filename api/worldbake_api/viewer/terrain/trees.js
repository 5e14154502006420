// The trees, bushes, cactus and boulders around a position, as a few simple shapes that are drawn many times.

import { readJson } from "../api.js";
import { bakedIn } from "../baked.js";
import { asUniforms } from "../scene.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { sample } from "./mosaic.js";
import { TREE } from "./shaders.js";

const PITCH = 64; // cells; windows start on it, so that a small move asks for nothing

// A crown's outline as [radius, height] from below, in shares of the plant's own. A trunk reaches up to it.
const ROUND = [[0, 0.3], [0.9, 0.45], [0.95, 0.78], [0, 1]]; // prettier-ignore
const FLAT = [[0, 0.68], [1, 0.8], [0.7, 0.95], [0, 1]]; // prettier-ignore
const MOUND = [[0.9, -0.3], [1, 0.4], [0.55, 0.9], [0, 1]]; // prettier-ignore
// prettier-ignore
const OUTLINES = {
  conifer: [[0, 0.16], [1, 0.18], [0.4, 0.55], [0, 1]],
  pine: [[0, 0.45], [1, 0.55], [0.6, 0.82], [0, 1]],
  weeping: [[0, 0.4], [1, 0.2], [0.9, 0.75], [0, 1]],
  palm: [[0, 0.92], [1, 0.74], [0.55, 0.96], [0, 1]],
  cactus: [[1, -0.2], [1, 0.95], [0, 1]],
  umbrella: FLAT,
  emergent: FLAT,
  bush: MOUND,
  boulder: MOUND,
};
const TRUNK = 0.45; // cells: its radius, and a cactus's

/** The window of `side` cells around a position, or as much of it as the world has. */
export function windowAround({ size }, position, side) {
  const [x, z] = position.map((part, axis) =>
    Math.max(Math.min(Math.round((part - side / 2) / PITCH) * PITCH, size[axis] - side), 0),
  );
  return { x, z, width: Math.min(side, size[0] - x), depth: Math.min(side, size[1] - z) };
}

/** One plant of middle size, in cells, with a `paint` for each vertex. */
function model(world, { form, block, leaves, height, radius }) {
  const colour = (name) => world.life.blocks.find((found) => found.name === name)?.colour ?? [90, 120, 70];
  const tall = ((height[0] + height[1]) / 2) * (world.block_height / world.cell_size);
  const [wide, outline] = [Math.max((radius[0] + radius[1]) / 2, TRUNK), OUTLINES[form] ?? ROUND];
  const parts = [[outline.map(([out, up]) => [out * wide, up * tall]), 6, colour(leaves ?? block)]];
  if (outline[0][1] > 0) parts.push([[-0.3, outline[0][1] + 0.05].map((up) => [TRUNK, up * tall]), 3, colour(block)]);
  const [position, paint, index] = [[], [], []];
  for (const [points, sides, rgb] of parts) {
    const turned = new THREE.LatheGeometry(
      points.map((point) => new THREE.Vector2(...point)),
      sides,
    );
    index.push(...turned.index.array.map((corner) => corner + position.length / 3));
    position.push(...turned.attributes.position.array);
    for (let at = paint.length; at < position.length; at += 3) {
      const light = 0.72 + 0.4 * Math.max(position[at + 1] / tall, 0); // it shades its own lower part
      paint.push(...rgb.map((band) => (band / 255) * light));
    }
  }
  return new THREE.InstancedBufferGeometry()
    .setAttribute("position", new THREE.Float32BufferAttribute(position, 3))
    .setAttribute("paint", new THREE.Float32BufferAttribute(paint, 3))
    .setIndex(index);
}

export class Trees extends THREE.Group {
  /** `found` holds the instances in `area`, and `mosaic` gives the hills' shadows. */
  constructor(world, area, found, mosaic, shared) {
    super();
    const [bySpecies, { x, z, width, depth }] = [Map.groupBy(found.x.keys(), (at) => found.species[at]), area];
    // Trees shrink toward the window's edges, except at the world's edge.
    const sides = [x, z, x + width, z + depth].map((side, at) =>
      side === (at < 2 ? 0 : world.size[at - 2]) ? (at < 2 ? -1e6 : 1e6) : side,
    );
    const own = asUniforms({ bounds: new THREE.Vector4(...sides) });
    this.material = new THREE.ShaderMaterial({ ...TREE, uniforms: { ...shared, ...own } });
    for (const [species, members] of bySpecies) {
      const places = members.flatMap((at) => [found.x[at], found.y[at] / world.cell_size, found.z[at]]);
      const looks = members.flatMap((at) => {
        const shadow = sample(mosaic, mosaic.shadow, found.x[at], found.z[at]);
        return [found.scale[at], found.rotation[at], shadow];
      });
      const geometry = model(world, world.life.species[species])
        .setAttribute("place", new THREE.InstancedBufferAttribute(new Float32Array(places), 3))
        .setAttribute("look", new THREE.InstancedBufferAttribute(new Float32Array(looks), 3));
      geometry.instanceCount = members.length;
      this.add(Object.assign(new THREE.Mesh(geometry, this.material), { frustumCulled: false }));
    }
  }

  dispose() {
    this.removeFromParent();
    for (const { geometry } of this.children) geometry.dispose();
    this.material.dispose();
  }
}

/** The instances in the baked parts of a window, or null if it has none. */
export async function readInstances(world, window, signal) {
  const read = ([x, z, width, depth]) => readJson(world, "instances", signal, { x, z, width, depth });
  const parts = await Promise.all(bakedIn(world, [window.x, window.z, window.width, window.depth]).map(read));
  if (!parts.length) return null;
  return Object.fromEntries(Object.keys(parts[0]).map((name) => [name, parts.flatMap((part) => part[name])]));
}
