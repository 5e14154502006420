// Schedules: the list, and a form that schedules the recipe beside it.

import { RequestError, getIfAllowed, route, send } from "../api.js";
import { button, card, checkbox, element, showRows } from "../dom.js";
import { number, time } from "../format.js";
import { form, textField } from "../forms.js";
import { tokenNote } from "../token.js";
import { editFields } from "./edits.js";
import { OWN } from "./state.js";

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

function timing({ cron, timezone, interval }) {
  const [unit, seconds] = UNITS.find(([, length]) => interval % length === 0) ?? UNITS.at(-1);
  return cron ? `${cron} (${timezone})` : `every ${number(interval / seconds)}${unit}`;
}

function row(schedule, refresh) {
  const { name, paused, job, next_run: next, last_job: last } = schedule;
  const toggle = () =>
    (!paused || !schedule.error || confirm(`Resume ${name}? It will replace and prune ${job.world}.`)) &&
    send("POST", route`schedules/${name}/${paused ? "resume" : "pause"}`).then(refresh);
  const remove = () =>
    confirm(`Delete the schedule ${name}?`) && send("DELETE", route`schedules/${name}`).then(refresh);
  const notes = [
    `${job.kind ?? "bake"} of ${job.world}`,
    timing(schedule),
    schedule.fresh_seed && "a new seed each time",
    job.keep_changes && "keeps edits",
    job.discard_changes && "discards edits",
    next ? `next ${time(next)}` : "paused",
    last && `last ${last.state}`,
  ];
  return [
    element(
      "div.row",
      {},
      element("b.grow", {}, name),
      button(paused ? "Resume" : "Pause", toggle),
      schedule.source === "api" && button("Delete", remove),
    ),
    element("small", {}, notes.filter(Boolean).join(" · ")),
    schedule.error && element("p.fault", {}, schedule.error),
  ];
}

/**
 * `state` is the bake form's, and `target` chooses its world. `recipe()` returns the recipe's part of the job.
 * Errors are shown within `scope()`. `onChange()` follows each change to a schedule, which may cancel its job.
 */
export function scheduleCard({ state, target, recipe, scope, onChange, signal }) {
  const list = element("ul.list");
  const locked = tokenNote("Schedules need the service's token.", refresh, signal);
  async function refresh() {
    const { schedules } = (await getIfAllowed(route`schedules`, signal)) ?? {};
    [list.hidden, locked.hidden] = [!schedules, Boolean(schedules)];
    showRows(list, schedules ?? [], (schedule) => row(schedule, () => Promise.all([refresh(), onChange()])));
    if (schedules) target.update({ schedules });
  }
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const fields = [
    textField("Schedule's name", "name", "One of this name is replaced.", { required: true }),
    textField("Cron", "cron", "Such as 0 4 * * *, or @daily."),
    textField("Or an interval", "interval", "Such as 30m, 6h or 7d."),
    textField("Time zone", "timezone", "", { value: zone }),
    textField("Revisions to keep", "keep_revisions", "", { value: 10 }),
  ];
  const fresh = checkbox("A new seed for each run");
  const edits = editFields("Edits between runs");
  const effect = element("p.warning", { role: "status" });
  const adding = form([element("div.fields", {}, fields), fresh, edits.node, effect], "Schedule", save, scope);

  let seeded = null;
  /** A seed that is typed, or a world's own, clears the checkbox, unless the user has ticked it again. */
  function show() {
    const hasSeed = state.start === OWN || state.changes.has("seed");
    if (seeded !== hasSeed) fresh.control.checked = !(seeded = hasSeed);
    const { name, keep_revisions: keep } = Object.fromEntries(new FormData(adding));
    const world = target.forSchedule(name);
    effect.textContent = `Each run replaces ${world}, and deletes all but its latest ${keep || 10} revisions.`;
    if (seeded && fresh.control.checked) effect.append(` The seed ${state.get("seed")} will not be used.`);
    const { keep_changes: keeps, moved_edits: moved } = edits.keys();
    if (fresh.control.checked && keeps && !moved)
      effect.append(" A new seed moves the ground, so once the world is edited, runs publish nothing.");
  }
  for (const type of ["input", "change"]) adding.addEventListener(type, show);
  state.subscribe(show, signal);
  target.subscribe(show);
  show();

  async function save() {
    const { name, ...given } = Object.fromEntries([...new FormData(adding)].filter(([, value]) => value.trim()));
    if (/[/\\]|^\.*$/.test(name ?? ""))
      throw new RequestError(422, "name: Use letters, digits, dots, dashes and underscores.");
    const keys = { ...recipe(), ...edits.keys() };
    await target.refresh();
    const job = { world: target.forSchedule(name), ...keys };
    const isOwn = target.schedules.some((earlier) => earlier.name === name && earlier.job.world === job.world);
    if (!isOwn && target.taken.has(job.world) && !confirm(`Let each run replace and prune ${job.world}?`)) return "";
    await send("PUT", route`schedules/${name}`, { ...given, fresh_seed: fresh.control.checked, job });
    await Promise.all([refresh(), onChange()]);
    return `Scheduled, into ${job.world}.`;
  }

  return {
    node: card(
      "Schedules",
      list,
      locked,
      element("details.section", {}, element("summary", {}, "Schedule this recipe"), adding),
    ),
    refresh,
  };
}
