// The service's token: asked for when a request is refused, and kept for the life of the tab.

import { button, element } from "./dom.js";

const KEY = "worldbake-token";
let asking = null;

export const token = () => sessionStorage.getItem(KEY);

/** Resolves to whether a token was given. Concurrent requests share one prompt. */
export function askForToken() {
  asking ??= new Promise((resolve) => {
    const dialog = document.getElementById("token");
    const input = dialog.querySelector("input");
    dialog.querySelector(".fault").hidden = !token();
    sessionStorage.removeItem(KEY);
    dialog.querySelector("[type=button]").onclick = () => dialog.close();
    dialog.querySelector("form").onsubmit = (event) => {
      event.preventDefault();
      // A header holds bytes, and the service compares those of UTF-8.
      sessionStorage.setItem(KEY, String.fromCharCode(...new TextEncoder().encode(input.value.trim())));
      dialog.close();
    };
    dialog.onclose = () => {
      [input.value, asking] = ["", null];
      resolve(Boolean(token()));
      if (token()) dispatchEvent(new Event("token"));
    };
    dialog.showModal();
  });
  return asking;
}

/** A note, hidden at first, that stands in for what needs the token. `retry()` is called once one is given. */
export function tokenNote(text, retry, signal) {
  const note = element("div.row", { hidden: true }, element("small.grow", {}, text), button("Enter it", askForToken));
  addEventListener("token", () => note.hidden || retry(), { signal });
  return note;
}
