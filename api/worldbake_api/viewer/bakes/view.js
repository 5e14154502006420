// Making a world: the recipe, its draft, the jobs and the schedules.

import { link } from "../address.js";
import { get, route, send } from "../api.js";
import { button, card, checkbox, element, options } from "../dom.js";
import { field, form, textField } from "../forms.js";
import { jobList } from "../jobs.js";
import { readFields, resolve, schemaField, schemaFields, showInherited } from "../schema.js";
import { draftCard } from "./draft.js";
import { scheduleCard } from "./schedules.js";

const TYPING_MILLISECONDS = 400;
const OWN = "."; // in the list of presets, the open world's own recipe

let typed = []; // the form's values, kept while another view is open

function unusedName(stem, worlds) {
  let name = stem;
  for (let count = 2; worlds.some((world) => world.name === name); count++) name = `${stem}-${count}`;
  return name;
}

export async function open(root, world, signal) {
  const answers = await Promise.all(
    [route`presets`, route`recipes/schema`, route`worlds`].map((url) => get(url, signal)),
  );
  const [{ presets }, { properties, $defs }, { worlds }] = answers;
  signal.throwIfAborted();
  const { seed, size, ...others } = properties;
  const preset = element(
    "select",
    { name: "preset" },
    options(presets.map(({ name }) => name)),
    world && new Option(`as in ${world.name}`, OWN),
  );
  preset.value = "island";
  const discard = checkbox("Discard the world's edits and weather");
  const basics = [
    field("Preset", preset),
    textField("World's name", "world"),
    schemaField("seed", { ...resolve(seed, $defs), description: "" }),
    schemaField("size", { ...resolve(size, $defs), description: "Cells: 2048, or 2048 × 1024." }),
  ];
  const keys = element("details.section", {}, element("summary", {}, "Edit the recipe"), schemaFields(others, $defs));
  const baking = form([element("div.fields", {}, basics), discard], "Bake", submit, () => page);
  baking.querySelector(".primary").after(button("Random seed", randomSeed));
  baking.append(keys);
  const { world: name, seed: seedField } = baking.elements;

  const recipe = () => ({ recipe: preset.value === OWN ? world.recipe : preset.value, set: readFields(baking) });
  const target = () => name.value.trim() || name.placeholder;
  const bake = () => ({ world: target(), ...recipe(), discard_changes: !discard.hidden && discard.control.checked });
  const draft = draftCard(signal);
  const schedules = scheduleCard(bake, () => page, signal);
  let awaited = null;
  const jobs = jobList("jobs", {}, signal, (list) => {
    const job = list.find(({ id }) => id === awaited);
    if (job?.state === "completed") location.hash = link({ view: "map", world: job.world });
    else schedules.refresh();
  });
  const welcome = !worlds.length && element("p", {}, "There is no world yet. Pick a preset, and bake the first.");
  const page = element(
    "div.page",
    {},
    card("Bake a world", welcome, baking),
    draft.node,
    element("div.stack", {}, card("Jobs", jobs.list), schedules.node),
  );
  root.append(page);

  async function submit() {
    awaited = (await send("POST", route`bakes`, bake())).id;
    await jobs.refresh();
    return "Submitted. Its map opens when it is done.";
  }

  function randomSeed() {
    seedField.value = Math.floor(1e6 * Math.random());
    check();
  }

  let [checking, timer, sound] = [new AbortController(), 0, true];
  async function check() {
    typed = [...new FormData(baking)];
    name.placeholder = preset.value === OWN ? world.name : unusedName(preset.value, worlds);
    discard.hidden = !worlds.some((listed) => listed.name === target());
    checking.abort();
    checking = new AbortController();
    let verdict;
    try {
      verdict = await send("POST", route`recipes/check`, recipe(), AbortSignal.any([signal, checking.signal]));
    } catch (error) {
      if (error.status === undefined) throw error;
      verdict = { faults: [error.message] };
    }
    // A recipe that was sound and still is leaves in place whatever was said of the last submission.
    if (!verdict.recipe || !sound) baking.showFaults(verdict.faults);
    sound = Boolean(verdict.recipe);
    if (sound) showInherited(baking, verdict.recipe);
    draft.show(sound ? recipe() : null);
    root.ariaBusy = false;
  }

  baking.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_MILLISECONDS);
  };
  signal.addEventListener("abort", () => clearTimeout(timer));
  for (const [key, value] of typed) baking.elements[key].value = value;
  preset.value ||= "island";
  await check();
  return () => true;
}
