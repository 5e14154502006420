// The world's own chunks, as a game would load them.

import * as address from "../address.js";
import { readJson } from "../api.js";
import { isBaked, unbakedNear } from "../baked.js";
import { element, facts } from "../dom.js";
import { number } from "../format.js";
import { backdrop, createScene } from "../scene.js";
import { readCell } from "../tiles.js";
import * as THREE from "../vendor/three/three.module.min.js";
import { EYE } from "./body.js";
import { Controls } from "./controls.js";
import { GrowAhead } from "./growing.js";
import { Horizon } from "./horizon.js";
import { ChunkStreamer } from "./streaming.js";
import { CHUNK } from "./layout.js";
import { immerse, readMaterials } from "./materials.js";
import { createPalette } from "./palette.js";
import { MAX_RANGE, createSettings } from "./settings.js";
import { SKY } from "./shaders.js";
import { createTools } from "./tools.js";
import { CameraRig } from "./camera_rig.js";

const LOOKING = "Drag or arrows to look. Click or Enter uses the tool.";
const FLYING = `WASD to fly, E up, Q down, Shift for speed, F to walk. ${LOOKING}`;
const WALKING = `WASD to walk, Space to jump or swim up, Q to dive, Shift to run, F to fly. ${LOOKING}`;
const { degToRad, radToDeg } = THREE.MathUtils;
const HOVER = 24; // blocks over the ground, at the start
const OVERLAP = 0.75; // of the view distance: from there the horizon is drawn, behind the chunks
const [ANIMATION_MILLISECONDS, REST_MILLISECONDS] = [50, 250];

/** The height of the ground or the water at a position, in metres. */
async function surfaceAt(world, x, z, signal) {
  if (!isBaked(world, x, z)) {
    const read = (layer) => readCell(world, layer, x, z, signal);
    const [[height], [surface]] = await Promise.all(["height", "water_surface"].map(read));
    return Number.isNaN(surface) ? height : surface;
  }
  const { height, water } = await readJson(world, "point", signal, { x, z });
  return water?.surface ?? height;
}

/** The place in the address, or else the world's spawn. */
async function startingPoint(world, signal) {
  const walking = address.numeric("walk", 0);
  if (!address.hasPlace()) {
    const { x, y, z } = await readJson(world, "spawn", signal);
    return [x + 0.5, address.numeric("y", y + (walking ? EYE : HOVER)), z + 0.5];
  }
  const [x, z] = address.place(world);
  const surface = await surfaceAt(world, Math.floor(x), Math.floor(z), signal);
  const ground = world.sea_level + (surface - world.datum) / world.block_height;
  return [x, address.numeric("y", ground + (walking ? 3 : HOVER)), z];
}

function lastChange({ refetched, solids, fluids }) {
  const meshed = new Set([...solids, ...fluids]).size;
  return refetched && `${refetched} fetched, ${meshed} meshed${meshed && !solids.size ? " (fluid only)" : ""}`;
}

/** A panel that starts folded on a narrow screen. After a click in it, the keys go to `canvas` again. */
function panel(side, title, canvas, ...children) {
  const open = matchMedia("(min-width: 700px)").matches;
  const onclick = ({ detail, target }) =>
    detail && !target.closest("select") && setTimeout(() => canvas.focus({ focusVisible: false }));
  const parts = [element("summary", {}, title), element("div.stack", {}, ...children)];
  return element(`details.panel.${side}`, { open, onclick }, parts);
}

