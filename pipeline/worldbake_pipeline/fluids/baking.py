"""The fluids of a bake, and how settling is divided between the region tasks and the settle stage."""

import numpy as np

from worldbake_pipeline.base.bundled import optional_blocks
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.catalogue import Catalogue, compile_rules, extend_palette
from worldbake_pipeline.fluids.rule import Rules, distinct, unpack_keys
from worldbake_pipeline.fluids.stored import keys_within
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.life import built_in_life
from worldbake_pipeline.recipe.model import Recipe
from worldbake_pipeline.voxels.blocks import MAX_PALETTE


def recipe_catalogue(recipe: Recipe) -> Catalogue:
    """The recipe's fluids on the world's palette: `voxels.palette`, the fluids' blocks, then life's.

    Optional blocks that do not fit are left out, and take their fallbacks. It refuses a recipe in which any other block
    would have no id. That is not a validator, since worlds store such recipes.
    """
    fluids, blocks, given = recipe.fluids.definitions, recipe.life.blocks, recipe.voxels.palette
    optional = [name for name in optional_blocks() if blocks[name] == built_in_life().blocks[name]]
    needed = [name for name in blocks if name not in optional]
    if taken := [name for name in fluids if name in needed and blocks[name].kind != "fluid"]:
        raise InputError(f"fluids.definitions.{taken[0]}: a block has that name. Give the fluid another.")
    palette, of_fluids = extend_palette(given, fluids, [*needed, *optional]), extend_palette((), fluids)
    spare = sorted((name for name in optional if name not in of_fluids), key=lambda name: name not in given)
    dropped = set(spare[::-1][: max(len(palette) - MAX_PALETTE, 0)])
    if len(palette := tuple(name for name in palette if name not in dropped)) > MAX_PALETTE:
        given = tuple(name for name in given if name not in dropped)
        raise InputError(
            f"voxels.palette: has {len(given)} names, and the world needs {len(palette) - len(given)} more for its "
            f"fluids and life.blocks, such as {palette[MAX_PALETTE]}. The limit is {MAX_PALETTE}, "
            f"so remove {len(palette) - MAX_PALETTE}."
        )
    return Catalogue(fluids, palette, blocks)


def is_order_independent(recipe: Recipe) -> bool:
    """Whether each region can settle by itself: one fluid without renewal has only one state of rest.

    Otherwise timing matters, and only ticks over the whole world give the same result for every region size.
    """
    fluids = recipe.fluids
    return fluids.definitions["water"].flow.renewal is None and all(
        spring.fluid == "water" for spring in fluids.springs
    )


def baking_rules(recipe: Recipe, catalogue: Catalogue) -> Rules:
    """The rule tables for a bake. If it places only water, the other fluids are left out, for speed."""
    if is_order_independent(recipe):
        water = catalogue.fluids["water"].model_copy(update={"reactions": ()})
        catalogue = Catalogue({"water": water}, catalogue.palette, catalogue.blocks)
    return compile_rules(catalogue)


def border_journal(changes: Array, region: Window, whole: Window) -> Array:
    """The cells that a region's own settling changed on either side of its borders.

    Regions can disagree only at these cells: flow just inside may continue into the neighbour, and flow just outside
    may not exist in the neighbour's own result.
    """
    changes = keys_within(changes, region.grown(1))
    x, _, z = unpack_keys(changes)
    on_border = np.zeros(len(changes), np.bool_)
    for values, lines, end in ((x, (region.x, region.east), whole.east), (z, (region.z, region.south), whole.south)):
        for line in lines:
            on_border |= (0 < line < end) & ((values == line) | (values == line - 1))
    return distinct(changes[on_border])
