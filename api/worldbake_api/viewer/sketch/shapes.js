// Features as SVG, whose units are cells.

import { KINDS, pointsOf, titleOf } from "./kinds.js";

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** A point is a zero-length line with a round cap, so that it keeps its size at any zoom. */
const dot = (point) => `M${point}h0`;

function outline(feature) {
  const { at, radius, path, outline, holes } = feature;
  const round = Number(radius) && `M${at[0] - radius},${at[1]}a${radius},${radius} 0 1 0 0,-.01z`;
  if (at) return dot(at) + (round || "");
  return path ? `M${path.join("L")}` : [outline, ...(holes ?? [])].map((ring) => `M${ring.join("L")}z`).join("");
}

/** `data-feature` is the feature's index. The selected one has a handle, with `data-point`, at each point. */
export function shape(feature, index, chosen) {
  const points = pointsOf(feature);
  if (!points.length) return "";
  const classes = [feature.kind, KINDS[feature.kind].local ? "local" : "shaping", chosen ? "chosen" : ""].join(" ");
  const d = outline(feature);
  const marked = chosen ? points : feature.at || feature.kind === "river" ? points.slice(0, 1) : [];
  return svg(
    "g",
    { class: classes, "data-feature": index },
    svg("title", {}, titleOf(feature, index)),
    svg("path", { class: "grip", d }),
    svg("path", { class: "line", d }),
    ...marked.map((point, at) => svg("path", { class: "handle", d: dot(point), ...(chosen && { "data-point": at }) })),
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
