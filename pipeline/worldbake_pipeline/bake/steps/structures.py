"""The steps of structures. `placed` is a list of `Placed`, to which any step between these may add."""

import functools

from worldbake_pipeline.bake.steps.spec import StepTable, Values
from worldbake_pipeline.fluids.rule import pack_keys
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.footing import clear_ground, level_ground
from worldbake_pipeline.life.structures.painting import WATER_REACH, Voxel, open_to_fluids, paint_structures
from worldbake_pipeline.life.structures.placed import NEARBY, near
from worldbake_pipeline.life.structures.sites import SiteInputs
from worldbake_pipeline.life.structures.siting import Siting, drawn_window, place_drawn
from worldbake_pipeline.life.structures.stand_ins import stand_in
from worldbake_pipeline.life.structures.trees import ROOTS, TREE_RADIUS, TREE_VERGE, clear_around_trees, plant_trees
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.recipe.features.built import Structure
from worldbake_pipeline.recipe.life_definitions import Block
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.voxels.blocks import SOURCE


def without_structures(table: StepTable) -> StepTable:
    """For drafts and surveys, which show the land alone."""
    return tuple(step for step in table if not {"placed", "cuts"} & {*step.inputs, *step.outputs})


def siting(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Drawn structures come last, so that they are painted over any other.

    The rules' sites are sought on the natural land, so a local landform moves none. It removes those that it meets.
    """
    drawn = [(one, drawn_window(one)) for one in recipe.features if isinstance(one, Structure)]
    land = SiteInputs(*(values.get(f"natural_{name}") or values[name] for name in SiteInputs._fields))
    boxes = [box for _, box in drawn]
    by_rule = Siting(recipe.seed, recipe.life.structures, boxes, land, land.landmarks.key).near(window)
    needed = {name for name, rule in recipe.life.structures.items() if rule.near_spawn}
    by_rule = [one for one in by_rule if one.name in needed or not values["landscape"].is_reshaped(one.window)]
    nearby = [one for one, box in drawn if box.grown(NEARBY).overlaps(window)]
    return {"placed": by_rule + [place_drawn(one, recipe.seed, land.survey) for one in nearby]}


def _has_trees(recipe: SizedRecipe) -> bool:
    return any(rule.tree for rule in recipe.life.structures.values())


def trees_reach(recipe: SizedRecipe) -> int:
    return (ROOTS + TREE_VERGE) * _has_trees(recipe)


def painting_reach(recipe: SizedRecipe) -> int:
    return WATER_REACH + TREE_RADIUS * _has_trees(recipe)


def custom_trees(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Unlike the other steps, it adds to `placed` only what stands inside its window."""
    setting = values, window, recipe.seed, values["scale"], list(recipe.life.biomes)
    rules = recipe.life.structures.items()
    trees = [tree for name, rule in rules if rule.tree for tree in plant_trees(name, rule, *setting)]
    return {"placed": trees + values["placed"], "drawn": clear_around_trees(values["drawn"], trees, window)}


def footing(window: Window, values: Values, _: SizedRecipe) -> Values:
    if not (placed := values["placed"]):
        return {"height": values["height"], "drawn": values["drawn"]}
    height = level_ground(values, placed, window, values["scale"])
    return {"height": height, "drawn": clear_ground(values["drawn"], placed, window)}


def structures(window: Window, values: Values, _: SizedRecipe) -> Values:
    """`listed` is the region's table of structures. The settle stage lets their own fluids flow, by `journal`."""
    palette: BlockIds = values["palette"]

    @functools.cache
    def voxel_of(text: str) -> Voxel:
        number, state = palette.find(text) if ":" not in text else palette.exact(text) or palette.find(stand_in(text))
        block = palette.blocks.get(palette.names[number], Block())
        return Voxel(number, SOURCE * (block.kind == "fluid"), state, block.kind != "air" and not block.is_small_plant)

    placed, tall, region = values["placed"], values["scale"].voxel_height, values["region"]
    runs, journal = paint_structures(placed, values, values["hollows"], window, tall, voxel_of), values["journal"]
    for one in near(placed, region, 1):
        x, y, z = open_to_fluids(one, voxel_of)
        journal = journal + pack_keys(x, y, z)[region.holds(x, z) & (y > 0) & (y < tall)].tolist()
    return {"buildings": runs, "listed": [one.entry for one in near(placed, region, 0)], "journal": journal}
