"""Checking that structures stand on the ground, and telling the other checks which voxels are a structure's."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.check.violations import Violations
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import ALTERED
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.store.reading.structures import Listed, read_structures, window_of
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.voxels.scale import world_scale


def structure_spans(entries: Sequence[Listed], window: Window, ground: Array) -> Array:
    """Int16 [2, z, x]: the lowest and highest y that a structure or its foundation may have changed in each column."""
    low, high = spans = np.full((2, *window.shape), -1, np.int16)
    low[...] = np.iinfo(np.int16).max
    for entry in entries:
        cells = window_of(entry).clipped(window).within(window)
        low[cells] = np.minimum(low[cells], np.minimum(ground[cells] + 1, entry["y"]))
        high[cells] = np.maximum(high[cells], entry["y"] + entry["size"][1] - 1)
    return spans


class StructureCheck:
    """Threads may share it."""

    def __init__(self, world: World) -> None:
        self._world, self._scale, table = world, world_scale(world.manifest), block_table(world.manifest)
        self._is_solid = ~np.isin(table.kinds, ("air", "fluid"))
        # A tree that stands outside a box may reach into it.
        self._is_built = self._is_solid & ~np.isin(table.kinds, ("wood", "leaves", "plant"))

    def _may_hang(self, box: Window) -> int:
        """The blocks that hang free by design in a structure's box, where others may stand over its halls."""
        entries = read_structures(self._world.path, self._world.manifest, box)
        return sum(math.prod(entry["size"]) if "free" in entry else entry.get("hanging", 0) for entry in entries)

    def check(self, found: Violations, entry: Listed) -> None:
        """Its blocks must be joined to the ground, except as many as hang free in its design. Edits may cut it off."""
        regions, box = regions_of(self._world), window_of(entry).clipped(self._world.manifest.window)
        area = box.grown(1).clipped(self._world.manifest.window)
        if entry.keys() & {"buried", "tree", "free"} or not regions.coverage.covers(area):
            return
        if regions.read_map(ALTERED, area).any():
            return
        ground = self._scale.top_blocks(regions.read_map("height", area))
        bottom, top = max(min(int(ground.min()), entry["y"]) - 1, 0), entry["y"] + entry["size"][1]
        blocks = regions.voxels.read("blocks", area)[bottom : top + 1]
        parts, count = scipy.ndimage.label(self._is_solid[blocks], np.ones((3, 3, 3)))
        y = np.arange(bottom, bottom + len(blocks))[:, None, None]
        is_held = np.zeros(count + 1, np.bool_)
        is_held[parts[y < ground]] = True
        built = np.where(self._is_built[blocks], parts, 0)
        for rim in built[-1], built[:, [0, -1]], built[..., [0, -1]]:  # what leaves the box belongs to a neighbour
            is_held[rim] = True
        floating = (self._is_built[blocks] & ~is_held[parts] & (y > ground) & (y < top))[:, *box.within(area)]
        if floating.any() and np.count_nonzero(floating) > self._may_hang(box):
            up, south, east = np.argwhere(floating)[0]
            found.add("a structure floats", f"x={box.x + east}, y={bottom + up}, z={box.z + south} ({entry['name']})")
