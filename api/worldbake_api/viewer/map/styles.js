// How each layer is painted, and its legend. A layer that is not named here is styled by its type and its meaning.

import { COLOURS, colourOf } from "../colours.js";
import { element } from "../dom.js";
import { metres, percent, significant } from "../format.js";

const LAND = [
  [74, 128, 84],
  [158, 178, 104],
  [214, 192, 130],
  [166, 124, 94],
  [168, 160, 160],
  [255, 255, 255],
];
const DEPTHS = [
  [16, 44, 92],
  [110, 180, 210],
];
const BLUES = [
  [236, 230, 208],
  [130, 196, 190],
  [48, 120, 184],
  [24, 44, 112],
];
const WARM = [
  [52, 44, 84],
  [160, 70, 110],
  [236, 140, 72],
  [252, 238, 170],
];
const COLD_TO_HOT = [
  [60, 70, 170],
  [150, 200, 230],
  [240, 236, 180],
  [236, 140, 72],
  [160, 30, 40],
];
const CHANNELS = { red: [255, 0, 0], green: [0, 255, 0], blue: [0, 0, 255] };

const css = (colour) => `rgb(${colour.join(" ")})`;

function swatches(colours) {
  return Object.entries(colours).map(([name, colour]) => {
    const swatch = element("i");
    swatch.style.background = css(colour);
    return element("span", {}, swatch, name.replaceAll("_", " "));
  });
}

function ramp(stops, low, high, label = significant) {
  const table = Array.from({ length: 256 }, (_, index) => {
    const along = (index / 255.001) * (stops.length - 1);
    const [from, to] = stops.slice(Math.floor(along));
    return from.map((part, band) => part + (to[band] - part) * (along % 1));
  });
  const bar = element("div.ramp");
  bar.style.background = `linear-gradient(to right, ${stops.map(css)})`;
  return {
    colour: (values, at) =>
      table[Math.round(255 * Math.min(Math.max((values[at] - low) / (high - low), 0), 1))] ?? COLOURS.dry,
    legend: [bar, element("span", {}, label(low)), element("span.end", {}, label(high))],
  };
}

/** Each channel is a material's share. Where they sum to less than 255, the rest is `bare`. */
function mixture(colours, bare = COLOURS.dry) {
  const parts = Object.values(colours);
  const colour = (values, at) => {
    let [red, green, blue, sum] = [0, 0, 0, 0];
    for (let channel = 0; channel < parts.length; channel++) {
      const share = values[at + channel] / 255;
      red += share * parts[channel][0];
      green += share * parts[channel][1];
      blue += share * parts[channel][2];
      sum += share;
    }
    const [rest, whole] = [Math.max(1 - sum, 0), Math.max(sum, 1)];
    return [(red + rest * bare[0]) / whole, (green + rest * bare[1]) / whole, (blue + rest * bare[2]) / whole];
  };
  return { colour, legend: swatches(colours) };
}

const named = (...names) => Object.fromEntries(names.map((name) => [name, colourOf(name)]));

function heights([low, high]) {
  if (low >= 0 || high <= 0) return ramp(LAND, low, high, metres);
  const [land, sea] = [ramp(LAND, 0, high, metres), ramp(DEPTHS, low, 0, metres)];
  return {
    colour: (values, at) => (values[at] < 0 ? sea : land).colour(values, at),
    legend: [...land.legend, ...sea.legend],
  };
}

function current() {
  const colour = (values, at) => {
    const [east, south] = [values[at] - 128, values[at + 1] - 128];
    const scale = 110 / Math.max(Math.hypot(east, south), 16);
    return east || south ? [128 + scale * east, 128 + scale * south, 190] : COLOURS.dry;
  };
  const ways = { east: [255, 128], south: [128, 255], west: [1, 128], north: [128, 1], still: [128, 128] };
  return {
    colour,
    legend: swatches(Object.fromEntries(Object.entries(ways).map(([way, flow]) => [way, colour(flow, 0)]))),
  };
}

/** The names of a layer's values, if it has classes: the world's own, or those that its meaning lists ("0 dry, 1 sea, …"). */
export function classesOf({ name, meaning }, { life }) {
  if (name === "biome" && life.biomes.length) return life.biomes.map((biome) => biome.name);
  if (name === "cave_mouth") return ["none", "cave mouth"];
  if (name === "plants" && life.species.length) return ["none", ...life.species.map((plant) => plant.name)];
  return /^0 [a-z ]+, 1 /.test(meaning) ? [...meaning.matchAll(/\d+ ([a-z ]+)/g)].map((match) => match[1]) : null;
}

