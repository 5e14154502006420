// How each state of each block is painted and shaped, in tables that a worker can be sent.

// By a block's kind, its shape, the axis of a log, or as turf over soil.
export const PATTERNS = "ground ore wood wood_x wood_z leaves turf plant cross flower built glass lamp".split(" ");
export const [NOTHING, CUBE, TUFT, BOXES, CLEAR] = [0, 1, 2, 3, 4]; // how a state is meshed
const HANGING = ["stalactite", "glow_vine", "apple", "cocoa"]; // plants that are drawn upside down

function paintOf({ blocks, biomes }, { name, kind, fallback, light }, { name: text, colour, shape }) {
  const colourOf = (wanted, otherwise) => blocks.find((block) => block.name === wanted)?.colour ?? otherwise;
  const soil = biomes.findLast(({ turf }) => turf === name)?.soil ?? (name === "grass" && "dirt");
  if (shape === "cross" || shape === "flower")
    return { pattern: shape, colour, second: colourOf("tall_grass", [112, 164, 72]), hangs: HANGING.includes(name) };
  if (soil) return { pattern: "turf", colour, second: colourOf(soil, colour) };
  const axis = kind === "wood" && text.match(/axis=([xz])/)?.[1];
  const own = axis ? `wood_${axis}` : kind === "built" && /colour=|^plaster/.test(text) ? "ground" : kind; // no joints
  const pattern = shape === "glass" || shape === "pane" ? "glass" : light ? "lamp" : own;
  return { pattern, colour, second: kind === "ore" ? colourOf(fallback, colour) : colour };
}

function formOf({ kind }, { shape }) {
  if (kind === "air" || kind === "fluid") return NOTHING;
  return { cube: CUBE, cross: TUFT, flower: TUFT, glass: CLEAR, pane: CLEAR }[shape] ?? BOXES;
}

/**
 * `paints` are the distinct patterns with their colours, from 1. By block, `states` has each state's `paint`, `form`,
 * `boxes` and whether it is `passable`; `joins` has the set of blocks that it reaches out to; and `submerged` says
 * whether it stands in water, as kelp does.
 */
export function looksOf({ life, block_states: { blocks, boxes } }) {
  const [paints, numbers] = [[{ pattern: "ground", colour: [0, 0, 0], second: [0, 0, 0] }], new Map()];
  const states = life.blocks.map((block, number) =>
    blocks[number].states.map((state) => {
      const paint = paintOf(life, block, state);
      const key = JSON.stringify(paint);
      if (!numbers.has(key)) numbers.set(key, paints.push(paint) - 1);
      return { paint: numbers.get(key), form: formOf(block, state), boxes: state.boxes, passable: state.passable };
    }),
  );
  const submerged = life.blocks.map(({ aquatic, shape }) => aquatic && shape !== "cube");
  return { paints, states, boxes, submerged, joins: blocks.map(({ joins }) => new Set(joins)) };
}

export const stateOf = ({ states }, block, state) => states[block][state] ?? states[block][0];

/** The boxes of a voxel. `beside(east, south)` gives the block next to it. */
export function boxesOf(looks, block, state, beside) {
  const joins = looks.joins[block];
  const joined = (east, south) => joins.size > 0 && joins.has(beside(east, south));
  const sides = joined(0, -1) + 2 * joined(1, 0) + 4 * joined(0, 1) + 8 * joined(-1, 0);
  return looks.boxes[stateOf(looks, block, state).boxes + sides];
}
