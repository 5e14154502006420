// The list of jobs, with their progress, logs and results.

import { link } from "./address.js";
import { get, getIfAllowed, request, route, send } from "./api.js";
import { button, element, showRows } from "./dom.js";
import { bytes, time, words } from "./format.js";
import { token, tokenNote } from "./token.js";
import { reworded } from "./error_messages.js";
import { listWorlds } from "./worlds.js";

const [BUSY_MILLISECONDS, IDLE_MILLISECONDS] = [500, 5000];
const SHOWN = 20;

export const unfinished = ({ state }) => state === "queued" || state === "running";

/** A download link. A link cannot send the token, so with a token the page fetches the file itself. */
export function downloadLink(url, name) {
  const onclick = async (event) => {
    if (!token()) return;
    event.preventDefault();
    const href = URL.createObjectURL(await (await request(url)).blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return element("a", { href: url, download: name, onclick }, "Download");
}

/** A job's log. The element is reused across refreshes, so it stays open, and it grows while the job runs. */
function createLog(id, signal) {
  const text = element("pre", { tabIndex: 0 });
  const node = element("details", {}, element("summary.dim", {}, "Log"), text);
  const lines = new Map();
  node.ontoggle = node.follow = async () => {
    if (!node.open) return;
    const after = [...lines.keys()].at(-1) ?? 0;
    for (const line of (await get(`${route`jobs/${id}/logs`}?after=${after}&limit=10000`, signal)).lines)
      lines.set(line.number, line.message);
    const all = [...lines.values()].join("\n") || "Nothing has been logged.";
    if (all !== text.textContent) text.textContent = all;
  };
  return node;
}

function row(job, log, refresh) {
  const { id, kind, world, state, result } = job;
  const stage = state === "running" && job.stages.at(-1);
  const revision = result?.revision ?? job.request.revision;
  const notes = [
    time(job.created),
    job.schedule && `schedule ${job.schedule}`,
    revision && `revision ${revision}`,
    result?.bytes && bytes(result.bytes),
    job.gone && "its world has been deleted",
  ];
  return [
    element(
      "div.row",
      {},
      element(
        "span.grow",
        {},
        `${words(job.request.sky ?? (kind === "grow" ? "growth" : kind))} ${kind === "weather" ? "on" : "of"} `,
        element("b", {}, world),
        job.request.format && ` for ${job.request.format}`,
      ),
      element(`span.state.${state}`, {}, job.cancelling ? "cancelling" : state),
      unfinished(job) && button("Cancel", () => send("DELETE", route`jobs/${id}`).then(refresh)),
      result?.download &&
        downloadLink(route`exports/${id}/download`, `${world}-${job.request.format}-r${result.revision}.zip`),
      result && !result.download && !job.gone && element("a", { href: link({ view: "map", world }) }, "Open"),
    ),
    stage &&
      element("progress", { max: stage.total, "aria-label": stage.stage, ...(stage.done && { value: stage.done }) }),
    element(
      "small",
      {},
      stage ? `${words(stage.stage)}: ${stage.done} of ${stage.total}` : notes.filter(Boolean).join(" · "),
    ),
    job.error && element("p.fault", {}, reworded(job.error)),
    ...(result?.warnings ?? []).map((line) => element("p.warning", {}, `Warning: ${line}`)),
    log,
  ].filter(Boolean);
}

/** Whether the world that a finished job worked on has been deleted since, even if another has taken its name. */
function isWorldDeleted({ world, request, result }, worlds) {
  const now = worlds.find(({ name }) => name === world);
  const revision = result?.revision ?? request.revision;
  return revision !== undefined && (!now || revision < now.first_revision);
}

/**
 * Lists the newest jobs, and polls for changes. With the filter `world`, the jobs of a deleted world of that name are
 * left out. `onJobs` gets each new list, and the worlds.
 */
export function jobList(filters, signal, onJobs) {
  const [list, logs] = [element("ul.list"), new Map()];
  const locked = tokenNote("Jobs need the service's token.", refresh, signal);
  let [timer, latest] = [0, 0];
  async function refresh() {
    const turn = ++latest;
    const query = new URLSearchParams({ ...filters, limit: SHOWN });
    const { jobs } = (await getIfAllowed(`${route`jobs`}?${query}`, signal)) ?? {};
    [list.hidden, locked.hidden] = [!jobs, Boolean(jobs)];
    if (!jobs) return;
    const worlds = await listWorlds(signal); // after the jobs, so that it has what they made
    if (turn !== latest) return;
    const marked = jobs.map((job) => ({ ...job, gone: isWorldDeleted(job, worlds) }));
    const rows = marked.filter(({ gone }) => !(gone && filters.world));
    showRows(list, rows, (job) => {
      if (job.started && !logs.has(job.id)) logs.set(job.id, createLog(job.id, signal));
      return row(job, logs.get(job.id), refresh);
    });
    for (const { id } of rows) logs.get(id)?.follow();
    clearTimeout(timer);
    timer = setTimeout(
      () => signal.aborted || refresh(),
      jobs.some(unfinished) ? BUSY_MILLISECONDS : IDLE_MILLISECONDS,
    );
    onJobs?.(jobs, worlds);
  }
  refresh();
  return { node: element("div", {}, list, locked), refresh };
}
