// How blocks and fluids are drawn. Every number that belongs to a fluid comes from its definition, as a uniform.

import { DAYLIGHT, PROJECT } from "../scene.js";
import { CURRENT, FALL } from "./fluids.js";
import { PATTERNS } from "./looks.js";

const is = (name) => `(pattern == ${PATTERNS.indexOf(name)})`;

const MEDIUM = /* glsl */ `
  ${DAYLIGHT}
  uniform float range, daylight; // daylight is that at the eye
  uniform bool submerged, horizon;
  uniform vec3 absorption, scatter;
  varying vec3 ray;
`;

export const SKY = /* glsl */ `
  ${MEDIUM}
  void main() {
    vec3 toward = normalize(ray);
    gl_FragColor = vec4(submerged ? scatter : sky(toward) * (toward.y < 0.0 ? daylight : 1.0), 1.0);
  }
`;

/** What every surface needs: the light on it, and what lies between it and the eye. */
const SURFACE = /* glsl */ `
  ${MEDIUM}
  uniform highp usampler3D lights;
  uniform float lamp;
  varying vec3 inside; // the position in the chunk
  const vec3 UP = vec3(0.0, 1.0, 0.0);
  const float GLOOM = 0.07; // so that the shape of an unlit cave can just be made out

  float speckle(vec3 cell) { // from -0.5 to 0.5
    uvec3 bits = uvec3(ivec3(floor(cell)) + 8) * uvec3(1597334673u, 3812015801u, 2798796415u);
    return float(((bits.x ^ bits.y ^ bits.z) * 1597334673u) >> 8) / 16777216.0 - 0.5;
  }

  uint levelsAt(vec3 point) {
    return texelFetch(lights, clamp(ivec3(floor(point.xzy)) + 1, ivec3(0), textureSize(lights, 0) - 1), 0).r;
  }
  vec4 unpacked(uint levels) { return vec4(uvec4(levels >> 4, levels >> 8, levels >> 12, levels) & 15u) / 15.0; }

  // The glow's RGB and the sky's share, blended over the four nearest cells across an axis. Solid cells have no light,
  // and are left out, so that none comes through a wall or a corner.
  vec4 lightAt(vec3 point, vec3 axis) {
    vec3 off = fract(point) - 0.5, u = sign(off) * axis.yzx, v = sign(off) * axis.zxy;
    uint own = levelsAt(point), a = levelsAt(point + u), b = levelsAt(point + v), c = levelsAt(point + u + v);
    if (c == 0u || (a == 0u && b == 0u)) c = a != 0u ? a : b != 0u ? b : own;
    vec4 near = mix(unpacked(own), unpacked(a == 0u ? own : a), dot(off, u));
    vec4 levels = mix(near, mix(unpacked(b == 0u ? own : b), unpacked(c), dot(off, u)), dot(off, v));
    return vec4(levels.rgb * (0.4 + 0.6 * levels.rgb), levels.a * (0.45 + 0.55 * levels.a));
  }

  // A surface's brightness, from its light and its brightness under open sky.
  vec3 lit(vec4 light, vec3 outdoors) {
    vec3 carried = lamp * vec3(1.0, 0.9, 0.74) * pow(max(1.0 - length(ray) / 36.0, 0.0), 2.0);
    vec3 glow = max(1.3 * light.rgb + 0.8 * dot(light.rgb, vec3(0.6, 0.3, 0.1)), carried);
    return outdoors * mix(GLOOM, 1.0, light.a) + glow * (1.0 - 0.6 * light.a);
  }

  vec3 seen(vec3 colour, float skyward) {
    float distance = length(ray);
    if (submerged) return mix(scatter, colour, exp(-absorption * distance));
    float day = max(daylight, skyward); // a cave has no haze
    float far = distance / range;
    if (!horizon) return mix(colour, day * sky(ray / distance), max(smoothstep(0.78, 1.0, far), 0.16 * far));
    if (far > 1.0) discard;
    return mix(day * HORIZON, colour, clarity(distance));
  }
`;

/** The shaders of something that is painted from the palette. `varyings` are shared by its two parts. */
function painted({ varyings, vertex, fragment }) {
  const shared = /* glsl */ `
    flat varying vec3 paint, second;
    flat varying int pattern;
    ${varyings}`;
  const vertexShader = /* glsl */ `
    ${DAYLIGHT}
    ${shared}
    attribute vec3 look;
    uniform sampler2D palette;
    varying vec3 ray, inside;
    void main() {
      vec4 entry = texelFetch(palette, ivec2(look.x, 0), 0);
      paint = entry.rgb;
      pattern = int(255.0 * entry.a + 0.5);
      second = texelFetch(palette, ivec2(look.x, 1), 0).rgb;
      ${vertex}
      ${PROJECT}
    }`;
  return { vertexShader, fragmentShader: `${SURFACE}\n${shared}\nvoid main() {\n${fragment}\n}` };
}

