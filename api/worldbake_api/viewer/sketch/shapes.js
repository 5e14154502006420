// Features as SVG, whose units are cells.

import { isLocal, titleOf } from "./kinds.js";
import { middlesOf, pointsOf } from "./points.js";

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** A point is a zero-length line with a round cap, so that it keeps its size at any zoom. */
const dot = (point) => `M${point}h0`;

const circle = ([x, z], radius) => (Number(radius) ? `M${x - radius},${z}a${radius},${radius} 0 1 0 0,-.01z` : "");

function outline({ at, radius, width, path, outline, holes }) {
  if (at) return dot(at) + circle(at, radius ?? width / 2);
  return path ? `M${path.join("L")}` : [outline, ...(holes ?? [])].map((ring) => `M${ring.join("L")}z`).join("");
}

/** All that lies within `cells` of a feature's points, line or area. */
const band = (name, { at, path, outline: ring }, cells) =>
  svg("path", {
    class: `band ${name}${ring ? " filled" : ""}`,
    d: outline({ at, path, outline: ring }),
    "stroke-width": 2 * cells,
  });

function handles(feature, chosenPoint) {
  const { heights, widths, sites } = feature;
  return pointsOf(feature).map((point, at) => {
    const classes = {
      handle: true,
      given: (heights?.[at] ?? widths?.[at] ?? sites?.[at] ?? null) !== null,
      picked: at === chosenPoint,
    };
    return svg("path", {
      class: Object.keys(classes)
        .filter((name) => classes[name])
        .join(" "),
      d: dot(point),
      "data-point": at,
    });
  });
}

/**
 * `data-feature` is the feature's index. `chosen` is false, or has the chosen `point` and the feature's `reach` in cells.
 * The chosen feature has a handle with `data-point` at each point, and one with `data-segment` between two.
 */
export function shape(feature, index, chosen) {
  const points = pointsOf(feature);
  if (!points.length) return "";
  const classes = [feature.kind, isLocal(feature) ? "local" : "shaping", chosen ? "chosen" : ""].join(" ");
  const d = outline(feature);
  const hasMark = feature.at || ["river", "valley", "gorge"].includes(feature.kind); // where a line starts matters
  const middle = (point, at) => svg("path", { class: "middle", d: dot(point), "data-segment": at });
  return svg(
    "g",
    { class: classes, "data-feature": index },
    svg("title", {}, titleOf(feature, index)),
    chosen?.reach && isLocal(feature) ? band("reach", feature, chosen.reach) : "",
    chosen && feature.path && feature.width ? band("width", feature, feature.width / 2) : "",
    svg("path", { class: "grip", d }),
    svg("path", { class: "line", d }),
    chosen && feature.widths
      ? svg("path", { d: points.map((point, at) => circle(point, feature.widths[at] / 2)).join("") })
      : "",
    ...(chosen ? [...middlesOf(feature).map(middle), ...handles(feature, chosen.point)] : []),
    !chosen && hasMark ? svg("path", { class: "handle", d: dot(points[0]) }) : "",
  );
}

/** The points of a feature that is not finished, and a line on to the pointer. */
export const unfinished = (points, pointer) =>
  svg(
    "g",
    { class: "unfinished" },
    svg("path", { class: "line", d: points.length ? `M${[...points, pointer ?? points.at(-1)].join("L")}` : "" }),
    ...points.map((point) => svg("path", { class: "handle", d: dot(point) })),
  );
