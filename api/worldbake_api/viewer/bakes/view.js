// Making a world: the recipe, its draft, the jobs and the schedules.

import { link } from "../address.js";
import { RequestError, get, route, send } from "../api.js";
import { button, card, element, options } from "../dom.js";
import { field, form, hasField, textField } from "../forms.js";
import { jobList, unfinished } from "../jobs.js";
import { resolve, schemaField, schemaFields, showInherited } from "../schema.js";
import { isDrawn, sketchFault, sketchOnDraft } from "../sketch/views.js";
import { reworded } from "../error_messages.js";
import { tokenNote } from "../token.js";
import { listWorlds } from "../worlds.js";
import { draftCard } from "./draft.js";
import { editFields } from "./edits.js";
import { bindKeys } from "./keys.js";
import { landField } from "./land.js";
import { scheduleCard } from "./schedules.js";
import { FILE, OWN, stateFor } from "./state.js";
import { Target } from "./target.js";

const TYPING_MILLISECONDS = 400;
const NO_FILE = "Upload an elevation file, or choose a preset.";
const FAULTY = "The recipe has a fault.";

function createFields(state, { properties, $defs }) {
  const { seed, size, area, ...others } = properties;
  const { world } = state;
  const start = element(
    "select",
    { name: "preset", oninput: () => state.startFrom(start.value) },
    options(Object.keys(state.presets)),
    new Option("from a file", FILE),
    world && new Option(`as in ${world.name}${world.pinned ? `, revision ${world.revision}` : ""}`, OWN),
  );
  const basics = element(
    "div.fields",
    {},
    field("Preset", start),
    textField("World's name", "world", "", { oninput: ({ target }) => state.update({ name: target.value }) }),
    schemaField("seed", { ...resolve(seed, $defs), description: "" }),
    schemaField("size", { ...resolve(size, $defs), description: "Cells: one side, or two." }),
    schemaField("area", { ...area, description: "To bake now: all, spawn, or x, z, width, depth. The rest can grow." }),
  );
  const keys = element("details.section", {}, element("summary", {}, "Edit the recipe"), schemaFields(others, $defs));
  // The elevation file's field moves to the top when the recipe is based on one.
  const file = keys.querySelector("[name='landscape.file']").parentElement;
  const home = file.parentElement;
  const place = () => {
    const parent = state.start === FILE ? basics : home;
    if (file.parentElement !== parent) parent.append(file);
  };
  return { basics, keys, place };
}

