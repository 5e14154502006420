"""Draining a DEM's depressions. A DEM already shows its lakes, so a depression without one stays dry.

A depression is breached as far as `survey_limits` allows. One that is wide for its catchment is a closed basin, and
gets only a short cut, or none. Lakes keep the DEM's level either way.
"""

from dataclasses import replace

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import NEGLIGIBLE, percent
from worldbake_pipeline.elevation.edge_voids import OUTSIDE
from worldbake_pipeline.elevation.water_detection import SQUARE
from worldbake_pipeline.grids.flow_routing import Routing, accumulate, border, drained_cells, find_outlets, route
from worldbake_pipeline.grids.focal import focal_any, focal_max, focal_min
from worldbake_pipeline.grids.sink_filling import fill
from worldbake_pipeline.terrain.hydrology.breaching import Barriers, CutLimits, breach
from worldbake_pipeline.terrain.hydrology.evaporation import Drainage
from worldbake_pipeline.terrain.hydrology.lakes import FIRST_LAKE, GAP, WaterBodies, find_bodies, wall_edge_lakes
from worldbake_pipeline.terrain.landscape.dem import survey_limits
from worldbake_pipeline.terrain.landscape.dem.survey_limits import LONGEST_NOTCH, LONGEST_OPEN
from worldbake_pipeline.terrain.landscape.global_grid import Landscape

# A depression is a closed basin if it covers this share of its catchment.
BASIN = 0.2
# An unbreached one stays dry from this share, like a polje. A smaller one fills, or it would swallow a large river.
SINK = 0.01
# What is left of a depression is breached again, by each of these shares of its depth in turn.
PARTIAL_CUTS = (0.75, 0.5, 0.5, 0.25)
# In grid cells from the sea: the widest berm, and how far level ground is tilted toward it, by TILT metres a cell.
BERM, TILTED, TILT = 2, 32, 1e-4
# A basin may hold further ones, which are found in the next round.
ROUNDS = 6
JITTER = 0.4


def _depressions(heights: Array, flow: Routing) -> tuple[Array, Array]:
    """Int32 [z, x] labels of the depressions, 0 elsewhere; and by label, each one's area over its catchment's."""
    labels, count = scipy.ndimage.label(flow.filled > heights, SQUARE)
    cells = np.flatnonzero(labels)
    numbers, catchments = labels.ravel()[cells], np.ones(count + 1, np.float32)
    np.maximum.at(catchments, numbers, drained_cells(flow)[cells])
    return labels, np.bincount(numbers, minlength=count + 1) / catchments


def _lowest_of_each(labels: Array, cells: Array, heights: Array) -> Array:
    """The lowest of the flat `cells` with each label, and the lowest of those first."""
    cells = cells[np.argsort(heights.ravel()[cells], kind="stable")]
    return np.asarray(cells[np.sort(np.unique(labels.ravel()[cells], return_index=True)[1])])


def _base_levels(flow: Routing, water: Array) -> Array:
    """For each cell, flat, the level of the first `water` that it drains to, or −inf."""
    if not (is_water := np.isfinite(water).ravel()).any():
        return water.ravel()
    return np.asarray(
        water.ravel()[find_outlets(np.where(is_water, np.arange(water.size, dtype=np.int32), flow.receivers))]
    )


def _sloping_seaward(landscape: Landscape, heights: Array, error: float) -> Array:
    """The heights to route over, so that a river that comes beside the sea enters it.

    A berm within the survey's `error` does not hold it back, and a level beach does not lead it along the shore.
    """
    if not landscape.sea.any():
        return heights
    ashore, is_land = scipy.ndimage.distance_transform_cdt(~landscape.sea), np.isnan(landscape.flat_lakes)
    heights = np.where((ashore <= BERM) & (heights <= error) & is_land, np.minimum(heights, 0), heights)
    return np.where(is_land & (heights >= 0), heights + (TILT * np.minimum(ashore, TILTED)).astype(np.float32), heights)


