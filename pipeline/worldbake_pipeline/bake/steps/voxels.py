"""The steps that turn maps into voxels. Chunks are made only as they are written, so few are in memory at once."""

import numpy as np

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.fluids.baking import baking_rules, border_journal, is_order_independent
from worldbake_pipeline.fluids.catalogue import Catalogue
from worldbake_pipeline.fluids.rule import distinct, exposed_air, unpack_keys
from worldbake_pipeline.fluids.settling import run_to_rest
from worldbake_pipeline.fluids.stored import keys_within
from worldbake_pipeline.fluids.volume import NO_KEYS, Volume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import BAKED_BLOCKS, SizedRecipe
from worldbake_pipeline.voxels.blocks import BLOCK_TYPE, level_of
from worldbake_pipeline.voxels.chunks import ChunkMaker
from worldbake_pipeline.voxels.columns import Columns, build_columns, checked_tops
from worldbake_pipeline.voxels.rock import plain_rock
from worldbake_pipeline.voxels.runs import NO_RUNS, VoxelRuns, pack_runs

# Water is settled this far into the neighbours, so that the settle stage seldom has a file to rewrite.
SETTLING_REACH = 6


def columns(window: Window, values: Values, _: SizedRecipe) -> Values:
    """The y of each column's top solid block and of its top source, or −1, as int16 [z, x]."""
    return dict(zip(("ground_top", "water_top"), checked_tops(window, values, values["scale"]), strict=True))


def settle(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Run the sources' water to rest over plain rock. `journal` lists the cells that the settle stage must wake."""
    region, scale, ground, water = (values[name] for name in ("region", "scale", "ground_top", "water_top"))
    woken = exposed_air(ground, water, window.x, window.z) if recipe.fluids.active else NO_KEYS
    if not is_order_independent(recipe):
        return {"flow": NO_RUNS, "journal": keys_within(woken, region).tolist()}
    numbers = {name: number for number, name in enumerate(BAKED_BLOCKS)}
    stone = np.full(window.shape, numbers["stone"], BLOCK_TYPE)
    maker = ChunkMaker(
        Columns(window, ground, water, stone, stone, stone), plain_rock(scale, numbers), numbers["water"]
    )
    volume, changes = Volume(window, scale.voxel_height, maker.fill), [NO_KEYS]
    rules = baking_rules(recipe, Catalogue(recipe.fluids.definitions, BAKED_BLOCKS, {}))
    run_to_rest(volume, rules, woken, on_change=changes.append)
    changed = distinct(*changes)
    journal = distinct(border_journal(changed, region, Window(0, 0, *recipe.size)) + rules.wakes[:, None])
    (x, y, z), levels = unpack_keys(keys := keys_within(changed, region)), level_of(volume.get(keys))
    flow = pack_runs(x - window.x, z - window.z, y, y, values["palette"]["water"], levels)[levels > 0]
    return {"flow": VoxelRuns(window, flow), "journal": journal.tolist()}


def strata(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Rock, soil, top blocks and water, with the runs of other steps painted over them in turn."""
    palette, runs = values["palette"], [value for value in values.values() if isinstance(value, VoxelRuns)]
    layers = build_columns(window, values, recipe.life.biomes.values(), palette, recipe.voxels.soil)
    return {"voxels": ChunkMaker(layers, values["rock"], palette["water"], runs)}
