"""Making a real place's water follow the rivers of its map, wherever the survey allows that.

A survey and a map seldom agree to a cell, so the lowest ground runs beside the mapped line. Cells on a line drain along
it, and those beside it drain to it. Where a river would then cut deeper than the survey could have missed, or run in a
circle, those cells drain as the survey has it again.
"""

from dataclasses import replace

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import percent
from worldbake_pipeline.grids.flow_routing import Routing, accumulate, border, downstream_order, find_outlets
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.evaporation import Drainage
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE
from worldbake_pipeline.terrain.hydrology.river_table import trunk_catchment
from worldbake_pipeline.terrain.landscape.dem.survey_limits import hidden_depth, sample_cells
from worldbake_pipeline.terrain.landscape.global_grid import Landscape

CATCH_SAMPLES = 1.5  # water this near to a mapped river, in the survey's samples, joins it
CUT_SHARE = 0.6  # of the hidden depth; the rest is for the channel itself, and for smoothing its line
UNMAPPED_CATCHMENT = 4e6  # m² that a stream must drain if the map does not show it
POND = 1e4  # m²; a smaller lake has no outlet unless the map shows one, or a river enters it
SHORTEST, LAKE_GAP = 3, 3  # grid cells: of a course, and between a lake and the head of its outlet


def _cell_paths(landscape: Landscape, lakes: Array) -> list[tuple[Array, float]]:
    """Each course as flat grid cells, none of them twice, and its width in metres. A lake's outlet starts in it."""
    assert landscape.courses is not None
    (depth, width), paths = lakes.shape, []
    ashore, nearest = scipy.ndimage.distance_transform_edt(lakes == 0, return_indices=True)
    for course in np.split(landscape.courses, np.flatnonzero(np.diff(landscape.courses[:, 2])) + 1):
        points = ((course[:, 1::-1] + 0.5) // landscape.step).astype(np.int64).clip(0, (depth - 1, width - 1))
        if lakes.any() and ashore[*points[0]] <= LAKE_GAP:
            points = np.vstack(
                [np.linspace(nearest[:, *points[0]], points[0], 2 * LAKE_GAP).round().astype(int), points]
            )
        rows, columns = points.T
        path = dict[int, None]()
        for cell in (rows * width + columns).tolist():
            while cell in path:  # cut off the loop
                path.popitem()
            path[cell] = None
        if len(path) >= SHORTEST:
            paths.append((np.array(list(path)), float(course[0, 3])))
    return paths


def _steered(natural: Array, paths: list[Array], free: Array, radius: float) -> tuple[Array, Array]:
    """Flat receivers that follow the paths, the earlier first; and for each cell, the path's cell that it serves."""
    receivers, on_path, shape = natural.copy(), np.zeros(natural.size, np.bool_), free.shape
    for path in reversed(paths):
        receivers[path[:-1]], on_path[path[:-1]] = path[1:], True
    lines = on_path.copy()
    lines[[path[-1] for path in paths]] = True
    apart, (rows, columns) = scipy.ndimage.distance_transform_edt(~lines.reshape(shape), return_indices=True)
    served = (rows * shape[1] + columns).ravel()
    beside = np.flatnonzero(((apart <= radius) & ~border(shape)).ravel() & ~lines & (on_path & free.ravel())[served])
    row, column = np.divmod(beside, shape[1])
    toward = np.rint(np.stack([rows.ravel()[beside] - row, columns.ravel()[beside] - column]) / apart.ravel()[beside])
    receivers[beside] = beside + (toward[0] * shape[1] + toward[1]).astype(np.int64)
    return np.where(free.ravel(), receivers, natural), served


def _drain_lakes(receivers: Array, served: Array, paths: list[Array], lakes: Array) -> None:
    """In place, lead each lake's water by the shortest way to where the first of the paths leaves it."""
    width, lakes, exits = lakes.shape[1], lakes.ravel(), dict[int, tuple[int, int]]()
    for path in reversed(paths):
        for at in np.flatnonzero((lakes[path[:-1]] > 0) & (lakes[path[1:]] != lakes[path[:-1]])):
            exits[lakes[path[at]]] = path[at], path[at + 1]
    if not exits:
        return
    cells, (last, beyond) = np.flatnonzero(np.isin(lakes, list(exits))), np.transpose(list(exits.values()))
    points = scipy.spatial.KDTree(np.column_stack(np.divmod(cells, width)))
    _, onward, outlets = scipy.sparse.csgraph.dijkstra(
        points.sparse_distance_matrix(points, 1.5, output_type="coo_matrix"),
        indices=np.searchsorted(cells, last),
        min_only=True,
        return_predecessors=True,
    )
    reached = onward >= 0
    receivers[cells[reached]], served[cells[reached]] = cells[onward[reached]], cells[outlets[reached]]
    receivers[last], served[last] = beyond, last


def _closing_ponds(flow: Routing, lakes: Array, river_cells: Array, most_cells: float) -> Routing:
    """The routing in which a small lake that no river passes keeps its water."""
    is_pond = np.bincount(lakes := lakes.ravel()) < most_cells
    is_pond[np.append(lakes[river_cells], 0)] = False
    closed = is_pond[lakes]
    receivers = np.where(closed, np.arange(lakes.size, dtype=np.int32), flow.receivers)
    return Routing(receivers, flow.order[~closed[flow.order]], flow.filled)


def _lowest_upstream(ground: Array, receivers: Array) -> Array:
    """The lowest of each node and all that drain to it, by pointer doubling."""
    lowest = ground.copy()
    for _ in range(receivers.size.bit_length()):
        np.minimum.at(lowest, receivers, lowest.copy())
        receivers = receivers[receivers]
    return lowest


def _levels(flow: Routing, water: Array, catchment: float) -> tuple[Array, Array]:
    """The flat cells that have a river, and the level of each: `flow.filled`, cut so that it never rises."""
    cells = np.flatnonzero(accumulate(flow.receivers, flow.order, water) >= catchment)
    return cells, _lowest_upstream(flow.filled.ravel()[cells], np.searchsorted(cells, flow.receivers[cells]))


def _to_blame(receivers: Array, steered: Array, too_deep: Array) -> Array:
    """Bool [cells]: the steered cells whose water meets a cut that is too deep before any other steered cell."""
    ahead = np.where(steered | too_deep, np.arange(receivers.size, dtype=np.int32), receivers)
    return steered & too_deep[find_outlets(ahead)[receivers]]


def _within_limits(
    natural: Routing, receivers: Array, served: Array, water: Array, catchment: float, floor: Array
) -> Routing:
    """The routing with as many of `receivers` as lead to no circle, and to no river under `floor`. Arrays are flat."""
    while True:
        flow = Routing(receivers, downstream_order(receivers), natural.filled.copy())
        steered, wrong = receivers != natural.receivers, receivers != np.arange(receivers.size)
        wrong[flow.order] = False  # what is left runs in a circle
        if not wrong.any():
            cells, levels = _levels(flow, water, catchment)
            wrong[cells] = levels < floor[cells]
            if not (wrong := _to_blame(receivers, steered, wrong)).any():
                flow.filled.ravel()[cells] = levels
                return flow
        wrong &= steered
        receivers = np.where(wrong | wrong[served], natural.receivers, receivers)


def stream_catchment(recipe: SizedRecipe, landscape: Landscape) -> float:
    """The channel threshold on the global grid, in world cells. A map shows the small streams itself."""
    is_mapped = landscape.courses is not None and not recipe.rivers.catchment
    return max(trunk_catchment(recipe), UNMAPPED_CATCHMENT / recipe.cell_size**2 * is_mapped)


def follow_courses(
    recipe: SizedRecipe, landscape: Landscape, drainage: Drainage, inflow: Array
) -> tuple[Landscape, Drainage]:
    """The landscape with a spring at the head of each mapped river, and the drainage along them."""
    if landscape.courses is None:
        return landscape, drainage
    lakes = np.where(drainage.bodies.grid >= FIRST_LAKE, drainage.bodies.grid, 0)
    if not (found := _cell_paths(landscape, lakes)):
        return landscape, drainage
    (flow, bodies, _), shape, spacing = drainage, landscape.heights.shape, recipe.cell_size * landscape.step
    natural, cells, edge = flow.receivers, np.arange(flow.receivers.size), border(shape).ravel()
    free = (bodies.grid.ravel() == 0) & ((natural != cells) | edge)  # nothing flows in a dry basin
    paths = [path for path, _ in found]
    receivers, served = _steered(natural, paths, free.reshape(shape), CATCH_SAMPLES * sample_cells(landscape, spacing))
    _drain_lakes(receivers, served, paths, lakes)
    inflow, heads = inflow.ravel().copy(), []
    for path, metres in found:
        heads += (first := path[:-1][free[path[:-1]] & ~edge[path[:-1]]][:1]).tolist()
        if edge[path[0]]:  # it comes from beyond the map, with the water for its width
            inflow[first] += (1000 * metres / recipe.cell_size / recipe.rivers.width) ** 2
    catchment, water = stream_catchment(recipe, landscape), inflow.astype(np.float64)
    water[heads] += catchment
    water[[path[0] for path in paths if lakes.ravel()[path[0]]]] += catchment
    floor = (landscape.heights - CUT_SHARE * hidden_depth(landscape, spacing)).ravel()
    floor = np.where(free, np.minimum(floor, flow.filled.ravel()), flow.filled.ravel())
    floor[~free & (bodies.grid.ravel() == 0)] = np.inf  # a river must not end in a dry basin
    flow = _within_limits(flow, receivers, served, water, catchment, floor)
    flow = _closing_ponds(flow, lakes, _levels(flow, water, catchment)[0], POND / spacing**2)
    lines = np.concatenate([path[:-1] for path in paths])
    if lost := int(((flow.receivers != receivers) & free)[lines].sum()):
        share = percent(lost / lines.size)
        landscape.assumed.add(f"{share} of the map's rivers would cut too deep, and follow the survey instead.")
    springs = np.column_stack(np.divmod(np.array(heads, np.int64), shape[1])[::-1]) * landscape.step
    drained = accumulate(flow.receivers, flow.order, inflow)
    return replace(landscape, springs=springs.astype(np.float32)), Drainage(flow, bodies, drained)
