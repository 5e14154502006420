// A partly baked world on the map: the outline of what is baked, and choosing an area to grow.

import * as address from "../address.js";
import { RequestError, route, send } from "../api.js";
import { cellsOf, grow, isBaked, unbakedIn } from "../baked.js";
import { button, element } from "../dom.js";
import { area as formatArea, count } from "../format.js";
import { form, textField } from "../forms.js";
import { jobList } from "../jobs.js";

const [BAKED, CHOSEN] = ["#ffc857", "#5cc3dd"];
const MAX_CELLS_AT_ONCE = 2048 ** 2; // more is a job, which shows its progress and can be cancelled

const corner = (x, z) => [z - 0.5, x - 0.5];

/** The sides of baked regions that face unbaked land. */
function border(world) {
  const isOpen = (x, z) => x >= 0 && z >= 0 && x < world.size[0] && z < world.size[1] && !isBaked(world, x, z);
  return world.baked.flatMap(([x, z, width, depth]) => {
    const [east, south] = [x + width, z + depth];
    const sides = [
      isOpen(x, z - 1) && [corner(x, z), corner(east, z)],
      isOpen(x, south) && [corner(x, south), corner(east, south)],
      isOpen(x - 1, z) && [corner(x, z), corner(x, south)],
      isOpen(east, z) && [corner(east, z), corner(east, south)],
    ];
    return sides.filter(Boolean);
  });
}

/** "X, Z, WIDTH, DEPTH" as an area, or null. */
function parseArea(text) {
  const area = text.match(/^\s*(\d+)[\s,]+(\d+)[\s,]+(\d+)[\s,]+(\d+)\s*$/)?.slice(1).map(Number); // prettier-ignore
  return area?.[2] && area[3] ? area : null;
}

/** The whole regions between two positions on the map. */
function regionsBetween({ size, region_size: side }, from, to) {
  const [[x, east], [z, south]] = ["lng", "lat"].map((key, axis) => {
    const ends = [from[key], to[key]].map((part) => Math.floor(Math.min(Math.max(part, 0), size[axis] - 1) / side));
    return [Math.min(...ends) * side, Math.min((Math.max(...ends) + 1) * side, size[axis])];
  });
  return [x, z, east - x, south - z];
}

/** Lets the next click or drag on the map choose an area, in place of panning. `onArea` follows the pointer. */
function pickArea(map, world, onArea) {
  const sheet = element("div.stage.picking");
  L.DomEvent.disableClickPropagation(sheet);
  sheet.onpointerdown = (down) => {
    const start = map.mouseEventToLatLng(down);
    sheet.setPointerCapture(down.pointerId);
    sheet.onpointermove = (event) => onArea(regionsBetween(world, start, map.mouseEventToLatLng(event)));
    sheet.onpointermove(down);
  };
  sheet.onclick = sheet.onpointercancel = () => sheet.remove();
  map.getContainer().querySelector(".picking")?.remove();
  map.getContainer().append(sheet);
}

export function growOnMap({ map, world, panel, signal }) {
  if (world.complete) return;
  L.polyline(border(world), { color: BAKED, weight: 2, interactive: false }).addTo(map);
  if (world.pinned) return;

  const outline = L.polygon([], { color: CHOSEN, weight: 2, dashArray: "4", fillOpacity: 0.15, interactive: false });
  const amount = element("small", { role: "status" });
  const field = textField("Area", "area", "Cells: x, z, width, depth.", { oninput: showArea });
  const pick = button("Choose on the map", () => pickArea(map, world, (area) => choose(area.join(", "))));
  const growing = form([pick, field, amount], "Grow", submit);
  const { area: input } = growing.elements;
  const jobs = element("div.growths");

  function showArea() {
    const area = parseArea(input.value);
    const [x, z, width, depth] = area ?? [];
    const ring = [corner(x, z), corner(x + width, z), corner(x + width, z + depth), corner(x, z + depth)];
    outline.setLatLngs(area ? ring : []);
    const missing = area && unbakedIn(world, area);
    amount.textContent = missing?.length
      ? `${count(missing.length, "region")} to bake: ${formatArea(cellsOf(missing) * world.cell_size ** 2)}.`
      : missing && "Nothing is left to bake there.";
    address.remember({ area: area?.join(",") ?? null });
  }

  function choose(text) {
    input.value = text;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function showJobs() {
    jobs.list ??= jobList({ kind: "grow", world: world.name }, signal, (found) => (jobs.hidden = !found.length));
    jobs.replaceChildren(jobs.list.node);
    return jobs.list.refresh();
  }

  async function submit() {
    const area = parseArea(input.value);
    if (!area) throw new RequestError(422, "area: Choose one on the map, or type four whole numbers.");
    if (cellsOf(unbakedIn(world, area)) > MAX_CELLS_AT_ONCE) {
      await send("POST", route`growths`, { world: world.name, area });
      return showJobs();
    }
    growing.say("Growing…");
    await grow(world, area);
  }

  const section = element("details.section", {}, element("summary", {}, "Grow"), growing, jobs);
  section.ontoggle = () => {
    map[section.open ? "addLayer" : "removeLayer"](outline);
    if (section.open) showJobs();
  };
  panel.append(section);
  if (address.text("area")) {
    choose(address.text("area").replaceAll(",", ", "));
    section.open = true;
  }
}
