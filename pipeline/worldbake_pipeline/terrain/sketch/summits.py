"""Drawn peaks and ridges, as summits that the uplift is steered toward. Heights are in cells."""

from collections.abc import Iterator

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features import Peak, Ridge
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.sketch.geometry import centres, chainage, foot_radius, resample_line
from worldbake_pipeline.terrain.sketch.sketch_grid import SketchGrid

X, Z, HEIGHT, RADIUS = range(4)
# The greatest height per unit of radius that erosion sustains. A steeper mountain is stretched afterwards.
STEEPEST = 0.55
# A summit is the highest ground within this many cells of its position.
TOP = 8
# The most grid cells from a summit to the foot of its core. So finer grids are free to carve the flanks.
CORE = 16
ALONG_A_RADIUS = 5  # a ridge is a row of summits, with this many in the length of one radius
PASSES = 0.76  # the height of its passes, as a share of its own


def summits(recipe: SizedRecipe) -> Array:
    """[summit, 4]: x, z, height and radius, all in cells."""
    rows = [np.array([[*peak.at, peak.height, foot_radius(peak, recipe.cell_size)]]) for peak in recipe.drawn(Peak)]
    for ridge in recipe.drawn(Ridge):
        radius = foot_radius(ridge, recipe.cell_size)
        line = resample_line(np.array(ridge.path), max(radius / ALONG_A_RADIUS, 4))
        along, key = chainage(line), subkey(recipe.seed, f"ridge {ridge.path[0]}")
        crest = PASSES + (1 - PASSES) * smoothstep(-0.6, 0.6, fractal(key, Window(0, 0, len(line), 1), 6, 2)[0])
        crest *= 0.8 + 0.2 * smoothstep(0, radius, np.minimum(along, along[-1] - along))
        rows.append(np.column_stack([line, ridge.height * crest / crest.max(), np.full(len(line), radius)]))
    return np.concatenate([np.empty((0, 4)), *rows]) / (1, 1, recipe.cell_size, 1)


def _flanks(tops: Array, grid: SketchGrid, extent: float) -> Iterator[tuple[int, tuple[slice, slice], Array]]:
    """For each summit, the cells within `extent` times its radius, and their distances in radii."""
    for number, (x, z, _, radius) in enumerate(tops):
        box = Window(int(x), int(z), 1, 1).grown(int(extent * radius) + 1).reduced(grid.step).clipped(grid.window)
        east, south = centres(box, grid.step)
        apart = np.sqrt(np.square(east - x, dtype=np.float32) + np.square(south - z, dtype=np.float32))
        yield number, box.within(grid.window), apart / np.float32(radius)


def _highest(heights: Array, tops: Array, grid: SketchGrid) -> Array:
    (rows, columns), near = grid.cells(tops), np.arange(-(TOP // grid.step), TOP // grid.step + 1)
    rows = (rows[:, None, None] + near[:, None]).clip(0, grid.window.depth - 1)
    return heights[rows, (columns[:, None, None] + near).clip(0, grid.window.width - 1)].max(axis=(1, 2))


class Massifs:
    """The summits' mountains on one grid."""

    def __init__(self, tops: Array, grid: SketchGrid) -> None:
        self._tops, self._grid, shape = tops, grid, grid.window.shape
        self.grown = np.minimum(tops[:, HEIGHT], STEEPEST * tops[:, RADIUS])  # the heights that erosion aims for
        self.radii_away = np.full(shape, 2, np.float32)  # radii from the nearest summit
        self.core = np.zeros(shape, np.float32)  # a steep cone, which turns the streams away from each summit
        self._owner, self._share = np.zeros(shape, np.intp), np.zeros(shape, np.float32)
        form, lobes = np.zeros(shape, np.float32), grid.noise("massifs", float(np.median([200, *tops[:, RADIUS]])), 3)
        for number, cells, out in _flanks(tops, grid, 1.4):
            np.minimum(self.radii_away[cells], out, out=self.radii_away[cells])
            cone = 1 - out * max(2.2, tops[number, RADIUS] / grid.step / CORE)
            np.maximum(self.core[cells], self.grown[number] * cone, out=self.core[cells], casting="unsafe")
            share = np.maximum(1 - out * (1 + 0.25 * lobes[cells]), 0) ** 1.3
            higher = share * self.grown[number] > form[cells]
            form[cells][higher], self._share[cells][higher] = share[higher] * self.grown[number], share[higher]
            self._owner[cells][higher] = number

    def uplift(self, gains: Array) -> Array:
        return blur((np.append(gains, 0)[self._owner] * self._share).astype(np.float32), 2)

    def shortfall(self, heights: Array) -> Array:
        """For each summit, its target height divided by its present height."""
        return self.grown / np.maximum(_highest(heights, self._tops, self._grid), 1e-3)


def _stretch(heights: Array, tops: Array, grid: SketchGrid, share: float) -> None:
    """In place, scale the land within a share of each summit's radius toward its height."""
    wanted = np.log(tops[:, HEIGHT] / np.maximum(_highest(heights, tops, grid), 0.05 * tops[:, HEIGHT]))
    total, weights, narrowed = np.zeros_like(heights), np.zeros_like(heights), tops.copy()
    narrowed[:, RADIUS] = np.maximum(share * tops[:, RADIUS], 3 * max(TOP, grid.step))
    for number, cells, out in _flanks(narrowed, grid, 1):
        weight = smoothstep(1, 0.1, out)
        total[cells] += weight * weight * np.float32(wanted[number])
        weights[cells] += weight * weight
    heights *= np.where(heights > 0, np.exp(total / np.maximum(np.maximum(weights, np.sqrt(weights)), 1e-6)), 1)


def enforce_heights(heights: Array, tops: Array, grid: SketchGrid) -> None:
    """In place, give each summit its height, and lower any rival on its flanks. Valleys keep their form."""
    _stretch(heights, tops, grid, 1.0)
    ceiling, hold = np.zeros_like(heights), np.zeros_like(heights)
    for number, cells, out in _flanks(tops, grid, 1.2):
        cone = 1 - 0.45 * out - 0.12 * smoothstep(0, 0.15, out)
        np.maximum(ceiling[cells], np.float32(tops[number, HEIGHT]) * cone, out=ceiling[cells])
        np.maximum(hold[cells], smoothstep(1.2, 0.9, out), out=hold[cells])
    for share in (0.6, 0.3, 0.15, 0.15):
        # Scaled and not cut off, or a rival would become a smooth cap.
        excess = scipy.ndimage.maximum_filter(hold * (heights / ceiling.clip(1e-3) - 1).clip(0), 5)
        heights /= 1 + blur(excess, 6) * (heights > 0)
        _stretch(heights, tops, grid, share)
