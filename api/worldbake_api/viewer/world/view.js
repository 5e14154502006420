// Managing one world: its figures, revisions, exports and weather.

import { route, send } from "../api.js";
import { forgetState } from "../bakes/state.js";
import { button, card, element } from "../dom.js";
import { exportCard } from "./exports.js";
import { figures } from "./figures.js";
import { revisionCard } from "./revisions.js";
import { weatherCard } from "./weather.js";

export async function open(root, world, signal) {
  const revisions = revisionCard(world, signal);
  const [exports] = await Promise.all([exportCard(world, () => world.revision, signal), revisions.refresh()]);
  signal.throwIfAborted();
  const shown = element("div", {}, figures(world));
  const remove = async () => {
    if (!confirm(`Delete ${world.name} with all its revisions? This cannot be undone.`)) return;
    root.leaving = true; // the feed may hear of it first
    try {
      await send("DELETE", route`worlds/${world.name}`);
      forgetState(world.name);
      location.hash = "";
    } catch (error) {
      root.leaving = false;
      throw error;
    }
  };
  root.append(
    element(
      "div.page",
      {},
      card(world.name, shown, element("div", {}, button("Delete this world", remove))),
      revisions.node,
      element("div.stack", {}, exports, !world.pinned && world.maps.saturation && weatherCard(world, signal)),
    ),
  );
  root.ariaBusy = false;
  return (revised) => {
    world = revised;
    shown.replaceChildren(...figures(world));
    return true;
  };
}
