"""Reporting what a bake from an elevation file assumed."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import NEGLIGIBLE, Assumptions, percent
from worldbake_pipeline.elevation.edge_voids import FILLED, MEASURED, OPEN_SEA, OUTSIDE
from worldbake_pipeline.elevation.raster import Elevation
from worldbake_pipeline.elevation.water_detection import DEEPEST_POLDER, FLATNESS
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.global_grid import Landscape

# From these shares, made-up ground and flooded ground get a warning.
MUCH_FILLED, MUCH_OUTSIDE, MUCH_FLOODED = 0.1, 0.25, 0.05


def report_reading(assumed: Assumptions, recipe: SizedRecipe, file: Elevation, origins: Array) -> None:
    cells = f"Cells are {recipe.cell_size:,.5g} m"
    if file.spacing:
        assumed.add(f"{cells}; the file's samples are {file.spacing[0]:,.5g} × {file.spacing[1]:,.5g} m (spacing).")
    else:
        assumed.add(f"{cells}, as the file has no scale (cell_size).")
    shares = np.bincount(origins.ravel(), minlength=4) / origins.size
    if filled := shares[FILLED]:
        line = f"Inner voids, {percent(filled)} of the map, are filled as land from the ground around them."
        assumed.add(line, warning=filled >= MUCH_FILLED)
    if outside := shares[OUTSIDE]:
        assumed.add(
            f"{percent(outside)} of the map is outside the survey: its ground is made up, and water leaves over it. "
            "If it is sea, set landscape.sea=true.",
            warning=outside >= MUCH_OUTSIDE and recipe.landscape.sea is None,
        )


def _is_open_sea(sea: Array, heights: Array) -> bool:
    """Whether the sea is too deep for a polder and spans a whole side of the map, as a dry basin seldom does."""
    sides = (sea[0], sea[-1], sea[:, 0], sea[:, -1])
    return bool(heights[sea].min() < -DEEPEST_POLDER) and any(side.mean() > 0.9 for side in sides)


def report_flooding(landscape: Landscape, levels: Array, tolerance: float) -> None:
    """Report what became sea, and how much measured ground is under water that the DEM does not show.

    `levels` is the standing water over each grid cell, in metres, or −inf. Ground counts from `tolerance` under it.
    """
    assumed, sea, heights = landscape.assumed, landscape.sea, landscape.heights
    measured = np.asarray(landscape.origins == MEASURED)
    total = max(int(measured.sum()), 1)
    floor = float((sea & measured & (heights < -max(FLATNESS, tolerance / 10))).sum() / total)
    if sea.any():
        void = float((sea & (landscape.origins == OPEN_SEA)).sum() / sea.sum())
        voids = f"; {percent(void)} of that is voids that reach the edge beside low ground" if void else ""
        assumed.add(f"{percent(sea.mean())} of the map is sea{voids} (landscape.sea).")
    else:
        assumed.add("None of the map is sea (landscape.sea).")
    if floor >= NEGLIGIBLE:
        assumed.add(
            f"{percent(floor)} of the surveyed ground lies below 0 m and is taken for sea floor. "
            "If it is dry land, set landscape.sea=false, or give landscape.water.",
            warning=floor >= MUCH_FLOODED and not _is_open_sea(sea, heights),
        )
    shown = np.isfinite(landscape.flat_lakes) & (levels <= landscape.flat_lakes + tolerance)
    flooded = float((measured & ~sea & ~shown & (heights < levels - tolerance)).sum() / total)
    remedy = "lakes.fill=false keeps hollows dry." if landscape.fills else "landscape.water can give the real ones."
    assumed.add(
        f"{percent(flooded)} of the surveyed ground is under lakes that the file does not show."
        + f" {remedy}" * bool(flooded),
        warning=flooded >= MUCH_FLOODED,
    )
