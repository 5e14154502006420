// The list of jobs, with their progress, logs and results.

import { link } from "./address.js";
import { get, request, route, send } from "./api.js";
import { button, element, showRows } from "./dom.js";
import { bytes, time, words } from "./format.js";
import { token } from "./token.js";

const [BUSY_MILLISECONDS, IDLE_MILLISECONDS] = [500, 5000];
const SHOWN = 20;

const unfinished = ({ state }) => state === "queued" || state === "running";

/** A link that saves a file. A link cannot send the token, so with one the file comes through the page. */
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

function log({ id }) {
  const text = element("pre", { tabIndex: 0 });
  const ontoggle = async ({ target }) => {
    const { lines } = target.open ? await get(route`jobs/${id}/logs`) : { lines: [] };
    text.textContent = lines.map(({ message }) => message).join("\n") || "Nothing has been logged.";
  };
  return element("details", { ontoggle }, element("summary.dim", {}, "Log"), text);
}

function row(job, refresh) {
  const { id, kind, world, state, result } = job;
  const stage = state === "running" && job.stages.at(-1);
  const notes = [time(job.created), job.schedule && `schedule ${job.schedule}`, result?.bytes && bytes(result.bytes)];
  return [
    element(
      "div.row",
      {},
      element(
        "span.grow",
        {},
        `${words(kind)} of `,
        element("b", {}, world),
        job.request.format && ` for ${job.request.format}`,
      ),
      element(`span.state.${state}`, {}, job.cancelling ? "cancelling" : state),
      unfinished(job) && button("Cancel", () => send("DELETE", route`jobs/${id}`).then(refresh)),
      result?.download && downloadLink(route`exports/${id}/download`, `${world}-${job.request.format}.zip`),
      result && !result.download && element("a", { href: link({ view: "map", world }) }, "Open"),
    ),
    stage &&
      element("progress", { max: stage.total, "aria-label": stage.stage, ...(stage.done && { value: stage.done }) }),
    element(
      "small",
      {},
      stage ? `${words(stage.stage)}: ${stage.done} of ${stage.total}` : notes.filter(Boolean).join(" · "),
    ),
    job.error && element("p.fault", {}, job.error),
    ...(result?.warnings ?? []).map((line) => element("p.warning", {}, `Warning: ${line}`)),
    job.started && log(job),
  ].filter(Boolean);
}

/** Lists the newest jobs of a collection, and keeps the list fresh. `onJobs` sees each fresh list. */
export function jobList(collection, filters, signal, onJobs) {
  const list = element("ul.list");
  let timer;
  async function refresh() {
    let wait = IDLE_MILLISECONDS;
    try {
      const { jobs } = await get(
        `${route`${collection}`}?${new URLSearchParams({ ...filters, limit: SHOWN })}`,
        signal,
      );
      showRows(list, jobs, (job) => row(job, refresh));
      if (jobs.some(unfinished)) wait = BUSY_MILLISECONDS;
      onJobs?.(jobs);
    } finally {
      clearTimeout(timer);
      if (!signal.aborted) timer = setTimeout(refresh, wait);
    }
  }
  refresh();
  return { list, refresh };
}
