// Plays the frames of edits, so that fluid is seen to flow at its own pace.

const TICK_MILLISECONDS = 25;
const SWEEP_MILLISECONDS = 250;

export class Playback {
  #frames = []; // by the time at which they are due
  #writers = new Map(); // by cell, the latest pass that has set it
  #passes = 0;

  get playing() {
    return this.#frames.length > 0;
  }

  /** When the next frame is due. */
  get due() {
    return this.#frames[0].due;
  }

  /** Queues the frames of `watched`, from the change feed. They play alongside any flow that is still playing. */
  add(watched, now) {
    for (const { watch, frames } of watched) {
      const [pass, length] = [++this.#passes, watch === "ticks" ? TICK_MILLISECONDS : SWEEP_MILLISECONDS];
      for (const { step, cells } of frames) this.#frames.push({ due: now + step * length, pass, cells });
    }
    this.#frames.sort((a, b) => a.due - b.due);
  }

  /** The changes of cells that are due. An earlier pass does not undo what a later one has done. */
  take(now) {
    const waiting = this.#frames.findIndex(({ due }) => due > now);
    const taken = this.#frames
      .splice(0, waiting < 0 ? Infinity : waiting)
      .flatMap(({ pass, cells }) =>
        cells.filter(
          ([x, y, z]) => !(this.#writers.get(`${x},${y},${z}`) > pass) && this.#writers.set(`${x},${y},${z}`, pass),
        ),
      );
    if (!this.playing) this.stop();
    return taken;
  }

  stop() {
    this.#frames = [];
    this.#writers.clear();
  }
}
