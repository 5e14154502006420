"""Giving a blockout's summits, mesas and lakes their heights again after erosion. Heights are in world cells.

Each function takes the float32 [z, x] heights and a map of `Forms`, and returns new heights.
"""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.water_detection import bathymetry
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.flow_routing import flow_path, route
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.grids.window import Window

SUMMIT_REACH = 0.07  # of the map's side
# A mesa's rim retreats by about this share of the map's side where a gully is as deep as the gullies usually are.
RETREAT = 0.008
RELICT, KNOLLS = 0.15, 0.35  # the share of erosion's relief that is left on its top, and the height of its own
RIM = 0.6  # how far a lake's rim stands above it, at least
DEEPEST_LAKE = 12.0
OUTFLOW_SLOPE = 0.004
WINDING = 0.8  # the height of the noise that an outflow winds around, where the ground is too even to guide it


def nearest_values(values: Array) -> tuple[Array, Array]:
    """For a map that is NaN in parts: the nearest value to each cell, and how many cells away it is."""
    apart, nearest = nearest_true(np.isfinite(values))
    return values.ravel()[nearest].reshape(values.shape), apart.astype(np.float32)


def _labels(values: Array) -> tuple[Array, int]:
    return scipy.ndimage.label(np.isfinite(values), np.ones((3, 3)))


def fit_summits(cells: Array, summits: Array) -> Array:
    """Stretch the upper slopes of each summit until it has its height. It is blunted first, or it would slide."""
    (labels, count), cells, reach = _labels(summits), cells.copy(), max(SUMMIT_REACH * max(cells.shape), 2)
    owners, apart = nearest_values(np.where(labels, labels, np.nan))
    cells += (blur(cells, 2) - cells) * smoothstep(0.7 * reach, 0.4 * reach, apart) * (cells > blur(cells, 2))
    for label in range(1, count + 1):
        own, wanted = (owners == label) & (apart < reach), float(summits[labels == label].max())
        near = smoothstep(reach, 0.4 * reach, apart[own])
        top = float(cells[own][near == 1].max())
        foot = top - max(0.6 * (top - float(cells[own].min())), 2 * abs(wanted - top), 1e-3)
        cells[own] += (wanted - top) * near * ((cells[own] - foot) / (top - foot)).clip(0, 1)
    return cells


def cap_mesas(cells: Array, mesas: Array, key: int) -> Array:
    """Give each mesa its level top, whose rim is bitten back where a gully reaches it."""
    if not (top := np.isfinite(mesas)).any():
        return cells
    (level, outside), inside = nearest_values(mesas), nearest_true(~top)[0].astype(np.float32)
    relief, retreat = cells - blur(cells, 30), RETREAT * max(cells.shape)
    usual = float(relief[(outside < 3) & (inside < 3)].std()) + 1e-3
    inward = inside - outside + retreat * (blur(relief, 2) / usual).clip(-2.5, 0.5)
    cap = smoothstep(-1, 1, inward)
    below = np.minimum(cells, level + outside * outside * np.float32(0.05))  # no spur beside it stands higher
    knolls = np.float32(KNOLLS) * fractal(key, Window.from_shape(cells.shape), 14, 3)
    return below + cap * (level + np.float32(RELICT) * relief + knolls - below)


def hold_lakes(cells: Array, lakes: Array, sea: Array, step: int, key: int, sides: float) -> Array:
    """Give each lake a bed, a rim, and an outflow at its level, with slopes that grow from `sides` beside them."""
    if not (wet := np.isfinite(lakes)).any():
        return cells
    (level, apart), grid = nearest_values(lakes), Window.from_shape(cells.shape)
    rim = level + RIM - 2 * sides * step * (apart - 3).clip(0) ** 1.4
    cells = np.where(wet, level - RIM - 3 * bathymetry(wet, step, DEEPEST_LAKE / 3), np.maximum(cells, rim))
    (labels, count), flow = _labels(lakes), route(cells + WINDING * fractal(key, grid, 16, 3), sea, 0.5, key)
    beds = np.full(cells.shape, np.nan, np.float32)
    for label in range(1, count + 1):
        path = np.array(flow_path(flow.receivers, int(np.flatnonzero(labels == label)[0]), cells.size))
        start = np.flatnonzero(labels.flat[path] == label)[-1]
        surface, path = lakes.flat[path[start]], path[start + 1 :]
        falling = surface - OUTFLOW_SLOPE * step * np.arange(path.size)
        falling = np.maximum(falling, surface * np.linspace(1, 0, path.size)) if sea.any() else falling
        beds.flat[path] = np.where(falling < cells.flat[path], np.fmin(beds.flat[path], falling), beds.flat[path])
    if np.isnan(beds).all():
        return cells
    bed, away = nearest_values(beds)
    away = np.minimum(away, blur(away, 8)) * (1 + 0.35 * fractal(key + 1, grid, 7, 2).clip(-1, 1))
    return np.minimum(cells, np.minimum(bed, blur(bed, 8) + away) + sides * step * away * (1 + 0.1 * away))