export async function open(root, world, signal) {
  const [materials, start] = await Promise.all([readMaterials(world, signal), startingPoint(world, signal)]);
  signal.throwIfAborted();
  const { canvas, scene, camera, behind, redraw, software } = createScene(
    root,
    `Voxels. ${FLYING}`,
    signal,
    beforeFrame,
  );
  const { uniforms } = materials;
  const streamer = new ChunkStreamer(world, materials, signal, onProgress);
  const horizon = new Horizon(world, software, signal, onProgress);
  const rig = new CameraRig(camera, streamer.store);
  const settings = createSettings(software, !world.complete && !world.pinned, onSetting);
  const growth = new GrowAhead(world, signal, redraw);
  const palette = createPalette(world, materials, () => tools.point(0, 0, false));
  const tools = createTools(streamer.store, palette, camera, redraw);
  const onPoint = world.pinned ? () => {} : tools.point;
  const controls = new Controls(canvas, camera, signal, { onMove, onPoint, onKey, onWheel });
  const sky = backdrop(SKY, uniforms);
  scene.add(streamer, tools.outline, sky);
  behind.push([horizon.scene, horizon.camera]);
  Object.assign(camera, { fov: 62, near: 0.1, far: (MAX_RANGE + 1) * CHUNK });
  camera.position.fromArray(start);
  camera.rotation.set(degToRad(address.numeric("pitch", -25, -90, 90)), degToRad(address.numeric("yaw", 0)), 0, "YXZ");
  uniforms.haze.value = 1 / (1.2 * Math.max(...world.size) + 600);

  const [figures, help] = [
    element("small", { role: "group", "aria-label": "Figures" }),
    element("small.panel.foot.wide"),
  ];
  const toolbox = world.pinned
    ? [element("small", {}, "Only the current revision can be edited.")]
    : [palette.node, tools.outcome];
  root.append(element("div.crosshair", { "aria-hidden": true }, "+"), help, controls.pad);
  root.append(panel("left", "View", canvas, settings.nodes, growth.nodes, figures));
  root.append(panel("right", "Tools", canvas, toolbox));

  const timers = {};
  const later = (name, milliseconds, action) => {
    clearTimeout(timers[name]);
    timers[name] = setTimeout(() => signal.aborted || action(), milliseconds);
  };

  function onSetting(key) {
    if (key === "walk") [rig.walking, help.textContent] = [settings.on(key), settings.on(key) ? WALKING : FLYING];
    streamer.pace = settings.pace();
    redraw();
  }

  function onKey(code) {
    const [box, digit] = [
      { KeyF: "walk", KeyL: "lamp" }[code],
      code === "Escape" ? 1 : code.match(/^Digit([1-9])$/)?.[1],
    ];
    if (box) settings.toggle(box);
    else if (digit && !world.pinned) palette.choose(digit - 1);
    return box || digit;
  }

  function onWheel(way) {
    if (!settings.on("walk")) camera.translateZ(3 * way);
    onMove();
  }

  function remember() {
    const { position, rotation } = camera;
    address.remember({ ...position, yaw: radToDeg(rotation.y), pitch: radToDeg(rotation.x) });
  }

  // A swimmer in a current never comes to rest, so the URL is also updated while moving.
  let remembered = 0;
  function onMove() {
    later("rest", REST_MILLISECONDS, remember);
    if (performance.now() - remembered > 8 * REST_MILLISECONDS) {
      remembered = performance.now();
      remember();
    }
    redraw();
  }

  // While chunks stream in, frames are spaced out, so that drawing does not hold up the loading. Without a graphics
  // card a frame may take seconds, so each wait is twice the last.
  let [drawn, waits] = [0, 0];
  function onProgress(edited) {
    const busy = streamer.busy || horizon.loading;
    if (busy) root.ariaBusy = true;
    if (edited) rig.checkBuried();
    const due = performance.now() - drawn > (software ? 3000 * 2 ** waits : 100);
    if (due) drawn = performance.now();
    waits = busy ? waits + due : 0;
    if (edited || !busy || due) redraw();
  }

  function beforeFrame(seconds) {
    const [wish, { position }, { store, counts }] = [controls.read(seconds), camera, streamer];
    const moving = rig.advance(seconds, wish) || wish.active;
    if (moving) onMove();
    streamer.follow(position.toArray(), settings.range());
    if (settings.on("grow")) growth.follow(position, (settings.range() + 2) * CHUNK);
    drawn = performance.now();
    uniforms.lamp.value = +settings.on("lamp");
    const inside = immerse(materials, store, position);
    horizon.scene.visible = uniforms.horizon.value = settings.on("horizon") && !uniforms.submerged.value;
    uniforms.range.value = (settings.range() - (uniforms.horizon.value ? 0.5 : 0)) * CHUNK;
    const drawnWithin = Math.max(Math.min(OVERLAP * uniforms.range.value, streamer.reach), 0);
    const clearing = unbakedNear(store.world, position.x, position.z, drawnWithin)[0]?.distance ?? drawnWithin;
    if (horizon.scene.visible) horizon.follow(camera, clearing, uniforms);
    sky.visible = !(horizon.scene.visible && horizon.scenery);
    if (settings.on("animate") && streamer.children.some((mesh) => mesh.material.transparent)) {
      uniforms.seconds.value = drawn / 1000;
      later("animation", ANIMATION_MILLISECONDS, redraw);
    }
    figures.replaceChildren(
      facts([
        ["Position", position.toArray().map(Math.floor).join(", ")],
        ["Inside", inside],
        ["Chunks held", number(store.chunks.size)],
        ["Dropped", counts.dropped && number(counts.dropped)],
        ["Last change", lastChange(counts)],
      ]),
    );
    root.ariaBusy = streamer.busy || horizon.loading;
    return moving;
  }

  onSetting("walk");
  canvas.focus({ focusVisible: false });
  return (revised, changes) => {
    const look = ({ palette: names, life, fluids }) => JSON.stringify([names, life, fluids.fingerprint]);
    if (changes.everything || look(revised) !== look(world)) return false;
    streamer.revise(revised, changes);
    horizon.revise(revised, changes, !changes.grown.length && changes.chunks.every(streamer.store.get));
    growth.world = revised;
    return true;
  };
}
