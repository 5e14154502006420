// The world that the bake form writes to. A suggested name belongs to no world, job or schedule.

import { route, send } from "../api.js";
import { unfinished } from "../jobs.js";
import { listWorlds } from "../worlds.js";
import { OWN } from "./state.js";

const isBake = ({ kind = "bake" }) => kind === "bake";
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export class Target {
  jobs = [];
  schedules = [];
  #listeners = [];

  constructor(state, worlds) {
    Object.assign(this, { state, worlds });
  }

  subscribe(listener) {
    this.#listeners.push(listener);
  }

  /** Sets any of `worlds`, `jobs` and `schedules`, and tells the subscribers. */
  update(lists) {
    Object.assign(this, lists);
    for (const listener of this.#listeners) listener();
  }

  /** Reads all three again, as is needed just before a name is used. It asks for the token if it must. */
  async refresh() {
    const [{ jobs }, { schedules }] = await Promise.all([send("GET", route`jobs`), send("GET", route`schedules`)]);
    this.update({ jobs, schedules, worlds: await listWorlds() });
  }

  /** The unfinished bake that has these keys, into the world that the form names, if it names one. */
  jobLike(keys) {
    const named = this.state.name.trim() || (this.state.start === OWN && this.state.world.name);
    return this.jobs.find(
      (job) =>
        (unfinished(job) || (job.id === this.state.submitted?.id && job.state === "completed")) &&
        !job.schedule &&
        !job.cancelling &&
        (!named || job.world === named) &&
        Object.entries(keys).every(([key, value]) => same(job.request[key], value)),
    );
  }

  get taken() {
    const claimed = [...this.jobs.filter(unfinished), ...this.schedules.map(({ job }) => job)];
    return new Set([...this.worlds.map(({ name }) => name), ...claimed.map(({ world }) => world)]);
  }

  get #unused() {
    return this.state.usualName(this.taken);
  }

  get suggestion() {
    return this.jobLike(this.state.body())?.world ?? this.#unused;
  }

  get name() {
    return this.state.name.trim() || this.suggestion;
  }

  get existing() {
    const { name } = this;
    return this.worlds.find((world) => world.name === name);
  }

  /** The schedule that bakes into `name`, if there is one. */
  get schedule() {
    const { name } = this;
    return this.schedules.find(({ job }) => job.world === name && isBake(job));
  }

  /** The world for the schedule of this name. One that is saved again keeps its world. */
  forSchedule(name) {
    const earlier = this.state.start !== OWN && this.schedules.find((schedule) => schedule.name === name)?.job;
    return this.state.name.trim() || (earlier && isBake(earlier) ? earlier.world : this.#unused);
  }

  /** What a bake into `name` would replace, and what would replace it. */
  get warning() {
    const { name, schedule } = this;
    const busy = !this.jobLike(this.state.body()) && this.jobs.some((job) => unfinished(job) && job.world === name);
    return [
      this.existing && `This bake replaces ${name}. You can roll it back under World.`,
      !this.existing && busy && `This bake replaces ${name}, which is being baked now.`,
      schedule && `The schedule ${schedule.name} also bakes ${name}.`,
    ]
      .filter(Boolean)
      .join(" ");
  }
}
