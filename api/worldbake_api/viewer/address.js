// The URL's fragment holds all that is on screen, so a link or a reload brings the same view back.

const read = () => new URLSearchParams(location.hash.slice(1));

export const text = (key) => read().get(key);

export const all = () => Object.fromEntries(read());

export function numeric(key, fallback, least = -Infinity, most = Infinity) {
  const value = Number.parseFloat(text(key));
  return Math.min(Math.max(Number.isFinite(value) ? value : fallback, least), most);
}

export function link(values, parameters = new URLSearchParams()) {
  for (const [key, value] of Object.entries(values)) {
    if (value === null) parameters.delete(key);
    else parameters.set(key, typeof value === "number" ? +value.toFixed(2) : value);
  }
  return `#${parameters}`.replaceAll("%2C", ",");
}

/** Records a change within a view, without adding to the browser's history. */
export function remember(values) {
  history.replaceState(null, "", link(values, read()));
  dispatchEvent(new Event("remembered"));
}

/** The place on the map, in cells, which the views share. */
export const place = ({ size }) => ["x", "z"].map((key, axis) => numeric(key, (size[axis] - 1) / 2, 0, size[axis] - 1));

/** A link to a place in a view, in the world and the revision that are on screen. */
export const linkWithin = (values) => link({ world: text("world"), revision: text("revision"), ...values });
