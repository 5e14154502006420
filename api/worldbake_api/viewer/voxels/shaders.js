// How blocks and fluids are drawn. Every number that belongs to a fluid comes from its definition, as a uniform.

import { DAYLIGHT, PROJECT } from "../scene.js";

export const MOST_LAMPS = 24;
// How a block is painted: by its kind, its shape, or as turf over soil.
export const PATTERNS = ["ground", "ore", "wood", "leaves", "turf", "plant", "cross", "flower"];
const is = (name) => `(pattern == ${PATTERNS.indexOf(name)})`;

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

const PAINTS = /* glsl */ `
  flat varying vec3 paint, second;
  flat varying int pattern;
`;

const READ_PALETTE = /* glsl */ `
  vec4 entry = texelFetch(palette, ivec2(look.x, 0), 0);
  paint = entry.rgb;
  pattern = int(255.0 * entry.a + 0.5);
  second = texelFetch(palette, ivec2(look.x, 1), 0).rgb;
`;

const SPECKLE = /* glsl */ `
  float speckle(vec3 cell) { // from -0.5 to 0.5
    uvec3 bits = uvec3(ivec3(floor(cell)) + 8) * uvec3(1597334673u, 3812015801u, 2798796415u);
    return float(((bits.x ^ bits.y ^ bits.z) * 1597334673u) >> 8) / 16777216.0 - 0.5;
  }
`;

export const SOLID = {
  vertexShader: /* glsl */ `
    ${DAYLIGHT}
    ${PAINTS}
    attribute vec3 look;
    uniform sampler2D palette;
    varying vec3 ray, inside, light;
    flat varying vec3 facing;
    centroid varying float open;
    void main() {
      facing = vec3(0.0);
      facing[int(look.y) / 2] = 1.0 - 2.0 * mod(look.y, 2.0);
      ${READ_PALETTE}
      open = 0.55 + 0.15 * look.z;
      light = (SKYLIGHT + 0.2) * (0.88 + 0.12 * facing.y) + 0.6 * SUNLIGHT * max(dot(facing, vec3(-0.5, 0.86, 0.3)), 0.0);
      inside = position - 0.01 * facing;
      ${PROJECT}
    }`,
  fragmentShader: /* glsl */ `
    ${MEDIUM}
    ${PAINTS}
    ${SPECKLE}
    uniform int lampCount;
    uniform vec3 lamps[${MOST_LAMPS}], glows[${MOST_LAMPS}]; // positions are from the eye
    varying vec3 inside, light;
    flat varying vec3 facing;
    centroid varying float open;
    vec3 painted(float near) { // fine detail fades with the distance, where it would shimmer
      float fine = speckle(8.0 * inside), upright = speckle(vec3(8.0, 1.5, 8.0) * inside);
      vec3 colour = paint;
      if ${is("ore")} colour = mix(second, paint * (1.0 + 0.4 * fine), mix(0.4, step(0.14, speckle(5.0 * inside)), near));
      if ${is("leaves")} colour *= 1.0 + near * (0.35 * fine - 0.4 * step(0.34, speckle(6.0 * inside)));
      if (${is("wood")} || ${is("plant")}) colour *= facing.y == 0.0 ? 1.0 + 0.45 * near * upright : 1.25;
      if (${is("turf")} && facing.y < 1.0) colour = mix(second, paint, mix(0.6, step(0.6, fract(inside.y) + 0.3 * upright), near));
      return colour * (1.0 + 0.07 * speckle(inside) + 0.13 * fine * near);
    }
    void main() {
      vec3 glow = vec3(0.0); // light loses a level with each block
      for (int lamp = 0; lamp < lampCount; lamp++) {
        float strongest = max(glows[lamp].r, max(glows[lamp].g, glows[lamp].b));
        glow = max(glow, glows[lamp] / 15.0 * pow(max(1.0 - distance(ray, lamps[lamp]) / strongest, 0.0), 2.0));
      }
      gl_FragColor = vec4(seen(painted(1.0 - smoothstep(20.0, 80.0, length(ray))) * open * (light + 1.3 * glow)), 1.0);
    }`,
};

export const PLANT = {
  vertexShader: /* glsl */ `
    ${PAINTS}
    attribute vec3 look;
    uniform sampler2D palette;
    varying vec3 ray;
    centroid varying vec2 spot;
    flat varying float column;
    void main() {
      ${READ_PALETTE}
      spot = look.yz;
      column = position.x - look.y + 32.0 * look.x; // the same at each corner
      ${PROJECT}
    }`,
  fragmentShader: /* glsl */ `
    ${MEDIUM}
    ${PAINTS}
    ${SPECKLE}
    centroid varying vec2 spot;
    flat varying float column;
    void main() {
      vec2 pixel = floor(16.0 * spot);
      float fan = floor((pixel.x - 7.5) / (0.8 + 0.045 * pixel.y)), aside = abs(pixel.x - 7.5); // blades lean outward
      float blade = speckle(vec3(fan, column, 0.0));
      vec3 colour = paint * (0.74 + 0.4 * spot.y + 0.2 * blade);
      if ${is("flower")} {
        float reach = length(pixel - vec2(7.5, 8.5));
        bool stalk = pixel.y < 8.0 && (aside < 1.0 || (aside < 3.0 && abs(pixel.y - aside - 1.0) < 1.0));
        if (reach > 2.8 && !stalk) discard;
        colour = reach > 2.8 ? 0.75 * second : reach < 1.0 ? mix(paint, vec3(0.9, 0.7, 0.1), 0.6) : paint;
      } else if (abs(fan) > 6.0 || pixel.y > (mod(fan, 2.0) > 0.5 ? 2.5 : 12.0) + 6.0 * blade - 0.7 * abs(fan)) discard;
      gl_FragColor = vec4(seen(colour), 1.0);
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
