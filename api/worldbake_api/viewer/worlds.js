// Finding a world, and following its revisions.

import { get, readJson, route, send } from "./api.js";
import { bakedCorners } from "./baked.js";

/** Fetches the worlds, and broadcasts them in the event "worlds" to keep every list on the page current. */
export async function listWorlds(signal) {
  const { worlds } = await get(route`worlds`, signal);
  dispatchEvent(new CustomEvent("worlds", { detail: worlds }));
  return worlds;
}

/** The name of the world that was published last. */
export async function latestWorld(listed, signal) {
  const published = async ({ name }) => {
    const { revisions } = await get(`${route`worlds/${name}/revisions`}?limit=1`, signal);
    return { name, time: Date.parse(revisions[0]?.published) || 0 };
  };
  const readable = listed.filter((world) => !world.error);
  return (await Promise.all(readable.map(published))).sort((a, b) => b.time - a.time)[0]?.name;
}

/**
 * A world's facts, with its map layers by name (`maps`), its blocks, biomes and species (`life`), and its `fluids`.
 * `pin` may hold a `revision`, and its `fingerprint` if that is known.
 */
export async function loadWorld(name, pin, signal) {
  const world = await get(route`worlds/${name}` + (pin ? `?${new URLSearchParams(pin)}` : ""), signal);
  const parts = ["layers", "life", "fluids"].map((path) => readJson(world, path, signal));
  const [{ layers }, life, fluids] = await Promise.all(parts);
  const maps = Object.fromEntries(layers.filter((layer) => !layer.voxels).map((layer) => [layer.name, layer]));
  return { ...world, maps, life, fluids, corners: bakedCorners(world) };
}

/** Yields the world and what changed in it, for each new revision. It fails with 404 if the world is deleted. */
export async function* revisionsAfter(world, signal) {
  while (!signal.aborted) {
    // A browser has six connections to a host, so a hidden tab must not hold one.
    if (document.hidden) await new Promise((go) => document.addEventListener("visibilitychange", go, { once: true }));
    const { revision: since, fingerprint } = world;
    const feed = `${route`worlds/${world.name}/changes`}?${new URLSearchParams({ since, fingerprint, frames: true })}`;
    const changes = await send("GET", `${feed}&wait=20`, undefined, signal).catch((error) => {
      if (!error.transient) throw error;
      return get(feed, signal); // with no wait, so that the page knows at once when the service is back
    });
    if (changes.revision === since && changes.fingerprint === fingerprint) continue;
    world = await loadWorld(world.name, { revision: changes.revision, fingerprint: changes.fingerprint }, signal);
    yield [world, changes];
  }
}
