// Drawing, moving and deleting features, with a pointer or the keyboard.

import { button, element } from "../dom.js";
import { words } from "../format.js";
import { keyFields } from "./keys.js";
import { KINDS, MIN_POINTS, moved, pointsOf, titleOf, withPoints } from "./kinds.js";
import { shape, svg, unfinished } from "./shapes.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAG_PIXELS = 3;
const HINTS = {
  at: "Click its place. Esc cancels.",
  path: "Click its points; a river starts at its source. A double click or Enter ends it.",
  outline: "Click its corners. A double click or Enter closes it.",
};
const CHOSEN = "Drag it or its points, or use the arrow keys. Delete removes it.";
const IDLE = "To draw a feature, pick its kind.";
const SHAPING = "It acts before erosion, so all the land is made anew.";
const LOCAL = "It changes only the ground near it.";

/**
 * `read()` gives `{ features, size, cell_size, life, undoable }`, or null while they are unknown. `write(features)` and
 * `undo()` change them. `overlay` must be laid over the whole map, and `show()` called when they have changed.
 */
export function sketchEditor({ read, write, undo, onTool = () => {} }) {
  let [tool, points, pointer, chosen, drag, fieldsOf] = [null, [], null, -1, null, null];
  const overlay = svg("svg", { class: "sketch", tabindex: 0, preserveAspectRatio: "none", "aria-label": "Sketch" });
  const tools = Object.keys(KINDS).map((kind) => button(words(kind), () => take(tool === kind ? null : kind)));
  const list = element("select.grow", { "aria-label": "Feature", onchange: () => choose(list.selectedIndex - 1) });
  const [remove, back] = [button("Delete", removeChosen), button("Undo", takeBack)];
  const [fields, hint] = [element("div.fields"), element("small", { "aria-live": "polite" })];
  const panel = element(
    "div.stack.sketching",
    {},
    element("div.row", { role: "group", "aria-label": "Draw" }, tools),
    element("div.row", {}, list, remove, back),
    fields,
    hint,
  );

  function show() {
    const recipe = read();
    panel.hidden = !recipe;
    const features = (recipe?.features ?? []).map((feature, index) => (index === chosen && drag?.now) || feature);
    chosen = Math.min(chosen, features.length - 1);
    if (recipe) overlay.setAttribute("viewBox", `-0.5 -0.5 ${recipe.size.join(" ")}`);
    overlay.classList.toggle("drawing", Boolean(tool));
    const shapes = features.map((feature, index) => shape(feature, index, index === chosen));
    overlay.replaceChildren(...shapes, ...(chosen < 0 ? [] : [shapes[chosen]]), unfinished(points, pointer));
    Object.keys(KINDS).forEach((kind, index) => (tools[index].ariaPressed = kind === tool));
    const titles = [features.length ? "Choose a feature" : "Nothing is drawn", ...features.map(titleOf)];
    list.replaceChildren(...titles.map((title) => new Option(title)));
    [list.selectedIndex, remove.disabled, back.disabled] = [chosen + 1, chosen < 0, !recipe?.undoable];
    const kind = KINDS[tool ?? features[chosen]?.kind];
    hint.textContent = kind ? `${tool ? HINTS[kind.shape] : CHOSEN} ${kind.local ? LOCAL : SHAPING}` : IDLE;
    // Keep the fields while the selection is the same, so that they keep their focus.
    if (fieldsOf === JSON.stringify(features[chosen] ?? "")) return;
    fieldsOf = JSON.stringify(features[chosen] ?? "");
    fields.replaceChildren(...(chosen < 0 ? [] : keyFields(features[chosen], Object.keys(recipe.life.biomes), setKey)));
  }

  function change(features) {
    write(features);
    show();
  }

  const replace = (feature) => change(read().features.with(chosen, feature));

  function setKey(key, value) {
    const { [key]: _, ...others } = read().features[chosen];
    const feature = value === null ? others : { ...others, [key]: value };
    fieldsOf = JSON.stringify(feature);
    replace(feature);
  }

  function removeChosen() {
    const features = read().features.toSpliced(chosen, 1);
    chosen = -1;
    change(features);
  }

  function takeBack() {
    undo();
    show();
  }

  function choose(index) {
    chosen = index;
    take(null);
  }

  function take(kind) {
    [tool, points, pointer, chosen] = [kind, [], null, kind ? -1 : chosen];
    if (kind) overlay.focus({ preventScroll: true });
    onTool(kind);
    show();
  }

  function finish() {
    const [{ features, size, cell_size }, { shape: key, start }] = [read(), KINDS[tool]];
    if (points.length < MIN_POINTS[key]) return;
    const feature = { kind: tool, [key]: key === "at" ? points[0] : points, ...start?.(Math.min(...size), cell_size) };
    change([...features, feature]);
    choose(features.length);
  }

  function cellAt({ clientX, clientY }) {
    const [box, { size }] = [overlay.getBoundingClientRect(), read()];
    const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
    return shares.map((share, axis) => Math.min(Math.max(Math.floor(share * size[axis]), 0), size[axis] - 1));
  }

  /** The offset, clamped so that the feature stays on the map. */
  function shifted(feature, shift) {
    const limited = shift.map((cells, axis) => {
      const along = pointsOf(feature).map((point) => point[axis]);
      return Math.min(Math.max(cells, -Math.min(...along)), read().size[axis] - Math.max(...along));
    });
    return moved(feature, limited);
  }

  const travel = (event, from) => Math.hypot(event.clientX - from.clientX, event.clientY - from.clientY);
  let [pressed, clicked] = [null, null];

  overlay.onpointerdown = (event) => {
    pressed = event;
    const group = event.target.closest("[data-feature]");
    if (tool || event.button || !group) return;
    drag = { from: cellAt(event), point: event.target.dataset.point };
    overlay.setPointerCapture(event.pointerId);
    overlay.focus({ preventScroll: true });
    choose(Number(group.dataset.feature));
  };
  // The map under a feature does not pan with it.
  for (const type of ["mousedown", "touchstart"])
    overlay.addEventListener(type, (event) => drag && event.stopPropagation());
  overlay.onpointermove = (event) => {
    if (points.length) overlay.lastChild.replaceWith(unfinished(points, (pointer = cellAt(event))));
    if (!drag || (!drag.now && travel(event, pressed) < DRAG_PIXELS)) return;
    const [feature, [x, z]] = [read().features[chosen], cellAt(event)];
    drag.now = drag.point
      ? withPoints(feature, pointsOf(feature).with(Number(drag.point), [x, z]))
      : shifted(feature, [x - drag.from[0], z - drag.from[1]]);
    overlay.querySelector(".chosen").replaceWith(shape(drag.now, chosen, true));
  };
  overlay.onpointercancel = () => ((drag = null), show());
  overlay.onpointerup = (event) => {
    const feature = drag?.now;
    drag = null;
    if (feature) replace(feature);
    if (!tool || event.button || !pressed || travel(event, pressed) >= DRAG_PIXELS) return;
    if (points.length && travel(event, clicked) < DRAG_PIXELS) return finish();
    [points, clicked] = [[...points, cellAt(event)], event];
    if (KINDS[tool].shape === "at") finish();
    else show();
  };
  overlay.onclick = overlay.ondblclick = (event) => event.stopPropagation();
  overlay.onkeydown = (event) => {
    const { key, shiftKey } = event;
    if (key === "Escape") choose(-1);
    else if (key === "Enter" && tool) finish();
    else if (key === "Backspace" && points.length) (points.pop(), show());
    else if ((key === "Delete" || key === "Backspace") && chosen >= 0) removeChosen();
    else if (key in ARROWS && chosen >= 0)
      replace(shifted(read().features[chosen], ARROWS[key].map((cells) => cells * (shiftKey ? 10 : 1))));
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  show();
  return { overlay, panel, show, putAway: () => choose(-1) };
}
