"""Drawn rivers and lakes in the land. Heights are in cells.

While the land erodes they are its outlets, each at its own height, so valleys and tributaries grow toward them as they
do toward the sea. Afterwards the beds are made exact, and the lakes are let down into their basins.
"""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.terrain.sketch.shaping.courses import CrossSections
from worldbake_pipeline.terrain.sketch.shaping.drainage import NONE, DrawnDrainage
from worldbake_pipeline.terrain.sketch.shaping.gorges import cut_gorges
from worldbake_pipeline.terrain.sketch.shaping.lakes import RIM_CELLS
from worldbake_pipeline.terrain.sketch.shaping.uplands import RING, RING_SLOPE, NearestWater, Upland, upland
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid, laplace_fill

BANK_CELLS = 2.5  # grid cells across a river's bank
DROWNED = 1.2  # how far the land inside a lake's rim is sunk, so that the lake backs up its valleys
FREEBOARD = 0.4  # the rim's height above the water
# Cells from the water within which the land is eased to its exact level.
EASED = 48


class DrawnWaters:
    """A finished `DrawnDrainage` with its levels, as maps."""

    def __init__(self, drainage: DrawnDrainage, levels: Array, sections: CrossSections) -> None:
        self._drainage, self._levels, self._grid, self._sections = drainage, levels, drainage.grid, sections
        self._heights = levels[drainage.nodes].astype(np.float32)
        self._uncut = self._heights + sections.gorge_depth[drainage.nodes]  # the levels before the gorges are cut
        self.held = drainage.channel.copy()  # the cells that erosion drains to
        for lake in drainage.lakes:
            self.held[lake.cells] |= (lake.shore < 0) & (drainage.nodes[lake.cells] != NONE)
        self._apart, self._nearest = self._grid.nearest(self.held)

    def outlets(self, grid: SketchGrid) -> tuple[Array, Array]:
        """On a grid of the erosion, the bool water and its levels."""
        share = grid.reduced(self.held.astype(np.float32))
        return share > 0, grid.reduced(self.held * self._uncut.clip(0)) / share.clip(1e-6)

    def upland(self, headroom: Array) -> Upland:
        nodes, sections = self._drainage.nodes[self._nearest], self._sections
        valleys = sections.valley_half_width[nodes], sections.valley_depth[nodes]
        return upland(
            self._grid, self._drainage.sea, NearestWater(self._apart, self._uncut[self._nearest], *valleys), headroom
        )

    def near(self) -> Array:
        """1 at the water, fading to 0 with distance."""
        return smoothstep(1.5 * EASED + 4 * self._grid.step, 0.5 * EASED, self._apart)

    def valley_weight(self) -> Array:
        """1 by a lake or a large river, fading to 0 with distance. Generated ranges are lowered by it."""
        width = np.sqrt(self._drainage.areas()).clip(0, 400)[self._drainage.nodes[self._nearest]]
        return smoothstep(1, 0.3, self._apart / width * 2)

    def floodplains(self) -> Array:
        """From near 0 beside a river to 1 further off: the share of the uplift that is left."""
        width = np.clip(np.sqrt(self._drainage.areas()) / 30, 2, 12)[self._drainage.nodes[self._nearest]]
        return (0.12 + 0.88 * smoothstep(0.6, 3, self._apart / width)).astype(np.float32)

    def ease(self, heights: Array) -> Array:
        """In place, bring the land by the water to its level. Returns a map from 0 at the water to 1 inland."""
        drainage, grid, uncut = self._drainage, self._grid, self._uncut[self._nearest]
        unmoved = (self._apart > EASED + 4 * grid.step) | (drainage.sea & (self._apart > 3 * grid.step))
        heights += laplace_fill((self._uncut - heights) * self.held, self.held | unmoved)
        sides = (blur(uncut, 2) + RING_SLOPE * np.minimum(self._apart, RING) - heights).clip(0) * (uncut > 0)
        inland = smoothstep(0, 8, grid.distance_to(drainage.sea))
        heights += sides * smoothstep(2.5 * RING, RING, self._apart) * inland
        return smoothstep(0, 12, self._apart)

    def enforce_levels(self, heights: Array) -> Array:
        """In place, make eased land hold its water. Returns each lake's level in its cells, and NaN elsewhere."""
        drainage, grid = self._drainage, self._grid
        near, nodes, sections = self._heights[self._nearest], drainage.nodes[self._nearest], self._sections
        cut_gorges(heights, grid, self._apart, near, sections.gorge_half_width[nodes], sections.gorge_depth[nodes])
        lakes, open_water = np.full(heights.shape, np.nan, np.float32), drainage.sea.copy()
        bed = grid.noise("lake beds", 40)
        for lake, level in zip(drainage.lakes, self._levels.astype(np.float32), strict=False):
            ground, shore, crest = heights[lake.cells], lake.shore, lake.rim + RIM_CELLS * grid.step
            depth = np.clip(0.12 * lake.radius, 2.5, 12) * (1 + 0.3 * bed[lake.cells])
            ground -= DROWNED * smoothstep(lake.rim, 0, shore) + depth * smoothstep(0, -0.8 * lake.radius, shore)
            rim = level + FREEBOARD - 0.25 * np.abs(shore - shore.clip(lake.rim, crest)) ** 1.5
            np.maximum(ground, np.where(shore > 0, rim, -np.inf), out=ground)
            open_water[lake.cells] |= shore < lake.rim
        # Banks keep each river in its trench.
        bank = (self._apart <= BANK_CELLS * grid.step) & ~open_water & (near > 0)
        np.maximum(heights, near + 0.03 * self._apart + 0.04, out=heights, where=bank)
        np.copyto(heights, np.where(open_water, np.minimum(heights, near - 0.3), near), where=drainage.channel)
        for lake, level in zip(drainage.lakes, self._levels.astype(np.float32), strict=False):
            ground = heights[lake.cells]
            pools, _ = scipy.ndimage.label((lake.shore < lake.rim) & (ground < level))
            is_lake = pools == 1 + np.bincount(pools.ravel(), minlength=2)[1:].argmax()
            ground[(pools > 0) & ~is_lake & ~drainage.channel[lake.cells]] = level + 0.1  # silted up
            lakes[lake.cells][is_lake] = level
        return lakes