export const SOLID = painted({
  varyings: /* glsl */ `
    flat varying vec3 facing, outdoors;
    centroid varying float open;`,
  vertex: /* glsl */ `
    facing = vec3(0.0);
    facing[int(look.y) / 2] = 1.0 - 2.0 * mod(look.y, 2.0);
    open = 0.55 + 0.15 * look.z;
    outdoors = (SKYLIGHT + 0.2) * (0.88 + 0.12 * facing.y) + 0.6 * SUNLIGHT * max(dot(facing, vec3(-0.5, 0.86, 0.3)), 0.0);
    inside = position - 0.01 * facing;`,
  fragment: /* glsl */ `
    float near = 1.0 - smoothstep(20.0, 80.0, length(ray)); // fine detail fades with the distance, where it would shimmer
    float fine = speckle(8.0 * inside), upright = speckle(vec3(8.0, 1.5, 8.0) * inside);
    vec3 colour = paint;
    if ${is("ore")} colour = mix(second, paint * (1.0 + 0.4 * fine), mix(0.4, step(0.14, speckle(5.0 * inside)), near));
    if ${is("leaves")} colour *= 1.0 + near * (0.35 * fine - 0.4 * step(0.34, speckle(6.0 * inside)));
    if (${is("wood")} || ${is("plant")}) colour *= facing.y == 0.0 ? 1.0 + 0.45 * near * upright : 1.25;
    if ${is("wood_x")} colour *= facing.x == 0.0 ? 1.0 + 0.45 * near * speckle(vec3(1.5, 8.0, 8.0) * inside) : 1.25;
    if ${is("wood_z")} colour *= facing.z == 0.0 ? 1.0 + 0.45 * near * speckle(vec3(8.0, 8.0, 1.5) * inside) : 1.25;
    vec2 spot = facing.x != 0.0 ? inside.zy : facing.y != 0.0 ? inside.xz : inside.xy;
    if ${is("built")} { // courses, with staggered joints
      vec2 piece = vec2(spot.x + 0.5 * floor(4.0 * spot.y), 4.0 * spot.y);
      float joint = max(step(fract(piece.x), 0.04), step(fract(piece.y), 0.16));
      colour *= 1.0 + near * (0.14 * speckle(vec3(piece, 0.0)) - 0.2 * joint);
    }
    if ${is("glass")} { // a frame, and a glint
      vec2 pixel = floor(16.0 * fract(spot)), off = abs(pixel - 7.5);
      if (max(off.x, off.y) < 7.0 && (pixel.y - pixel.x != 6.0 || abs(pixel.x - 4.0) > 1.0)) discard;
    }
    if (${is("turf")} && facing.y < 1.0) colour = mix(second, paint, mix(0.6, step(0.6, fract(inside.y) + 0.3 * upright), near));
    colour *= 1.0 + 0.07 * speckle(inside) + 0.13 * fine * near;
    vec4 light = lightAt(inside + 0.05 * facing, abs(facing));
    gl_FragColor = vec4(seen(colour * (${is("lamp")} ? vec3(1.1) : open * lit(light, outdoors)), light.a), 1.0);`,
});

export const PLANT = painted({
  varyings: /* glsl */ `
    centroid varying vec2 spot;
    flat varying float column;`,
  vertex: /* glsl */ `
    spot = look.yz;
    column = position.x - look.y + 32.0 * look.x; // the same at each corner
    inside = position + vec3(0.0, 0.01, 0.0);`,
  fragment: /* glsl */ `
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
    vec4 light = lightAt(inside, UP);
    gl_FragColor = vec4(seen(colour * lit(light, vec3(1.0)), light.a), 1.0);`,
});

