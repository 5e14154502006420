"""The steps that turn maps into voxels. Chunks are made only as they are written, so few are in memory at once."""

from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.baking import baking_rules, border_journal, rests_in_any_order
from worldbake_pipeline.fluids.rule import distinct, exposed, unpack
from worldbake_pipeline.fluids.settlement import run_to_rest
from worldbake_pipeline.fluids.stored import within
from worldbake_pipeline.fluids.volume import NOTHING, Volume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import BAKED_BLOCKS, SizedRecipe
from worldbake_pipeline.steps.declared import Values
from worldbake_pipeline.store.layers import CHUNK, ChunkIndex
from worldbake_pipeline.store.regions import Chunks
from worldbake_pipeline.voxels.chunks import ChunkMaker
from worldbake_pipeline.voxels.columns import Columns, build_columns, checked_tops, soil_depths
from worldbake_pipeline.voxels.scale import Scale

# Water is settled this far into the neighbours, so that the border pass seldom has a file to rewrite.
SETTLING_REACH = 6


class Spread(NamedTuple):
    """The value `flow`: the cells of a region that water has run into."""

    keys: Array  # int64 [cells], as `fluids.rule.pack` makes them
    levels: Array  # [cells] of `water_meta`


class Voxels(NamedTuple):
    """The value `voxels`."""

    maker: ChunkMaker
    flowing: dict[ChunkIndex, Array]  # the chunks that water has run into, each [2, y, z, x]

    def chunks(self, window: Window) -> Chunks:
        return self.maker.chunks(window, self.flowing)


def settle(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Run the sources' water to rest over plain rock. `journal` lists the cells that the settle stage must wake."""
    scale: Scale = values["scale"]
    region, (ground, water) = values["region"], checked_tops(window, values, scale)
    woken = exposed(ground, water, window.x, window.z) if recipe.fluids.active else NOTHING
    if not rests_in_any_order(recipe):
        return {"flow": Spread(NOTHING, NOTHING), "journal": within(woken, region).tolist()}
    stone = np.full(window.shape, BAKED_BLOCKS.index("stone"), np.uint8)
    maker = ChunkMaker(Columns(window, ground, water, stone, stone), BAKED_BLOCKS, scale.sea_level, stone)
    volume, rules, changes = (
        Volume(window, scale.voxel_height, maker.fill),
        baking_rules(recipe, BAKED_BLOCKS),
        [NOTHING],
    )
    run_to_rest(volume, rules, woken, on_change=changes.append)
    changed = distinct(*changes)
    journal = distinct(border_journal(changed, region, Window(0, 0, *recipe.size)) + rules.wakes[:, None])
    keys = within(changed, region)
    levels = volume.get(keys) & 15
    return {"flow": Spread(keys[levels > 0], levels[levels > 0]), "journal": journal.tolist()}


def strata(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Rock, soil, top blocks and water."""
    palette, scale, (keys, levels) = recipe.voxels.palette, values["scale"], values["flow"]
    columns = build_columns(window, values, scale, palette)
    maker = ChunkMaker(columns, palette, scale.sea_level, soil_depths(values["sediment"], recipe.voxels.soil))
    x, y, z = unpack(keys)
    cells, flowing = np.column_stack([y, z, x]), {}
    chunks, members = np.unique(cells // CHUNK, axis=0, return_inverse=True)
    for number, index in enumerate(map(tuple, chunks.tolist())):
        maker.fill(index, pair := np.empty((2, CHUNK, CHUNK, CHUNK), np.uint8))
        inside = tuple(cells[members == number].T % CHUNK)
        pair[0][inside], pair[1][inside], flowing[index] = palette.index("water"), levels[members == number], pair
    return {"voxels": Voxels(maker, flowing)}
