// The draft of the recipe that is in the form.

import { request, route, whenRecovered } from "../api.js";
import { button, card, element } from "../dom.js";

const DRAWN = "The bake will have this coast, and these ranges, lakes and rivers. It adds the fine detail.";

/**
 * `onErrors(lines)` gets errors that only a draft finds, and returns whether it has shown them.
 * `frame` has the picture's size and holds overlays. `tools` lies under it.
 */
export function draftCard(signal, onErrors) {
  const picture = element("canvas.draft.stale", {
    role: "img",
    "aria-label": "Draft of the world",
    width: 1,
    height: 1,
  });
  // Messages overlay the picture, so that showing one does not shift the tools.
  const [status, fault] = [element("p", { role: "status" }), element("p.fault", { role: "alert" })];
  const frame = element("div.frame", {}, picture, element("div.caption", {}, status, fault));
  const tools = element("div.stack");
  const retry = button("Draw the draft", draw, { hidden: true });
  let [wanted, drawing, isRoughing] = [null, new AbortController(), false];

  /** The picture, or null if the service has none. */
  async function fetchPicture(json, stop) {
    const response = await request(route`drafts`, { method: "POST", json, signal: stop });
    return response.status === 204 ? null : createImageBitmap(await response.blob());
  }

  function paint(image, isRough) {
    Object.assign(picture, { width: image.width, height: image.height }).getContext("2d").drawImage(image, 0, 0);
    frame.style.setProperty("--shape", image.width / image.height);
    picture.className = isRough ? "draft stale rough" : "draft";
  }

  /** A rough draft is too quick to cancel, so one is in flight at a time, and the next uses the latest recipe. */
  async function draw() {
    [status.textContent, retry.hidden] = ["Drawing…", true];
    if (isRoughing) return;
    const json = wanted;
    isRoughing = true;
    const rough = await fetchPicture({ ...json, rough: true }, signal).catch(() => null);
    isRoughing = false;
    if (signal.aborted || !wanted) return;
    if (rough) paint(rough, true);
    if (wanted !== json) return draw();
    if (rough) status.textContent = "Refining…";
    const stop = AbortSignal.any([signal, (drawing = new AbortController()).signal]);
    const [image, error] = await fetchPicture(json, stop).then(
      (fetched) => [fetched],
      (failure) => [null, failure],
    );
    if (stop.aborted || (error?.status === 422 && onErrors(error.message.split("\n")))) return;
    [status.textContent, retry.hidden] = [error?.message ?? "", !error];
    if (error) whenRecovered(error, () => stop.aborted || draw());
    else paint(image, false);
  }

  /** Without a recipe, shows `why` and any `faults`. */
  function show(recipe, why, faults = []) {
    fault.textContent = faults.join("\n");
    if (recipe && JSON.stringify(recipe) === JSON.stringify(wanted)) return;
    wanted = recipe;
    drawing.abort();
    picture.className = "draft stale";
    if (!recipe) [status.textContent, retry.hidden] = [why, true];
    else draw();
  }

  return { node: card("Draft", frame, retry, tools, element("small", {}, DRAWN)), frame, tools, show };
}
