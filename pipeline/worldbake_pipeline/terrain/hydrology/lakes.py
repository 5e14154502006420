"""Standing water: which depressions are lakes, their levels, and the cells that each may wet."""

from typing import NamedTuple

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.flow_routing import Routing, border
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.landscape.global_grid import FINEST, Landscape

# Body 0 is no water, body 1 the sea, and the lakes follow.
SEA_BODY, FIRST_LAKE = 1, 2
# Grid cells kept between two bodies, so that their waters never touch.
GAP = 2
WALLED_SHORE = 4  # grid cells


class WaterBodies(NamedTuple):
    grid: Array  # int32 [z, x] on the global grid: each cell's body
    levels: Array  # float32 [bodies], metres; −inf for body 0
    # The last bodies are local lakes, if there are any. Each has a window of cells of `FINEST`, and its zone in that.
    local: tuple[tuple[Window, Array], ...] = ()


def wall_edge_lakes(landscape: Landscape, heights: Array, noise: float) -> Array:
    """The heights, with a wall along the border in each DEM lake that also has an outlet within the map.

    Otherwise its water would leave over the edge, and its river would be lost. `noise` is in metres.
    """
    lakes, edge = np.isfinite(landscape.flat_lakes), border(heights.shape)
    if landscape.origins is None or not (lakes & edge).any():
        return heights
    labels, _ = scipy.ndimage.label(lakes, np.ones((3, 3)))
    wall = heights.max() + np.float32(noise)
    # The shore is walled too, or a low bank at the border would pass for the way out.
    beside = np.where(edge, scipy.ndimage.maximum_filter(labels, 2 * WALLED_SHORE + 1), 0)
    spill = fill(np.where(beside > 0, wall, heights), landscape.sea)
    drained = np.unique(labels[lakes & ~edge & (spill < landscape.flat_lakes + noise / 4)])
    return np.where(np.isin(beside, drained), wall, heights)


def find_bodies(landscape: Landscape, flow: Routing, closed: Array, min_cells: float, min_depth: float) -> WaterBodies:
    """The sea and the lakes. A depression too small or shallow for one is left for a river to cut through.

    `closed`, [z, x], holds the levels of the lakes that never overflow, and NaN elsewhere.
    `min_cells` is in grid cells, and `min_depth` in metres.
    """
    depths = np.where(np.isnan(closed), flow.filled - landscape.heights, 0)
    candidates = []
    for mask, surface, least, deep in (
        (np.isfinite(closed), closed, 0, 0.0),
        (depths > 0, flow.filled, min_cells, min_depth),
        (np.isfinite(landscape.flat_lakes), landscape.flat_lakes, min_cells, 0.0),
    ):
        if not mask.any():
            continue
        labels, _ = scipy.ndimage.label(mask, np.ones((3, 3)))
        sizes = np.bincount(labels[mask])
        for label, (rows, columns) in enumerate(scipy.ndimage.find_objects(labels), 1):
            if sizes[label] >= least:
                box = tuple(slice(max(part.start - GAP, 0), part.stop + GAP) for part in (rows, columns))
                cells = labels[box] == label
                if depths[box][cells].max() >= deep:
                    candidates.append((int(sizes[label]), box, cells, surface[box][cells].min(), least))
    grid, levels = landscape.sea.astype(np.int32), [-np.inf, 0.0]
    # Closed lakes come first, since rivers end in them.
    for _, box, cells, level, least in sorted(candidates, key=lambda lake: (lake[4] > 0, -lake[0])):
        # Shoals and stray pits beside other water are dropped; the rest of the lake stays.
        free = cells & ~scipy.ndimage.maximum_filter(grid[box] > 0, 2 * GAP + 1)
        if free.sum() >= max(least, 0.9 * cells.sum()):
            grid[box][free] = len(levels)
            levels.append(level)
    return WaterBodies(grid, np.array(levels, np.float32))


