// A world's recipe holds every key, even those that its elevation file or its kind of land decided.
// When a change bears on such a key, the service must decide it again.

const SCALE = ["size", "cell_size"];
const EXTENT = ["box", "box_units", "raw_size", "raw_type", "raw_channels", "amplify"];
const DETAIL = ["detail.noise", "detail.limit"];
const IMPLIED_BY_FILE = [...DETAIL, "thermal.iterations", "rivers.width", "rivers.meander", "lakes.count"];
const ONLY_GENERATED = ["geology", "landscape.land", "landscape.mountains"];

/** The scale keys to send with a recipe that has an elevation file. Null leaves a key to the file. */
export function fileScale(changes, world) {
  const changed = (key) => changes.has(`landscape.${key}`);
  const free = SCALE.filter((key) => !changes.has(key));
  const unset = free.map((key) => [key, null]);
  if (changed("file") || changed("spacing")) return unset;
  if (!world) return [];
  const { landscape, cell_size: cell } = world.recipe;
  const [measured, reframed] = [world.georeference || landscape.spacing, EXTENT.some(changed)];
  if (free.length < 2) return measured || (reframed && free[0] === "size") ? unset : [];
  const finer = (changes.get("landscape.amplify") ?? landscape.amplify) / landscape.amplify;
  return reframed ? Object.entries({ size: null, cell_size: finer > 0 ? cell / finer : cell }) : [];
}

/** A world's recipe, without the keys that belong to another kind of land than the one that `get(key)` describes. */
export function baseRecipe(recipe, get) {
  const [{ file, amplify }, hasFile] = [recipe.landscape, Boolean(get("landscape.file"))];
  const dropped = [
    ...(hasFile ? ONLY_GENERATED : []),
    ...(hasFile !== Boolean(file) ? [...IMPLIED_BY_FILE, "landscape.relief"] : []),
    ...(get("landscape.amplify") > 1 !== amplify > 1 ? DETAIL : []),
  ];
  const base = structuredClone(recipe);
  for (const [section, name] of dropped.map((key) => key.split("."))) {
    if (name) delete base[section]?.[name];
    else delete base[section];
  }
  return base;
}
