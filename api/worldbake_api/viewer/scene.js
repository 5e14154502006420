// What the 3D views share: a renderer that draws only when asked, the sun and the sky.

import { element } from "./dom.js";
import * as THREE from "./vendor/three/three.module.min.js";

// Colours are computed in sRGB, as in the service's own pictures.
export const DAYLIGHT = /* glsl */ `
  const vec3 SUN = vec3(-0.6, 0.53, 0.6), SUNLIGHT = vec3(0.98, 0.9, 0.72), SKYLIGHT = vec3(0.36, 0.42, 0.54);
  const vec3 HORIZON = vec3(0.78, 0.86, 0.93), ZENITH = vec3(0.3, 0.52, 0.84);
  vec3 sky(vec3 ray) {
    float toward = max(dot(ray, SUN), 0.0);
    return mix(HORIZON, ZENITH, 1.0 - exp(-3.5 * max(ray.y, 0.0))) + SUNLIGHT * (0.2 * pow(toward, 24.0) + pow(toward, 900.0));
  }
  uniform float haze;
  float clarity(float distance) { return exp(-pow(distance * haze, 1.6)); }
  float fresnel(vec3 ray, vec3 normal) { return pow(1.0 - min(abs(dot(ray, normal)), 1.0), 4.0); }
  vec3 water(vec3 body, vec3 toward) {
    return mix(body, sky(reflect(toward, vec3(0, 1, 0))), 0.04 + 0.6 * fresnel(toward, vec3(0, 1, 0)));
  }
`;

/** `ray` runs from the eye to the vertex. It comes from view space, which stays exact far from the origin. */
export const PROJECT = /* glsl */ `
  vec4 seen = modelViewMatrix * vec4(position, 1.0);
  ray = seen.xyz * mat3(viewMatrix);
  gl_Position = projectionMatrix * seen;
`;

export const asUniforms = (values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }]));

/** The background. `fragmentShader` colours each `ray`. */
export function backdrop(fragmentShader, uniforms = {}) {
  const vertexShader = /* glsl */ `
    varying vec3 ray;
    void main() {
      ray = vec3(position.x / projectionMatrix[0][0], position.y / projectionMatrix[1][1], -1.0) * mat3(viewMatrix);
      gl_Position = vec4(position.xy, 1.0, 1.0);
    }`;
  const mesh = new THREE.Mesh(
    new THREE.PlaneGeometry(2, 2),
    new THREE.ShaderMaterial({ vertexShader, fragmentShader, uniforms }),
  );
  return Object.assign(mesh, { frustumCulled: false, renderOrder: 1 });
}

/**
 * `beforeFrame(seconds)` runs before each frame, and returns true to request another.
 * `behind` takes further [scene, camera] pairs, which are drawn first, each with its own depth buffer.
 */
export function createScene(root, label, signal, beforeFrame) {
  const canvas = element("canvas.stage", { tabIndex: 0, role: "application", "aria-label": label });
  // Without a graphics card, antialiasing would cost more than all the rest.
  const hastened = canvas.getContext("webgl2", { antialias: true, alpha: false, failIfMajorPerformanceCaveat: true });
  const context = hastened ?? canvas.getContext("webgl2", { antialias: false, alpha: false });
  if (!context) throw new Error("This view needs WebGL 2, which this browser lacks or has turned off.");
  const renderer = new THREE.WebGLRenderer({ canvas, context });
  const [scene, camera] = [new THREE.Scene(), new THREE.PerspectiveCamera()];
  const behind = [];
  let [requested, last] = [0, null];
  renderer.autoClear = false;

  function frame(now) {
    requested = 0;
    const again = beforeFrame(last === null ? 1 / 60 : Math.min((now - last) / 1000, 0.25));
    last = again ? now : null;
    renderer.clear();
    for (const pair of behind) {
      renderer.render(...pair);
      renderer.clearDepth();
    }
    renderer.render(scene, camera);
    if (again) redraw();
  }
  function redraw() {
    if (!signal.aborted) requested ||= requestAnimationFrame(frame);
  }

  const resizing = new ResizeObserver(() => {
    renderer.setDrawingBufferSize(canvas.clientWidth, canvas.clientHeight, Math.min(devicePixelRatio, 2));
    camera.aspect = canvas.clientWidth / canvas.clientHeight;
    camera.updateProjectionMatrix();
    redraw();
  });
  root.append(canvas);
  resizing.observe(canvas);
  canvas.addEventListener("webglcontextrestored", redraw);
  signal.addEventListener("abort", () => {
    cancelAnimationFrame(requested);
    resizing.disconnect();
    renderer.dispose();
    renderer.forceContextLoss();
  });
  const card = context.getParameter(
    context.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? context.RENDERER,
  );
  return {
    canvas,
    scene,
    camera,
    behind,
    redraw,
    software: !hastened || /swiftshader|llvmpipe|basic render/i.test(card),
  };
}