export const FLUID = {
  vertexShader: /* glsl */ `
    attribute vec4 look;
    varying vec3 ray, inside;
    varying vec4 surface;
    void main() {
      surface = look;
      inside = position;
      ${PROJECT}
    }`,
  fragmentShader: /* glsl */ `
    ${SURFACE}
    uniform highp sampler2DArray atlas;
    uniform vec2 still, flowing; // the first layer, and the number of frames
    uniform vec3 tint, depthTint, emission;
    uniform float seconds, loopsPerSecond, opacity, reflectivity;
    varying vec4 surface; // u, v, how it moves, and the depth under it
    uniform sampler2D relief, ground; // the horizon's, with the corners of these maps in bounds
    uniform vec4 bounds;
    const float TURN = 6.2831853;

    // The slope of a few crossing waves. Each fits a chunk and a loop a whole number of times, so there is no seam.
    vec2 ripples(vec2 place, float phase) {
      vec2 slope = vec2(0.0);
      for (int wave = 0; wave < 4; wave++) {
        vec2 count = vec2[](vec2(7, 3), vec2(-5, 11), vec2(17, -8), vec2(-13, -22))[wave];
        slope += normalize(count) * cos(TURN * (dot(count, place) / 32.0 + phase * float(1 + wave / 2)) + 1.5 * slope.x);
      }
      return slope;
    }

    // From 0 to 1: foam in narrow lanes, each at its own place in the fall.
    float streaks(vec2 place, float phase) {
      float lane = speckle(vec3(floor(8.0 * place.x), 0.0, 0.0));
      float along = fract(place.y / 4.0 - phase * (lane > 0.0 ? 6.0 : 4.0) + 17.0 * lane);
      return smoothstep(0.35, 1.0, along) * (0.3 + 0.7 * fract(53.0 * lane));
    }

    void main() {
      bool flows = surface.z > ${CURRENT}.0 - 0.5, falls = surface.z > ${FALL}.0 - 0.5;
      vec2 strip = flows ? flowing : still, uv = surface.xy / 2.0;
      float phase = fract(seconds * loopsPerSecond), frame = phase * strip.y;
      if (flows) uv.y -= phase * (falls ? 6.0 : 2.0);
      vec4 texel = mix(
        texture(atlas, vec3(uv, strip.x + floor(frame))),
        texture(atlas, vec3(uv, strip.x + mod(floor(frame) + 1.0, strip.y))),
        fract(frame)
      );
      vec3 toward = normalize(ray), plane = normalize(cross(dFdx(ray), dFdy(ray))), normal = plane;
      bool level = abs(plane.y) > 0.5;
      float near = 1.0 - smoothstep(16.0, 110.0, length(ray));
      vec2 ripple = level ? ripples(inside.xz, phase) * near * (flows ? 1.5 : 1.0) : vec2(0.0);
      normal = normalize(normal + 0.035 * vec3(ripple.x, 0.0, ripple.y));
      // Over a level surface is the light that falls on it; a fluid's own cell has lost some.
      vec3 outward = gl_FrontFacing ? plane : -plane;
      vec3 axis = round(abs(plane)), beyond = level ? 0.9 * sign(outward.y) * UP : 0.5 * outward;
      vec4 light = max(lightAt(inside + beyond, level ? UP : axis), lightAt(inside - 0.05 * outward, UP));

      float deep = gl_FrontFacing ? 1.0 - exp(-0.16 * max(surface.w - 0.5, 0.0)) : 0.0;
      float glowing = max(emission.r, max(emission.g, emission.b)) / 15.0;
      float foam = falls ? streaks(surface.xy, phase) * mix(0.4, 1.0, near) : 0.0;
      vec3 colour = mix(texel.rgb * tint, depthTint, 0.7 * deep) * (1.0 + 0.03 * (ripple.x + ripple.y));
      colour = mix(colour, mix(vec3(0.95), 1.3 * colour + 0.15, glowing), 0.75 * foam);
      colour = colour * mix(lit(light, vec3(0.85 + 0.15 * abs(plane.y))), vec3(1.15), glowing) + emission / 15.0 * 0.08;
      float mirror = gl_FrontFacing ? reflectivity * (0.08 + 0.92 * fresnel(toward, normal)) : 0.0;
      float alpha = mix(opacity * texel.a, 1.0, max(max(deep * deep, mirror), 0.6 * foam) * step(0.001, opacity));
      vec4 own = vec4(mix(colour, light.a * sky(reflect(toward, normal)), mirror), alpha);
      if (horizon && level && gl_FrontFacing) { // open water takes on the horizon's look, so that they meet unseen
        vec2 spot = (cameraPosition.xz + ray.xz - 0.5 - bounds.xy) / (bounds.zw - bounds.xy);
        float far = smoothstep(0.2, 0.9, length(ray) / range) * textureLod(ground, spot, 0.0).a * light.a;
        own = mix(own, vec4(water(textureLod(relief, spot, 0.0).rgb, toward), 1.0), far);
      }
      gl_FragColor = vec4(seen(own.rgb, light.a), own.a);
    }`,
};
