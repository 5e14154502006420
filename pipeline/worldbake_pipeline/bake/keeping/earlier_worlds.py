"""Recovering the land of a world from before worlds stored their landscape.

It is read back from the regions, less their edits, mounds and river beds. They do not show what lay under a road or a
site, so a world with those takes the landscape in its bake's cache, if that is still there.

Its table of rivers does not tell trunks from streams, so all are kept.
"""

from contextlib import closing, suppress
from dataclasses import asdict

import numpy as np

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.land import copy_from_cache
from worldbake_pipeline.bake.stages.landscape import SURVEY_TILE, load_landscape, store_landscape
from worldbake_pipeline.bake.stages.publish import FIGURES
from worldbake_pipeline.bake.stages.rivers import RAIN_STRIDE, store_shores
from worldbake_pipeline.base.errors import StoreError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.grids.resample import as_blocks, halve
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Mound
from worldbake_pipeline.recipe.life import STORED
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import BAKE_CACHE
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.store.format.layers import AS_BAKED
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.world import Regions
from worldbake_pipeline.store.task_records import TaskRecord, is_stored, load_record
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, SEA_BODY, WaterBodies
from worldbake_pipeline.terrain.hydrology.network import coastal_share
from worldbake_pipeline.terrain.hydrology.river_table import FREEBOARD
from worldbake_pipeline.terrain.hydrology.water_kinds import LAKE, RIVER, SEA
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain, grid_step
from worldbake_pipeline.terrain.landscape.precipitation import world_rainfall
from worldbake_pipeline.terrain.sketch.earthworks import Earthwork, Earthworks
from worldbake_pipeline.terrain.sketch.mounds import heap_mounds


def _cached(plan: Plan, stage: str) -> list[TaskRecord]:
    keys = (name.removesuffix(".json") for name in files.names(plan.folder / BAKE_CACHE, rf"{stage}-[0-9a-f]+\.json"))
    return [load_record(plan.folder, key) for key in keys if is_stored(plan.folder, key)]


def _from_cache(world: Manifest, plan: Plan) -> TaskRecord | None:
    """The cache may also hold a draft's landscape, or that of another revision. The world's has its highest point."""
    networks = [one for one in _cached(plan, "network") if one.files["network"].sha256 == world.network.sha256]
    landscapes = [one for one in _cached(plan, "landscape") if one.facts["high"] == world.land_range[1]]
    if not networks or len(landscapes) != 1:
        return None
    stored = landscapes[0].files | {"shores": networks[0].files["shores"]}
    facts = {"assumed": asdict(Assumptions())} | landscapes[0].facts
    return TaskRecord(files={name: copy_from_cache(plan.folder, file) for name, file in stored.items()}, facts=facts)


def _mounds(world: Manifest, plan: Plan) -> Earthworks:
    mounds, drawn = Earthworks(plan.window), SizedRecipe.model_validate(world.recipe, context=STORED).drawn(Mound)
    for mound in (mound for mound in drawn if not mound.file or mound.file.exists()):
        mounds.add(Earthwork(mound))
    return mounds


def _as_baked(regions: Regions, tile: Window) -> list[Array]:
    """The layers `height`, `water_surface` and `water_kind`, before any edit."""
    saved, names = regions.read_map(AS_BAKED, tile), ("height", "water_surface", "water_kind")
    before = saved[..., 0], saved[..., 1], saved[..., 2] - 1
    return [
        np.where(saved[..., 2] > 0, old, regions.read_map(name, tile)) for name, old in zip(names, before, strict=True)
    ]


def _bodies(surface: Array, kind: Array, levels: Array) -> Array:
    """Int32 [z, x]: each cell's body of water. A lake is known by its level."""
    bodies, order = (kind == SEA) * np.int32(SEA_BODY), np.argsort(levels[FIRST_LAKE:]) + FIRST_LAKE
    if order.size:
        wetted = surface[kind == LAKE]
        lakes = order[np.searchsorted(levels[order], wetted).clip(max=order.size - 1)]
        bodies[kind == LAKE] = lakes * (levels[lakes] == wetted)
    return bodies


def _from_regions(world: Manifest, plan: Plan) -> TaskRecord:
    recipe, stored, step, mounds = plan.recipe, {}, grid_step(plan.recipe), _mounds(world, plan)
    lakes = read_all(plan.folder, world.network, ["lakes"])[0]["lakes/level"]
    grid, levels = plan.window.reduced(step), np.array([-np.inf, 0, *lakes], np.float32)
    heights, bodies = np.empty(grid.shape, np.float32), np.empty(grid.shape, np.int32)
    with closing(Regions.of(plan.folder, world)) as regions:
        for tile in plan.window.tiles(SURVEY_TILE):
            ground, surface, kind = _as_baked(regions, tile)
            ground -= heap_mounds(np.zeros_like(ground), mounds, tile, 1, recipe.seed) * (kind == 0)
            ground = np.where(kind == RIVER, surface + np.float32(FREEBOARD * grain(recipe)), ground)
            cells = tile.reduced(step).within(grid)
            heights[cells] = as_blocks(ground, step).mean(axis=(1, 3))
            bodies[cells] = as_blocks(_bodies(surface, kind, levels), step).max(axis=(1, 3))
            if not recipe.landscape.generated:
                stored[f"{tile.x},{tile.z}"] = plan.land_maps("survey", {"height": ground})
    bodies *= heights < levels[bodies]
    sea, none = bodies == SEA_BODY, np.zeros(grid.shape, np.float32)
    low = min(world.summary["lowest"], float(heights.min())) if sea.any() else world.land_range[0]
    lowest = np.full((*grid.shape, 2), (step - 1) / 2, np.float32)
    landscape = Landscape(heights, none, sea, none + np.nan, lowest, step, low, world.land_range[1])
    stored["shores"] = store_shores(plan, WaterBodies(bodies, levels), coastal_share(recipe, sea, step), none)
    return store_landscape(plan, landscape, stored, world.georeference)


def recover_landscape(world: Manifest, plan: Plan, _: Task) -> TaskRecord:
    """The record of the stage `landscape`. It also has the rivers' file `shores`."""
    with suppress(StoreError):
        if world.surveys and (record := _from_cache(world, plan)):
            return record
    return _from_regions(world, plan)


def recover_rivers(world: Manifest, plan: Plan, _: Task) -> TaskRecord:
    network, landscape = world.network, load_landscape(plan)
    tables, attributes = read_all(plan.folder, network)
    if attributes.get("rain_step") != RAIN_STRIDE * landscape.step:
        rain = world_rainfall(plan.recipe, landscape.heights, ~landscape.sea, landscape.step)
        tables["rain"] = halve(halve(rain)) * np.float32(plan.recipe.climate.runoff / 1000)
        network = files.put(plan.folder, "network", file_image(tables, {"rain_step": RAIN_STRIDE * landscape.step}))
    facts = {"crater": None} | {name: value for name, value in world.summary.items() if name not in FIGURES}
    return TaskRecord(files={"shores": plan.record("landscape").files["shores"], "network": network}, facts=facts)
