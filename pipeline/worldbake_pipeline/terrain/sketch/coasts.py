"""The coast of a sketch. A `coast` is float32 [z, x]: above 0 on land, and growing by about 1 to its middle."""

from collections.abc import Sequence

import numpy as np
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import joined_to_border
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.recipe.features import Land
from worldbake_pipeline.terrain.sketch.geometry import chainage, shape_of
from worldbake_pipeline.terrain.sketch.pathfinding import least_cost_path
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid

RAGGED = 0.02  # the most that a coast strays from its outline, as a share of the map
RAGGED_ISLET = 0.25  # and as a share of the land's area over its perimeter, so that an islet keeps its shape
# In cells: the land on each side of a river, and the radius of the bay before a delta, both in a full-sized world.
BANK, BAY = 70.0, 80.0


def _span(grid: SketchGrid) -> float:
    """Cells from a usual shore to the middle of the land."""
    return 0.35 * min(grid.window.shape) * grid.step


def drawn_coast(lands: Sequence[Land], grid: SketchGrid) -> Array:
    shape = shapely.union_all(list(map(shape_of, lands)))
    land, side = grid.filled(shape), min(min(grid.window.shape) * grid.step, 2048)
    stray = min(RAGGED * side, RAGGED_ISLET * shape.area / shape.length)
    inland = grid.outside(~land).clip(0, 2 * _span(grid)) - grid.outside(land)
    return (inland + stray * grid.noise("drawn coast", 5 * stray, 6)) / np.float32(_span(grid))


def raise_land(coast: Array, grid: SketchGrid, line: Array, reach: Array) -> Array:
    """The coast with land within about `reach`, [points], of some points."""
    if not len(line):
        return coast
    reaches = np.full(coast.shape, -1.0, np.float32)
    np.maximum.at(reaches, grid.cells(line), reach)
    inland = np.full(coast.shape, -np.inf, np.float32)
    lobes = 1.25 + 0.3 * grid.noise("raised land", 0.3 * _span(grid), 5)
    # A pass for each size of reach, so that a near point with a short one does not hide a far one with a long one.
    sizes = np.floor(np.log2(reaches.clip(1)) / 2)
    for size in np.unique(sizes[reaches >= 0]):
        apart, nearest = grid.nearest((reaches >= 0) & (sizes == size))
        inland = np.maximum(inland, reaches[nearest] * lobes - apart + 0.1)
    return np.maximum(coast, inland / np.float32(_span(grid)))


def banks(line: Array, scale: float) -> Array:
    """The reach of the land along a river, which narrows to nothing at its end."""
    along = chainage(line)
    return np.minimum(0.7 * (along[-1] - along), BANK * scale)


def open_bay(coast: Array, grid: SketchGrid, river: Array, kept: Array, scale: float) -> Array:
    """The coast with the sea brought up to a river's end, by a way that avoids the cells that are `kept`."""
    radius, along = max(BAY * scale, 8.0 * grid.step), chainage(river)
    onward = river[-1] - river[np.searchsorted(along, along[-1] - 24)]
    middle = river[-1:] + onward / max(float(np.hypot(*onward)), 1e-6) * radius
    start, sea = np.zeros(coast.shape, np.bool_), joined_to_border(coast <= 0)
    start[grid.cells(middle)], room = True, grid.outside(kept)
    way = np.zeros(coast.shape, np.bool_)
    way.flat[least_cost_path(1 + 30 * smoothstep(radius, 0, room), start, sea)] = True
    if not way.any():
        return coast
    # Its shore is ragged, except at the mouth.
    end = np.zeros(coast.shape, np.bool_)
    end[grid.cells(river[-1:])] = True
    from_mouth = smoothstep(0, 2 * radius, grid.outside(end))
    reach = radius * (1 + from_mouth * (0.25 + 0.45 * grid.noise("bay", 1.6 * radius, 5)))
    bay = np.maximum(grid.outside(way) - reach, 0.3 * radius * from_mouth - room - 0.1)
    return np.minimum(coast, (bay / np.float32(_span(grid))).astype(np.float32))
