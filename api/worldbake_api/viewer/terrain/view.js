// The terrain in 3D: the whole world from an overview, and finer tiles around what the camera looks at.

import * as address from "../address.js";
import { checkbox, element } from "../dom.js";
import { backdrop, createScene } from "../scene.js";
import { TILE } from "../tiles.js";
import { OrbitControls } from "../vendor/three/OrbitControls.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { MOST_TILES, blockAround, readMosaic, sample } from "./mosaic.js";
import { Patch } from "./patch.js";
import { BEYOND } from "./shaders.js";
import { Trees, readInstances, windowAround } from "./trees.js";

const HELP = "Drag to turn, right-drag or arrows to move, scroll or + and − to zoom.";
const { degToRad, radToDeg, clamp } = THREE.MathUtils;
const NEAREST = 20; // cells
const WOODS = 1024; // cells across the window that has trees; from over twice as far they are too small to see
const REST_MILLISECONDS = 250;

/** The sea's colour, with an alpha of 1 if it runs all round the world, and so may be drawn out to the horizon. */
function ocean({ width, depth, water_surface: surface, relief }) {
  const rim = [];
  for (let column = 0; column < width; column++) rim.push(column, (depth - 1) * width + column);
  for (let row = 0; row < depth; row++) rim.push(row * width, row * width + width - 1);
  return new THREE.Vector4(...relief.subarray(0, 3), 255 * rim.every((at) => surface[at] === 0)).divideScalar(255);
}

export async function open(root, world, signal) {
  const side = Math.max(...world.size);
  const widest = Math.min(world.max_zoom, Math.log2(MOST_TILES));
  const whole = await readMosaic(world, blockAround(world, widest, [0, 0]), null, signal);
  signal.throwIfAborted();
  const groundAt = ({ x, z }) => sample(whole, whole.top, x, z);
  const shared = { ocean: { value: ocean(whole) }, haze: { value: 0 } };
  const { canvas, scene, camera, redraw, software } = createScene(root, `Terrain. ${HELP}`, signal, beforeFrame);
  const outer = new Patch(world, whole, shared, true);
  scene.add(outer, backdrop(BEYOND, shared));
  root.append(element("small.panel.foot", {}, HELP));

  const controls = new OrbitControls(camera, canvas);
  Object.assign(controls, {
    screenSpacePanning: false,
    maxPolarAngle: 1.53,
    minDistance: NEAREST,
    maxDistance: 3 * side + NEAREST,
  });
  Object.assign(controls, { keyPanSpeed: 30, keyRotateSpeed: 10 }).listenToKeyEvents(canvas);
  const { target } = controls;
  [target.x, target.z] = address.place(world);
  target.y = address.numeric("y", whole.top.reduce((sum, height) => sum + height) / whole.top.length);
  const fitting = 1.2 * side + (world.summary.highest - world.summary.lowest) / world.cell_size;
  const angles = [90 + address.numeric("pitch", -38, -89, 0), address.numeric("yaw", 0)].map(degToRad);
  camera.position.setFromSphericalCoords(address.numeric("distance", fitting, NEAREST), ...angles).add(target);
  camera.fov = 42;

  function beforeFrame() {
    camera.position.y = Math.max(camera.position.y, groundAt(camera.position) + 2 * whole.step);
    camera.lookAt(target);
    const distance = controls.getDistance();
    [camera.near, camera.far, shared.haze.value] = [distance / 50, distance + 3 * side, 1 / (2 * distance + 2 * side)];
    camera.updateProjectionMatrix();
  }

  const withTrees = checkbox("Trees", { checked: true, onchange: refine });
  if (world.maps.plants && world.life.species.length) root.append(element("aside.panel", {}, withTrees));

  let [inner, trees, wanted, loading, resting] = [null, null, "", new AbortController(), 0];
  async function refine() {
    const reach = Math.max((2 * controls.getDistance()) / (MOST_TILES * TILE), 1);
    const zoom = world.max_zoom - Math.floor(Math.log2(reach));
    const block = zoom > widest ? blockAround(world, zoom, [target.x, target.z]) : null;
    const woods = software ? WOODS / 2 : WOODS;
    const wooded = withTrees.isConnected && withTrees.control.checked && controls.getDistance() < 2 * woods;
    const area = wooded ? windowAround(world, [target.x, target.z], woods) : null;
    if (JSON.stringify([block, area]) === wanted) return;
    loading.abort();
    [wanted, loading, root.ariaBusy] = [JSON.stringify([block, area]), new AbortController(), true];
    const stop = AbortSignal.any([signal, loading.signal]);
    const same = block && inner && `${[block.zoom, block.first]}` === `${[inner.mosaic.zoom, inner.mosaic.first]}`;
    const [mosaic, found] = await Promise.all([
      same ? inner.mosaic : block && readMosaic(world, block, whole, stop),
      area && readInstances(world, area, stop),
    ]);
    stop.throwIfAborted();
    if (!same) inner?.dispose();
    if (!same) inner = mosaic && new Patch(world, mosaic, shared, false);
    trees?.dispose();
    trees = found && new Trees(world, area, found, whole, shared);
    for (const part of [inner, trees]) if (part) scene.add(part);
    outer.makeRoomFor(inner);
    root.ariaBusy = false;
    redraw();
  }

  function rest() {
    const [yaw, pitch] = [radToDeg(controls.getAzimuthalAngle()), radToDeg(controls.getPolarAngle()) - 90];
    address.remember({ x: target.x, y: target.y, z: target.z, distance: controls.getDistance(), yaw, pitch });
    refine();
  }

  controls.addEventListener("change", () => {
    target.set(clamp(target.x, 0, world.size[0]), target.y, clamp(target.z, 0, world.size[1]));
    // From close by, the camera turns about a point on the ground.
    if (controls.getDistance() < side / 3) target.y += 0.2 * (groundAt(target) - target.y);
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
  controls.update();
}
