// Opens the view that the URL names. A view is a module with `open(root, world, signal)`, and ends when the signal
// does. It may return a function that takes a new revision. Unless that answers true, the view is opened afresh.

import * as address from "./address.js";
import { Refusal, get, route } from "./api.js";
import { element, notify, options } from "./dom.js";
import { significant, words } from "./format.js";
import { latestWorld, loadWorld, revisionsAfter } from "./worlds.js";

const VIEWS = ["map", "terrain", "voxels", "bakes", "world"];
const [root, chooser, tabs, summary] = ["main", "#worlds", "nav", "#facts"].map((name) => document.querySelector(name));
let showing = new AbortController();

function linkTabs() {
  const kept = Object.fromEntries(["world", "revision", "x", "z"].map((key) => [key, address.text(key)]));
  VIEWS.forEach((view, index) => (tabs.children[index].href = address.link({ view, ...kept })));
}

function describe(world) {
  document.title = world ? `${world.name} · worldbake` : "worldbake";
  const scale = world && `${world.size.join(" × ")} cells of ${significant(world.cell_size)} m`;
  const back = element(
    "a",
    { href: address.link({ view: address.text("view"), world: world?.name }) },
    "See the current one",
  );
  summary.replaceChildren(
    world ? `${scale} · revision ${world.revision} ` : "",
    world && address.text("revision") ? back : "",
  );
}

function report(error) {
  if (error.name !== "AbortError") notify(error.message);
  if (error.name !== "AbortError" && !(error instanceof Refusal)) console.error(error);
}

async function chooseWorld(signal) {
  const { worlds } = await get(route`worlds`, signal);
  const name = address.text("world") ?? (await latestWorld(worlds, signal));
  chooser.replaceChildren(...options(worlds.map((world) => world.name)));
  [chooser.value, chooser.hidden] = [name, !worlds.length];
  return name && loadWorld(name, address.text("revision"), signal).catch(report);
}

async function show() {
  showing.abort();
  const { signal } = (showing = new AbortController());
  root.ariaBusy = true;
  const world = await chooseWorld(signal);
  const view = world ? (VIEWS.find((name) => name === address.text("view")) ?? "map") : "bakes";
  const { open } = await import(`./${view}/view.js`);
  signal.throwIfAborted();
  address.remember({ view, world: world?.name ?? null, ...(!world && { revision: null }) });
  VIEWS.forEach((name, index) => {
    tabs.children[index].ariaCurrent = name === view ? "page" : null;
    tabs.children[index].hidden = !world && name !== "bakes";
  });
  describe(world);
  root.replaceChildren();
  const update = await open(root, world, signal);
  if (!world || address.text("revision")) return;
  for await (const [revised, changes] of revisionsAfter(world, signal)) {
    describe(revised);
    if (!(await update?.(revised, changes))) return refresh();
  }
}

function refresh() {
  notify("");
  show().catch(report);
}

tabs.append(...VIEWS.map((view) => element("a", {}, words(view))));
chooser.onchange = () => (location.hash = address.link({ view: address.text("view"), world: chooser.value }));
addEventListener("remembered", linkTabs);
addEventListener("hashchange", refresh);
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  report(event.reason);
});
refresh();
