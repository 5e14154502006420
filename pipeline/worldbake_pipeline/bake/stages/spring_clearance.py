"""The spring_clearance stage: removes the plants where a spring's fluid will run.

Its course crosses regions, so none of them can compute it. It is simulated here without plants.
"""

from contextlib import closing
from dataclasses import replace

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import load_scale
from worldbake_pipeline.bake.stages.revoxelizing import VOXEL_STEPS, revoxelize, stored_maps_step, voxel_sources
from worldbake_pipeline.bake.stages.settle import open_springs, region_files
from worldbake_pipeline.bake.steps.spec import StepSpec, Values
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.baking import baking_rules, recipe_catalogue
from worldbake_pipeline.fluids.rule import distinct, unpack_keys
from worldbake_pipeline.fluids.settling import run_to_rest
from worldbake_pipeline.fluids.stored import StoredVolume
from worldbake_pipeline.fluids.volume import Volume
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.layers import CHUNK, LAYERS, VOXEL_LAYERS, ChunkIndex
from worldbake_pipeline.store.reading.world import Regions
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, BLOCK_TYPE

# The distance in cells that tufts and trees keep from the fluid. In a game, molten rock would set them on fire.
TUFT_CLEARANCE, TREE_CLEARANCE = 2, WIDEST_CROWN + 3


def _trace_springs(plan: Plan, regions: Regions) -> tuple[Array, Array]:
    """The x and z of each column that the springs' fluids reach."""
    recipe, scale, unplanted = plan.recipe, load_scale(plan), np.arange(BLOCK_IDS, dtype=BLOCK_TYPE)
    catalogue = recipe_catalogue(recipe)
    for number, name in enumerate(catalogue.palette):
        block = recipe.life.blocks.get(name)
        if block and not (block.is_terrain or block.aquatic or block.kind == "built" or name in catalogue.fluids):
            unplanted[number] = 0

    def without_plants(index: ChunkIndex, out: Array) -> None:
        blocks, out[1], out[2] = (regions.voxels.chunk(name, index[2], index[0], index[1]) for name in VOXEL_LAYERS)
        out[0] = unplanted[blocks]

    volume = Volume(plan.window, scale.voxel_height, without_plants)
    volume.available = lambda index: regions.coverage.has(index[2] * CHUNK, index[1] * CHUNK)
    sources, woken = open_springs(plan, StoredVolume(regions, scale), volume)
    reached = [sources]
    if recipe.fluids.active:
        run_to_rest(volume, baking_rules(recipe, catalogue), woken, on_change=reached.append)
    x, _, z = unpack_keys(distinct(*reached))
    return x, z


def _is_inside(window: Window, x: Array, z: Array) -> Array:
    return (window.x <= x) & (x < window.east) & (window.z <= z) & (z < window.south)


def _clearance_step(plan: Plan, x: Array, z: Array) -> StepSpec:
    large = np.array([False, *(plant.is_instance for plant in plan.recipe.life.species.values())])
    aquatic = np.array([False, *(plant.is_aquatic for plant in plan.recipe.life.species.values())])

    def clear(window: Window, values: Values, _: object) -> Values:
        inside, wet = _is_inside(window, x, z), np.zeros(window.shape, bool)
        wet[z[inside] - window.z, x[inside] - window.x] = True
        cleared = np.where(large[values["plants"]], focal_any(wet, TREE_CLEARANCE), focal_any(wet, TUFT_CLEARANCE))
        return {"plants": values["plants"] * (~cleared | aquatic[values["plants"]])}

    return StepSpec("spring_clearance", clear, "plants", "plants", reach=TREE_CLEARANCE)


def run(plan: Plan, task: Task) -> TaskRecord:
    """The record maps the old file name of each changed region to its new file."""
    recipe, files = plan.recipe, dict[str, StoredFile]()
    if recipe.voxels.bare or not recipe.fluids.springs:
        return TaskRecord(files=files)
    baked, side = region_files(plan), recipe.region_size
    with closing(Regions(plan.folder, baked, side, plan.window, recipe.voxels.height)) as regions:
        x, z = _trace_springs(plan, regions)
        table = (stored_maps_step(tuple(LAYERS)), _clearance_step(plan, x, z), *VOXEL_STEPS)
        clearing = replace(plan, table=table, layers={"plants": LAYERS["plants"]})
        sources = voxel_sources(recipe_catalogue(recipe).block_ids, load_scale(plan))
        for file in baked:
            region = Window(file.x, file.z, side, side).clipped(plan.window)
            if _is_inside(region.grown(TREE_CLEARANCE + WIDEST_CROWN), x, z).any():
                files[file.file] = revoxelize(clearing, regions, file, sources)
    return TaskRecord(files=files)
