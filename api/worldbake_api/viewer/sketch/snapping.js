// What a point is drawn to: a road's to a site, which it then follows, and a waterfall's to a river.

import { pointsOf, withPointAt } from "./points.js";

const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
const nearest = (items, measure) => items.reduce((best, one) => (measure(one) < measure(best) ? one : best), items[0]);

/** For an outline this is only near the middle that the service takes, which the name alone decides. */
function middleOf(site) {
  const points = pointsOf(site);
  return [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
}

function covers(site, cell) {
  if (site.at) return distance(site.at, cell) <= site.radius;
  const outline = new Path2D(`M${site.outline.join("L")}z`);
  return new OffscreenCanvas(1, 1).getContext("2d").isPointInPath(outline, ...cell);
}

function closestOnSegment(from, to, cell) {
  const [east, south] = [to[0] - from[0], to[1] - from[1]];
  const share = ((cell[0] - from[0]) * east + (cell[1] - from[1]) * south) / (east ** 2 + south ** 2 || 1);
  return [east, south].map((cells, axis) => Math.round(from[axis] + cells * Math.min(Math.max(share, 0), 1)));
}

/** `{ point, site }` for a point of a `kind` that is put at `cell`. `site` is an index, if it has snapped to one. */
export function snap(features, kind, cell, within) {
  if (kind === "road") {
    const apart = (site) => distance(middleOf(site), cell);
    const site = nearest(
      features.filter((one) => one.kind === "site" && (apart(one) <= within || covers(one, cell))),
      apart,
    );
    if (site) return { point: middleOf(site), site: features.indexOf(site) };
  }
  if (kind === "waterfall") {
    const rivers = features.filter((one) => one.kind === "river" && !one.local);
    const points = rivers.flatMap(({ path }) =>
      path.slice(1).map((to, index) => closestOnSegment(path[index], to, cell)),
    );
    const point = nearest(points, (one) => distance(one, cell));
    if (point && distance(point, cell) <= 2 * within) return { point };
  }
  return { point: cell };
}

/** The site's name, or one like it, that no other site has. */
function uniqueName(features, index) {
  const taken = new Set(features.filter(({ kind }, at) => kind === "site" && at !== index).map(({ name }) => name));
  const stem = features[index].name || "Site";
  let name = stem;
  for (let count = 2; taken.has(name); count++) name = `${stem} ${count}`;
  return name;
}

/** With a point of the feature `index` where `snap` put it. A site that it leads to gets a name if it needs one. */
export function withSnapped(features, index, at, { point, site }) {
  if (site === undefined) return features.with(index, withPointAt(features[index], at, point));
  const name = uniqueName(features, site);
  return features.with(site, { ...features[site], name }).with(index, withPointAt(features[index], at, point, name));
}

/** With one feature replaced, or removed if `feature` is null. The roads to a site follow its place and its name. */
export function replaced(features, index, feature) {
  const { kind, name } = features[index];
  const changed = feature ? features.with(index, feature) : features.toSpliced(index, 1);
  const isLedTo = (one) => features.some(({ sites }) => one && sites?.includes(one));
  if (kind !== "site" || !(isLedTo(name) || isLedTo(feature?.name))) return changed;
  const site = feature && (changed[index] = { ...feature, name: uniqueName(changed, index) });
  const follow = (road, led, at) =>
    led && led === name ? withPointAt(road, at, site ? middleOf(site) : road.path[at], site?.name) : road;
  return changed.map((one) => (one.sites ?? []).reduce(follow, one));
}
