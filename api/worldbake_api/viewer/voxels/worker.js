// Meshes and lights chunks off the page's thread. Replies keep the order of the requests.

import { meshFluids } from "./fluids.js";
import { SOURCE } from "./layout.js";
import { lightChunk } from "./light.js";
import { CUBE, stateOf } from "./looks.js";
import { meshPlants } from "./plants.js";
import { meshShapes } from "./shapes.js";
import { meshSolids } from "./solids.js";

let looks; // the first message that a mesher gets

/** `parts` says which of "solids" and "fluids" are wanted. */
function mesh({ parts, blocks, levels, states, currents, water }) {
  const [forms, paints] = [new Uint8Array(blocks.length), new Uint16Array(blocks.length)];
  const bulk = blocks.slice(); // as a fluid meets it: only a cube hides its faces, and kelp is water
  for (let at = 0; at < blocks.length; at++) {
    if (!blocks[at] || levels[at]) continue;
    const { form, paint } = stateOf(looks, blocks[at], states[at]);
    forms[at] = form;
    if (form === CUBE) paints[at] = paint;
    else if (looks.submerged[blocks[at]]) [bulk[at], levels[at]] = [water, SOURCE];
    else bulk[at] = 0;
  }
  const others = () => [meshShapes, meshPlants].map((make) => make(blocks, states, forms, looks));
  const meshes = [
    ...(parts.includes("solids") ? [meshSolids(paints), ...others()] : []),
    ...(parts.includes("fluids") ? meshFluids(bulk, levels, currents, water) : []),
  ].filter(({ index }) => index.length);
  return [meshes, meshes.flatMap(({ position, look, index }) => [position.buffer, look.buffer, index.buffer])];
}

function light({ chunks, shades, optics }) {
  const levels = lightChunk(chunks, shades, optics);
  return [levels, [levels.buffer]];
}

onmessage = ({ data }) => {
  looks = data.looks ?? looks;
  postMessage(...(data.looks ? [null] : data.optics ? light(data) : mesh(data)));
};
