"""The region task: erode, fit to the water, map the surface, make the voxels, settle, write.

Each step has a finite reach and uses only world positions, so a region computed with a margin and
cropped equals the same cells of any other region, bit for bit.
"""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from worldbake_pipeline.baking.plan import Plan, Task, margin
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.erosion.detail import detailed
from worldbake_pipeline.grids.resample import upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.hydrology.kinds import SEA
from worldbake_pipeline.hydrology.shores import fit_to_water
from worldbake_pipeline.landscape.masks import painted
from worldbake_pipeline.landscape.model import grain
from worldbake_pipeline.stages.landscape import BaseHeights, load_scale
from worldbake_pipeline.stages.network import load_network
from worldbake_pipeline.stages.voxels import settled_chunks
from worldbake_pipeline.store.files import put
from worldbake_pipeline.store.folder import WORK, Record, is_stored, load_record, save_record
from worldbake_pipeline.store.hdf5 import file_image, read_all
from worldbake_pipeline.store.layers import MAPS
from worldbake_pipeline.store.manifest import RegionFile
from worldbake_pipeline.store.packing import pack_map
from worldbake_pipeline.store.regions import Chunks, changed_tiles, renumber_blocks, rewrite_region, write_region
from worldbake_pipeline.surface.cover import SPLAT_LAYERS, bare_maps, first_soil, weathered
from worldbake_pipeline.surface.weather import spell_amounts


def _eroded(plan: Plan, key: str, region: Window, window: Window, ground: BaseHeights) -> tuple[Array, int]:
    if is_stored(plan.folder, key):
        record = load_record(plan.folder, key)
        return read_all(plan.folder, record.files["terrain"])[0]["height"], record.facts["droplets"]
    heights, droplets = detailed(plan.recipe, ground, ground.step, ground.has_sea, window, region)
    if (protected := painted(plan.recipe.masks.protected, ground.grid_shape)) is not None:
        share = upsample(protected, ground.step, window)
        heights = np.where(share > 0.999, ground(window), heights + share.clip(0, 1) * (ground(window) - heights))
    stored = put(plan.folder, f"{WORK}/terrain", file_image({"height": pack_map(heights)[0]}))
    save_record(plan.folder, key, Record(files={"terrain": stored}, facts={"droplets": droplets}))
    return heights, droplets


class _Region:
    """A region's maps, over its own cells and their margin."""

    def __init__(self, plan: Plan, task: Task) -> None:
        """Makes the layers that come before the weather."""
        assert task.window
        self._plan, self._region = plan, task.window
        self._window = window = task.window.grown(margin(plan.recipe)).clipped(plan.window)
        with closing(BaseHeights(plan)) as ground:
            eroded, self.droplets = _eroded(plan, task.terrain_key, task.window, window, ground)
            base = ground(window)
        recipe, step, (network, reaches, _) = plan.recipe, ground.step, load_network(plan)
        unit, laid, built = grain(recipe), eroded - base, upsample(network.built, step, window)
        if has_delta := built.any():  # it buries the detail of the sea floor under it
            laid /= 1 + np.square(built * np.float32(4 / unit))
            base += built
        waters = fit_to_water(base + laid, base, window, network, reaches, step, recipe.cell_size, unit)
        self._maps, self._slopes = bare_maps(recipe, waters, 1, load_scale(plan)[1])
        self._laid, self._step = laid + built if has_delta else laid, step

    def weather(self) -> None:
        """Adds the other layers."""
        recipe, window, (network, _, rain) = self._plan.recipe, self._window, load_network(self._plan)
        coastal = upsample(network.coastal, self._step, window)
        soil = first_soil(recipe, self._maps["height"], self._slopes, self._laid, coastal)
        amounts = spell_amounts(recipe.seed, 0, **recipe.weather.model_dump())
        self._maps |= weathered(self._maps, self._slopes, soil, rain(window), window, 1, recipe, amounts)

    def chunks(self, parts: Sequence[Window]) -> tuple[Chunks, Array]:
        return settled_chunks(self._plan, self._region, self._window, self._maps, parts)

    def __getitem__(self, name: str) -> Array:
        """A layer without its margin."""
        return self._maps[name][self._region.within(self._window)]


def _baked(plan: Plan, task: Task) -> tuple[RegionFile, dict[str, Any]]:
    assert task.window
    region = _Region(plan, task)
    region.weather()
    chunks, journal = region.chunks([task.window])
    maps = {name: region[name] for name in MAPS}
    return write_region(plan.folder, task.window, maps, load_scale(plan)[0].voxel_height, chunks), {
        "journal": journal.tolist(),
        "droplets": region.droplets,
        "land_cells": int(np.count_nonzero(maps["water_kind"] != SEA)),
        "lowest": float(maps["height"].min()),
        "highest": float(maps["height"].max()),
    }


def _with_palette(plan: Plan, stored: RegionFile, old: Sequence[str]) -> RegionFile:
    """A block that has left the palette is none that a region holds, so its number does not matter."""
    new = plan.recipe.voxels.palette
    numbers = [new.index(name) if name in new else number for number, name in enumerate(old)]
    return stored if numbers == list(range(len(old))) else renumber_blocks(plan.folder, stored, numbers)


def _with_splat(plan: Plan, task: Task, stored: RegionFile) -> RegionFile:
    """A cell's splat bears on no other cell, so only the tiles in which it changes are written again."""
    region = _Region(plan, task)
    if not (tiles := changed_tiles(plan.folder, stored, "splat", region["splat"])):
        return stored
    region.weather()
    return rewrite_region(plan.folder, stored, region.chunks(tiles)[0], {name: region[name] for name in SPLAT_LAYERS})


def run(plan: Plan, task: Task) -> Record:
    looks = {"palette": plan.recipe.voxels.palette, "splat": plan.recipe.splat.model_dump(mode="json")}
    if is_stored(plan.folder, task.ground_key):
        earlier = load_record(plan.folder, task.ground_key)
        facts = earlier.facts
        stored = _with_palette(plan, RegionFile(**earlier.files["region"].model_dump()), facts["palette"])
        if facts["splat"] != looks["splat"]:
            stored = _with_splat(plan, task, stored)
    else:
        stored, facts = _baked(plan, task)
    save_record(plan.folder, task.ground_key, record := Record(files={"region": stored}, facts=facts | looks))
    return record
