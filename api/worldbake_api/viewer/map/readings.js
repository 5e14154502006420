// A cell's stored values, in the units that they stand for.

import { number, percent, significant } from "../format.js";
import { BUILT, PAINTS, celsius, classesOf } from "./styles.js";

const POINTS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];

const toward = (east, south) => POINTS[(Math.round(Math.atan2(east, -south) / (Math.PI / 4)) + 8) % 8];

const shares =
  (...names) =>
  (values) =>
    names.flatMap((name, channel) => (values[channel] ? `${name} ${percent(values[channel] / 255)}` : [])).join(", ");

function current(values) {
  const [east, south] = values.map((value) => ((value - 128) * 4) / 127);
  return east || south ? `${significant(Math.hypot(east, south), 2)} m/s ${toward(east, south)}` : "still";
}

function normal([x, , z]) {
  const [east, south] = [x - 127.5, z - 127.5];
  return Math.hypot(east, south) < 1 ? "level" : `faces ${toward(east, south)}`;
}

const drawn = ([built, paint, cleared]) =>
  [BUILT[built - 1], paint && `painted ${PAINTS[paint - 1]}`, cleared && `${percent(cleared / 255)} of plants cleared`]
    .filter(Boolean)
    .join(", ");

const READINGS = {
  normal,
  drawn,
  splat: shares("grass", "dirt", "rock", "snow"),
  splat2: shares("sand", "mud", "gravel", "wetness"),
  vegetation: shares("grass", "trees", "boulders"),
  current,
  sediment: ([depth]) => `${depth} cm`,
  puddles: ([depth]) => `${depth} cm`,
  saturation: ([share]) => percent(share / 255),
};

export function reading(layer, values, world) {
  if (Object.hasOwn(READINGS, layer.name)) return READINGS[layer.name](values) || "none";
  if (layer.name === "temperature" && world.life.biomes.length) return celsius(values[0]);
  const named = classesOf(layer, world)?.[values[0]]?.replaceAll("_", " ");
  return named ?? values.map((value) => (Number.isNaN(value) ? "none" : number(value))).join(", ");
}

// Descriptions for viewers. The service's own describe how the layers are encoded.
const MEANINGS = {
  water_surface: "The level of the sea, lakes and rivers.",
  water_kind: "What covers the ground.",
  normal: "Which way the ground faces.",
  splat: "The shares of grass, dirt, rock and snow.",
  splat2: "Sand, mud and gravel, which cover the other materials.",
  current: "Which way the rivers flow.",
  saturation: "How full of water the ground is.",
  ground_type: "What weather has made of the ground.",
  vegetation: "How thickly grass, trees and boulders stand.",
  drawn: "What sites, roads and zones have built, painted and cleared.",
};
const LIVING_MEANINGS = {
  temperature: "The year's mean.",
  biome: "What the climate lets grow.",
  cave_mouth: "Where caves open to the sky.",
  plants: "What stands in each cell.",
};

export function meaningOf({ name, meaning }, { life }) {
  const known = { ...MEANINGS, ...(life.biomes.length && LIVING_MEANINGS) };
  return Object.hasOwn(known, name) ? known[name] : meaning.replaceAll("`", "");
}
