"""Draining a DEM's depressions. A DEM already shows its lakes, so a depression without one stays dry.

A depression that is small for its catchment is an artefact, and is breached. A wide one is a closed basin, and is
breached only through a thin barrier. Lakes keep the DEM's level either way.
"""

from dataclasses import replace

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import NEGLIGIBLE, percent
from worldbake_pipeline.elevation.edge_voids import OUTSIDE
from worldbake_pipeline.elevation.water_detection import SQUARE
from worldbake_pipeline.grids.flow_routing import Routing, accumulate, border, drained_cells, find_outlets, route
from worldbake_pipeline.terrain.hydrology.breaching import breach
from worldbake_pipeline.terrain.hydrology.evaporation import Drainage
from worldbake_pipeline.terrain.hydrology.lakes import GAP, find_bodies, wall_edge_lakes
from worldbake_pipeline.terrain.landscape.global_grid import Landscape

# A depression is a closed basin if it covers this share of its catchment.
BASIN = 0.2
# An unbreached one stays dry from this share, like a polje. A smaller one fills, or it would swallow a large river.
SINK = 0.01
# A barrier is thin up to the greater of these widths, which covers a motorway's embankment.
THIN_CELLS, THIN_METRES = 10, 100.0
# Pits shallower than this share of the noise are left to the rivers.
SHALLOW = 0.25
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


def _breach_barriers(landscape: Landscape, heights: Array, key: int, noise: float, spacing: float) -> Array:
    """The heights with their barriers breached."""
    sea, flow = landscape.sea, route(heights, landscape.sea, JITTER, key)
    labels, shares = _depressions(heights, flow)
    lowest = (heights == scipy.ndimage.minimum_filter(heights, 3)) & (flow.filled - heights > SHALLOW * noise)
    cells = np.flatnonzero(lowest)
    pits = cells[np.unique(scipy.ndimage.label(lowest, SQUARE)[0].ravel()[cells], return_index=True)[1]]
    pits = pits[np.argsort(heights.ravel()[pits], kind="stable")]  # lowest first, so that others reuse their breaches
    longest = np.where(shares[labels.ravel()[pits]] >= BASIN, max(THIN_CELLS, int(THIN_METRES / spacing)), heights.size)
    unknown = np.zeros_like(sea) if landscape.origins is None else landscape.origins == OUTSIDE
    water = np.where(sea, np.float32(0), np.nan_to_num(landscape.flat_lakes, nan=-np.inf))
    water, opened = scipy.ndimage.maximum_filter(water, 2 * GAP + 1), np.where(sea, np.float32(0), heights)
    ends = sea | border(sea.shape)
    breach(opened.ravel(), ends.ravel(), water.ravel(), unknown.ravel(), sea.shape[1], pits, longest, noise)
    return np.where(sea, heights, opened)


def _without_streams(flow: Routing, heights: Array, sinks: Array) -> tuple[Routing, Array]:
    """The routing in which nothing flows on the land that drains to `sinks`, and that land. Both masks are [z, x]."""
    dry = sinks.ravel()[find_outlets(flow.receivers)]
    receivers = np.where(dry, np.arange(dry.size, dtype=np.int32), flow.receivers)
    filled = np.where(dry.reshape(sinks.shape), heights, flow.filled)
    return Routing(receivers, flow.order[~dry[flow.order]], filled), dry.reshape(sinks.shape)


def drain_dem(
    landscape: Landscape, inflow: Array, key: int, min_cells: float, noise: float, spacing: float
) -> Drainage:
    """Like `evaporation.drain`, but with only the lakes that the DEM shows. `spacing` is metres per grid cell."""
    lakes = landscape.flat_lakes
    surface = wall_edge_lakes(landscape, np.where(np.isnan(lakes), landscape.heights, lakes), noise)
    heights = _breach_barriers(landscape, surface, key, noise, spacing)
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
    return Drainage(flow, bodies, accumulate(flow.receivers, flow.order, inflow.ravel()))
