// The URL's fragment holds all that is on screen, so a link or a reload brings the same view back.

const read = () => new URLSearchParams(location.hash.slice(1));

export const text = (key) => read().get(key);

const all = () => Object.fromEntries(read());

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

// Each view's own part of the address, such as its zoom, for as long as one world is open.
const settings = new Map();

/** Records a change within a view, without adding to the browser's history. */
export function remember(values) {
  history.replaceState(null, "", link(values, read()));
  const { view, world, revision: _, x, z, ...own } = all();
  if (settings.get("world") !== world) settings.clear();
  settings.set("world", world).set(view, { own, x, z });
  dispatchEvent(new Event("remembered"));
}

/** The place on the map, in cells, which the views share. Until one is chosen, it is `usual`. */
export const place = ({ size }, usual = size.map((side) => (side - 1) / 2)) =>
  ["x", "z"].map((key, axis) => numeric(key, usual[axis], 0, size[axis] - 1));

export const hasPlace = () => text("x") !== null || text("z") !== null;

/**
 * A link to a view of the world on screen, with the settings that the view last had. The revision and the place stay,
 * unless `values` has others. A camera's height is restored only at the position where it was saved.
 */
export function linkWithin(values) {
  const { view, world = null, revision = null, x = null, z = null } = { ...all(), ...values };
  const left = settings.get(view);
  const moved = left && Math.hypot(left.x - x, left.z - z) > 2;
  return link({ view, world, revision, x, z, ...left?.own, ...(moved && { y: null }) });
}