export async function open(root, world, signal) {
  const [{ presets }, schema, worlds] = await Promise.all([
    get(route`presets`, signal),
    get(route`recipes/schema`, signal),
    listWorlds(signal),
  ]);
  signal.throwIfAborted();
  const state = stateFor(world);
  state.presets = Object.fromEntries(presets.map(({ name, recipe }) => [name, recipe]));
  const fields = createFields(state, schema);
  const replacing = element("p.warning", { role: "status" });
  const [edits, land] = [editFields("Its edits"), landField(state, check)];
  const locked = tokenNote("Checking a recipe, and baking it, need the service's token.", check, signal);
  const baking = form([locked, fields.basics, replacing, land.node, edits.node], "Bake", submit, () => page);
  const randomSeed = () => state.set("seed", `${Math.floor(1e6 * Math.random())}`);
  baking.querySelector(".primary").after(button("Random seed", randomSeed));
  baking.append(fields.keys);
  const keys = bindKeys(baking, state, signal);
  fields.keys.before(keys.node);
  const { preset, world: name } = baking.elements;

  const target = new Target(state, worlds);
  const lacksFile = () => state.start === FILE && !state.get("landscape.file");
  function recipe() {
    const faults = lacksFile() ? [`landscape.file: ${NO_FILE}`] : keys.faults();
    if (faults.length) throw new RequestError(422, faults.join("\n"));
    return state.body();
  }

  const draft = draftCard(signal, (lines) => lines.every((line) => hasField(baking, line)) && refuse(lines));
  sketchOnDraft({ state, schema, frame: draft.frame, tools: draft.tools, signal });
  const schedules = scheduleCard({ state, target, recipe, scope: () => page, onChange: () => jobs.refresh(), signal });
  const jobs = jobList({}, signal, onJobs);
  const welcome = !worlds.length && element("p", {}, "There is no world yet. Pick a preset, and bake the first.");
  const page = element(
    "div.page",
    {},
    card("Bake a world", welcome, baking),
    draft.node,
    element("div.stack", {}, card("Jobs", jobs.node), schedules.node),
  );
  root.append(page);

  let [awaiting, leaving] = [false, false]; // whether the submitted job's map is to open, and whether it is opening
  function onJobs(list, listed) {
    target.update({ jobs: list, worlds: listed });
    schedules.refresh();
    const job = list.find(({ id }) => id === state.submitted?.id);
    if (!job || unfinished(job)) return (awaiting ||= Boolean(job));
    const completed = job.state === "completed";
    [leaving, awaiting] = [completed && awaiting, false];
    if (leaving) location.hash = link({ view: "map", world: job.world });
    baking.say("");
    // What has been changed since the job was submitted is not baked yet, and stays.
    if (completed && state.submitted.contents === state.contents) state.clear();
    else state.update({ submitted: null });
  }

  async function submit() {
    await target.refresh();
    if (leaving) return "";
    const [body, { contents }] = [{ ...recipe(), ...land.keys(), ...(!edits.node.hidden && edits.keys()) }, state];
    const earlier = target.jobLike(body);
    if (!earlier && target.schedule && !confirm(`${target.warning} Bake it all the same?`)) return "";
    const job = earlier ?? (await send("POST", route`bakes`, { world: target.name, ...body }));
    awaiting = true;
    state.update({ submitted: { id: job.id, contents } });
    jobs.refresh();
    return `${earlier ? "It is being baked already" : "Submitted"}. The map of ${job.world} opens when it is done.`;
  }

  function showChoices(replaced) {
    edits.node.hidden = !replaced?.changes;
    land.show(replaced);
  }

  let [asked, askedOf] = [null, null];
  /** Shows which world the bake writes, and whether it replaces an existing one. */
  async function showTarget() {
    const { name: into, existing } = target;
    [name.placeholder, replacing.textContent] = [target.suggestion, target.warning];
    const question = `${into} ${existing?.revision}`;
    land.show();
    if (asked === question) return;
    // At a new revision the choice stays until the answer comes, or a bake that is being submitted would lose it.
    if (askedOf !== into) showChoices(null);
    [asked, askedOf] = [question, into];
    const replaced = existing?.revision ? await get(route`worlds/${into}`, signal) : null;
    if (asked !== question) return;
    showChoices(replaced);
    if (land.draftKeys().land_of) check();
  }

  let [checking, timer, lastBody, lastFeatures, faulty] = [new AbortController(), 0, null, null, false];
  /** Errors in drawn features are shown under the draft, where they can be fixed. */
  function refuse(lines) {
    const drawn = lines.filter((line) => isDrawn(state) && sketchFault(line));
    baking.showFaults(lines.filter((line) => !drawn.includes(line)));
    draft.show(null, drawn.length ? "" : FAULTY, drawn.map(sketchFault));
    return (faulty = true);
  }

  async function check() {
    clearTimeout(timer);
    checking.abort();
    checking = new AbortController();
    const body = state.body(); // the form may change before the verdict, and only this is checked
    let verdict = { faults: keys.faults() };
    try {
      const stop = AbortSignal.any([signal, checking.signal]);
      if (!verdict.faults.length) verdict = await send("POST", route`recipes/check`, body, stop, { quiet: true });
    } catch (error) {
      if (error.status === undefined) throw error;
      if (error.transient) timer = setTimeout(check, 5 * TYPING_MILLISECONDS);
      verdict = { faults: [error.message], needsToken: error.status === 401 };
    }
    [root.ariaBusy, locked.hidden] = [false, !verdict.needsToken];
    if (verdict.needsToken) return draft.show(null, "A draft needs the service's token.");
    if (!verdict.recipe) return refuse(verdict.faults.map(reworded));
    // While the recipe stays valid, keep the last submission's message.
    if (faulty) baking.showFaults([]);
    faulty = false;
    const scale = lacksFile() ? { size: null, cell_size: null } : { size: verdict.recipe.size.join(" × ") };
    showInherited(baking, { ...verdict.recipe, ...scale });
    state.update({ checked: verdict.recipe, reaches: verdict.reaches });
    draft.show(lacksFile() ? null : { ...body, ...land.draftKeys() }, NO_FILE);
  }

  function follow() {
    [preset.value, name.value] = [state.start, state.name];
    fields.place();
    showTarget();
    const body = JSON.stringify([state.body(), keys.faults()]);
    if (body === lastBody) return;
    checking.abort(); // its verdict would be of another recipe
    clearTimeout(timer);
    const isStroke = lastFeatures !== (lastFeatures = state.changes.get("features")) && isDrawn(state);
    timer = setTimeout(check, lastBody && !isStroke ? TYPING_MILLISECONDS : 0);
    lastBody = body;
  }

  state.subscribe(follow, signal);
  target.subscribe(showTarget);
  schedules.refresh();
  signal.addEventListener("abort", () => clearTimeout(timer));
  follow();
  return (revised) => {
    state.update({ world: revised });
    jobs.refresh();
    return true;
  };
}
