// Meshes chunks off the page's thread. Answers go out in the order in which the questions came.

import { meshFluids } from "./fluids.js";
import { meshSolids } from "./solids.js";

onmessage = ({ data: { blocks, levels, currents, water } }) => {
  const meshes = [meshSolids(blocks, levels), ...meshFluids(blocks, levels, currents, water)].filter(
    ({ index }) => index.length,
  );
  postMessage(
    meshes,
    meshes.flatMap(({ position, look, index }) => [position.buffer, look.buffer, index.buffer]),
  );
};
