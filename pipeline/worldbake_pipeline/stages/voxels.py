"""The last part of a region's task: its voxels, settled."""

from collections.abc import Mapping, Sequence

from worldbake_pipeline.baking.plan import Plan
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.baking import baking_rules, border_journal, rests_in_any_order
from worldbake_pipeline.fluids.rule import distinct, exposed
from worldbake_pipeline.fluids.settlement import run_to_rest
from worldbake_pipeline.fluids.stored import within
from worldbake_pipeline.fluids.volume import NOTHING, Volume
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.stages.landscape import load_scale
from worldbake_pipeline.stages.settle import located_springs
from worldbake_pipeline.store.regions import Chunks
from worldbake_pipeline.voxels.chunks import ChunkMaker
from worldbake_pipeline.voxels.columns import build_columns, soil_depths

# Water is settled this far into the neighbours, so that the border pass seldom has a file to rewrite.
SETTLING_REACH = 6


def settled_chunks(
    plan: Plan, region: Window, window: Window, maps: Mapping[str, Array], parts: Sequence[Window]
) -> tuple[Chunks, Array]:
    """The chunks of some parts of a region, and the cells left for the settle task. `maps` cover `window`."""
    recipe = plan.recipe
    if recipe.fluids.springs:
        located_springs(plan)  # a misplaced one stops the bake at its first region
    palette, scale = recipe.voxels.palette, load_scale(plan)[0]
    columns = build_columns(window, maps, scale, palette)
    maker = ChunkMaker(columns, palette, recipe.sea_level, soil_depths(maps["sediment"], recipe.voxels.soil))
    volume = Volume(region.grown(SETTLING_REACH).clipped(plan.window), scale.voxel_height, maker.fill)
    woken = exposed(columns.ground, columns.water, window.x, window.z) if recipe.fluids.active else NOTHING
    if rests_in_any_order(recipe):
        rules, changes = baking_rules(recipe), [NOTHING]
        run_to_rest(volume, rules, woken, on_change=changes.append)
        journal = distinct(border_journal(distinct(*changes), region, plan.window) + rules.wakes[:, None])
    else:
        journal = within(woken, region)

    settled = volume.copies(volume.changed())
    return (chunk for part in parts for chunk in maker.chunks(part, settled)), journal
