"""Which of given land is sea, and which is lake where the user says so."""

import numpy as np
import scipy

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation import waters
from worldbake_pipeline.elevation.assumptions import SLIGHT, Account, share
from worldbake_pipeline.elevation.outlines import read_water
from worldbake_pipeline.elevation.projections import on_earth
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.routing import joined_to_border
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.terrain.landscape.model import survey_noise

# Given water that reaches the edge is the sea if its level is within so many metres of 0, as tides and datums leave it.
TIDE = 2.0
# Dry land below the sea gets a warning from this share of the map.
MUCH = 0.05


def _judged_sea(heights: Array, wanted: bool | None, place: Georeference | None) -> tuple[Array, Array]:
    """Two bool [z, x] masks: the sea, and the ground that would be sea by its height alone."""
    low = waters.find_sea(heights, wanted)
    if wanted is not None or place is None or not low.any():
        return low, np.zeros_like(low)
    dry = waters.dry_below_sea(heights, low) if on_earth(place) else low
    return low & ~dry, dry


def sea_and_given_lakes(
    recipe: SizedRecipe, heights: Array, step: int, place: Georeference | None, account: Account
) -> tuple[Array, Array | None]:
    """The sea, bool [z, x], and with `landscape.water` the levels of its lakes: float32, and NaN on other cells."""
    settings = recipe.landscape
    sea, dry = _judged_sea(heights, settings.sea, place)
    if not settings.water:
        if dry.mean() >= SLIGHT:
            account.add(
                f"{share(dry.mean())} of the map lies below 0 m and is kept as land, since the survey does not show it "
                "as sea. landscape.sea=true floods it.",
                warning=bool(dry.mean() >= MUCH),
            )
        return sea, None
    water = read_water(settings.water.file, Window(0, 0, *recipe.size), step, place) != settings.water.invert
    levels, sloping = waters.level_given_water(heights, water, survey_noise(recipe))
    account.add(f"landscape.water marks {share(water.mean())} of the map as water.", warning=not water.any())
    if sloping:
        account.add(f"{sloping} of its pieces are not level, and are left to the rivers.", warning=True)
    given_sea = joined_to_border(np.abs(levels) <= max(TIDE, survey_noise(recipe))) & (settings.sea is not False)
    if given_sea.any():
        sea = given_sea
    else:  # it may show only the lakes, and then low ground around one is its basin
        labels, _ = scipy.ndimage.label(sea)
        sea = sea & ~np.isin(labels, labels[np.isfinite(levels)])
    return sea, np.where(sea, np.float32(np.nan), levels)
