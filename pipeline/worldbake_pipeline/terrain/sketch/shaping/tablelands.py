"""Plateaus, and the kinds of land that zones ask for.

Both grow as hills. Caprock then comes from bending their heights by a curve that never falls, which gives them scree,
cliffs and level tops and leaves every stream its way down.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from worldbake_pipeline.base.bundled import bundled_table
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.recipe.features.built import Zone
from worldbake_pipeline.recipe.features.landforms import Plateau
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.geology.relief import smallness
from worldbake_pipeline.terrain.sketch.geometry import shape_of
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid, laplace_fill

# By the share of the way up a grown slope, the share of the way up a capped one.
ESCARPMENT = {0: 0.0, 0.35: 0.12, 0.78: 0.52, 0.9: 0.96, 1: 1.0}
ESCARPMENT_SLOPE = 0.75  # of a plateau's sides as they grow
RELICT = 0.1  # the share of the hills' relief that a mesa's top keeps, so that it drains
BORDER = 60.0  # cells over which one kind of land gives way to the next


def _capped(rise: Array) -> Array:
    return np.interp(rise, list(ESCARPMENT), list(ESCARPMENT.values())).astype(np.float32)


def _inside(feature: Plateau | Zone, grid: SketchGrid, stray: float) -> Array:
    """Cells inside a feature's outline, which is roughened by up to `stray`. They are negative outside it."""
    mask = grid.rasterize(shape_of(feature))
    inside = grid.distance_to(~mask).clip(0, 4096) - grid.distance_to(mask)
    stray = min(stray, 0.35 * float(inside.max()))
    return inside + stray * grid.noise(f"{feature.kind} outlines", 3 * stray, 5)


class Tablelands:
    """Float32 maps for the erosion, on the global grid."""

    def __init__(self, recipe: SizedRecipe, grid: SketchGrid) -> None:
        self._recipe, self._grid, self._scale = recipe, grid, smallness(recipe)
        # The share of the generated uplift that is replaced, and what replaces it; the least and the greatest heights.
        self.weight, self.uplift, self.least = np.zeros((3, *grid.window.shape), np.float32)
        self.ceiling = np.full(grid.window.shape, 1e6, np.float32)
        for row, weight in self._zones():
            grain = grid.noise(f"{row['province']} grain", row["grain"] * self._scale, 3)
            edge = float(np.quantile(grain[::2, ::2], 1 - row["share"]))
            softness = 0.12 if row["caprock"] else 0.6
            high = smoothstep(edge - softness, edge + softness, grain)
            self._replace(weight, np.float32(row["uplift"] * self._scale) * (0.04 + high))
        for height, inside in self._plateaus():
            foot = height / ESCARPMENT_SLOPE
            self._replace(smoothstep(-1.3 * foot - 16, -0.2 * foot, inside), np.float32(0.8 * height))
            np.maximum(self.least, 0.97 * height + 1.2 * np.minimum(inside, 0), out=self.least)
            top = height - 1 + 4 * (-inside - foot).clip(0)
            self.ceiling = np.where(inside > -0.3 * foot, top, np.minimum(top, np.maximum(self.ceiling, self.least)))

    def _replace(self, weight: Array, uplift: Array | np.float32) -> None:
        self.uplift += weight * (uplift - self.uplift)
        self.weight += weight * (1 - self.weight)

    def _zones(self) -> Iterator[tuple[dict[str, Any], Array]]:
        for zone in self._recipe.drawn(Zone):
            if zone.land:
                border = BORDER * self._scale
                weight = smoothstep(-border / 2, border / 2, _inside(zone, self._grid, 1.5 * border))
                yield bundled_table("landforms")[zone.land], weight

    def _plateaus(self) -> Iterator[tuple[float, Array]]:
        """From the lowest up, so that one may stand on another."""
        for plateau in sorted(self._recipe.drawn(Plateau), key=lambda one: one.height):
            yield plateau.height / self._recipe.cell_size, _inside(plateau, self._grid, 16)

    def _valley_floors(self, heights: Array, width: float) -> Array:
        """A smooth surface under the hills that are up to so wide."""
        cells = max(int(width / self._grid.step), 3)
        floors = scipy.ndimage.grey_opening(heights.clip(0), cells)
        return scipy.ndimage.uniform_filter(scipy.ndimage.uniform_filter(floors, cells), cells)

    def cap(self, heights: Array, free: Array) -> None:
        """In place, give the mesas and the plateaus their caprock. `free` is 0 where other drawn things lie."""
        for row, weight in self._zones():
            if row["caprock"] and (inside := (weight * free > 0.5) & (heights > 0)).any():
                floors = self._valley_floors(heights, row["grain"] * self._scale)
                rise = (blur(heights, 3) - floors).clip(0) * weight * free
                rise /= max(float(np.quantile(rise[inside], 1 - 0.7 * row["share"])), 1e-3)
                capped = floors + np.float32(row["caprock"] * self._scale) * _capped(rise) + RELICT * (heights - floors)
                heights += (capped - heights) * smoothstep(0, 0.3, rise) * (heights > 0)
        for height, inside in self._plateaus():
            foot = height / ESCARPMENT_SLOPE + 16
            floors = laplace_fill(np.minimum(heights, 0.8 * height).clip(0), inside < -foot)
            floors = np.minimum(self._valley_floors(floors, foot), 0.8 * height)
            rise = (heights - floors) / (height - floors)
            change = (_capped(rise) - rise.clip(0, 1)) * (height - floors)
            heights += change * smoothstep(-1.6 * foot, -0.8 * foot, inside) * (heights > 0)
