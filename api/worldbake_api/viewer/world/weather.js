// Starting a spell of rain or sun.

import { route, send } from "../api.js";
import { card, element } from "../dom.js";
import { field, form, textField } from "../forms.js";
import { jobList } from "../jobs.js";

const EFFECTS =
  "Rain soaks the ground, leaves puddles and mud, and moves soil. Sun dries it, and plants grow back. " +
  "A spell acts on the current revision, and makes a new one.";

export function weatherCard({ name: world }, signal) {
  const jobs = jobList({ kind: "weather", world }, signal);
  const sky = element("select", { name: "sky" }, new Option("Rain", "rain"), new Option("Sun", "sun"));
  const fields = [field("Sky", sky), textField("Steps", "steps", "From 1 to 96.", { value: 8, required: true })];
  const starting = form(element("div.fields", {}, fields), "Start the spell", async () => {
    await send("POST", route`spells`, { world, ...Object.fromEntries(new FormData(starting)) });
    await jobs.refresh();
  });
  return card("Weather", element("small", {}, EFFECTS), starting, jobs.node);
}
