"""The steps that shape the ground. Heights are float32 [z, x], in metres."""

from typing import NamedTuple, Protocol

import numpy as np

from worldbake_pipeline.bake.steps.spec import Values
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.masks import painted_mask
from worldbake_pipeline.grids.resample import smoothstep, upsample
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.environment import Environment
from worldbake_pipeline.life.levelling import lower_beaches
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.erosion.detail import erode_detail
from worldbake_pipeline.terrain.erosion.dunes import dune_field
from worldbake_pipeline.terrain.hydrology.network import Network
from worldbake_pipeline.terrain.hydrology.shores import fit_to_water
from worldbake_pipeline.terrain.hydrology.water_kinds import SEA
from worldbake_pipeline.terrain.landscape.global_grid import grain
from worldbake_pipeline.terrain.landscape.refinement.seam_fitting import EdgeStrip, edge_windows

EDGE_MAPS = ("height", "base", "laid")


class GroundReader(Protocol):
    """The source `landscape`: float32 [z, x] metres before any detail, for any window, even one past the edge."""

    step: int  # world cells across a cell of the global grid
    spacing: int  # the same for the finest grid on which its valleys were cut
    has_sea: bool
    grid_shape: tuple[int, ...]

    def __call__(self, window: Window) -> Array: ...


class Segments(Protocol):
    def near(self, window: Window) -> Array:
        """The river segments that may affect a window, in an order that does not depend on the window."""


class EdgeFitter(Protocol):
    """The source `earlier_edges`: those of the regions that another release baked."""

    def fit_ground(self, maps: Array, window: Window) -> Array: ...

    def fit_plants(self, plants: Array, window: Window) -> Array: ...


class Waterways(NamedTuple):
    """The source `network`."""

    network: Network  # its rivers are the trunks alone
    segments: Segments
    step: int  # world cells across a cell of the global grid


def _with_detail(ground: GroundReader, window: Window, counted: Window, recipe: SizedRecipe) -> tuple[Array, int]:
    heights, droplets = erode_detail(recipe, ground, ground.spacing, ground.has_sea, window, counted)
    if (protected := painted_mask(recipe.masks.protected, ground.grid_shape)) is not None:
        share = upsample(protected, ground.step, window)
        heights = np.where(share > 0.999, ground(window), heights + share.clip(0, 1) * (ground(window) - heights))
    return heights, droplets


def erode(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Add noise, then droplet and thermal erosion. It reads its own halo from the landscape, so its reach is 0."""
    heights, droplets = _with_detail(values["natural_ground"], window, values["region"], recipe)
    return {"height": heights, "droplets": droplets}


def erode_patches(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Erode each patch's land, without the later patches. It fades into the old, so droplets carry it no further."""
    heights = values["height"]
    for patch, ground in values["landscape"].by_patch(window):
        (cells, weight), part, heights = patch.over(patch.weight, window), patch.window.clipped(window), heights.copy()
        change = _with_detail(ground, part, part, recipe)[0] - heights[cells]
        np.add(heights[cells], weight.clip(0, 1) * change, out=heights[cells], where=weight > 0)
    return {"height": heights}


def level(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Lower the beaches.

    `base` is the landscape, which decides where the shores are. `even` is the same after levelling.
    """
    environment: Environment = values["environment"]
    base, beach = values["landscape"](window), environment.over(environment.beach, window)
    height, even = (
        lower_beaches(ground, base, beach, np.float32(grain(recipe))) for ground in (values["height"], base)
    )
    return {"height": height, "base": base, "even": even, "beach": beach}


def raise_deltas(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Add the deltas' land. `laid` is the net deposit of erosion and rivers, in metres."""
    waterways: Waterways = values["network"]
    built, detail = upsample(waterways.network.built, waterways.step, window), values["height"] - values["even"]
    detail /= 1 + np.square(built * np.float32(4 / grain(recipe)))  # a delta buries the sea floor's detail
    return {"height": values["even"] + built + detail, "base": values["base"] + built, "laid": detail + built}


def heap_dunes(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Add dunes, which bury the ground's detail. They only raise dry land, so the water is unchanged."""
    environment: Environment = values["environment"]
    if not (heights := environment.over(environment.dunes, window).clip(0)).any():
        return {"height": values["height"], "laid": values["laid"]}
    tallest, unit = environment.tallest_dune, np.float32(grain(recipe))
    cover, smooth = smoothstep(0, 0.4 * tallest, heights), environment.over(environment.smooth, window)
    crests = heights * dune_field(recipe.seed, window, recipe.climate.wind, tallest / recipe.cell_size)
    sand = np.maximum(cover * (smooth - values["height"] + unit) + crests, 0) * (values["base"] > unit)
    return {"height": values["height"] + sand, "laid": values["laid"] + sand}


def meet_neighbours(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Fit the ground to the regions that another release baked, if any. `edge` is this region's own, as strips."""
    earlier: EdgeFitter | None = values["earlier_edges"]
    maps = [values[name] for name in EDGE_MAPS]
    maps = list(earlier.fit_ground(np.stack(maps), window)) if earlier else maps
    edge = [
        EdgeStrip(strip, np.stack([one[strip.within(window)] for one in maps]), outside)
        for strip, outside in edge_windows(values["region"], Window(0, 0, *recipe.size))
        if strip.clipped(window) == strip
    ]
    return dict(zip(EDGE_MAPS, maps, strict=True)) | {"edge": edge}


def fit_ground_to_water(window: Window, values: Values, recipe: SizedRecipe) -> Values:
    """Cut beds and raise banks for the water levels that the network fixed."""
    network, segments, step = values["network"]
    scales = step, recipe.cell_size * values["stride"], grain(recipe)
    rivers = segments.near(window)
    if diversions := values["earthworks"].diversions:
        rivers = diversions.applied(rivers, window, recipe.cell_size, values["stride"])
    return fit_to_water(
        values["height"], values["base"], window, network, rivers, *scales, recipe.landscape.surveyed
    )._asdict()


def figures(window: Window, values: Values, _: SizedRecipe) -> Values:
    """The region's part of the world's summary."""
    height, kind = (values[name][values["region"].within(window)] for name in ("height", "water_kind"))
    land = int(np.count_nonzero(kind != SEA))
    return {"figures": {"land_cells": land, "lowest": float(height.min()), "highest": float(height.max())}}
