// The draft of the recipe that is in the form.

import { request, route } from "../api.js";
import { button, card, element } from "../dom.js";

const DRAWN = "The bake will have this coast, and these ranges, lakes and rivers. It adds the fine detail.";

export function draftCard(signal) {
  const picture = element("canvas.draft.stale", {
    role: "img",
    "aria-label": "Draft of the world",
    width: 1,
    height: 1,
  });
  const status = element("p.dim", { role: "status" });
  const retry = button("Draw the draft", draw, { hidden: true });
  let [wanted, drawing, declined] = [null, false, false];

  /** The service cannot stop a draft, so the page asks for one at a time, and then for the latest. */
  async function draw() {
    [status.textContent, retry.hidden, declined] = ["Drawing…", true, false];
    if (drawing) return;
    drawing = true;
    const json = wanted;
    const [image, error] = await request(route`drafts`, { method: "POST", json, signal })
      .then(async (response) => [await createImageBitmap(await response.blob())])
      .catch((failure) => [null, failure]);
    [drawing, declined] = [false, error?.status === 401];
    if (signal.aborted || !wanted) return;
    if (wanted !== json && !declined) return draw();
    [status.textContent, retry.hidden] = [error?.message ?? DRAWN, !error];
    if (error) return;
    Object.assign(picture, { width: image.width, height: image.height }).getContext("2d").drawImage(image, 0, 0);
    picture.classList.remove("stale");
  }

  /** Null stands for a recipe with faults. Whoever declined to give the token is not asked again at each key. */
  function show(recipe) {
    if (JSON.stringify(recipe) === JSON.stringify(wanted)) return;
    wanted = recipe;
    picture.classList.add("stale");
    if (!recipe) [status.textContent, retry.hidden] = ["The recipe has a fault.", true];
    else if (declined) retry.hidden = false;
    else draw();
  }

  return { node: card("Draft", picture, status, retry), show };
}
