"""Where waves have cut into a cliff: a sea cave, or an arch where they came through a headland.

An arch is what is left of the roof. On both sides of it the roof has fallen, and the inlets widen toward the sea.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window

SEA_CAVE_LENGTH, SEA_CAVE_DEPTH = 36, 2  # the most cells from the sea, and its blocks of water
SPACING, APART = 64, 48  # cells across a square, which has at most one; and between any two
ARCH, CAVE = 0.75, 0.6  # a square's chances, if it has a place for one
STRIDE = 2  # cells between the samples of the ground
# In samples: from an arch to the sea on both sides, from a cave's site to the sea, to an arch's legs, and along a cave.
NECK, NEAREST_SEA, LEGS, INLAND = 10, 3, 4, 9
LOWEST_CLIFF, HIGHEST_CLIFF, HIGHEST_VAULT, WIDEST = 8, 44, 18, 6.8  # blocks; the last is a radius
# Half an arch's thickness; how fast its inlets widen, and to what radius.
THICKNESS, FLARE, WIDEST_INLET = 3.0, 0.8, 11.5
OPEN_SKY = 2000  # blocks of air, where there is no roof
HEADINGS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
STEP_LENGTHS = STRIDE * np.sqrt(np.square(HEADINGS).sum(axis=1))
SITE_REACH = 46  # cells from a site to the furthest that it changes


class SeaCave(NamedTuple):
    """A passage along a line from (x, z), which goes on to `outward` cells seaward and `inward` cells the other way."""

    x: int
    z: int
    east: float
    south: float
    outward: float
    inward: float
    height: float  # blocks over the sea
    is_arch: bool

    @property
    def mouth(self) -> tuple[int, int]:
        return int(self.x + self.east * self.outward), int(self.z + self.south * self.outward)

    def vault(self, seed: int, window: Window) -> tuple[Window, Array]:
        """Cells of a window around it, and the blocks of air over the sea in each."""
        cells = Window(self.x, self.z, 1, 1).grown(SITE_REACH + 4).clipped(window)
        south, east = np.ogrid[cells.z - self.z : cells.south - self.z, cells.x - self.x : cells.east - self.x]
        along, across = east * self.east + south * self.south, south * self.east - east * self.south
        if not min(cells.shape):
            return cells, along
        noise, past = (
            fractal(subkey(seed, "sea cliffs"), cells, 11, 2).clip(-1, 1),
            along - along.clip(-self.inward, self.outward),
        )
        narrowing = 1 if self.is_arch else 1 + 0.3 * (along / self.inward).clip(-1, 0)
        radius = min(2 + (0.3 + 0.2 * self.is_arch) * self.height, WIDEST) * narrowing * (0.92 + 0.08 * noise)
        fallen = (np.abs(along) - THICKNESS - noise).clip(0) * self.is_arch
        radius = np.minimum(radius + FLARE * fallen, WIDEST_INLET) + noise * fallen.clip(0, 2.5)
        share = np.sqrt((1 - (across * across + past * past) / (radius * radius)).clip(0))
        air = np.where(fallen > 0, OPEN_SKY, np.rint((self.height * narrowing + 0.8 * noise) * share).clip(1))
        return cells, air * (share > 0.2)


def _candidates(heights: Array) -> Array:
    """The rows and columns, [2, site], of the cliffs that are beside the sea, or between two arms of it."""
    sea, (depth, width) = heights < 0, heights.shape

    def sea_at(east: int, south: int) -> Array:
        return sea[NECK + south : depth - NECK + south, NECK + east : width - NECK + east]

    inner, found = heights[NECK:-NECK, NECK:-NECK], np.zeros((depth - 2 * NECK, width - 2 * NECK), np.bool_)
    for way in HEADINGS[:4]:
        found |= sea_at(*way * NECK) & sea_at(*way * -NECK) | sea_at(*way * NEAREST_SEA) | sea_at(*way * -NEAREST_SEA)
    return np.add(np.divmod(np.flatnonzero(found & (inner >= LOWEST_CLIFF)), found.shape[1]), NECK)


def site_sea_caves(seed: int, window: Window, ground: Callable[[Window], Array], block_height: float) -> list[SeaCave]:
    """Those that may touch a window, in rows. `ground` gives metres over the sea, for any other window."""
    around = window.grown(SITE_REACH + APART).snapped(SPACING).grown(STRIDE * NECK)
    heights = ground(around)[::STRIDE, ::STRIDE] / np.float32(block_height)
    row, column = _candidates(heights)
    steps = (HEADINGS @ (1, heights.shape[1]))[:, None] * np.arange(1, NECK + 1)
    profiles = heights.take((row * heights.shape[1] + column)[:, None, None] + steps)  # [site, heading, step]
    outward = np.where(profiles[..., -1] < 0, (profiles < 0).argmax(axis=2) + 1, 99) * STEP_LENGTHS
    inward, sides = np.roll(outward, 4, axis=1), profiles[..., :LEGS].min(axis=2)
    crest = np.minimum(np.minimum(np.roll(sides, 2, axis=1), np.roll(sides, -2, axis=1)), heights[row, column, None])
    cover = np.minimum(crest, np.roll(profiles[..., :INLAND].min(axis=2), 4, axis=1))
    x, z = around.x + STRIDE * column, around.z + STRIDE * row
    luck = uniform(subkey(seed, "sea caves"), x // SPACING, z // SPACING)[:, None]
    is_arch = (np.maximum(outward, inward) < 99) & (crest >= LOWEST_CLIFF) & (luck < ARCH)
    is_arch &= profiles.max(axis=(1, 2))[:, None] <= HIGHEST_CLIFF
    is_cave = (outward <= STRIDE * NEAREST_SEA) & (cover >= LOWEST_CLIFF) & (1 - luck < CAVE)
    height = np.where(is_arch, (0.75 * crest - 1).clip(0, HIGHEST_VAULT), (0.72 * cover - 1).clip(0, 9))
    # The best is a tall arch in a thin neck, and then a cave that meets the cliff squarely.
    scores = np.select([is_arch, is_cave], [100 + 2 * height - np.maximum(outward, inward), 40 + height - outward])
    headings, scores, best = scores.argmax(axis=1), scores.max(axis=1), dict[tuple[int, int], int]()
    for site in (chosen := np.flatnonzero(scores))[np.argsort(scores[chosen], kind="stable")].tolist():
        best[z[site] // SPACING, x[site] // SPACING] = site
    sites, found = np.array([best[square] for square in sorted(best)], np.intp), []
    for site in sites[window.grown(SITE_REACH).holds(x[sites], z[sites])]:
        rivals = sites[(np.abs(x[sites] - x[site]) < APART) & (np.abs(z[sites] - z[site]) < APART)]
        if rivals[scores[rivals].argmax()] == site:
            at = site, headings[site]
            length = inward[at] + 2 if is_arch[at] else 10 + 12 * (1 - luck[site, 0]) / CAVE
            east, south = STRIDE * HEADINGS[at[1]] / STEP_LENGTHS[at[1]]
            line = east, south, outward[at] + 2, length
            found.append(SeaCave(int(x[site]), int(z[site]), *line, height[at], bool(is_arch[at])))
    return found
