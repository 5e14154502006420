"""Updating stored voxels to match changed maps, while preserving edits and fluids."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from worldbake_pipeline.bake.plan import Plan
from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.bake.steps.spec import StepSpec, StepTable, Values, with_painters
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.format.layers import CHUNK, CHUNK_SHAPE, LAYERS, VOXEL_LAYERS, ChunkIndex
from worldbake_pipeline.store.format.manifest import RegionFile
from worldbake_pipeline.store.format.region_files import Chunks, rewrite_region
from worldbake_pipeline.store.reading.world import Regions
from worldbake_pipeline.voxels.beds import bed_table
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, BLOCK_TYPE
from worldbake_pipeline.voxels.chunks import ChunkMaker
from worldbake_pipeline.voxels.columns import top_materials
from worldbake_pipeline.voxels.rock import Rock, bedded_rock, plain_rock
from worldbake_pipeline.voxels.scale import Scale

Spared = Callable[[ChunkIndex], Array]  # bool [y, z, x]: the voxels of a chunk that must stay


def steps_named(*names: str) -> StepTable:
    return with_painters(tuple(step for step in REGION_STEPS if step.name in names))


VOXEL_STEPS = steps_named("columns", "foliage", "strata")


def stored_maps_step(present: tuple[str, ...]) -> StepSpec:
    """A step that reads the built-in maps back. Those not in `present`, and unbaked cells, read as zeros."""
    layers = {name: layer for name, layer in LAYERS.items() if not layer.voxels and name not in ("normal", "current")}

    def read(window: Window, values: Values, _: object) -> Values:
        maps = {name: values["stored_regions"].read_around(name, window) for name in layers.keys() & present}
        for name in layers.keys() - maps.keys():
            maps[name] = np.zeros((*window.shape, *layers[name].channel_shape), layers[name].dtype)
        kept = {"planted": maps["plants"], "stored_vegetation": maps["vegetation"]}  # which no later step overwrites
        return maps | kept | {"material": top_materials(maps["splat"], maps["splat2"])}

    return StepSpec("stored", read, "stored_regions", f"{' '.join(layers)} material planted stored_vegetation")


def voxel_sources(palette: BlockIds, scale: Scale) -> dict[str, object]:
    """Sources for `VOXEL_STEPS`. Ores, and all that is painted but the plants, are left out: they do not change."""
    return {"scale": scale, "palette": palette}


def _rock(recipe: SizedRecipe, region: Window, palette: BlockIds, scale: Scale) -> Rock:
    """The rock that lost soil lays bare. A world whose palette lacks the beds' blocks was baked without beds."""
    table = bed_table(recipe, scale)
    if recipe.voxels.bare or not all(map(palette.exact, table.model.blocks)):
        return plain_rock(scale, palette)
    return bedded_rock(region, table.starts(region), table, scale, palette)


def _changed_chunks(
    regions: Regions, region: Window, old: ChunkMaker, new: ChunkMaker, alike: Array, spared: Spared | None
) -> Chunks:
    """Yield the chunks in which `old` and `new` differ. A stored voxel changes only if it still matches `old`.

    Two blocks match if they have the same value in the table `alike`.
    """
    before, after = np.empty((2, *CHUNK_SHAPE), BLOCK_TYPE)
    corner = 0, region.z // CHUNK, region.x // CHUNK
    for y, z, x in (np.argwhere(old.crosses_surface(region) | new.crosses_surface(region)) + corner).tolist():
        old.fill((y, z, x), before)
        new.fill((y, z, x), after)
        if (differing := (before[0] != after[0]) | (before[2] != after[2])).any():
            if spared:
                differing &= ~spared((y, z, x))
            chunk = np.stack([regions.voxels.chunk(name, x, y, z) for name in VOXEL_LAYERS])
            differing[differing] = alike[chunk[0][differing]] == alike[before[0][differing]]
            np.copyto(chunk[::2], after[::2], where=differing)  # blocks and their states
            yield [(y, z, x)], chunk


def revoxelize(
    plan: Plan, regions: Regions, file: RegionFile, sources: Mapping[str, Any], spared: Spared | None = None
) -> RegionFile:
    """Run `plan.table`, whose first step reads the stored maps, and rewrite a region's voxels and `plan.layers`."""
    recipe, alike = plan.recipe, np.arange(BLOCK_IDS)
    region = Window(file.x, file.z, recipe.region_size, recipe.region_size).clipped(plan.window)
    rock = _rock(recipe, region, sources["palette"], sources["scale"])
    source = {**sources, "stored_regions": regions, "rock": rock}.__getitem__
    alike[rock.beds] = sources["palette"]["stone"]  # which an older region of a world that has grown has for its beds
    before = StepEvaluator((plan.table[0], *VOXEL_STEPS), ["voxels"], recipe, region, plan.window, source)
    after = StepEvaluator(plan.table, [*plan.layers, "voxels"], recipe, region, plan.window, source)
    maps = {layer: after[name] for name, layer in plan.layers.items()}
    chunks = _changed_chunks(regions, region, before["voxels"], after["voxels"], alike, spared)
    return rewrite_region(plan.folder, file, chunks, maps)