@kernel
def zone_at(grid: Array, step: int, x: int, z: int) -> int:
    """The body among the four grid cells around a world cell. Its water may reach that far."""
    last_row, last = grid.shape[0] - 1, grid.shape[1] - 1
    west, north = (2 * x + 1 - step) // (2 * step), (2 * z + 1 - step) // (2 * step)
    east, south = min(west + 1, last), min(north + 1, last_row)
    west, north = max(west, 0), max(north, 0)
    return max(grid[north, west], grid[north, east], grid[south, west], grid[south, east])


@kernel
def _zones(grid: Array, step: int, x0: int, z0: int, out: Array) -> None:
    """Fill `out`, [z, x] from the world cell (x0, z0), with `zone_at`.

    A zone can change only at the middle of a block, so one look-up serves `step` × `step` cells.
    """
    for z in range(out.shape[0]):
        if z and (z0 + z - step // 2) % step:
            for x in range(out.shape[1]):
                out[z, x] = out[z - 1, x]
            continue
        x = 0
        while x < out.shape[1]:
            end = x + step - (x0 + x - step // 2) % step
            out[z, x:end] = zone_at(grid, step, x0 + x, z0 + z)
            x = end


def zones(bodies: WaterBodies, step: int, window: Window) -> Array:
    """Int32 [z, x]: the body that wets each world cell, if the landscape there lies below that body's level."""
    out = np.empty(window.shape, np.int32)
    _zones(bodies.grid, step, window.x, window.z, out)
    for body, (grid, zone) in enumerate(bodies.local, bodies.levels.size - len(bodies.local)):
        if min((part := grid.scaled(FINEST).clipped(window)).shape):
            rows, columns = np.ogrid[part.z : part.south, part.x : part.east]
            out[part.within(window)][zone[rows // FINEST - grid.z, columns // FINEST - grid.x] > 0] = body
    return out


def lake_table(
    landscape: Landscape, bodies: WaterBodies, built: Array, rivers: dict[str, Array], cell_size: float
) -> dict[str, Array]:
    """Each lake's deepest point, level, size and rivers. Sizes are measured on the global grid.

    Each column is [lakes]. `x` and `z` are in world cells, `level` and `depth` in metres, `area` in m² and `volume` in
    m³. `inlets` is a count, and `outlet` a node of `rivers`, or -1. `built` is as in `Network`.
    """
    cells = np.flatnonzero(bodies.grid >= FIRST_LAKE)
    lakes, count = bodies.grid.ravel()[cells] - FIRST_LAKE, bodies.levels.size - FIRST_LAKE
    beds = np.where(np.isfinite(landscape.flat_lakes), landscape.heights + landscape.change, landscape.heights) + built
    depths = np.maximum(bodies.levels[FIRST_LAKE:][lakes] - beds.ravel()[cells], 0)
    deepest = np.lexsort((-depths, lakes))[np.searchsorted(np.sort(lakes), np.arange(count))]
    z, x = np.divmod(cells[deepest], bodies.grid.shape[1])
    cell_area = (landscape.step * cell_size) ** 2

    upper, lower = rivers["edges"].T
    inlets = np.unique(lower[~np.isin(lower, upper, kind="table")])
    leaving = upper[rivers["lake"][upper] >= 0]
    leaving = leaving[np.lexsort((rivers["discharge"][leaving], -rivers["surface"][lower[rivers["lake"][upper] >= 0]]))]
    outlets = np.full(count, -1, np.int32)
    # A lake's last entry wins: the edge that leads lowest. An edge that only crosses a spit stays at the lake's level.
    outlets[rivers["lake"][leaving]] = leaving
    return {
        "x": x * landscape.step + landscape.lowest[z, x, 0].astype(np.int64),
        "z": z * landscape.step + landscape.lowest[z, x, 1].astype(np.int64),
        "level": bodies.levels[FIRST_LAKE:],
        "area": np.bincount(lakes, depths > 0, count) * cell_area,
        "depth": depths[deepest].astype(np.float32),
        "volume": np.bincount(lakes, depths, count) * cell_area,
        "inlets": np.bincount(rivers["lake"][inlets] + 1, minlength=count + 1)[1:].astype(np.int32),
        "outlet": outlets,
    }
