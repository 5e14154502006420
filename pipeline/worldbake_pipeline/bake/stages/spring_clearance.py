"""The spring_clearance stage: removes the plants where a spring's fluid will run, and dikes the sites in its way.

Its course crosses regions, so none of them can compute it. It is simulated here without plants.
"""

import functools
from contextlib import closing
from dataclasses import replace

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.landscape import load_scale
from worldbake_pipeline.bake.stages.revoxelizing import (
    VOXEL_STEPS,
    revoxelize,
    steps_named,
    stored_maps_step,
    voxel_sources,
)
from worldbake_pipeline.bake.stages.settle import open_springs, region_files
from worldbake_pipeline.bake.stages.sources import load_earthworks
from worldbake_pipeline.bake.steps.spec import StepSpec, Values
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.baking import baking_rules, recipe_catalogue
from worldbake_pipeline.fluids.rule import distinct, unpack_keys
from worldbake_pipeline.fluids.settling import run_to_rest
from worldbake_pipeline.fluids.stored import StoredVolume
from worldbake_pipeline.fluids.volume import Volume
from worldbake_pipeline.grids.focal import focal_any, focal_max
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Site
from worldbake_pipeline.recipe.features.drawn import MATERIALS
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN
from worldbake_pipeline.store.files import StoredFile
from worldbake_pipeline.store.format.layers import CHUNK, LAYERS, VOXEL_LAYERS, ChunkIndex
from worldbake_pipeline.store.reading.world import Regions
from worldbake_pipeline.store.task_records import TaskRecord
from worldbake_pipeline.terrain.hydrology.water_kinds import DRY
from worldbake_pipeline.terrain.sketch.drawn_layer import CLEARED, PAINT, lay_paint
from worldbake_pipeline.terrain.sketch.earthworks import Earthworks
from worldbake_pipeline.terrain.sketch.sites import near_sites
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, BLOCK_TYPE
from worldbake_pipeline.voxels.columns import top_materials

# The distance in cells that tufts and trees keep from the fluid. In a game, molten rock would set them on fire.
TUFT_CLEARANCE, TREE_CLEARANCE = 2, WIDEST_CROWN + 3
DIKE_WIDTH = 2  # cells
DIKE_LAYERS = "height", "plants", "drawn", "splat", "splat2"


def _dike_cells(earthworks: Earthworks, regions: Regions, window: Window) -> Array:
    """Bool [z, x]: the dry cells around the sites, on which a dike may stand."""
    if (around := near_sites(earthworks, window, DIKE_WIDTH)).any():
        around &= ~near_sites(earthworks, window, 0) & (regions.read_around("water_kind", window) == DRY)
    return around


def _trace_springs(plan: Plan, regions: Regions, earthworks: Earthworks) -> tuple[Array, Array, Array]:
    """The x, y and z of each voxel that the springs' fluids reach, with a wall around every site."""
    recipe, scale, unplanted = plan.recipe, load_scale(plan), np.arange(BLOCK_IDS, dtype=BLOCK_TYPE)
    catalogue = recipe_catalogue(recipe)
    for number, name in enumerate(catalogue.palette):
        block = recipe.life.blocks.get(name)
        if block and not (block.is_terrain or block.aquatic or block.kind == "built" or name in catalogue.fluids):
            unplanted[number] = 0

    stored, stone = StoredVolume(regions, scale), catalogue.block_ids["stone"]

    @functools.cache
    def wall_feet(row: int, column: int) -> Array | None:
        window = Window(column * CHUNK, row * CHUNK, CHUNK, CHUNK).clipped(plan.window)
        walled = _dike_cells(earthworks, regions, window)
        return np.where(walled, stored.ground(window), scale.voxel_height) if walled.any() else None

    def without_plants(index: ChunkIndex, out: Array) -> None:
        blocks, out[1], out[2] = (regions.voxels.chunk(name, index[2], index[0], index[1]) for name in VOXEL_LAYERS)
        out[0] = unplanted[blocks]
        if (feet := wall_feet(*index[1:])) is not None:
            is_wall = index[0] * CHUNK + np.arange(CHUNK)[:, None, None] > feet
            out[0, :, : feet.shape[0], : feet.shape[1]][is_wall] = stone

    volume = Volume(plan.window, scale.voxel_height, without_plants)
    volume.available = lambda index: regions.coverage.has(index[2] * CHUNK, index[1] * CHUNK)
    sources, woken = open_springs(plan, stored, volume)
    reached = [sources]
    if recipe.fluids.active:
        run_to_rest(volume, baking_rules(recipe, catalogue), woken, on_change=reached.append)
    return unpack_keys(distinct(*reached))


def _is_inside(window: Window, x: Array, z: Array) -> Array:
    return (window.x <= x) & (x < window.east) & (window.z <= z) & (z < window.south)


def _dikes_step(plan: Plan, regions: Regions, earthworks: Earthworks, x: Array, y: Array, z: Array) -> StepSpec:
    """In place of the walls, bare rock is heaped to the top of the fluid beside it."""
    scale = load_scale(plan)

    def dike(window: Window, values: Values, _: object) -> Values:
        inside, tops = _is_inside(window, x, z), np.full(window.shape, -np.inf, np.float32)
        metres = scale.datum + (y[inside] - scale.sea_level) * scale.block_height
        np.maximum.at(tops, (z[inside] - window.z, x[inside] - window.x), metres)
        tops = focal_max(tops, DIKE_WIDTH)
        raised = _dike_cells(earthworks, regions, window) & (tops > values["height"])
        maps = {name: values[name].copy() for name in DIKE_LAYERS}
        maps["height"][raised] = tops[raised]
        maps["drawn"][bare := focal_any(raised, 1), PAINT] = 1 + MATERIALS.index("rock")
        maps["drawn"][bare, CLEARED], maps["plants"][bare] = 255, 0
        lay_paint(maps["splat"], maps["splat2"], maps["drawn"])
        return maps | {"material": top_materials(maps["splat"], maps["splat2"])}

    layers = " ".join(DIKE_LAYERS)
    return StepSpec("dikes", dike, layers, f"{layers} material", reach=DIKE_WIDTH + 1)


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
    if not recipe.fluids.springs or (recipe.voxels.bare and not recipe.drawn(Site)):
        return TaskRecord(files=files)
    baked, side, earthworks = region_files(plan), recipe.region_size, load_earthworks(plan)
    with closing(Regions(plan.folder, baked, side, plan.window, recipe.voxels.height)) as regions:
        x, y, z = _trace_springs(plan, regions, earthworks)
        steps, layers = [_clearance_step(plan, x, z)], ["plants"]
        if recipe.drawn(Site):
            steps += [_dikes_step(plan, regions, earthworks, x, y, z), *steps_named("normals")]
            layers = [*DIKE_LAYERS, "normal"]
        table = (stored_maps_step(tuple(LAYERS)), *steps, *VOXEL_STEPS)
        clearing = replace(plan, table=table, layers={name: LAYERS[name] for name in layers})
        sources = voxel_sources(recipe_catalogue(recipe).block_ids, load_scale(plan)) | {"stride": 1}
        for file in baked:
            region = Window(file.x, file.z, side, side).clipped(plan.window)
            if _is_inside(region.grown(TREE_CLEARANCE + WIDEST_CROWN), x, z).any():
                files[file.file] = revoxelize(clearing, regions, file, sources)
    return TaskRecord(files=files)
