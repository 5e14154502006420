"""Sites: level ground. As with roads, earth is moved before the ground is fitted to its water, and paved after."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.corridors import cut_and_fill
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.built import Site
from worldbake_pipeline.recipe.life_definitions import WIDEST_CROWN
from worldbake_pipeline.terrain.sketch.drawn_layer import BUILT, CLEARED, SITE, VERGE
from worldbake_pipeline.terrain.sketch.earthworks import BATTER, SHOULDER, Earthworks
from worldbake_pipeline.terrain.sketch.geometry import covered


def near_sites(earthworks: Earthworks, window: Window, cells: float) -> Array:
    """Bool [z, x]: on a site, or within so many cells of one."""
    near = np.zeros(window.shape, np.bool_)
    for site, part in earthworks.near(window, Site):
        within = near[part.within(window)]
        within |= covered(site.shape(), part, 1)
        within[site.edge(part, 1, cells).cells] |= cells > 0
    return near


def level_sites(heights: Array, earthworks: Earthworks, window: Window, stride: int, cell_size: float) -> Array:
    """The heights with the sites level, and slopes cut or filled around them."""
    near = list(earthworks.near(window, Site, stride))
    heights = heights.copy() if near else heights
    for site, part in near:
        ground, edge = heights[part.within(window)], site.edge(part, stride, SHOULDER, BATTER * cell_size)
        ground[edge.cells] += cut_and_fill(ground[edge.cells], edge, SHOULDER)
        ground[covered(site.shape(), part, stride)] = site.survey
    return heights


def pave_sites(heights: Array, drawn: Array, wet: Array, earthworks: Earthworks, window: Window, stride: int) -> Array:
    """The heights with the sites' dry cells at their levels, even under a road. It marks them in `drawn`."""
    near = list(earthworks.near(window, Site, stride))
    heights = heights.copy() if near else heights
    for site, part in near:
        cells, inside = part.within(window), covered(site.shape(), part, stride)
        on, marks = inside & ~wet[cells], VERGE * inside.astype(np.uint8)
        marks[site.edge(part, stride, WIDEST_CROWN + 2).cells] = VERGE
        marks[on], heights[cells][on], drawn[cells][on, CLEARED] = SITE, site.survey, 255
        np.maximum(drawn[cells][..., BUILT], marks, out=drawn[cells][..., BUILT])
    return heights
