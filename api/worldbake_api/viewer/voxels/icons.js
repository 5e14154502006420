// Small pictures of the tools, blocks and fluids, drawn from the world's own definitions.

import { element } from "../dom.js";

const [SIDE, TEXELS] = [64, 8];
// From a unit square to each face of a cube; the way from that face to its opposite; and how bright it is.
const FACES = [
  [[26, 13, -26, 13, 32, 4], [0, 30], 1.1],
  [[26, 13, 0, 30, 6, 17], [26, -13], 0.85],
  [[26, -13, 0, 30, 32, 30], [-26, -13], 0.65],
];
const SIGNS = {
  look: "M6 32Q32 6 58 32Q32 58 6 32ZM40 32a8 8 0 1 0-16 0a8 8 0 1 0 16 0",
  dig: "M12 54L44 20M20 12Q46 8 54 42",
  drain: "M32 8Q50 32 48 42a16 15 0 0 1-32 0Q14 32 32 8ZM10 56L54 10",
};

const css = (colour, light = 1) => `rgb(${colour.map((band) => band * light).join(" ")})`;
const speckle = (u, v, face) => (Math.abs(Math.sin(12.99 * u + 78.23 * v + 37.7 * face) * 43758.5) % 1) - 0.5;

function icon(draw) {
  const canvas = element("canvas", { width: SIDE, height: SIDE });
  draw(Object.assign(canvas.getContext("2d"), { lineWidth: 5, lineCap: "round", lineJoin: "round" }));
  return canvas;
}

/** For each face of a box that shows: how far it lies inside the cube's face, and its rectangle there. */
const facesOf = ([x0, y0, z0, x1, y1, z1]) => [
  [1 - y1, [x0, z0, x1, z1]],
  [1 - z1, [x0, 1 - y1, x1, 1 - y0]],
  [1 - x1, [1 - z1, 1 - y1, 1 - z0, 1 - y0]],
];

/** `texel(u, v, face)` gives a colour. The first face is the top. The furthest box is drawn first. */
const solid = (texel, boxes = [[0, 0, 0, 1, 1, 1]]) =>
  icon((context) => {
    const nearness = (box) => box.reduce((sum, bound) => sum + bound);
    for (const box of [...boxes].sort((one, other) => nearness(one) - nearness(other))) {
      facesOf(box).forEach(([inset, bounds], face) => {
        const [[matrix, inward, light], [u0, v0, u1, v1]] = [FACES[face], bounds.map((bound) => bound * TEXELS)];
        context.setTransform(1, 0, 0, 1, inset * inward[0], inset * inward[1]);
        context.transform(...matrix);
        context.scale(1 / TEXELS, 1 / TEXELS);
        for (let v = v0; v < v1; v++) {
          for (let u = u0; u < u1; u++) {
            context.fillStyle = css(texel(Math.floor(u), Math.floor(v), face), light);
            context.fillRect(u, v, Math.min(1.3, u1 - u), Math.min(1.3, v1 - v));
          }
        }
      });
    }
  });

export const toolIcon = (name) =>
  icon((context) => Object.assign(context, { strokeStyle: "#e6ebf0" }).stroke(new Path2D(SIGNS[name])));

/** From a block's pattern and its two colours, and the boxes that it fills. */
export function blockIcon({ pattern, colour, second, hangs }, boxes) {
  if (pattern === "flower" || pattern === "cross") {
    return icon((context) => {
      if (hangs) context.setTransform(1, 0, 0, -1, 0, SIDE);
      context.strokeStyle = css(pattern === "flower" ? second : colour);
      context.stroke(
        new Path2D(
          pattern === "flower" ? "M32 58V26M32 50L20 40M32 46L44 38" : "M32 58V8M26 58Q24 30 12 18M38 58Q40 34 52 20",
        ),
      );
      context.fillStyle = css(colour);
      if (pattern === "flower") context.fill(new Path2D("M44 20a12 12 0 1 0-24 0a12 12 0 1 0 24 0"));
    });
  }
  return solid((u, v, face) => {
    const grain =
      pattern === "wood" && face ? 2 * speckle(u, 0, face) : speckle(u, v, face) * (pattern === "leaves" ? 3 : 1);
    const other = pattern === "ore" ? grain < 0.15 : pattern === "turf" && face && v > 2 + 3 * grain;
    return (other ? second : colour).map((band) => band * (1 + 0.18 * grain));
  }, boxes);
}

/** `pixels` is the RGBA of the fluid's still image, `side` wide. */
export const fluidIcon = (pixels, side, tint) =>
  solid((u, v) => tint.map((share, band) => share * pixels[4 * (v * side + u) * (side / TEXELS) + band]));
