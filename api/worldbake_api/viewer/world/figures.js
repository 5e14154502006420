// A world's figures, with their units, and its bake's warnings.

import { cellsOf } from "../baked.js";
import { element, facts } from "../dom.js";
import { area, count, distance, metres, number, percent, words } from "../format.js";

// With fewer rivers than this, a line through their slopes and lengths means nothing.
const MIN_RIVERS = 10;

function remarks(title, lines = [], kind = "") {
  const items = lines.map((line) => element("li", {}, line));
  return lines.length ? [element("h3", {}, title), element(`ul.remarks${kind}`, {}, items)] : [];
}

/** By the summary's keys, a name and a text. A figure whose text is empty is left out. */
function readers({ size, cell_size: cell, summary }) {
  const some = (format) => (value) => value && format(value);
  const fitted = (value) => summary.rivers >= MIN_RIVERS && number(value, 2);
  return {
    lowest: ["Lowest ground", metres],
    highest: ["Highest ground", metres],
    land_cells: ["Land", (cells) => `${area(cells * cell ** 2)} (${percent(cells / size[0] / size[1])})`],
    lakes: ["Lakes", number],
    largest_lake_area: ["Largest lake", some(area)],
    deepest_lake: ["Deepest lake", some(metres)],
    rivers: ["Rivers", number],
    river_length: ["Length of the rivers", some(distance)],
    widest_river: ["Widest river", some(metres)],
    deltas: ["Deltas", number],
    hack_exponent: ["Hack's exponent", fitted],
    concavity: ["Rivers' concavity", fitted],
    bifurcation_ratio: ["Bifurcation ratio", fitted],
    droplets: ["Droplets of erosion", some(number)],
    spilled_columns: ["Ground that fluid spilled on", some((columns) => area(columns * cell ** 2))],
    renewed_sources: ["Renewed sources", some(number)],
  };
}

function bakedShare({ baked, cell_size: cell, size }) {
  const cells = cellsOf(baked);
  return `${count(baked.length, "region")}: ${area(cells * cell ** 2)} of ${area(size[0] * size[1] * cell ** 2)}`;
}

export function figures(world) {
  const [{ summary }, known] = [world, readers(world)];
  const measured = [...new Set([...Object.keys(known), ...Object.keys(summary)])]
    .filter((key) => typeof summary[key] === "number")
    .map((key) => (known[key] ? [known[key][0], known[key][1](summary[key])] : [words(key), number(summary[key], 2)]));
  const listed = facts([
    ["Seed", `${world.recipe.seed}`],
    ["Extent", world.size.map((side) => distance(side * world.cell_size)).join(" × ")],
    ["Blocks", [world.size[0], world.voxel_height, world.size[1]].join(" × ")],
    ["Baked", !world.complete && bakedShare(world)],
    ...measured,
  ]);
  return [
    listed,
    ...remarks("Warnings", summary.warnings, ".warning"),
    ...remarks("What the bake assumed", summary.assumptions),
  ];
}