def _breach_barriers(landscape: Landscape, heights: Array, key: int, spacing: float) -> Array:
    """The heights with their barriers breached: to the bottom of each pit, or else as low as the limits allow."""
    sea, flow = landscape.sea, route(heights, landscape.sea, JITTER, key)
    labels, shares = _depressions(heights, flow)
    is_basin, thin = (shares >= BASIN)[labels].ravel(), survey_limits.thin_cells(landscape, spacing)
    longest = max(LONGEST_OPEN * survey_limits.sample_cells(landscape, spacing), float(thin))
    limits = CutLimits(survey_limits.roughness(landscape), survey_limits.survey_error(landscape), thin, longest)
    water = np.where(sea, np.float32(0), np.nan_to_num(landscape.flat_lakes, nan=-np.inf))
    unknown = np.zeros_like(sea) if landscape.origins is None else landscape.origins == OUTSIDE
    opened, ends, notches = (
        np.where(sea, np.float32(0), heights),
        sea | border(sea.shape),
        survey_limits.notch_depth(landscape, spacing),
    )
    maps = opened.copy(), notches, np.maximum(flow.filled, opened), focal_max(water, GAP), ends, unknown
    barriers = Barriers(sea.shape[1], *(values.ravel() for values in maps))

    def cut(pits: Array, levels: Array) -> None:
        """The lowest pits come first, so that others reuse their cuts."""
        in_notch = np.where(is_basin[pits], 1, LONGEST_OPEN / LONGEST_NOTCH)
        breach(opened.ravel(), barriers, limits, pits, levels, in_notch)

    lowest = (heights == focal_min(heights, 1)) & (flow.filled - heights > limits.roughness / 2)
    pits = _lowest_of_each(scipy.ndimage.label(lowest, SQUARE)[0], np.flatnonzero(lowest), heights)
    # Cut lower than the water that it spills into, a dip's river could not enter that, and would follow the shore.
    floors, base = heights.ravel()[pits], _base_levels(flow, water)
    cut(pits, np.where(base[pits] <= floors + limits.error, np.maximum(floors, base[pits]), floors))
    for share in PARTIAL_CUTS:
        filled = fill(opened, sea)
        deep = np.flatnonzero((filled - opened).ravel() * ~is_basin > limits.roughness)
        if not deep.size:
            break
        pits = _lowest_of_each(scipy.ndimage.label(filled > opened, SQUARE)[0], deep, opened)
        barriers = barriers._replace(filled=filled.ravel())
        rims, floors = filled.ravel()[pits], opened.ravel()[pits]
        cut(pits, np.maximum(rims - np.float32(share) * (rims - floors), base[pits]))
    return np.where(sea, heights, opened)


def _add_pools(bodies: WaterBodies, flow: Routing, heights: Array, has_river: Array, depth: float) -> WaterBodies:
    """Flood each pit over `depth` metres deep that a river crosses. The river would otherwise run on an embankment."""
    grid, levels = bodies.grid, list(bodies.levels)
    crossed = has_river & (flow.filled - heights > depth) & (grid == 0)
    if not crossed.any():
        return bodies
    labels, _ = scipy.ndimage.label(flow.filled > heights, SQUARE)
    boxes = scipy.ndimage.find_objects(labels)
    for label in np.unique(labels[crossed]):
        box = tuple(slice(max(part.start - GAP, 0), part.stop + GAP) for part in boxes[label - 1])
        if (free := (labels[box] == label) & ~focal_any(grid[box] > 0, GAP)).any():
            grid[box][free] = len(levels)
            levels.append(flow.filled[box][free].min())
    return WaterBodies(grid, np.array(levels, np.float32))


