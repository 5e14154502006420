// Schedules: the list, and a form that schedules the recipe beside it.

import { RequestError, get, route, send } from "../api.js";
import { button, card, checkbox, element, showRows } from "../dom.js";
import { number, time } from "../format.js";
import { form, textField } from "../forms.js";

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
  const toggle = () => send("POST", route`schedules/${name}/${paused ? "resume" : "pause"}`).then(refresh);
  const remove = () =>
    confirm(`Delete the schedule ${name}?`) && send("DELETE", route`schedules/${name}`).then(refresh);
  const notes = [
    `${job.kind ?? "bake"} of ${job.world}`,
    timing(schedule),
    schedule.fresh_seed && "a new seed each time",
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

/** `state` is the bake form's, and `bake()` returns the job's body. Errors are shown within `scope()`. */
export function scheduleCard(state, bake, scope, signal) {
  const list = element("ul.list");
  const refresh = async () =>
    showRows(list, (await get(route`schedules`, signal)).schedules, (schedule) => row(schedule, refresh));
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const fields = [
    textField("Schedule's name", "name", "One of this name is replaced.", { required: true }),
    textField("Cron", "cron", "Such as 0 4 * * *, or @daily."),
    textField("Or an interval", "interval", "Such as 30m, 6h or 7d."),
    textField("Time zone", "timezone", "", { value: zone }),
    textField("Revisions to keep", "keep_revisions", "", { value: 10 }),
  ];
  const fresh = checkbox("A new seed for each run", { onchange: showSeed });
  const unused = element("p.warning", { role: "status" });
  const adding = form([element("div.fields", {}, fields), fresh, unused], "Schedule", save, scope);

  let seeded = null;
  /** Typing a seed clears the checkbox, unless the user has ticked it again. */
  function showSeed() {
    if (seeded !== state.changes.has("seed")) fresh.control.checked = !(seeded = state.changes.has("seed"));
    unused.textContent = seeded && fresh.control.checked ? `The seed ${state.get("seed")} will not be used.` : "";
  }
  state.subscribe(showSeed, signal);
  showSeed();

  async function save() {
    const { name, ...given } = Object.fromEntries([...new FormData(adding)].filter(([, value]) => value.trim()));
    if (/[/\\]|^\.*$/.test(name ?? ""))
      throw new RequestError(422, "name: Use letters, digits, dots, dashes and underscores.");
    await send("PUT", route`schedules/${name}`, { ...given, fresh_seed: fresh.control.checked, job: bake() });
    await refresh();
    return "Scheduled.";
  }

  return {
    node: card(
      "Schedules",
      list,
      element("details.section", {}, element("summary", {}, "Schedule this recipe"), adding),
    ),
    refresh,
  };
}
