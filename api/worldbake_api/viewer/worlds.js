// Finding a world, and following its revisions.

import { get, pause, readJson, route } from "./api.js";

/** The name of the world that was published last. */
export async function latestWorld(listed, signal) {
  const published = async ({ name }) => {
    const { revisions } = await get(`${route`worlds/${name}/revisions`}?limit=1`, signal);
    return { name, time: Date.parse(revisions[0]?.published) || 0 };
  };
  const readable = listed.filter((world) => !world.error);
  return (await Promise.all(readable.map(published))).sort((a, b) => b.time - a.time)[0]?.name;
}

/** A world's facts, under `maps` its map layers by name, and under `life` its blocks, biomes and species. */
export async function loadWorld(name, revision, signal) {
  const query = revision === null ? "" : `?${new URLSearchParams({ revision })}`;
  // The browser may hold a numbered revision of a deleted world that had this name.
  const world = await get(route`worlds/${name}` + (query && `${query}&at=${Date.now()}`), signal);
  const [{ layers }, life] = await Promise.all(["layers", "life"].map((path) => readJson(world, path, signal)));
  const maps = Object.fromEntries(layers.filter((layer) => !layer.voxels).map((layer) => [layer.name, layer]));
  return { ...world, maps, life };
}

/** Yields the world and what changed in it, for each new revision. */
export async function* revisionsAfter(world, signal) {
  while (!signal.aborted) {
    // A browser has six connections to a host, so a hidden tab must not hold one.
    if (document.hidden) await new Promise((go) => document.addEventListener("visibilitychange", go, { once: true }));
    try {
      const changes = await get(`${route`worlds/${world.name}/changes`}?since=${world.revision}&wait=20`, signal);
      if (changes.revision === world.revision) continue;
      world = await loadWorld(world.name, changes.revision, signal);
      yield [world, changes];
    } catch (error) {
      if (error.status !== 0 && !(error.status >= 500)) throw error;
      await pause(5); // the service is restarting
    }
  }
}
