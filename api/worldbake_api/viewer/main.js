// Opens the view that the URL names. A view is a module with `open(root, world, signal)`, and ends when the signal
// aborts. It may return a function that takes a new revision; unless that returns true, the view is reopened.
// A view of an earlier revision stays as it is, and hears only the event "revised".

import * as address from "./address.js";
import { RequestError, pause, retrying, whenRecovered } from "./api.js";
import { forgetState } from "./bakes/state.js";
import { element, notify, options } from "./dom.js";
import { count, significant, words } from "./format.js";
import { latestWorld, listWorlds, loadWorld, revisionsAfter } from "./worlds.js";

const VIEWS = ["map", "terrain", "voxels", "bakes", "world"];
const LISTING_SECONDS = 5; // between looks for worlds that have come or gone
const [root, chooser, tabs, summary] = ["main", "#worlds", "nav", "#facts"].map((name) => document.querySelector(name));
let showing = new AbortController();

const back = element("a", {}, "See the current one");
const warned = element("a.warning");

function updateLinks() {
  VIEWS.forEach((view, index) => (tabs.children[index].href = address.linkWithin({ view })));
  [back.href, warned.href] = [address.linkWithin({ revision: null }), address.linkWithin({ view: "world" })];
}

function describe(world) {
  document.title = world ? `${world.name} · worldbake` : "worldbake";
  const scale = world && `${world.size.join(" × ")} cells of ${significant(world.cell_size)} m`;
  const warnings = world?.summary.warnings?.length ?? 0;
  warned.textContent = count(warnings, "warning");
  const parts = [world && `${scale} · revision ${world.revision} `, world?.pinned && back, warnings && warned];
  summary.replaceChildren(...parts.filter(Boolean));
}

function report(error) {
  if (error.name === "AbortError") return;
  if (!(error instanceof RequestError)) console.error(error);
  // If the view failed to open, as without a token, offer to try again.
  notify(error.message, root.children.length ? undefined : ["Try again", refresh]);
  if (root.children.length) whenRecovered(error, () => notify(""));
  else root.ariaBusy = false;
}

function showWorlds({ detail: worlds }) {
  const names = worlds.map(({ name }) => name);
  if (`${names}` !== `${[...chooser.options].map(({ value }) => value)}`) chooser.replaceChildren(...options(names));
  [chooser.value, chooser.hidden] = [address.text("world"), !names.length];
}

/** Refreshes the world chooser, and opens the `missing` world once it exists. */
async function watchWorlds(missing, signal) {
  const appear = ({ detail }) => detail.some(({ name, error }) => name === missing && !error) && refresh();
  addEventListener("worlds", appear, { signal });
  while (!signal.aborted) {
    await pause(LISTING_SECONDS);
    if (!document.hidden) await listWorlds(signal);
  }
}

async function show(signal) {
  const worlds = await listWorlds(signal);
  const [name, revision] = [address.text("world") ?? (await latestWorld(worlds, signal)), address.text("revision")];
  const exists = worlds.some((listed) => listed.name === name);
  const damage = worlds.find((listed) => listed.name === name)?.error;
  if (name && (damage || !exists)) notify(damage ?? `There is no world called ${name}.`);
  const load = (pin) => loadWorld(name, pin, signal).catch((error) => notify(error.message));
  const current = exists && !damage && (await load());
  const loaded = current && revision !== null ? await load({ revision }) : current;
  signal.throwIfAborted();
  const world = loaded ? { ...loaded, pinned: revision !== null } : null;
  const asked = VIEWS.find((one) => one === address.text("view")) ?? "map";
  const view = world ? asked : "bakes";
  const { open } = await import(`./${view}/view.js`);
  signal.throwIfAborted();
  if (world || !name) address.remember({ view, world: world?.name ?? null });
  chooser.value = world?.name;
  VIEWS.forEach((one, index) => {
    tabs.children[index].ariaCurrent = one === view ? "page" : null;
    tabs.children[index].hidden = !world && one !== "bakes";
  });
  describe(world);
  if (name && !exists) forgetState(name);
  watchWorlds(exists ? null : name, signal);
  const update = await open(root, world, signal);
  if (!world) return;
  try {
    for await (const [revised, changes] of revisionsAfter(current, signal)) {
      dispatchEvent(new Event("revised"));
      if (world.pinned) continue;
      describe(revised);
      if (!(await update?.(revised, changes))) return refresh();
    }
  } catch (error) {
    if (error.status !== 404) throw error;
    if (!signal.aborted && !root.leaving) refresh(); // it was deleted, or its new revision is pruned already
  }
}

function refresh() {
  showing.abort();
  showing = new AbortController();
  notify("");
  Object.assign(root, { ariaBusy: true, leaving: false }).replaceChildren();
  show(showing.signal).catch(report);
}

function showRetrying() {
  const [banner, [cause]] = [document.getElementById("trouble"), retrying.values()];
  [banner.textContent, banner.hidden] = [
    cause ? `${cause} Trying again; what you see may be out of date.` : "",
    !cause,
  ];
}

tabs.append(...VIEWS.map((view) => element("a", {}, words(view))));
chooser.onchange = () => (location.hash = address.link({ view: address.text("view"), world: chooser.value }));
addEventListener("remembered", updateLinks);
addEventListener("worlds", showWorlds);
addEventListener("retrying", showRetrying);
addEventListener("hashchange", refresh);
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  report(event.reason);
});
refresh();