def _without_streams(flow: Routing, heights: Array, sinks: Array) -> tuple[Routing, Array]:
    """The routing in which nothing flows on the land that drains to `sinks`, and that land. Both masks are [z, x]."""
    dry = sinks.ravel()[find_outlets(flow.receivers)]
    receivers = np.where(dry, np.arange(dry.size, dtype=np.int32), flow.receivers)
    filled = np.where(dry.reshape(sinks.shape), heights, flow.filled)
    return Routing(receivers, flow.order[~dry[flow.order]], filled), dry.reshape(sinks.shape)


def drain_dem(
    landscape: Landscape, inflow: Array, key: int, min_cells: float, catchment: float, spacing: float
) -> Drainage:
    """Like `evaporation.drain`, but with only the lakes that the DEM shows.

    `catchment` is the inflow that makes a river, and `spacing` the metres across a grid cell.
    """
    lakes, noise = landscape.flat_lakes, survey_limits.survey_error(landscape)
    surface = wall_edge_lakes(landscape, np.where(np.isnan(lakes), landscape.heights, lakes), noise)
    heights = _breach_barriers(landscape, _sloping_seaward(landscape, surface, noise), key, spacing)
    numbers, _ = scipy.ndimage.label(np.isfinite(lakes), SQUARE)
    closed, sinks = np.zeros(heights.shape, np.bool_), np.zeros(heights.shape, np.bool_)
    for remaining in reversed(range(ROUNDS)):
        flow = route(heights, landscape.sea | closed | sinks, JITTER, key)
        labels, shares = _depressions(heights, flow)
        deep = np.flatnonzero(flow.filled - heights >= noise)
        if not remaining or not deep.size:
            break
        deep = deep[np.argsort(heights.ravel()[deep], kind="stable")]
        depressions, first = np.unique(labels.ravel()[deep], return_index=True)
        # A depression drains to its lowest lake. It fills only if it has no lake and is too small for a sink.
        wet = deep[numbers.ravel()[deep] > 0]
        with_lakes, first_wet = np.unique(labels.ravel()[wet], return_index=True)
        floors = deep[first[(shares[depressions] >= SINK) & ~np.isin(depressions, with_lakes)]]
        if not wet.size and not floors.size:
            break
        closed |= np.isin(numbers, numbers.ravel()[wet[first_wet]])
        sinks.ravel()[floors] = True
    # Every lake that is shown counts, however small, and comes before any depression that fills.
    opened = replace(landscape, heights=heights)
    bodies = find_bodies(opened, flow, lakes, min_cells, noise)
    sinks |= closed & (bodies.grid == 0)  # lake cells that were dropped for lying too near other water
    if sinks.any():
        flow, dry = _without_streams(flow, heights, sinks)
        bodies = find_bodies(opened, flow, lakes, min_cells, noise)
        if dry.mean() >= NEGLIGIBLE:
            landscape.assumed.add(
                f"{percent(dry.mean())} of the map drains to basins that stay dry, as surveyed (lakes.fill)."
            )
    drained = accumulate(flow.receivers, flow.order, inflow.ravel())
    overflow = accumulate(flow.receivers, flow.order, (bodies.grid >= FIRST_LAKE).ravel().astype(np.float32))
    has_river = ((drained >= catchment) | (overflow > 0)).reshape(heights.shape)
    return Drainage(flow, _add_pools(bodies, flow, heights, has_river, noise), drained)


def lowest_surfaces(landscape: Landscape, flow: Routing, cells: Array) -> Array:
    """The lowest that a river's surface may be in each of the flat grid `cells`, in metres.

    A surface never rises again, so one that sank further, as under a steep fall, would cut all the valley below.
    """
    allowed = survey_limits.survey_error(landscape) if landscape.fills else survey_limits.roughness(landscape)
    routed, surveyed = (heights.ravel()[flow.receivers[cells]] for heights in (flow.filled, landscape.heights))
    # A breach has used up what is allowed, and so has the one that drains what is left of a dip.
    used = 0 if landscape.fills else np.abs(surveyed - routed)
    return np.asarray(routed - np.maximum(allowed - used, allowed / 4))
