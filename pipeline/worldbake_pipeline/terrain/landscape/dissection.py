"""Cutting small valleys into ground that already has its form. Heights are in cells.

The ground's own steepness stands in for uplift, so plains stay plains and peaks keep their height.
"""

import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.grids.flow_routing import Routing, drained_cells, route
from worldbake_pipeline.grids.noise import fractal
from worldbake_pipeline.grids.resample import blur, smoothstep
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.incision import RATE, SLIDING, TALUS, bedrock, between, incise
from worldbake_pipeline.terrain.landscape.sediment import colluvium
from worldbake_pipeline.terrain.landscape.stream_power import JITTER

# The slope of a cell that drains only itself, as a multiple of the mean slope around it: on a grid that is much finer
# than a hillslope, and on one that is much coarser.
STEEPENING = (1.9, 2.8)
YOUNG = 0.5  # the length of its hillslopes, and their creep, as shares of those of older land
ROUGHNESS = 1.5  # of the fall across a cell. On an even slope, streams would run side by side and never gather.
PACE = 1.5  # its steps are few, so each is this much longer
LEAST_SLOPE = 0.018  # added everywhere, so that level ground has small valleys too


@kernel
def _slopes(ground: Array, spacing: np.float32) -> Array:
    """Float32 [z, x]: the steepness of each cell, and 0 at the border."""
    out, per_cell = np.zeros(ground.shape, np.float32), np.float32(0.5) / spacing
    for z in range(1, ground.shape[0] - 1):
        north, line, south, row = ground[z - 1, 1:], ground[z], ground[z + 1, 1:], out[z, 1:]
        for x in range(ground.shape[1] - 2):
            across, down = line[x + 2] - line[x], south[x] - north[x]
            row[x] = np.sqrt(across * across + down * down) * per_cell
    return out


class Dissection:
    """The erosion of a window whose cells are `spacing` world cells wide, set by the ground that it starts from."""

    def __init__(self, recipe: SizedRecipe, window: Window, spacing: int, ground: Array) -> None:
        # The lesser of two means, so that a valley's flat floor takes no steepness from its sides.
        slopes = blur(_slopes(ground, np.float32(spacing)), 2)
        self.slopes = slopes = np.minimum(blur(slopes, 10), 1.5 * slopes)
        ruggedness = smoothstep(0.08, 0.6, slopes)
        self.rock = rock = bedrock(recipe, window, spacing, ruggedness)
        rock.ground[..., TALUS] = np.maximum(rock.ground[..., TALUS], 1.7 * slopes)
        rock.creep[:] *= YOUNG
        rock.ground[..., RATE] *= PACE
        rock.ground[..., SLIDING] += 0.3 * slopes
        self._hillslopes, cell = np.square(rock.hillslope * np.float32(YOUNG)), np.float32(spacing**2)
        steepening = between(STEEPENING, cell / (cell + self._hillslopes))
        wanted = (slopes + np.float32(LEAST_SLOPE)) * steepening / blur(rock.resistance_at(ground), 6)
        self._uplift = wanted * np.sqrt(cell + self._hillslopes)

    def erode(self, surface: Array, flow: Routing, half_widths: Array | float = 0.0) -> None:
        """One step, in place. For `half_widths`, see `incise`."""
        area = drained_cells(flow) * np.float32(self.rock.spacing**2)
        slopes = self._uplift.ravel() / np.sqrt(area + self._hillslopes.ravel())
        incise(surface, flow, area, slopes, self.rock, half_widths)


def dissect(recipe: SizedRecipe, key: int, heights: Array, outlets: Array, step: int, steps: int) -> Array:
    """The global grid's heights after some steps. No ground rises by much, and basins and the sea keep their depth."""
    flow = route(heights, outlets, JITTER, key)
    surface, work = flow.filled.copy(), Dissection(recipe, Window.from_shape(heights.shape), step, flow.filled)
    is_dry, before = (flow.filled <= heights) & ~outlets, flow.filled
    surface += (
        is_dry
        * (work.slopes + np.float32(0.05))
        * np.float32(ROUGHNESS * step)
        * fractal(key, Window.from_shape(heights.shape), 14, 3, 0.6)
    )
    for _ in range(steps):
        work.erode(surface, route(surface, ~is_dry, JITTER, key))
    return np.where(is_dry, np.minimum(surface + colluvium(surface), before + work.slopes * step), heights)
