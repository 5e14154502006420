"""Bringing stored voxels up to date with changed maps, and leaving whatever else has been done to them."""

import numpy as np

from worldbake_pipeline.bake.steps.evaluator import StepEvaluator
from worldbake_pipeline.bake.steps.spec import StepSpec, StepTable, Values
from worldbake_pipeline.bake.steps.table import REGION_STEPS
from worldbake_pipeline.fluids.baking import block_ids
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.format.layers import CHUNK, LAYERS, VOXELS
from worldbake_pipeline.store.format.region_files import Chunks
from worldbake_pipeline.store.reading.world import Regions
from worldbake_pipeline.voxels.chunks import MIXED, ChunkMaker
from worldbake_pipeline.voxels.columns import top_materials
from worldbake_pipeline.voxels.rock import plain_rock
from worldbake_pipeline.voxels.runs import NO_RUNS
from worldbake_pipeline.voxels.scale import Scale


def steps_named(*names: str) -> StepTable:
    return tuple(step for step in REGION_STEPS if step.name in names)


VOXEL_STEPS = steps_named("columns", "foliage", "strata")


def stored_maps_step(regions: Regions, held: tuple[str, ...]) -> StepSpec:
    """A step that reads the built-in maps back. `held` names those that the world has, and the others are zeros."""
    layers = [layer for layer in LAYERS.values() if not layer.voxels and layer.name not in ("normal", "current")]

    def read(window: Window, *_: object) -> Values:
        maps = {layer.name: np.zeros((*window.shape, *layer.channel_shape), layer.dtype) for layer in layers}
        for name in maps.keys() & held:
            regions.maps.read(name, window, maps[name])
        return maps | {"material": top_materials(maps["splat"], maps["splat2"]), "planted": maps["plants"]}

    return StepSpec("stored", read, "", " ".join([*(layer.name for layer in layers), "material", "planted"]))


def voxel_sources(recipe: SizedRecipe, palette: tuple[str, ...], scale: Scale) -> dict[str, object]:
    """For the voxel steps, without what lies under the soil or flows: those are the same before and after."""
    numbers = block_ids(recipe, palette)
    return {
        "scale": scale,
        "palette": numbers,
        "rock": plain_rock(scale, numbers),
        "hollows": NO_RUNS,
        "decks": NO_RUNS,
        "flow": NO_RUNS,
    }


def revoxelize(regions: Regions, before: StepEvaluator, after: StepEvaluator) -> Chunks:
    """The chunks in which two slices' voxels differ. A voxel changes only if it is still as `before` has it."""
    old: ChunkMaker = before["voxels"]
    new: ChunkMaker = after["voxels"]
    region, pairs = after.region, np.empty((2, 2, CHUNK, CHUNK, CHUNK), np.uint8)
    corner = 0, region.z // CHUNK, region.x // CHUNK
    for y, z, x in (np.argwhere((old.kinds(region) == MIXED) | (new.kinds(region) == MIXED)) + corner).tolist():
        old.fill((y, z, x), pairs[0])
        new.fill((y, z, x), pairs[1])
        if (differing := pairs[0, 0] != pairs[1, 0]).any():
            pair = np.stack([regions.voxels.chunk(name, x, y, z) for name in VOXELS])
            np.copyto(pair[0], pairs[1, 0], where=differing & (pair[0] == pairs[0, 0]))
            yield [(y, z, x)], pair