export const celsius = (value) => `${value / 4 - 28} °C`;

function classes(colours) {
  const table = Object.values(colours);
  return { colour: (values, at) => table[values[at]] ?? table.at(-1), legend: swatches(colours) };
}

/** Trees are dark, to stand out from grass. A tint from the name's hash tells similar species apart. */
function plants({ blocks, species }) {
  const colours = species.map(({ name, form, block, leaves }) => {
    const { colour, shape } = blocks.find((found) => found.name === (leaves ?? block));
    const [base, share] = form === "tuft" && shape !== "flower" ? [COLOURS.dry, 0.5] : [[0, 0, 0], leaves ? 0.3 : 0];
    const hinted = colour.map((part, band) => part + 0.5 * (colourOf(name)[band] - 134));
    return [name, hinted.map((part, band) => Math.round(part + (base[band] - part) * share))];
  });
  return classes({ none: COLOURS.dry, ...Object.fromEntries(colours) });
}

function channels(count, names = [1, 2, 3].map((index) => `channel ${index}`)) {
  const shown = Object.values(CHANNELS).slice(0, count);
  return {
    colour: (values, at) => [values[at], values[at + 1], count > 2 ? values[at + 2] : 0],
    legend: swatches(Object.fromEntries(shown.map((colour, index) => [names[index], colour]))),
  };
}

/** The values of the first two channels of `drawn`, from 1 on. */
export const BUILT = ["verge", "site", "road", "ford", "bridge", "structure"];
export const PAINTS = ["grass", "dirt", "rock", "snow", "sand", "mud", "gravel"];

/** What is built lies over paint, and paint over cleared ground. */
function drawn() {
  const painted = PAINTS.map((name) => [`${name} paint`, colourOf(name)]);
  return {
    colour: (values, at) =>
      colourOf(BUILT[values[at] - 1] ?? PAINTS[values[at + 1] - 1] ?? (values[at + 2] ? "cleared" : "none")),
    legend: swatches({ ...named("none", ...BUILT), ...Object.fromEntries(painted), ...named("cleared") }),
  };
}

/** The service draws the relief, with other fluids than water in their depth tint. */
function relief(_, { fluids }) {
  const others = Object.entries(fluids.definitions).filter(([name]) => name !== "water");
  const tints = others.map(([name, { appearance }]) => [name, appearance.depth_tint.map((band) => 255 * band)]);
  const ground = named("grass", "trees", "dirt", "rock", "snow", "sand", "lake, river", "shallow sea", "deep sea");
  return { legend: swatches({ ...ground, ...Object.fromEntries(tints) }) };
}

const STYLES = {
  relief,
  height: (layer) => heights(layer.png_range),
  water_surface: (layer) => ramp(BLUES.slice(1).reverse(), ...layer.png_range, metres),
  splat: () => mixture(named("grass", "dirt", "rock", "snow")),
  splat2: () => mixture(named("sand", "mud", "gravel"), [70, 84, 96]),
  vegetation: () => mixture({ grass: [170, 200, 96], trees: [16, 72, 40], boulders: [150, 90, 70] }),
  saturation: () => ramp(BLUES, 0, 255, (value) => percent(value / 255)),
  sediment: () => ramp(WARM, 0, 255, (value) => `${value} cm`),
  puddles: () => ramp(BLUES, 0, 20, (value) => `${value} cm`),
  normal: () => channels(3, ["faces east", "level", "faces south"]),
  current,
  drawn,
};

// In a world without life, layers of these names may belong to a user's step.
const LIVING_STYLES = {
  temperature: () => ramp(COLD_TO_HOT, 72, 232, celsius),
  plants,
};

/** `colour(values, index)` gives RGB, and `legend` is a list of elements. */
export function styleOf(layer, world) {
  if (Object.hasOwn(STYLES, layer.name)) return STYLES[layer.name](layer, world);
  if (world.life.biomes.length && Object.hasOwn(LIVING_STYLES, layer.name))
    return LIVING_STYLES[layer.name](world.life);
  const names = classesOf(layer, world);
  if (names) return classes(named(...names));
  return layer.channels > 1
    ? channels(layer.channels)
    : ramp(WARM, ...(layer.value_range ?? layer.png_range ?? [0, 255]));
}
