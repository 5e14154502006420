// The terrain in 3D, with a camera that turns about a point on it.

import * as address from "../address.js";
import { readJson } from "../api.js";
import { checkbox, element } from "../dom.js";
import { createScene } from "../scene.js";
import { TILE } from "../tiles.js";
import { OrbitControls } from "../vendor/three/OrbitControls.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { MAX_TILES } from "./mosaic.js";
import { Scenery, hasTrees, readOverview } from "./scenery.js";

const HELP = "Drag to turn, right-drag or arrows to move, scroll or + and − to zoom.";
const { degToRad, radToDeg, clamp } = THREE.MathUtils;
const NEAREST = 20; // cells
const CLEARANCE = 2; // cells between the camera and the ground, in every direction
const [STEEPEST, FLATTEST] = [-89, -2]; // degrees of pitch
const WOODS = 1024; // cells across the window that has trees; from over twice as far they are too small to see
const SPAWN_SPAN = 1024; // cells
const STRIDE = 2; // samples between vertices; the normal map carries the rest
const REST_MILLISECONDS = 250;

export async function open(root, world, signal) {
  const [side, whole] = [Math.max(...world.size), await readOverview(world, signal)];
  const spawn = !world.complete && (await readJson(world, "spawn", signal)); // such a world opens on its baked land
  signal.throwIfAborted();
  const { canvas, scene, camera, redraw, software } = createScene(root, `Terrain. ${HELP}`, signal, beforeFrame);
  const scenery = new Scenery(world, whole, STRIDE);
  scene.add(scenery);
  root.append(element("small.panel.foot", {}, HELP));

  const controls = new OrbitControls(camera, canvas);
  Object.assign(controls, {
    screenSpacePanning: false,
    minPolarAngle: degToRad(90 + STEEPEST),
    maxPolarAngle: degToRad(90 + FLATTEST),
    minDistance: NEAREST,
    maxDistance: 3 * side + NEAREST,
  });
  Object.assign(controls, { keyPanSpeed: 30, keyRotateSpeed: 10 }).listenToKeyEvents(canvas);
  const { target } = controls;
  const close = (distance) => distance < side / 3; // from there, the camera turns about a point on the ground
  const [span, middle] = spawn ? [Math.min(side, SPAWN_SPAN), [spawn.x, spawn.z]] : [side];
  const fitting = 1.2 * span + (world.summary.highest - world.summary.lowest) / world.cell_size;
  const start = address.numeric("distance", fitting, NEAREST);
  const angles = [90 + address.numeric("pitch", -38, STEEPEST, FLATTEST), address.numeric("yaw", 0)].map(degToRad);
  [target.x, target.z] = address.place(world, middle);
  const mean = whole.top.reduce((sum, height) => sum + height) / whole.top.length;
  target.y = address.numeric("y", close(start) ? scenery.groundAt(target) : mean);
  camera.position.setFromSphericalCoords(start, ...angles).add(target);
  camera.fov = 42;
  controls.update(); // before anything listens, so that opening a link changes nothing in it

  function keepAboveGround() {
    camera.position.y = Math.max(camera.position.y, scenery.clearHeight(camera.position, CLEARANCE));
  }

  function beforeFrame() {
    keepAboveGround();
    camera.lookAt(target);
    const distance = controls.getDistance();
    // A far near plane keeps depth precise, but ground within it would be cut open. Its corners lie within `room`.
    let room = distance / 25;
    while (room > CLEARANCE && scenery.clearHeight(camera.position, room) > camera.position.y) room /= 2;
    const corner = Math.hypot(1, Math.tan(degToRad(camera.fov / 2)) * Math.hypot(1, camera.aspect));
    [camera.near, camera.far] = [room / corner, distance + 3 * side];
    scenery.uniforms.haze.value = 1 / (2 * distance + 2 * side);
    camera.updateProjectionMatrix();
  }

  const withTrees = checkbox("Trees", { checked: address.text("trees") !== "0", onchange: rest });
  if (hasTrees(world)) root.append(element("aside.panel.small", {}, withTrees));

  async function refine() {
    const [distance, woods] = [controls.getDistance(), software ? WOODS / 2 : WOODS];
    const zoom = world.max_zoom - Math.floor(Math.log2(Math.max((2 * distance) / (MAX_TILES * TILE), 1)));
    root.ariaBusy = true;
    await scenery.refine(
      [target.x, target.z],
      zoom,
      withTrees.control.checked && distance < 2 * woods && woods,
      signal,
    );
    root.ariaBusy = false;
    redraw();
  }

  function rest() {
    keepAboveGround();
    const { radius: distance, phi, theta } = new THREE.Spherical().setFromVector3(camera.position.clone().sub(target));
    const trees = withTrees.control.checked ? null : 0;
    address.remember({ ...target, distance, yaw: radToDeg(theta), pitch: radToDeg(phi) - 90, trees });
    refine();
  }

  let resting = 0;
  controls.addEventListener("change", () => {
    target.set(clamp(target.x, 0, world.size[0] - 1), target.y, clamp(target.z, 0, world.size[1] - 1));
    const rise = close(controls.getDistance()) ? 0.2 * (scenery.groundAt(target) - target.y) : 0;
    for (const point of [target, camera.position]) point.y += rise;
    clearTimeout(resting);
    resting = setTimeout(rest, REST_MILLISECONDS);
    redraw();
  });
  canvas.onkeydown = ({ key, ctrlKey, metaKey }) => {
    const factor = !ctrlKey && !metaKey && { "+": 0.8, "=": 0.8, "-": 1.25 }[key];
    if (factor) camera.position.sub(target).multiplyScalar(factor).add(target);
    if (factor) controls.update();
  };
  signal.addEventListener("abort", () => {
    clearTimeout(resting);
    controls.dispose();
  });
  refine();
}
