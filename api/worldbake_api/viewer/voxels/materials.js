// The materials of a world's blocks and fluids, and the light and the medium in which they are seen.

import { read, readJson } from "../api.js";
import { asUniforms } from "../scene.js";
import { pixelsOf } from "../tiles.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { fullness } from "./fluids.js";
import { BRIGHTEST, opticsOf } from "./light.js";
import { CUBE, PATTERNS, looksOf, stateOf } from "./looks.js";
import { FLUID, PLANT, SOLID } from "./shaders.js";

const LOOP_SECONDS = 4; // at an animation speed of 100
const [FULL_FOG_LEVEL, DARKEST_FOG] = [12, 0.06];
const ROCK = { absorption: [0.05, 0.05, 0.05], scatter: [0.05, 0.05, 0.06] }; // what a camera within a block sees

function atlasTexture(pixels, { side, layers }) {
  const sampling = {
    wrapS: THREE.RepeatWrapping,
    wrapT: THREE.RepeatWrapping,
    minFilter: THREE.LinearMipmapLinearFilter,
  };
  return Object.assign(new THREE.DataArrayTexture(pixels, side, side, layers), sampling, {
    generateMipmaps: true,
    needsUpdate: true,
  });
}

function fluidMaterial(name, definition, textures, shared) {
  const {
    tint,
    depth_tint: depthTint,
    emission,
    opacity,
    reflectivity,
    animation_speed: speed,
  } = definition.appearance;
  const [still, flowing] = [textures.still, textures.flowing].map(({ layer, frames }) => [layer, frames]);
  const own = {
    tint,
    depthTint,
    emission,
    opacity,
    reflectivity,
    still,
    flowing,
    loopsPerSecond: speed / 100 / LOOP_SECONDS,
  };
  const blending = { transparent: true, side: THREE.DoubleSide, forceSinglePass: true };
  const material = new THREE.ShaderMaterial({
    ...FLUID,
    ...blending,
    name,
    uniforms: { ...shared, ...asUniforms(own) },
  });
  material.userData = { definition };
  return material;
}

/** Two rows: each paint's colour with its pattern as the alpha, and then its second colour. */
function paletteTexture(paints) {
  const pixels = [
    ...paints.flatMap(({ colour, pattern }) => [...colour, Math.max(PATTERNS.indexOf(pattern), 0)]),
    ...paints.flatMap(({ second }) => [...second, 0]),
  ];
  return Object.assign(new THREE.DataTexture(new Uint8Array(pixels), paints.length, 2), { needsUpdate: true });
}

export async function readMaterials(world, signal) {
  const states = await readJson(world, "block_states", signal);
  const [{ atlas, definitions, blocks }, looks] = [world.fluids, looksOf({ ...world, block_states: states })];
  const pixels = new Uint8Array((await pixelsOf(await read(world, "fluids/atlas.png", signal))).buffer);
  const uniforms = asUniforms({
    palette: paletteTexture(looks.paints),
    atlas: atlasTexture(pixels, atlas),
    lights: null,
    seconds: 0,
    range: 1,
    haze: 0,
    horizon: false,
    relief: null,
    ground: null,
    bounds: [0, 0, 1, 1],
    lamp: 0,
    submerged: false,
    daylight: 1,
    absorption: [0, 0, 0],
    scatter: [0, 0, 0],
  });
  const fluids = Object.entries(definitions).map(([name, definition]) => [
    blocks[name],
    fluidMaterial(name, definition, atlas.textures[name], uniforms),
  ]);
  return {
    uniforms,
    looks,
    optics: opticsOf(world),
    stillImage: (name) => pixels.subarray(4 * atlas.side ** 2 * atlas.textures[name].still.layer),
    fluids: new Map(fluids),
    solid: new THREE.ShaderMaterial({ ...SOLID, uniforms }),
    plants: new THREE.ShaderMaterial({ ...PLANT, uniforms, side: THREE.DoubleSide }),
  };
}

/** Fogs the view by the fluid or the block that the eye is in, and by the light there. Returns its name, if any. */
export function immerse({ uniforms, fluids, looks }, store, { x, y, z }) {
  const here = store.voxel([x, y, z]);
  const covered = here?.level && store.voxel([x, y + 1, z])?.block === here.block;
  const fluid = here?.level && y % 1 < fullness(here.level, covered) ? fluids.get(here.block) : null;
  const walled = here && stateOf(looks, here.block, here.state).form === CUBE;
  const medium = walled ? ROCK : fluid?.userData.definition.underwater;
  const [sky, ...glow] = store.light([x, y, z]) ?? [BRIGHTEST, 0, 0, 0];
  const brightness = (level) => Math.min(level / FULL_FOG_LEVEL, 1) ** 1.5;
  const lit = walled ? 1 : Math.max(brightness(Math.max(sky, ...glow)), DARKEST_FOG, uniforms.lamp.value / 2);
  [uniforms.daylight.value, uniforms.submerged.value] = [brightness(sky), Boolean(medium)];
  if (medium)
    [uniforms.absorption.value, uniforms.scatter.value] = [medium.absorption, medium.scatter.map((band) => band * lit)];
  return walled ? store.world.palette[here.block].replaceAll("_", " ") : fluid?.name;
}
