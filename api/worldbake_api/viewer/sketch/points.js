// Changing a feature's points, together with the lists that have an entry for each.

export const MIN_POINTS = { at: 1, path: 2, outline: 3 };
const PER_POINT = ["heights", "widths", "sites"];

/** The key that holds a feature's points. A zone that has a mask has none. */
export const shapeOf = (feature) => Object.keys(MIN_POINTS).find((key) => feature[key]);

export const pointsOf = (feature) => (feature.at ? [feature.at] : (feature[shapeOf(feature)] ?? []));

const withPoints = (feature, points) => ({ ...feature, [shapeOf(feature)]: feature.at ? points[0] : points });

/** Null removes the key. */
export function withKey(feature, key, value) {
  const { [key]: _, ...others } = feature;
  return value === null ? others : { ...feature, [key]: value };
}

/** A list of nothing but nulls is left out. */
const withList = (feature, key, values) => withKey(feature, key, values.some((one) => one !== null) ? values : null);

export const withValueAt = (feature, key, index, value) =>
  withList(feature, key, (feature[key] ?? pointsOf(feature).map(() => null)).with(index, value));

/** `site` is the name of the site that the point now follows. */
export const withPointAt = (feature, index, point, site = null) =>
  withValueAt(withPoints(feature, pointsOf(feature).with(index, point)), "sites", index, site);

const spliced = (feature, index, removed, added) =>
  PER_POINT.filter((key) => feature[key]).reduce(
    (changed, key) => withList(changed, key, feature[key].toSpliced(index, removed, ...added.map(() => null))),
    withPoints(feature, pointsOf(feature).toSpliced(index, removed, ...added)),
  );

/** The middle of the segment that starts at each point. */
export function middlesOf(feature) {
  const points = pointsOf(feature);
  const middle = (point, index) => point.map((cells, axis) => (cells + points[(index + 1) % points.length][axis]) / 2);
  return points.map(middle).slice(0, feature.outline ? undefined : -1);
}

/** With a new point, which has no height or width, in the middle of the segment that starts at `index`. */
export const withPointAfter = (feature, index) => spliced(feature, index + 1, 0, [middlesOf(feature)[index]]);

export const canLosePoint = (feature) => pointsOf(feature).length > MIN_POINTS[shapeOf(feature)];

export const withoutPoint = (feature, index) => spliced(feature, index, 1, []);

/** A point that is at a site stays there. */
export function moved(feature, [east, south]) {
  const shift = (line) => line.map(([x, z], index) => (feature.sites?.[index] ? [x, z] : [x + east, z + south]));
  if (!shapeOf(feature)) return feature;
  return {
    ...withPoints(feature, shift(pointsOf(feature))),
    ...(feature.holes && { holes: feature.holes.map(shift) }),
  };
}
