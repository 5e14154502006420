"""Growing mountains under drawn crests.

Each point of a crest has a gain, which multiplies the uplift of the flanks below it. The gain rises while the crest is
too low and falls while it is too high, so erosion makes the whole form. The last correction lowers only ground that
stands above the valleys, or it would leave a moat.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.distance import nearest_true
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep, warp
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.terrain.sketch.geometry import box_around, centres
from worldbake_pipeline.terrain.sketch.shaping.crests import ALONG_A_RADIUS, Crest, Saddle
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid

# The greatest height per unit of radius that any rock sustains, and that the hardest does. A steeper mountain is
# stretched afterwards.
STEEP, STEEPEST = 0.42, 1.1
DEEPEST_COL = 0.88  # the least share of its intended height that any point of a crest may have
TOP = 8  # a summit is the highest ground within this many cells of its position, or fewer on a small hill
FOOTHILLS, FOOTHILL_UPLIFT = 2.0, 0.16  # how many radii they reach, and their share of the crest's uplift
# A steep core under the crest turns the streams away from it: its height as a share of the crest's, and its slope as a
# multiple of the flanks'. It has at most CORE_CELLS grid cells to its foot, so that finer grids can carve the flanks.
CORE, CORE_SLOPE, CORE_CELLS = 0.92, 2.2, 12
ENVELOPE = 0.4  # the least that a mountain falls from its crest to its foot, as a share of its height
# For each cell of a crest's height, its first gain and the least that still carves it; and the most in all.
FIRST_GAIN, LEAST_GAIN, MAX_GAIN = 0.2, 0.17, 400.0
MAX_CELLS = 40_000_000  # in all the mountains' boxes, which take about 30 bytes each
WANDER = 0.05  # how far the finished mountains are bent, as a share of their radius
PASS_GRADE = 0.15  # of the valleys below a pass


def _box(crest: Crest, grid: SketchGrid) -> Window:
    return box_around(crest.line, 1.1 * FOOTHILLS * crest.radii.max()).reduced(grid.step).clipped(grid.window)


class Massif:
    """One crest's mountain on one grid. Its maps cover `cells`."""

    def __init__(self, crest: Crest, grid: SketchGrid) -> None:
        box = _box(crest, grid)
        self.crest, self._grid, self.cells = crest, grid, box.within(grid.window)
        rows, columns = grid.cells(crest.line)
        points = np.full(box.shape, -1, np.int32)
        points[rows - box.z, columns - box.x] = np.arange(len(rows))
        self.owner = points.take(nearest_true(points >= 0)[1])  # the nearest point of the crest
        (east, south), (x, z) = centres(box, grid.step), crest.line.T
        apart = np.hypot(east - x[self.owner], south - z[self.owner]).astype(np.float32)
        self.radii_away = apart / self.spread(crest.radii)

        def noise(name: str, radii: float, octaves: int) -> Array:
            wavelength = max(radii * crest.radius / grid.step, 2)
            return fractal(subkey(crest.key, name), box, wavelength, octaves, 0.55).clip(-1, 1)

        self._out = out = self.radii_away / (1 + 0.38 * noise("lobes", 1.3, 3))
        spurs = 1 + 0.55 * noise("spurs", 0.7, 3) * smoothstep(0, 0.35, out)
        foothills = smoothstep(0.8 * FOOTHILLS, 0.4, out) * smoothstep(-0.9, 0.8, noise("foothills", 0.8, 3))
        self.share = (1 - out / 1.05).clip(0) ** 1.5 * spurs + FOOTHILL_UPLIFT * foothills
        self.grown = np.minimum(crest.heights, STEEPEST * crest.radii)  # the heights that erosion aims for
        self.prominence = self.grown  # above what it stands on
        self.form = self.spread(crest.heights) * (1 - self.radii_away).clip(0)
        slope = max(CORE_SLOPE, crest.radius / grid.step / CORE_CELLS)
        self.core = self.spread(self.grown) * (CORE - slope * (apart - 0.5 * grid.step).clip(0) / crest.radius)

    def spread(self, values: Array) -> Array:
        """A map of the crest's [points] values."""
        return blur(values.astype(np.float32)[self.owner], 4)

    def _highest(self, heights: Array, cells: float) -> Array:
        """For each point, the highest ground within so many world cells."""
        grid, reach = self._grid, int(cells // self._grid.step)
        (rows, columns), near = grid.cells(self.crest.line), np.arange(-reach, reach + 1)
        rows = (rows[:, None, None] + near[:, None]).clip(0, grid.window.depth - 1)
        return heights[rows, (columns[:, None, None] + near).clip(0, grid.window.width - 1)].max(axis=(1, 2))

    def shortfall(self, heights: Array, wanted: Array) -> Array:
        """For each point, the `wanted` height over the present one. Between given points, summits are compared."""

        def compared(cells: float, points: int) -> Array:
            found = np.maximum(self._highest(heights, cells), 0.05 * wanted)
            tops = [scipy.ndimage.maximum_filter1d(one, points) for one in (wanted, found)]
            return scipy.ndimage.gaussian_filter1d(np.log(tops[0] / tops[1]), points / 3)

        loose, close = compared(1.5 * TOP, ALONG_A_RADIUS // 2 + 1), compared(min(TOP, 0.12 * self.crest.radius), 3)
        loose = np.maximum(loose, compared(TOP, 3) + np.log(DEEPEST_COL))
        return np.exp(loose + self.crest.given * (close - loose))

    def least_nearby(self, ratios: Array) -> Array:
        """For each point, the least of a map's ratios on the upper flanks near it."""
        least, upper = np.full(len(self.grown), 2, np.float32), self.radii_away < 0.45
        np.minimum.at(least, self.owner[upper], ratios[upper].astype(np.float32))
        return scipy.ndimage.gaussian_filter1d(scipy.ndimage.minimum_filter1d(least, 5), 3)

    def stretch(self, heights: Array, ratios: Array, radii: float, free: Array | None = None) -> None:
        """In place, scale the flanks within so many radii. Only what stands above the valleys is lowered."""
        ground, wanted = heights[self.cells], self.spread(self.crest.heights)
        change = self.spread(np.log(ratios.clip(0.94))) * smoothstep(radii, 0, self._out)
        change *= 1 if free is None else free[self.cells]
        scaled = ground * np.exp(change * np.where(change > 0, ground > 0, smoothstep(0.5, 1, ground / wanted)))
        # On a grid too coarse for the crest, the gauge may miss what is raised.
        np.minimum(scaled, np.maximum(ground, 1.2 * self.crest.heights.max()), out=ground, casting="unsafe")


class Massifs:
    """All drawn mountains, as erosion goes from grid to grid."""

    def __init__(self, crests: Sequence[Crest], saddles: Sequence[Saddle], grid: SketchGrid) -> None:
        self._crests, self._saddles, self._finest = crests, saddles, grid
        if (area := sum(math.prod(_box(crest, grid).shape) for crest in crests)) > MAX_CELLS:
            raise InputError(
                f"features: the peaks and ridges cover {area:,} cells of the landscape's grid, over the limit of "
                f"{MAX_CELLS:,}. Draw fewer or narrower ones, or lower landscape.resolution."
            )
        self._on_finest = [Massif(crest, grid) for crest in crests]
        self._gains = [FIRST_GAIN * massif.grown.clip(0, 400) for massif in self._on_finest]
        self.radii_away = np.full(grid.window.shape, FOOTHILLS, np.float32)  # from the nearest crest
        self.form = np.zeros(grid.window.shape, np.float32)  # cones under the crests
        self.steepening = np.ones(grid.window.shape, np.float32)  # multiplies the slope that rock can keep
        self.headroom = np.full(grid.window.shape, 1e6, np.float32)  # for ground that must not bury a crest
        for massif in self._on_finest:
            cells, steep = massif.cells, massif.spread(massif.grown / massif.crest.radii / STEEP)
            np.minimum(self.radii_away[cells], massif.radii_away, out=self.radii_away[cells])
            np.maximum(self.form[cells], massif.form, out=self.form[cells])
            headroom = massif.spread(massif.crest.heights) * (0.15 + (massif.radii_away - 1).clip(0) ** 2)
            np.minimum(
                self.headroom[cells], headroom + 1e3 * (massif.radii_away - FOOTHILLS).clip(0), out=self.headroom[cells]
            )
            steep = 1 + (steep - 1) * smoothstep(1.1, 0.5, massif.radii_away)
            np.maximum(self.steepening[cells], steep, out=self.steepening[cells])

    def begin(self, grid: SketchGrid, base: Array) -> None:
        """Start a grid. The mountains stand on `base`."""
        self._grid, self._is_finest, form = grid, grid.step == self._finest.step, grid.reduced(self.form)
        self._massifs = self._on_finest if self._is_finest else [Massif(crest, grid) for crest in self._crests]
        self._open = self._approaches()
        self._envelope = np.full(grid.window.shape, 1e-3, np.float32)  # a flank above this rivals its crest
        for massif in self._massifs:
            cells, crest = massif.cells, massif.spread(massif.grown)
            envelope = crest - ENVELOPE * massif.radii_away * (crest - base[cells]).clip(0)
            np.maximum(self._envelope[cells], envelope * (massif.radii_away < 1), out=self._envelope[cells])
            massif.prominence = np.maximum(massif.grown - base[grid.cells(massif.crest.line)], 0.2 * massif.grown)
            massif.share *= 1 - 0.85 * smoothstep(0, 0.35, (form[cells] - massif.form) / form[cells].clip(8))

    def steer(self, heights: Array, openness: Array) -> Array:
        """The uplift of the next step. It raises the cores in place, as far as the land is open, from 0 to 1."""
        uplift = np.zeros_like(heights)
        for massif, gains in zip(self._massifs, self._gains, strict=True):
            ratios, cells = massif.shortfall(heights, massif.grown), massif.cells
            room = massif.least_nearby(self._envelope[cells] / heights[cells].clip(1e-3))
            gains *= np.sqrt(np.minimum(ratios, room)).clip(0.8, 1.2)
            gains.clip(LEAST_GAIN * massif.prominence, MAX_GAIN, out=gains)
            massif.stretch(heights, np.sqrt(ratios).clip(1, 1.1), 0.6)
            np.maximum(uplift[cells], massif.spread(gains) * massif.share, out=uplift[cells])
            if not self._is_finest:
                np.maximum(heights[cells], massif.core * openness[cells], out=heights[cells])
        self._notch(heights, 0.6 if self._is_finest else 1.3)
        return uplift * self._open

    def _around(self, saddle: Saddle, reach: float) -> tuple[tuple[slice, slice], Array, Array]:
        """The cells near a pass, and their distances along its crest and along the way over it."""
        box = box_around(saddle.at[None], reach).reduced(self._grid.step).clipped(self._grid.window)
        east, south = (axis - middle for axis, middle in zip(centres(box, self._grid.step), saddle.at, strict=True))
        x, z = saddle.along
        return box.within(self._grid.window), np.abs(east * x + south * z), np.abs(south * x - east * z)

    def _notch(self, heights: Array, extent: float) -> None:
        """In place, keep the ground within so many half-widths of each pass to the form of a saddle."""
        for saddle in self._saddles:
            reach = max(extent * saddle.half_width, 2.0 * self._grid.step)
            cells, aside, onward = self._around(saddle, reach)
            sides = aside * aside / (aside + 0.5 * saddle.half_width) - PASS_GRADE * onward * onward / (onward + 12)
            held = heights[cells].clip(saddle.height + 0.3 * sides - 0.5 * onward, saddle.height + sides)
            heights[cells] += (held - heights[cells]) * smoothstep(reach, 0.4 * reach, np.hypot(aside, onward))

    def _approaches(self) -> Array:
        """The share of the uplift that is left, which is least in the valleys that lead to a pass."""
        share = np.ones(self._grid.window.shape, np.float32)
        for saddle in self._saddles:
            cells, aside, onward = self._around(saddle, reach := 3 * (saddle.half_width + saddle.height))
            across = aside / (saddle.half_width + 0.2 * onward)
            share[cells] *= 1 - 0.7 * smoothstep(1, 0.2, across) * smoothstep(reach, 0.4 * reach, onward)
        return share

    def wander(self, heights: Array) -> None:
        """In place, bend the mountains a little. Where all slopes are at their limit, crests grow straight."""
        if self._crests:
            radius = float(np.median([crest.radius for crest in self._crests]))
            amount = min(WANDER * radius, 0.75 * TOP) / self._grid.step * smoothstep(1.1, 0.5, self.radii_away)
            heights[:] = warp(
                heights, *(amount * self._grid.noise(f"wander {axis}", 0.45 * radius, 3) for axis in "xz")
            )

    def enforce_heights(self, heights: Array, free: Array | None) -> None:
        """In place, give each crest its height, and lower any rival on a peak's flanks. Water is 0 in `free`."""
        for massif in self._on_finest:  # the sea may have drowned a small one
            np.maximum(heights[massif.cells], 0.5 * massif.core, out=heights[massif.cells], where=massif.core > 0)
        for radii in (1.2, 0.8, 0.5, 0.3, 0.3):
            for massif in self._on_finest:
                crest = massif.crest
                ratios = massif.shortfall(heights, crest.heights)
                cover = np.log(self.form[self._finest.cells(crest.line)].clip(1e-3) / crest.heights)
                is_buried = scipy.ndimage.gaussian_filter1d(smoothstep(0, 0.15, cover), ALONG_A_RADIUS / 4)
                radius = max(radii, 3 * max(TOP, self._finest.step) / crest.radius)
                massif.stretch(heights, ratios + is_buried * (ratios.clip(1) - ratios), radius, free)
                if len(crest.line) == 1 and is_buried[0] < 0.5 and radii > 0.3:
                    self._lower_rivals(heights[massif.cells], massif)
        self._notch(heights, 0.5)

    def _lower_rivals(self, ground: Array, massif: Massif) -> None:
        out, summit = massif.radii_away, massif.crest.heights[0]
        others = (self.form[massif.cells] - massif.form).clip(0)
        ceiling = summit * (1 - 0.12 * out.clip(0, 1) - 0.07 * smoothstep(0, 0.15, out)) + 3 * others
        excess = (ground / ceiling - 1).clip(0) * smoothstep(1, 0.7, out)
        excess = blur(scipy.ndimage.maximum_filter(excess.astype(np.float32), 9), 20)
        ground /= 1 + excess.clip(0, 0.25) * smoothstep(0.4, 1, ground / ceiling)
