// The tools to choose from: looking, digging, and each fluid and block that can be placed.

import { element } from "../dom.js";
import { blockIcon, fluidIcon, toolIcon } from "./icons.js";

const EAST_AND_WEST = 2 + 8; // the sides on which the icon of a fence or a pane is joined

function toolsOf({ life, fluids }, { looks, stillImage }) {
  const place = (block, name, icon) => ({ name, icon, edit: { block } });
  const fluid = (name) => {
    const icon = fluidIcon(stillImage(name), fluids.atlas.side, fluids.definitions[name].appearance.tint);
    return place(name, `Place a source of ${name.replaceAll("_", " ")}`, icon);
  };
  const iconOf = (block) => {
    const [{ paint, boxes }] = looks.states[block];
    return blockIcon(looks.paints[paint], looks.boxes[boxes + (looks.joins[block].size ? EAST_AND_WEST : 0)]);
  };
  return [
    { name: "Look only", icon: toolIcon("look") },
    { name: "Dig", icon: toolIcon("dig"), edit: { block: "air" } },
    { name: "Remove a source", icon: toolIcon("drain"), edit: { remove_sources: true } },
    ...fluids.placeable.map(fluid),
    ...life.blocks.flatMap(({ name, kind }, block) =>
      kind === "air" || kind === "fluid" ? [] : place(name, `Place ${name.replaceAll("_", " ")}`, iconOf(block)),
    ),
  ];
}

/** `chosen` is the selected tool, and `choose(index)` selects another. */
export function createPalette(world, materials, onChoice) {
  const tools = toolsOf(world, materials);
  const radios = tools.map(({ name }, index) =>
    element("input", { type: "radio", name: "tool", "aria-label": name, onchange: () => palette.choose(index) }),
  );
  const labels = tools.map(({ name, icon }, index) =>
    element("label", { title: index < 9 ? `${name} (${index + 1})` : name }, radios[index], icon),
  );
  const title = element("b");
  const palette = {
    node: element("div.stack", {}, title, element("div.palette", { role: "radiogroup", "aria-label": "Tool" }, labels)),
    choose(index) {
      [palette.chosen, radios[index].checked, title.textContent] = [tools[index], true, tools[index].name];
      onChoice();
    },
  };
  [palette.chosen, radios[0].checked, title.textContent] = [tools[0], true, tools[0].name];
  return palette;
}
