// The world's own chunks, as a game would load them.

import * as address from "../address.js";
import { readJson } from "../api.js";
import { checkbox, element, facts } from "../dom.js";
import { number } from "../format.js";
import { backdrop, createScene } from "../scene.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { Flight } from "./flight.js";
import { Landscape } from "./landscape.js";
import { CHUNK } from "./layout.js";
import { immerse, light, readMaterials } from "./materials.js";
import { SKY } from "./shaders.js";
import { createTools } from "./tools.js";

const HELP = "WASD to fly, E up, Q down, Shift for speed. Drag or arrows to look. Click or Enter uses the tool.";
const { degToRad, radToDeg } = THREE.MathUtils;
const [LEAST_RANGE, USUAL_RANGE, MOST_RANGE] = [2, 10, 16]; // chunks
const HOVER = 24; // blocks over the ground, at the start
const [ANIMATION_MILLISECONDS, REST_MILLISECONDS] = [50, 250];

async function startingPoint(world, signal) {
  const [x, z] = address.place(world);
  const { height, water } = await readJson(world, "point", signal, { x, z });
  const ground = world.sea_level + ((water?.surface ?? height) - world.datum) / world.block_height;
  return [x, address.numeric("y", ground + HOVER), z];
}

export async function open(root, world, signal) {
  const [materials, start] = await Promise.all([readMaterials(world, signal), startingPoint(world, signal)]);
  signal.throwIfAborted();
  const { canvas, scene, camera, redraw, software } = createScene(root, `Voxels. ${HELP}`, signal, beforeFrame);
  const landscape = new Landscape(world, materials, signal, onProgress);
  const tools = createTools(landscape.store, materials.catalogue, camera, redraw);
  const flight = new Flight(canvas, camera, onMove, tools.point);
  scene.add(landscape, tools.outline, backdrop(SKY, materials.uniforms));
  Object.assign(camera, { fov: 62, near: 0.1, far: (MOST_RANGE + 1) * CHUNK });
  camera.position.fromArray(start);
  camera.rotation.set(degToRad(address.numeric("pitch", -25, -90, 90)), degToRad(address.numeric("yaw", 0)), 0, "YXZ");
  const limits = [new THREE.Vector3(), new THREE.Vector3(world.size[0], world.voxel_height + 2 * CHUNK, world.size[1])];

  const value = address.numeric("range", software ? USUAL_RANGE / 2 : USUAL_RANGE);
  const range = element("input", { type: "range", min: LEAST_RANGE, max: MOST_RANGE, value, oninput: onMove });
  const animate = checkbox("Animate fluids", {
    checked: !software && !matchMedia("(prefers-reduced-motion)").matches,
    onchange: redraw,
  });
  const figures = element("small", { role: "group", "aria-label": "Figures" });
  tools.chooser.disabled = Boolean(address.text("revision"));
  const fields = [
    ["Tool", tools.chooser],
    ["View distance", range],
  ].map((parts) => element("label.field", {}, parts));
  root.append(element("div.crosshair", { "aria-hidden": true }, "+"), element("small.panel.foot", {}, HELP));
  root.append(element("aside.panel.stack", {}, fields, animate, figures, tools.outcome));

  const timers = {};
  const later = (name, milliseconds, action) => {
    clearTimeout(timers[name]);
    timers[name] = setTimeout(() => signal.aborted || action(), milliseconds);
  };

  function onMove() {
    later("rest", REST_MILLISECONDS, () => {
      const { position, rotation } = camera;
      address.remember({ ...position, yaw: radToDeg(rotation.y), pitch: radToDeg(rotation.x), range: range.value });
    });
    redraw();
  }

  // While chunks stream in, frames are spaced out, so that drawing does not hold up the loading.
  let drawn = 0;
  function onProgress(busy) {
    root.ariaBusy = busy;
    if (!busy || performance.now() - drawn > (software ? 5000 : 100)) redraw();
  }

  function beforeFrame(seconds) {
    const [moving, { position }, { store, counts }] = [flight.advance(seconds), camera, landscape];
    position.clamp(...limits);
    if (moving) onMove();
    landscape.follow(position.toArray(), range.valueAsNumber);
    drawn = performance.now();
    materials.uniforms.range.value = range.valueAsNumber * CHUNK;
    light(materials, landscape.children, position);
    if (animate.control.checked && landscape.children.some((mesh) => mesh.material.transparent)) {
      materials.uniforms.seconds.value = drawn / 1000;
      later("animation", ANIMATION_MILLISECONDS, redraw);
    }
    figures.replaceChildren(
      facts([
        ["Position", position.toArray().map(Math.floor).join(", ")],
        ["Inside", immerse(materials, store, position)],
        ["Chunks held", number(store.chunks.size)],
        ["Dropped", counts.dropped && number(counts.dropped)],
        ["Last change", counts.refetched && `${counts.refetched} fetched, ${counts.remeshed} meshed`],
      ]),
    );
    return moving;
  }

  canvas.focus({ focusVisible: false });
  return (revised, { chunks }) => {
    const sameLook =
      JSON.stringify([revised.palette, revised.recipe]) === JSON.stringify([world.palette, world.recipe]);
    if (sameLook) landscape.revise(revised, chunks);
    return sameLook;
  };
}
