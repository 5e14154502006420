"""A map's lakes and rivers on a real place. Lakes are levelled here; rivers are left for `hydrology.mapped_rivers`."""

from collections import Counter
from dataclasses import replace

import numpy as np
import scipy
import shapely

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.water_detection import SQUARE, bathymetry
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.features.files import Map
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.global_grid import Landscape, grain
from worldbake_pipeline.terrain.sketch.geometry import bounding_box, filled, resample_line
from worldbake_pipeline.terrain.sketch.maps import Mapped, open_land, read_map, real_frame

LEAST_CELLS = 4  # of the global grid, in a lake
# A lake lies at this quantile of the ground in its outline, so that it is dug in and not walled in.
LEVEL_QUANTILE = 0.2
# A survey may put a lake's far shore higher by this share of the distance between its samples, but always by 2 m.
TILT = 0.5
SHORE_CELLS, SHORE_SLOPE = 6, 0.5


def _lake_cells(lakes: list[Mapped], grid: Window, step: int) -> Array:
    water = np.zeros(grid.shape, np.bool_)
    for lake in lakes:
        if min((box := bounding_box(lake.shape, 0).reduced(step).clipped(grid)).shape):
            water[box.within(grid)] |= filled(
                list(map(shapely.get_coordinates, shapely.get_rings(lake.shape))), box, step
            )
    return water


def _with_lakes(recipe: SizedRecipe, landscape: Landscape, lakes: list[Mapped]) -> Landscape:
    """A lake that the survey shows already, or that touches the sea, stays as it is."""
    heights, unit, spacing = landscape.heights, grain(recipe), recipe.cell_size * landscape.step
    labels, _ = scipy.ndimage.label(_lake_cells(lakes, Window.from_shape(heights.shape), landscape.step), SQUARE)
    taken = scipy.ndimage.maximum_filter(landscape.sea | np.isfinite(landscape.flat_lakes), 5)
    levels, sloping = np.full(heights.shape, np.nan, np.float32), 0
    for label, box in enumerate(scipy.ndimage.find_objects(labels), 1):
        if (cells := labels[box] == label).sum() >= LEAST_CELLS and not taken[box][cells].any():
            shore = cells & ~scipy.ndimage.binary_erosion(cells)  # the survey may have measured its bed
            level = np.quantile(heights[box][shore], LEVEL_QUANTILE, method="lower")
            if np.quantile(heights[box][cells], 0.8) - level <= max(TILT * landscape.sample_size, 2):
                levels[box][cells] = level
            else:
                sloping += 1
    if sloping:
        landscape.assumed.add(f"{sloping} of the map's lakes lie on slopes of the survey, and are left out.")
    if not (water := np.isfinite(levels)).any():
        return landscape
    apart, nearest = scipy.ndimage.distance_transform_edt(~water, return_indices=True)
    above = heights - levels[tuple(nearest)]
    bank = np.maximum(above - unit - SHORE_SLOPE * spacing * apart, 0) * (1 - apart / SHORE_CELLS).clip(0)
    bank = np.where(water | taken, 0, np.minimum(bank, TILT * landscape.sample_size)).astype(np.float32)
    bed = np.maximum(bathymetry(water, spacing, 10 * unit), 0.5 * unit)
    dug = np.where(water, np.maximum(above + bed, 0), bank).astype(np.float32)
    return replace(
        landscape,
        heights=heights - bank,
        change=landscape.change - dug,
        flat_lakes=np.where(water, levels, landscape.flat_lakes),
        low=min(landscape.low, float((heights - dug).min())),
    )


def _summary(entry: Map, found: list[Mapped], size: tuple[int, int]) -> str:
    counts = Counter(one.row.layer for one in found)
    between = "is open" if open_land(found, entry.complete, size) else "has the climate's own woods"
    return (
        f"{entry.label} has roads: {counts['roads']:,}, rivers: {counts['rivers']:,}, lakes: {counts['lakes']:,}, "
        f"areas of cover: {counts['cover']:,}. Land between them {between} (complete)."
    )


def with_mapped_water(recipe: SizedRecipe, landscape: Landscape) -> Landscape:
    """The landscape with the lakes of the recipe's maps, unless `landscape.water` gives them, and their `courses`."""
    found = list[Mapped]()
    for entry in recipe.drawn(Map):
        found += (shown := read_map(entry, real_frame(recipe)))
        landscape.assumed.add(_summary(entry, shown, recipe.size))
    if (lakes := [one for one in found if one.row.layer == "lakes"]) and not recipe.landscape.water:
        landscape = _with_lakes(recipe, landscape, lakes)
    rivers = sorted(
        (one for one in found if one.row.layer == "rivers"), key=lambda one: (-one.width, -one.shape.length)
    )
    lines = [resample_line(shapely.get_coordinates(river.shape), landscape.step / 2) for river in rivers]
    courses = [
        np.column_stack([line, np.broadcast_to((number, river.width), line.shape)])
        for number, (line, river) in enumerate(zip(lines, rivers, strict=True))
    ]
    return replace(landscape, courses=np.vstack(courses).astype(np.float32)) if courses else landscape
