// How blocks and fluids are drawn. Every number that belongs to a fluid comes from its definition, as a uniform.

import { DAYLIGHT, PROJECT } from "../scene.js";

export const MOST_LAMPS = 24;

const MEDIUM = /* glsl */ `
  ${DAYLIGHT}
  uniform float range, daylight;
  uniform bool submerged;
  uniform vec3 absorption, scatter;
  varying vec3 ray;
  vec3 seen(vec3 colour) {
    float distance = length(ray);
    if (submerged) return mix(scatter, colour * daylight, exp(-absorption * distance));
    return mix(colour, sky(ray / distance), max(smoothstep(0.78, 1.0, distance / range), 0.16 * distance / range));
  }
`;

export const SKY = /* glsl */ `
  ${MEDIUM}
  void main() { gl_FragColor = vec4(submerged ? scatter : sky(normalize(ray)), 1.0); }
`;

export const SOLID = {
  vertexShader: /* glsl */ `
    ${DAYLIGHT}
    attribute vec3 look;
    uniform sampler2D palette;
    varying vec3 ray, inside, light;
    flat varying vec3 paint, facing;
    centroid varying float open;
    void main() {
      facing = vec3(0.0);
      facing[int(look.y) / 2] = 1.0 - 2.0 * mod(look.y, 2.0);
      paint = texelFetch(palette, ivec2(look.x, 0), 0).rgb;
      open = 0.55 + 0.15 * look.z;
      light = (SKYLIGHT + 0.2) * (0.88 + 0.12 * facing.y) + 0.6 * SUNLIGHT * max(dot(facing, vec3(-0.5, 0.86, 0.3)), 0.0);
      inside = position - 0.01 * facing;
      ${PROJECT}
    }`,
  fragmentShader: /* glsl */ `
    ${MEDIUM}
    uniform int lampCount;
    uniform vec3 lamps[${MOST_LAMPS}], glows[${MOST_LAMPS}]; // positions are from the eye
    varying vec3 inside, light;
    flat varying vec3 paint, facing;
    centroid varying float open;
    float speckle(vec3 cell) {
      uvec3 bits = uvec3(ivec3(floor(cell)) + 8) * uvec3(1597334673u, 3812015801u, 2798796415u);
      return float(((bits.x ^ bits.y ^ bits.z) * 1597334673u) >> 8) / 16777216.0 - 0.5;
    }
    void main() {
      float grain = 1.0 + 0.07 * speckle(inside) + 0.13 * speckle(8.0 * inside) * (1.0 - smoothstep(10.0, 60.0, length(ray)));
      vec3 glow = vec3(0.0); // light loses a level with each block
      for (int lamp = 0; lamp < lampCount; lamp++) {
        float strongest = max(glows[lamp].r, max(glows[lamp].g, glows[lamp].b));
        glow = max(glow, glows[lamp] / 15.0 * pow(max(1.0 - distance(ray, lamps[lamp]) / strongest, 0.0), 2.0));
      }
      gl_FragColor = vec4(seen(paint * grain * open * (light + 1.3 * glow)), 1.0);
    }`,
};

export const FLUID = {
  vertexShader: /* glsl */ `
    attribute vec4 look;
    varying vec3 ray;
    varying vec4 surface;
    void main() {
      surface = look;
      ${PROJECT}
    }`,
  fragmentShader: /* glsl */ `
    ${MEDIUM}
    uniform highp sampler2DArray atlas;
    uniform vec2 still, flowing; // the first layer, and the number of frames
    uniform vec3 tint, depthTint, emission;
    uniform float seconds, loopsPerSecond, opacity, reflectivity;
    varying vec4 surface; // u, v, whether it flows, and the depth under it
    void main() {
      bool flows = surface.z > 0.5;
      vec2 strip = flows ? flowing : still, uv = surface.xy / 2.0;
      float phase = fract(seconds * loopsPerSecond), frame = phase * strip.y;
      if (flows && strip.y == 1.0) uv.y -= phase; // a strip carries its own motion
      vec4 texel = mix(
        texture(atlas, vec3(uv, strip.x + floor(frame))),
        texture(atlas, vec3(uv, strip.x + mod(floor(frame) + 1.0, strip.y))),
        fract(frame)
      );
      vec3 toward = normalize(ray), normal = normalize(cross(dFdx(ray), dFdy(ray)));
      float deep = gl_FrontFacing ? 1.0 - exp(-0.16 * max(surface.w - 0.5, 0.0)) : 0.0;
      float glowing = max(emission.r, max(emission.g, emission.b)) / 15.0;
      vec3 colour = mix(texel.rgb * tint, depthTint, 0.7 * deep);
      colour = colour * mix(0.85 + 0.15 * abs(normal.y), 1.15, glowing) + emission / 15.0 * 0.08;
      float mirror = gl_FrontFacing ? reflectivity * (0.08 + 0.92 * fresnel(toward, normal)) : 0.0;
      float alpha = mix(opacity * texel.a, 1.0, max(deep * deep, mirror) * step(0.001, opacity));
      gl_FragColor = vec4(seen(mix(colour, sky(reflect(toward, normal)), mirror)), alpha);
    }`,
};
