// Drawing, moving and deleting features and their points, with a pointer or the keyboard.

import { button, checkbox, element } from "../dom.js";
import { metres, number, words } from "../format.js";
import { keyFields, pointFields } from "./keys.js";
import { KINDS, isLocal, titleOf } from "./kinds.js";
import {
  MIN_POINTS,
  canLosePoint,
  middlesOf,
  moved,
  pointsOf,
  withKey,
  withPointAfter,
  withValueAt,
  withoutPoint,
} from "./points.js";
import { shape, svg, unfinished } from "./shapes.js";
import { replaced, snap, withSnapped } from "./snapping.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [DRAG_PIXELS, SNAP_PIXELS] = [3, 10];
const ENDING = "A double click or Enter ends it.";
const DOWNHILL = `Click its points, from the top down. ${ENDING}`;
// By kind, or else by shape.
const HINTS = {
  at: "Click its place. Esc cancels.",
  path: `Click its points. ${ENDING}`,
  outline: `Click its corners. ${ENDING}`,
  river: DOWNHILL,
  valley: DOWNHILL,
  gorge: DOWNHILL,
  waterfall: "Click a drawn river that is not local.",
  road: `Click its points; one on a site follows that site. ${ENDING}`,
};
const CHOSEN = "Drag it or its points, or use the arrow keys.";
const IDLE = "To draw a feature, pick its kind.";
const SHAPING = "It acts before erosion, so all the land is made anew.";
const ALSO_REACHED = { lake: " and from its outflow", river: " and from what it replaces or flows into" };
const localHint = (kind, reach) =>
  reach
    ? `It changes nothing over ${number(reach, 0)} cells from it${ALSO_REACHED[kind] ?? ""}.`
    : "It changes only the ground near it.";

/**
 * `read()` gives null, or `{ features, size, cell_size, reaches, choices, generated, baked, undoable }`. `write(features)`
 * and `undo()` change them. `ground(point)` resolves to its height, or to null if that is unknown.
 * `overlay` must be laid over the whole map, and `show()` called when they have changed.
 */
