"""The coast of a sketch. A `coast` is float32 [z, x]: above 0 on land, and growing by about 1 to its middle."""

from collections.abc import Sequence

import numpy as np
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.flow_routing import joined_to_border
from worldbake_pipeline.grids.resample import smoothstep
from worldbake_pipeline.recipe.features.landforms import Land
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
    land, side = grid.rasterize(shape), min(min(grid.window.shape) * grid.step, 2048)
    stray = min(RAGGED * side, RAGGED_ISLET * shape.area / shape.length)
    inland = grid.distance_to(~land).clip(0, 2 * _span(grid)) - grid.distance_to(land)
    return (inland + stray * grid.noise("drawn coast", 5 * stray, 6)) / np.float32(_span(grid))


def raise_land(coast: Array, grid: SketchGrid, line: Array, radii: Array) -> Array:
    """The coast with land within about `radii`, [points], of some points."""
    if not len(line):
        return coast
    radius_map = np.full(coast.shape, -1.0, np.float32)
    np.maximum.at(radius_map, grid.cells(line), radii)
    inland = np.full(coast.shape, -np.inf, np.float32)
    lobes = 1.25 + 0.3 * grid.noise("raised land", 0.3 * _span(grid), 5)
    # One pass for each class of radius, so that a near, small disc does not hide a far, large one.
    sizes = np.floor(np.log2(radius_map.clip(1)) / 2)
    for size in np.unique(sizes[radius_map >= 0]):
        apart, nearest = grid.nearest((radius_map >= 0) & (sizes == size))
        inland = np.maximum(inland, radius_map[nearest] * lobes - apart + 0.1)
    return np.maximum(coast, inland / np.float32(_span(grid)))


def banks(line: Array, scale: float) -> Array:
    """The half-width of the land along a river, which tapers to nothing at its mouth."""
    along = chainage(line)
    return np.minimum(0.7 * (along[-1] - along), BANK * scale)


def open_bay(coast: Array, grid: SketchGrid, river: Array, kept: Array, scale: float) -> Array:
    """The coast with the sea brought up to a river's end, by a path that avoids the cells that are `kept`."""
    radius, along = max(BAY * scale, 8.0 * grid.step), chainage(river)
    onward = river[-1] - river[np.searchsorted(along, along[-1] - 24)]
    middle = river[-1:] + onward / max(float(np.hypot(*onward)), 1e-6) * radius
    start, sea = np.zeros(coast.shape, np.bool_), joined_to_border(coast <= 0)
    start[grid.cells(middle)], clearance = True, grid.distance_to(kept)
    channel = np.zeros(coast.shape, np.bool_)
    channel.flat[least_cost_path(1 + 30 * smoothstep(radius, 0, clearance), start, sea)] = True
    if not channel.any():
        return coast
    # Its shore is ragged, except at the mouth.
    end = np.zeros(coast.shape, np.bool_)
    end[grid.cells(river[-1:])] = True
    from_mouth = smoothstep(0, 2 * radius, grid.distance_to(end))
    bay_radius = radius * (1 + from_mouth * (0.25 + 0.45 * grid.noise("bay", 1.6 * radius, 5)))
    bay = np.maximum(grid.distance_to(channel) - bay_radius, 0.3 * radius * from_mouth - clearance - 0.1)
    return np.minimum(coast, (bay / np.float32(_span(grid))).astype(np.float32))
