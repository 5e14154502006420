"""Keeping cave water in at the border of a region that another release baked, whose caves lie elsewhere.

A region's edge lists the sources in the cells on either side of its border. A later release holds no water of its own
there, leaves solid rock around those sources, and places the ones on its side, which may be pouring into the region.

Sources are an int32 array [source, 5]: x and z in the world, the lowest and the highest y, and 1 if molten.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.focal import focal_any
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.caves.carving import Hollows
from worldbake_pipeline.life.caves.spans import NEXT
from worldbake_pipeline.voxels.blocks import SOURCE
from worldbake_pipeline.voxels.runs import pack_runs

NO_SOURCES = np.empty((0, 5), np.int32)


class CaveSeam(NamedTuple):
    dry: Array  # bool [z, x]: where the new caves hold no fluid
    plugged: Array  # and where nothing is carved
    sources: Array


def border_sources(hollows: Hollows, window: Window, region: Window) -> Array:
    """Those in a region's outermost cells, and in the cells around them."""
    ring, rows = np.zeros(window.shape, np.bool_), [NO_SOURCES]
    ring[region.grown(1).clipped(window).within(window)] = True
    ring[region.grown(-1).clipped(window).within(window)] = False
    z, x = np.divmod(np.flatnonzero(ring & (hollows.fluids != 0)), window.width)
    at = hollows.fluids[z, x]
    while len(at):
        rows.append(np.column_stack([x + window.x, z + window.z, hollows.spans[at, :NEXT]]).astype(np.int32))
        z, x, at = (values[hollows.spans[at, NEXT] > 0] for values in (z, x, hollows.spans[at, NEXT]))
    return np.concatenate(rows)


def cave_seam(window: Window, regions: Iterable[Window], sources: Array, pools: Array) -> CaveSeam:
    """`regions` are the earlier ones. `pools`, [pool, 4], are the x, z, y and radius of round ones that they list."""
    dry, wet = np.zeros((2, *window.shape), np.bool_)
    for region in regions:
        dry[region.grown(1).clipped(window).within(window)] = True
    sources = sources[window.holds(sources[:, 0], sources[:, 1])]
    wet[sources[:, 1] - window.z, sources[:, 0] - window.x] = True
    for x, z, _, radius in pools:
        wet[Window(int(x), int(z), 1, 1).grown(int(1.25 * radius) + 1).clipped(window).within(window)] = True
    return CaveSeam(dry, focal_any(wet, 2), sources)


def source_runs(sources: Array, window: Window, block_ids: Mapping[str, int]) -> Array:
    x, z, bottom, top, is_molten = sources.astype(np.int64).T
    fluids = np.where(is_molten, block_ids["molten"], block_ids["water"])
    return np.asarray(pack_runs(x - window.x, z - window.z, bottom, top, fluids, SOURCE))