export function sketchEditor({ read, write, undo, ground, onTool = () => {} }) {
  let [tool, stops, chosen, point, drag, wantsLocal] = [null, [], -1, -1, null, null];
  const overlay = svg("svg", { class: "sketch", tabindex: 0, preserveAspectRatio: "none", "aria-label": "Sketch" });
  const tools = new Map(
    Object.keys(KINDS).map((kind) => [kind, button(words(kind), () => take(tool === kind ? null : kind))]),
  );
  const locality = checkbox("Draw local landforms", {
    onchange: ({ target }) => ((wantsLocal = target.checked), show()),
  });
  const list = element("select.grow", { "aria-label": "Feature", onchange: () => choose(list.selectedIndex - 1) });
  const pointList = element("select.grow", {
    "aria-label": "Point",
    onchange: () => choose(chosen, pointList.selectedIndex - 1),
  });
  const [remove, back] = [button("Delete", removeChosen), button("Undo", () => (undo(), choose(chosen)))];
  const [addPoint, removePoint] = [button("Add point", splitSegment), button("Remove point", removeChosenPoint)];
  const pointRow = element("div.row", {}, pointList, addPoint, removePoint);
  const [fields, ofPoint, hint] = [
    element("div.fields"),
    element("div.fields"),
    element("small", { "aria-live": "polite" }),
  ];
  const panel = element(
    "div.stack.sketching",
    {},
    element("div.row", { role: "group", "aria-label": "Draw" }, ...tools.values(), locality),
    element("div.row", {}, list, remove, back),
    fields,
    pointRow,
    ofPoint,
    hint,
  );

  /** Approved land stays unless the user asks otherwise, and only generated land can be shaped. */
  const drawsLocal = (sketch) => !sketch.generated || (wantsLocal ?? sketch.baked);
  const current = () => read().features[chosen];
  const drawnSoFar = (pointer) =>
    unfinished(
      stops.map((stop) => stop.point),
      pointer,
    );
  const shapeAt = (feature, index) =>
    shape(feature, index, index === chosen && { point, reach: read().reaches?.[index] });

  function show() {
    const sketch = read();
    panel.hidden = !sketch;
    if (!sketch) return overlay.replaceChildren();
    const features = drag?.now ?? sketch.features;
    chosen = Math.min(chosen, features.length - 1);
    const feature = features[chosen];
    if (!feature || feature.at || point >= pointsOf(feature).length) point = -1;
    overlay.setAttribute("viewBox", `-0.5 -0.5 ${sketch.size.join(" ")}`);
    overlay.classList.toggle("drawing", Boolean(tool));
    const shapes = features.map(shapeAt);
    overlay.replaceChildren(...shapes, ...(feature ? [shapes[chosen]] : []), drawnSoFar());
    for (const [kind, control] of tools)
      [control.ariaPressed, control.hidden] = [kind === tool, !sketch.generated && KINDS[kind].acts === "shaping"];
    Object.assign(locality.firstChild, { checked: drawsLocal(sketch), disabled: !sketch.generated });
    const titles = [features.length ? "Choose a feature" : "Nothing is drawn", ...features.map(titleOf)];
    list.replaceChildren(...titles.map((title) => new Option(title)));
    [list.selectedIndex, remove.disabled, back.disabled] = [chosen + 1, !feature, !sketch.undoable];
    const subject = tool ? { kind: tool, local: drawsLocal(sketch) } : feature;
    const effect = subject && (isLocal(subject) ? localHint(subject.kind, sketch.reaches?.[chosen]) : SHAPING);
    hint.textContent = subject ? `${tool ? (HINTS[tool] ?? HINTS[KINDS[tool].shape]) : CHOSEN} ${effect}` : IDLE;
    showPoints(feature);
    showFields(feature, sketch);
  }

  function showPoints(feature) {
    pointRow.hidden = !feature?.path && !feature?.outline;
    if (pointRow.hidden) return;
    const titles = pointsOf(feature).map(
      (_, at) => `Point ${at + 1}${feature.sites?.[at] ? `, at ${feature.sites[at]}` : ""}`,
    );
    pointList.replaceChildren(...["Choose a point", ...titles].map((title) => new Option(title)));
    [pointList.selectedIndex, addPoint.disabled, removePoint.disabled] = [
      point + 1,
      point < 0,
      point < 0 || !canLosePoint(feature),
    ];
    const option = point >= 0 && !drag && pointList.selectedOptions[0];
    if (option)
      ground(pointsOf(feature)[point]).then((height) => height === null || option.append(`: ground ${metres(height)}`));
  }

  let fieldsOf = null; // the fields stay while they show the same, so that they keep their focus
  const fieldsKey = (feature, { choices, generated }) => JSON.stringify([feature, point, choices, generated]);

  function showFields(feature, sketch) {
    if (fieldsOf === (fieldsOf = fieldsKey(feature, sketch))) return;
    const typed = (changed) => ((fieldsOf = fieldsKey(changed, read())), replace(changed));
    const setKey = (key, value) => typed(withKey(current(), key, value));
    const setValue = (key, value) => typed(withValueAt(current(), key, point, value));
    fields.replaceChildren(...(feature ? keyFields(feature, sketch, setKey) : []));
    ofPoint.replaceChildren(...(point < 0 ? [] : pointFields(feature, point, setValue)));
  }

  function change(features) {
    write(features);
    show();
  }

  const replace = (feature) => change(replaced(read().features, chosen, feature));

  function removeChosen() {
    const features = replaced(read().features, chosen, null);
    chosen = -1;
    change(features);
  }

  /** The segment after the chosen point, or the last one. */
  function splitSegment() {
    point = Math.min(point, middlesOf(current()).length - 1) + 1;
    replace(withPointAfter(current(), point - 1));
  }

  function removeChosenPoint() {
    const feature = withoutPoint(current(), point);
    point = -1;
    replace(feature);
  }

  function choose(index, at = -1) {
    [chosen, point] = [index, at];
    take(null);
  }

  function take(kind) {
    [tool, stops, chosen] = [kind, [], kind ? -1 : chosen];
    if (kind) overlay.focus({ preventScroll: true });
    onTool(kind);
    show();
  }

  async function finish() {
    const [kind, drawn, { shape: key, acts, start }] = [tool, stops, KINDS[tool]];
    if (drawn.length < MIN_POINTS[key]) return;
    const [points, local] = [drawn.map((stop) => stop.point), acts === "either" && drawsLocal(read())];
    take(null);
    const heights = acts === "either" ? await Promise.all(points.map(ground)) : [null];
    const { features, size, cell_size: cell } = read();
    const place = {
      side: Math.min(...size),
      cell,
      local,
      ground: heights.includes(null) ? null : Math.max(...heights),
    };
    const feature = { kind, [key]: key === "at" ? points[0] : points, ...start?.(place), ...(local && { local }) };
    [chosen, point] = [tool ? -1 : features.length, -1];
    change(drawn.reduce((all, stop, at) => withSnapped(all, features.length, at, stop), [...features, feature]));
  }

  const onMap = (cell) => cell.map((cells, axis) => Math.min(Math.max(cells, 0), read().size[axis] - 1));

  function cellAt({ clientX, clientY }) {
    const box = overlay.getBoundingClientRect();
    const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
    return onMap(shares.map((share, axis) => Math.floor(share * read().size[axis])));
  }

  /** Where the pointer puts a point of a `kind`. With Alt, it snaps to nothing. */
  function stopAt(event, kind) {
    const { features, size } = read();
    return snap(
      event.altKey ? [] : features,
      kind,
      cellAt(event),
      (SNAP_PIXELS * size[0]) / overlay.getBoundingClientRect().width,
    );
  }

  /** The features, with the chosen one moved by as much of `shift` as keeps it on the map. */
  function shifted(features, shift) {
    const limited = shift.map((cells, axis) => {
      const along = pointsOf(features[chosen]).map((cell) => cell[axis]);
      return Math.min(Math.max(cells, -Math.min(...along)), read().size[axis] - Math.max(...along));
    });
    return replaced(features, chosen, moved(features[chosen], limited));
  }

  function nudged(shift) {
    if (point < 0) return shifted(read().features, shift);
    const cell = onMap(pointsOf(current())[point].map((cells, axis) => cells + shift[axis]));
    return withSnapped(read().features, chosen, point, { point: cell });
  }

  function dragged(event) {
    const [{ features, from }, [x, z]] = [drag, cellAt(event)];
    const { kind } = features[chosen];
    if (point < 0 && kind !== "waterfall") return shifted(features, [x - from[0], z - from[1]]);
    return withSnapped(features, chosen, Math.max(point, 0), stopAt(event, kind));
  }

  const travel = (event, from) => Math.hypot(event.clientX - from.clientX, event.clientY - from.clientY);
  let [pressed, clicked] = [null, null];

  overlay.onpointerdown = (event) => {
    pressed = event;
    const group = event.target.closest("[data-feature]");
    if (tool || event.button || !group) return;
    const [index, { features }, { point: at = -1, segment }] = [
      Number(group.dataset.feature),
      read(),
      event.target.dataset,
    ];
    // The middle of a segment becomes a point only if it is dragged.
    drag = { from: cellAt(event), features, segment: segment && Number(segment) };
    overlay.setPointerCapture(event.pointerId);
    overlay.focus({ preventScroll: true });
    choose(index, Number(at));
  };
  // The map under a feature does not pan with it.
  for (const type of ["mousedown", "touchstart"])
    overlay.addEventListener(type, (event) => drag && event.stopPropagation());
  overlay.onpointermove = (event) => {
    if (stops.length) overlay.lastChild.replaceWith(drawnSoFar(stopAt(event, tool).point));
    if (!drag || (!drag.now && travel(event, pressed) < DRAG_PIXELS)) return;
    if (!drag.now && drag.segment >= 0)
      [drag.features, point] = [drag.features.with(chosen, withPointAfter(current(), drag.segment)), drag.segment + 1];
    const before = drag.now ?? read().features;
    drag.now = dragged(event);
    drag.now.forEach((feature, index) => {
      if (feature !== before[index])
        overlay.querySelector(`[data-feature="${index}"]`).replaceWith(shapeAt(feature, index));
    });
  };
  overlay.onpointercancel = () => ((drag = null), show());
  overlay.onpointerup = (event) => {
    const ended = drag;
    drag = null;
    if (ended) return ended.now ? change(ended.now) : show();
    if (!tool || event.button || !pressed || travel(event, pressed) >= DRAG_PIXELS) return;
    if (stops.length && travel(event, clicked) < DRAG_PIXELS) return finish();
    const stop = stopAt(event, tool);
    if (`${stop.point}` !== `${stops.at(-1)?.point}`) stops.push(stop);
    clicked = event;
    if (KINDS[tool].shape === "at") finish();
    else show();
  };
  overlay.onclick = overlay.ondblclick = (event) => event.stopPropagation();
  overlay.onkeydown = (event) => {
    const { key, shiftKey } = event;
    const deletes = (key === "Delete" || key === "Backspace") && chosen >= 0;
    if (key === "Escape") choose(point < 0 ? -1 : chosen);
    else if (key === "Enter" && tool) finish();
    else if (key === "Backspace" && stops.length) (stops.pop(), show());
    else if (deletes && point < 0) removeChosen();
    else if (deletes) removePoint.click();
    else if (key in ARROWS && chosen >= 0) change(nudged(ARROWS[key].map((cells) => cells * (shiftKey ? 10 : 1))));
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  show();
  return { overlay, panel, show, putAway: () => choose(-1) };
}
