// Has a partly baked world grow around the camera, before the camera gets there.

import { grow, unbakedNear } from "../baked.js";
import { element } from "../dom.js";
import { tokenNote } from "../token.js";

const LEAD = 256; // cells past the loaded chunks: three seconds of the fastest flight
const RETRY_MILLISECONDS = 10_000;

export class GrowAhead {
  #asked = new Set(); // regions; the change feed brings them a moment after the reply
  #waiting = false; // for a reply, for the token, or to try again

  /** `onReady()` is called when `follow` can ask for more. */
  constructor(world, signal, onReady) {
    Object.assign(this, { world, signal, onReady });
    this.status = element("small", { role: "status" });
    this.locked = tokenNote("Growing the world needs the service's token.", () => this.#resume(), signal);
    this.nodes = [this.status, this.locked];
  }

  #resume() {
    [this.#waiting, this.locked.hidden, this.status.textContent] = [false, true, ""];
    if (!this.signal.aborted) this.onReady();
  }

  /** Asks for the nearest unbaked region within `reach` cells of a position, or a little further. */
  async follow({ x, z }, reach) {
    const near = this.#waiting ? [] : unbakedNear(this.world, x, z, reach + LEAD);
    const region = near.find((one) => !this.#asked.has(`${one.region}`))?.region;
    if (!region) return;
    [this.#waiting, this.status.textContent] = [true, "Growing the land ahead…"];
    try {
      await grow(this.world, region, this.signal, { quiet: true });
      this.#asked.add(`${region}`);
      this.#resume();
    } catch (error) {
      if (error.status === undefined) throw error;
      this.locked.hidden = error.status !== 401;
      this.status.textContent = error.status === 401 ? "" : `The world cannot grow: ${error.message}`;
      if (error.status !== 401) setTimeout(() => this.#resume(), RETRY_MILLISECONDS);
    }
  }
}
