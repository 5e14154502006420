"""Morphometry of the global grid's drainage network, for comparison with real ones."""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.flow_routing import Routing, drained_cells
from worldbake_pipeline.terrain.hydrology.graph import strahler

# Grid cells that drain to the head of a channel.
CHANNEL = 400
# Basins of at least this share of the largest are measured.
MAIN_BASINS = 0.25


@kernel
def _flow_lengths(receivers: Array, order: Array, width: int) -> tuple[Array, Array, Array]:
    """Three flat arrays: each cell's distance to its receiver and from its farthest source, and its outlet."""
    runs, longest, outlets = np.ones(receivers.size, np.float32), np.zeros(receivers.size, np.float32), receivers.copy()
    for cell in order:
        apart = abs(receivers[cell] - cell)
        runs[cell] = 1 if apart == 1 or apart == width else 1.41421356
        longest[receivers[cell]] = max(longest[receivers[cell]], longest[cell] + runs[cell])
    for cell in order[::-1]:
        outlets[cell] = outlets[receivers[cell]]
    return runs, longest, outlets


def _exponent(x: Array, y: Array) -> float | None:
    """The exponent of a power law fitted to y(x), or None if `x` spans less than a factor of 4."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0]) if x.size > 2 and x.max() >= 4 * x.min() else None


def drainage_metrics(flow: Routing, heights: Array) -> dict[str, float | None]:
    """Hack's exponent (length against area), concavity (slope against area) and Horton's bifurcation ratio."""
    area, flat = drained_cells(flow), heights.ravel()
    runs, longest, outlets = _flow_lengths(flow.receivers, flow.order, heights.shape[1])
    cells = flow.order[area[flow.order] >= CHANNEL]
    cells = cells[area[outlets[cells]] >= MAIN_BASINS * area.max()]
    slopes = (flat[cells] - flat[flow.receivers[cells]]) / runs[cells]
    sloping = (slopes > 0) & (flow.filled.ravel()[cells] == flat[cells])  # not under a lake
    concavity = _exponent(area[cells][sloping], slopes[sloping])

    orders = strahler(np.column_stack([cells, flow.receivers[cells]]).astype(np.int64), area.size)
    last = (orders[flow.receivers[cells]] > orders[cells]) | (flow.receivers[cells] == outlets[cells])
    streams = np.bincount(orders[cells[last]])[1:]
    figures = {
        "hack_exponent": _exponent(area[cells], longest[cells]),
        "concavity": None if concavity is None else -concavity,
        # Strahler's weighted mean, so that the few streams of the top order do not decide it.
        "bifurcation_ratio": float(np.average(streams[:-1] / streams[1:], weights=streams[:-1] + streams[1:]))
        if streams.size > 1
        else None,
    }
    return {name: None if value is None else round(value, 3) for name, value in figures.items()}
