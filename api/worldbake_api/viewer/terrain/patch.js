// A mosaic as a mesh. Its unit is the cell, upward too, so slopes are true.

import { asUniforms } from "../scene.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { groundColours } from "./ground.js";
import { FRAGMENT, VERTEX } from "./shaders.js";

/** A grid whose outer ring hangs down to `floor`. That closes the world's sides, and the crack around a finer mesh. */
function geometry({ x, z, step, width, depth, top }, floor, stride) {
  const [columns, rows] = [width, depth].map((side) => Math.ceil((side - 1) / stride) + 3);
  const [positions, walls] = [new Float32Array(3 * columns * rows), new Float32Array(columns * rows)];
  const corners = new Uint32Array(6 * (columns - 1) * (rows - 1));
  const sampleAt = (index, side) => Math.min(Math.max((index - 1) * stride, 0), side - 1);
  for (let row = 0, at = 0, corner = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, at++) {
      const [east, south] = [sampleAt(column, width), sampleAt(row, depth)];
      walls[at] = !row || !column || row === rows - 1 || column === columns - 1;
      positions.set([x + east * step, walls[at] ? floor : top[south * width + east], z + south * step], 3 * at);
      if (row && column) corners.set([at - columns - 1, at - 1, at - columns, at - columns, at - 1, at], 6 * corner++);
    }
  }
  return new THREE.BufferGeometry()
    .setAttribute("position", new THREE.BufferAttribute(positions, 3))
    .setAttribute("wall", new THREE.BufferAttribute(walls, 1))
    .setIndex(new THREE.BufferAttribute(corners, 1));
}

/** `alpha(index)` gives a map of three channels its fourth. */
function texture({ width, depth }, values, alpha) {
  const pixels = alpha ? new Uint8ClampedArray(4 * width * depth) : values;
  for (let at = 0; alpha && at < width * depth; at++) {
    for (let band = 0; band < 3; band++) pixels[4 * at + band] = values[3 * at + band];
    pixels[4 * at + 3] = 255 * alpha(at);
  }
  const filters = { magFilter: THREE.LinearFilter, minFilter: THREE.LinearMipmapLinearFilter, anisotropy: 4 };
  const made = new THREE.DataTexture(new Uint8Array(pixels.buffer), width, depth);
  return Object.assign(made, filters, { generateMipmaps: true, needsUpdate: true });
}

export class Patch extends THREE.Mesh {
  constructor(world, mosaic, shared, outermost, stride) {
    const { x, z, step, width, depth, top, shadow } = mosaic;
    const own = {
      normals: texture(mosaic, mosaic.normal, (at) => 0.5 + (top[at] - shadow[at]) / step),
      ground: texture(mosaic, groundColours(world, mosaic), (at) => !Number.isNaN(mosaic.water_surface[at])),
      relief: texture(mosaic, mosaic.relief),
      bounds: new THREE.Vector4(x, z, x + width * step, z + depth * step).subScalar(step / 2),
      hole: new THREE.Vector4(),
      size: new THREE.Vector2(...world.size),
      outermost,
    };
    const uniforms = { ...shared, ...asUniforms(own) };
    const floor = world.summary.lowest / world.cell_size - 0.02 * Math.max(...world.size);
    super(
      geometry(mosaic, floor, stride),
      new THREE.ShaderMaterial({ uniforms, vertexShader: VERTEX, fragmentShader: FRAGMENT }),
    );
    Object.assign(this, { mosaic, stride, frustumCulled: false });
  }

  /** Cuts a hole for a finer patch. They overlap a little, so that no sky shows between them. */
  makeRoomFor(finer) {
    const { hole } = this.material.uniforms;
    const inset = new THREE.Vector4(1, 1, -1, -1).multiplyScalar(this.mosaic.step * this.stride);
    hole.value = finer ? inset.add(finer.material.uniforms.bounds.value) : new THREE.Vector4();
  }

  dispose() {
    this.removeFromParent();
    for (const { value } of Object.values(this.material.uniforms)) value.dispose?.();
    this.geometry.dispose();
    this.material.dispose();
  }
}
