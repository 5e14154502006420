"""Oxbow lakes: bends that a meandering river has cut off, and left on its floodplain."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.centrelines import WAVELENGTH, WAVELENGTH_PER_WIDTH
from worldbake_pipeline.terrain.hydrology.lakes import GAP, WaterBodies
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain
from worldbake_pipeline.terrain.sketch.geometry import centres

RADIUS = 0.2  # of the river's wavelength
TRIES = 0.7  # for each wavelength of river
MAX_TRIES = 4000
# In grains: a lake's depth, and the most that a floodplain stands above its river.
DEPTH, FLOODPLAIN = 1.6, 3.0
CLEARANCE = 4.0  # cells of land between a lake and any river


def _crescent(points: Array, middle: complex, away: complex, radius: float, half: float) -> Array:
    """A horseshoe that opens toward its river, at points x + iz: 1 on its axis, 0 at its shore, negative beyond."""
    place = (points - middle) / away
    place = place.real / 1.25 + 1j * (place.imag + 0.15 * place.real)  # longer than it is wide, and leaning
    horns = np.maximum(np.abs(np.angle(place)) - 1.6, 0) / 0.6
    return 1 - ((np.abs(place) - radius) / half) ** 2 - horns**2


def add_oxbows(
    recipe: SizedRecipe, landscape: Landscape, bodies: WaterBodies, built: Array, rivers: dict[str, Array]
) -> WaterBodies:
    """The bodies, with a lake in each cut-off bend. Their beds are taken off `built`, in place."""
    step, unit, grid = landscape.step, grain(recipe), Window.from_shape(built.shape)
    points = rivers["x"] + 1j * rivers["z"]
    upper, lower = rivers["edges"].T
    width = rivers["width"] / recipe.cell_size
    runs, wavelength = points[lower] - points[upper], WAVELENGTH + WAVELENGTH_PER_WIDTH * width[upper]
    key, numbers = subkey(recipe.seed, "oxbows"), np.arange(upper.size)
    chances = recipe.rivers.oxbows * recipe.rivers.meander * TRIES * np.abs(runs) / wavelength
    tried = np.flatnonzero((uniform(key, numbers, numbers * 0) < chances) & (width[upper] >= 1.2 * step))
    if not tried.size:
        return bodies
    cells = bodies.grid.copy()
    levels = list(bodies.levels)
    protected = painted_mask(recipe.masks.protected, built.shape)
    for edge in tried[np.argsort(-width[upper[tried]], kind="stable")][:MAX_TRIES]:
        node, (side, size, turn) = upper[edge], uniform(key, np.full(3, edge), np.arange(1, 4))
        radius, half = RADIUS * wavelength[edge] * (0.8 + 0.5 * size), max(0.5 * width[node], 1.15 * step)
        away = runs[edge] / abs(runs[edge]) * np.exp(1j * (np.copysign(np.pi / 2, side - 0.5) + 0.6 * (turn - 0.5)))
        middle = points[node] + away * (0.75 * radius + width[node] + half + CLEARANCE)
        extent = int((1.3 * radius + 2 * half) / step) + 2 * GAP
        box = Window(int(middle.real // step), int(middle.imag // step), 1, 1).grown(extent)
        if box.clipped(grid) != box:
            continue
        east, south = centres(box, step)
        places = east + 1j * south
        part, form = box.within(grid), _crescent(places, middle, away, radius, half)
        ground, lake, shore = landscape.heights[part], form > 0, form > -2.5
        level = min(float(ground[shore].min()) - 0.2 * unit, float(rivers["surface"][node]) + 0.5 * unit)
        lowest = max(rivers["surface"][node] - unit, 0.05 * unit if landscape.sea.any() else -np.inf)
        taken = cells[part].any() or built[part].any() or (protected is not None and protected[part].max() > 0.5)
        if taken or not lake.any() or level < lowest or ground[lake].max() > level + FLOODPLAIN * unit:
            continue
        near = np.flatnonzero(np.abs(points - middle) < 2 * (radius + half) + width)
        gaps = np.abs(places[lake][:, None] - points[near])
        if (gaps < 0.5 * width[near] + CLEARANCE + step).any():
            continue
        built[part] = np.minimum(level - DEPTH * unit * np.where(lake, form, 0.5 * form) - ground, 0) * (form > -6)
        cells[part][lake] = len(levels)
        levels.append(level)
    return WaterBodies(cells, np.array(levels, np.float32))
