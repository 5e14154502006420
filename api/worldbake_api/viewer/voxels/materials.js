// The materials of a world's blocks and fluids, and the light and the medium in which they are seen.

import { read, readJson } from "../api.js";
import { asUniforms } from "../scene.js";
import { pixelsOf } from "../tiles.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { fullness } from "./fluids.js";
import { FLUID, MOST_LAMPS, PATTERNS, PLANT, SOLID } from "./shaders.js";

const LOOP_SECONDS = 4; // at an animation speed of 100
const DEEPEST_LOOK = 64;

async function readAtlas(world, { side, layers }, signal) {
  const pixels = new Uint8Array((await pixelsOf(await read(world, "fluids/atlas.png", signal))).buffer);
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
  material.userData = { definition, glow: emission.some(Boolean) && emission };
  return material;
}

/** Two rows: each block's colour with its pattern as the alpha, and then the second colour of that pattern. */
function paletteTexture({ blocks, biomes }) {
  const colour = (name, otherwise) => blocks.find((block) => block.name === name)?.colour ?? otherwise;
  const soils = new Map([["grass", "dirt"], ...biomes.map(({ turf, soil }) => [turf, soil])]);
  const looks = blocks.map(({ name, kind, shape, fallback, colour: own }) => {
    if (shape !== "cube") return [shape, colour("tall_grass", [112, 164, 72])];
    if (soils.has(name)) return ["turf", colour(soils.get(name), own)];
    return [kind, kind === "ore" ? colour(fallback, own) : own];
  });
  const pixels = [
    ...blocks.flatMap(({ colour }, block) => [...colour, Math.max(PATTERNS.indexOf(looks[block][0]), 0)]),
    ...looks.flatMap(([, second]) => [...second, 0]),
  ];
  return Object.assign(new THREE.DataTexture(new Uint8Array(pixels), blocks.length, 2), { needsUpdate: true });
}

export async function readMaterials(world, signal) {
  const catalogue = await readJson(world, "fluids", signal);
  const uniforms = asUniforms({
    palette: paletteTexture(world.life),
    atlas: await readAtlas(world, catalogue.atlas, signal),
    seconds: 0,
    range: 1,
    submerged: false,
    daylight: 1,
    absorption: [0, 0, 0],
    scatter: [0, 0, 0],
    lampCount: 0,
    lamps: new Float32Array(3 * MOST_LAMPS),
    glows: new Float32Array(3 * MOST_LAMPS),
  });
  const fluids = Object.entries(catalogue.definitions).map(([name, definition]) => [
    catalogue.blocks[name],
    fluidMaterial(name, definition, catalogue.atlas.textures[name], uniforms),
  ]);
  return {
    catalogue,
    uniforms,
    slender: world.life.blocks.map(({ shape }) => shape !== "cube"),
    fluids: new Map(fluids),
    solid: new THREE.ShaderMaterial({ ...SOLID, uniforms }),
    plants: new THREE.ShaderMaterial({ ...PLANT, uniforms, side: THREE.DoubleSide }),
  };
}

/** Fogs the view by the fluid that the eye is in. Returns that fluid's name, if there is one. */
export function immerse({ uniforms, fluids }, store, { x, y, z }) {
  const here = store.voxel([x, y, z]);
  let above = 0;
  while (here?.level && above < DEEPEST_LOOK && store.voxel([x, y + above + 1, z])?.block === here.block) above++;
  const fluid = here?.level && y % 1 < fullness(here.level, above) ? fluids.get(here.block) : null;
  const { underwater, appearance } = fluid?.userData.definition ?? {};
  uniforms.submerged.value = Boolean(underwater);
  if (underwater) {
    [uniforms.absorption.value, uniforms.scatter.value] = [underwater.absorption, underwater.scatter];
    uniforms.daylight.value = Math.max(1 - (appearance.attenuation * Math.max(above - (y % 1), 0)) / 15, 0.3);
  }
  return fluid?.name;
}

/** Lights the blocks with the glowing fluid that is nearest to the eye. */
export function light({ uniforms }, meshes, eye) {
  const lamps = meshes.flatMap((mesh) => mesh.userData.lamps);
  lamps.sort((a, b) => a.position.distanceToSquared(eye) - b.position.distanceToSquared(eye));
  uniforms.lampCount.value = Math.min(lamps.length, MOST_LAMPS);
  lamps.slice(0, MOST_LAMPS).forEach(({ position, glow }, index) => {
    position
      .clone()
      .sub(eye)
      .toArray(uniforms.lamps.value, 3 * index);
    uniforms.glows.value.set(glow, 3 * index);
  });
}
