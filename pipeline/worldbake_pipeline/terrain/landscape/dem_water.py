"""Classifying a DEM's water: the sea, and the lakes of the user's water mask."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation import water_detection
from worldbake_pipeline.elevation.assumptions import NEGLIGIBLE, Assumptions, percent
from worldbake_pipeline.elevation.projections import on_earth
from worldbake_pipeline.elevation.water_masks import read_water_mask
from worldbake_pipeline.grids.flow_routing import joined_to_border
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.global_grid import vertical_error

# Masked water that touches the edge is sea within this many metres of 0, which allows for tides and datums.
TIDE = 2.0
# Dry land below the sea gets a warning from this share of the map.
WARNING_SHARE = 0.05


def _classify_sea(heights: Array, wanted: bool | None, georef: Georeference | None) -> tuple[Array, Array]:
    """Two bool [z, x] masks: the sea, and the ground that would be sea by its height alone."""
    low = water_detection.find_sea(heights, wanted)
    if wanted is not None or georef is None or not low.any():
        return low, np.zeros_like(low)
    dry = water_detection.dry_below_sea(heights, low) if on_earth(georef) else low
    return low & ~dry, dry


def classify_water(
    recipe: SizedRecipe, heights: Array, step: int, georef: Georeference | None, assumed: Assumptions
) -> tuple[Array, Array | None]:
    """The sea, bool [z, x], and with `landscape.water` the levels of its lakes: float32, and NaN on other cells."""
    settings = recipe.landscape
    sea, dry = _classify_sea(heights, settings.sea, georef)
    if not settings.water:
        if dry.mean() >= NEGLIGIBLE:
            assumed.add(
                f"{percent(dry.mean())} of the map lies below 0 m and is kept as land, since the survey "
                "does not show it "
                "as sea. landscape.sea=true floods it.",
                warning=bool(dry.mean() >= WARNING_SHARE),
            )
        return sea, None
    water = read_water_mask(settings.water.file, Window(0, 0, *recipe.size), step, georef) != settings.water.invert
    levels, sloping = water_detection.water_mask_levels(heights, water, vertical_error(recipe))
    assumed.add(f"landscape.water marks {percent(water.mean())} of the map as water.", warning=not water.any())
    if sloping:
        assumed.add(f"{sloping} of its pieces are not level, and are left to the rivers.", warning=True)
    given_sea = joined_to_border(np.abs(levels) <= max(TIDE, vertical_error(recipe))) & (settings.sea is not False)
    if given_sea.any():
        sea = given_sea
    else:  # the mask may show only lakes; low ground around one is then its dry basin
        labels, _ = scipy.ndimage.label(sea)
        sea = sea & ~np.isin(labels, labels[np.isfinite(levels)])
    return sea, np.where(sea, np.float32(np.nan), levels)
