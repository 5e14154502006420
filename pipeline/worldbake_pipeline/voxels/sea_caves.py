"""Where waves have cut into a cliff: a sea cave, or an arch where they came through a headland."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window

SEA_CAVE_LENGTH, SEA_CAVE_DEPTH = 36, 2  # the most cells from its mouth, and its blocks of water
SPACING, CHANCE = 56, 0.55  # a square of this many cells has at most one, and this chance of a cave if it has no arch
STRIDE = 2  # cells between the samples of the ground
THICKEST_ARCH, NEAREST_SEA, LEGS = 13, 3, 4  # in samples: from sea to sea, to a cave's mouth, and to an arch's legs
LOWEST_CLIFF, HIGHEST_VAULT, WIDEST = 8, 17, 5.6  # blocks; the last is a radius
HEADINGS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
SITE_REACH = SEA_CAVE_LENGTH + 8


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
    def mouth(self) -> tuple[float, float]:
        return self.x + self.east * self.outward, self.z + self.south * self.outward

    def vault(self, window: Window, roughness: Array) -> tuple[Window, Array]:
        """Its cells in a window, and the blocks of air over the sea in each. `roughness` is noise over the window."""
        cells = Window(self.x, self.z, 1, 1).grown(int(max(self.outward, self.inward) + WIDEST) + 2).clipped(window)
        south, east = np.ogrid[cells.z - self.z : cells.south - self.z, cells.x - self.x : cells.east - self.x]
        along, across = east * self.east + south * self.south, south * self.east - east * self.south
        noise, past = roughness[cells.within(window)].clip(-1, 1), along - along.clip(-self.inward, self.outward)
        narrowing = 1 if self.is_arch else 1 + 0.3 * (along / self.inward).clip(-1, 0)
        radius = min(2 + 0.3 * self.height, WIDEST) * narrowing * (0.92 + 0.08 * noise)
        share = np.sqrt((1 - (across * across + past * past) / (radius * radius)).clip(0))
        return cells, np.where(share > 0.2, np.rint((self.height * narrowing + 0.8 * noise) * share).clip(1), 0)


def site_sea_caves(seed: int, window: Window, blocks_over_sea: Callable[[Window], Array]) -> list[SeaCave]:
    """Those that may touch a window, in rows. `blocks_over_sea` gives the land's height over any other window."""
    squares = window.grown(SITE_REACH).snapped(SPACING)
    around = squares.grown(STRIDE * THICKEST_ARCH)
    heights = blocks_over_sea(around)[::STRIDE, ::STRIDE]
    sea, inner = heights < 0, np.s_[THICKEST_ARCH:-THICKEST_ARCH]
    by_sea = np.zeros(sea.shape, np.bool_)
    for east, south in HEADINGS * (THICKEST_ARCH // 2) if sea.any() else ():
        by_sea |= np.roll(sea, (south, east), (0, 1))
    row, column = np.argwhere((by_sea & (heights >= LOWEST_CLIFF))[inner, inner]).T + THICKEST_ARCH
    steps = HEADINGS[:, None] * np.arange(1, THICKEST_ARCH + 1)[:, None]
    profiles = heights[
        row[:, None, None] + steps[..., 1], column[:, None, None] + steps[..., 0]
    ]  # [site, heading, step]
    lengths = np.sqrt(np.square(HEADINGS).sum(axis=1))
    outward = np.where((profiles < 0).any(axis=2), (profiles < 0).argmax(axis=2) + 1, 99) * lengths
    inward, sides = np.roll(outward, 4, axis=1), profiles[..., :LEGS].min(axis=2)
    crest = np.minimum(np.minimum(np.roll(sides, 2, axis=1), np.roll(sides, -2, axis=1)), heights[row, column, None])
    behind = np.roll(profiles[..., : THICKEST_ARCH - LEGS].min(axis=2), 4, axis=1)
    is_arch = (outward + inward <= THICKEST_ARCH) & (crest >= LOWEST_CLIFF)
    is_cave = (outward <= NEAREST_SEA) & (np.minimum(crest, behind) >= LOWEST_CLIFF)
    x, z = around.x + STRIDE * column, around.z + STRIDE * row
    luck = uniform(subkey(seed, "sea caves"), x // SPACING, z // SPACING)[:, None]
    height = np.minimum(0.72 * np.where(is_arch, crest, np.minimum(crest, behind)) - 1, HIGHEST_VAULT)
    # The best is a tall, thin arch, and then a cave that meets the cliff squarely.
    scores = np.select(
        [is_arch, is_cave & (luck < CHANCE)], [100 + height - outward - inward, 50 + height - 3 * outward]
    )
    headings, scores, best = scores.argmax(axis=1), scores.max(axis=1), dict[tuple[int, int], SeaCave]()
    for site in (chosen := np.flatnonzero(scores))[np.argsort(scores[chosen], kind="stable")].tolist():
        at, through = (site, headings[site]), bool(is_arch[site, headings[site]])
        length = STRIDE * inward[at] + 1 if through else 10 + 12 * luck[site, 0] / CHANCE
        tall = height[at] if through else min(height[at], 9)
        best[z[site] // SPACING, x[site] // SPACING] = SeaCave(
            int(x[site]),
            int(z[site]),
            *(HEADINGS[at[1]] / lengths[at[1]]),
            STRIDE * outward[at] + 1,
            length,
            tall,
            through,
        )
    return [best[square] for square in sorted(best)]
