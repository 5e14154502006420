// Meshes chunks off the page's thread. Answers go out in the order in which the questions came.

import { meshFluids } from "./fluids.js";
import { meshPlants } from "./plants.js";
import { meshSolids } from "./solids.js";

onmessage = ({ data: { blocks, levels, currents, water, slender } }) => {
  const cubes = blocks.map((block) => (slender[block] ? 0 : block)); // a small plant hides no face
  const meshes = [
    meshSolids(cubes, levels),
    meshPlants(blocks, slender),
    ...meshFluids(cubes, levels, currents, water),
  ].filter(({ index }) => index.length);
  postMessage(
    meshes,
    meshes.flatMap(({ position, look, index }) => [position.buffer, look.buffer, index.buffer]),
  );
};
