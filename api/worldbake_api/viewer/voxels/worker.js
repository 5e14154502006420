// Meshes and lights chunks off the page's thread. Replies keep the order of the requests.

import { meshFluids } from "./fluids.js";
import { lightChunk } from "./light.js";
import { meshPlants } from "./plants.js";
import { meshSolids } from "./solids.js";

/** `parts` says which of "solids" and "fluids" are wanted. */
function mesh({ parts, blocks, levels, currents, water, slender }) {
  const cubes = blocks.map((block) => (slender[block] ? 0 : block)); // a small plant hides no face
  const meshes = [
    ...(parts.includes("solids") ? [meshSolids(cubes, levels), meshPlants(blocks, slender)] : []),
    ...(parts.includes("fluids") ? meshFluids(cubes, levels, currents, water) : []),
  ].filter(({ index }) => index.length);
  return [meshes, meshes.flatMap(({ position, look, index }) => [position.buffer, look.buffer, index.buffer])];
}

function light({ chunks, shades, optics }) {
  const levels = lightChunk(chunks, shades, optics);
  return [levels, [levels.buffer]];
}

onmessage = ({ data }) => postMessage(...(data.optics ? light(data) : mesh(data)));
