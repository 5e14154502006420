"""Oxbow lakes: bends that a meandering river has cut off, and left on its floodplain."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.hydrology.channels.meanders import Cutoff
from worldbake_pipeline.terrain.hydrology.lakes import GAP, WaterBodies
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain
from worldbake_pipeline.terrain.sketch.geometry import centres

# In grains: a lake's depth, and the most that a floodplain stands above it.
DEPTH, FLOODPLAIN = 1.6, 5.0
CLEARANCE = 4.0  # cells of land between a lake and any river
SHORTEST = 7.0  # of the lake's half-widths
STRAIGHTEST = 0.7  # the gap between its horns, as a share of its length


def _open_water(loop: Array, is_clear: Array) -> Array:
    """The longest stretch of a loop that is clear. Silt has plugged the rest."""
    stretches, count = scipy.ndimage.label(is_clear)
    return loop[stretches == 1 + np.bincount(stretches)[1:].argmax()] if count else loop[:0]


def add_oxbows(
    recipe: SizedRecipe,
    landscape: Landscape,
    bodies: WaterBodies,
    built: Array,
    rivers: dict[str, Array],
    cutoffs: list[Cutoff],
) -> WaterBodies:
    """The bodies, with a lake in each cut-off bend that the grid can show. Their beds come off `built`, in place."""
    step, unit, grid = landscape.step, grain(recipe), Window.from_shape(built.shape)
    chances = uniform(subkey(recipe.seed, "oxbows"), np.arange(len(cutoffs)), np.zeros(1))
    cutoffs = [one for one, chance in zip(cutoffs, chances, strict=True) if chance < recipe.rivers.oxbows]
    cutoffs = [one for one in cutoffs if one.width >= 1.2 * step]
    if recipe.has_only_drawn_lakes or not (rivers["x"].size and cutoffs):
        return bodies
    cells, levels = bodies.grid.copy(), list(bodies.levels)
    protected = painted_mask(recipe.masks.protected, built.shape)
    tree = scipy.spatial.cKDTree(np.column_stack([rivers["x"], rivers["z"]]))
    for loop, width in reversed(cutoffs):  # the youngest first, since older ones have silted up
        half, along = max(0.45 * width, 1.15 * step), np.append(0, np.cumsum(np.abs(np.diff(loop))))
        loop = np.interp(np.arange(0, along[-1], half / 2), along, loop)
        gaps, nearest = tree.query(np.column_stack([loop.real, loop.imag]), 8)
        ashore = (gaps - 0.5 * rivers["width"][nearest] / recipe.cell_size).min(axis=1)
        river = float(rivers["surface"][nearest[0, 0]])
        if (loop := _open_water(loop, ashore > half + CLEARANCE + step)).size < 2 * SHORTEST:
            continue
        if abs(loop[-1] - loop[0]) > STRAIGHTEST * loop.size * half / 2:  # too little of the bend is left
            continue
        box = Window(
            int(loop.real.min() // step),
            int(loop.imag.min() // step),
            int(np.ptp(loop.real) // step) + 1,
            int(np.ptp(loop.imag) // step) + 1,
        )
        box = box.grown(int(2.7 * half / step) + GAP)
        if box.clipped(grid) != box:
            continue
        east, south = centres(box, step)
        t = np.linspace(0, 1, loop.size)
        halves = half * np.minimum(0.55 + 2.5 * np.minimum(t, 1 - t), 1)  # it narrows toward its horns
        form = 1 - (np.abs((east + 1j * south)[..., None] - loop) / halves).min(axis=2) ** 2
        part, lake, shore = box.within(grid), form > 0, form > -2.5
        ground, near = landscape.heights[part], scipy.ndimage.maximum_filter(form > -6, 2 * GAP + 1)
        level = float(
            np.clip(river + 0.5 * unit, np.median(ground[shore]) - 2.5 * unit, ground[shore].min() - 0.2 * unit)
        )
        lowest = max(river - unit, 0.05 * unit if landscape.sea.any() else -np.inf)
        taken = cells[part][near].any() or built[part][near].any()
        if taken or (protected is not None and protected[part].max() > 0.5):
            continue
        if not lake.any() or level < lowest or ground[lake].max() > level + FLOODPLAIN * unit:
            continue
        built[part] += np.minimum(level - DEPTH * unit * np.where(lake, form, 0.5 * form) - ground, 0) * (form > -6)
        cells[part][lake] = len(levels)
        levels.append(level)
    return WaterBodies(cells, np.array(levels, np.float32))
