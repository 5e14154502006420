"""Refusing a file whose scale or sea level would be a guess, where a wrong one is wrong by a large factor.

Each message names the keys that settle it. Masks and the layers of a base have no real scale, and are never refused.
"""

import math
from collections.abc import Iterator

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import percent
from worldbake_pipeline.elevation.projections import on_earth
from worldbake_pipeline.elevation.raster import Elevation
from worldbake_pipeline.elevation.water_detection import FLATNESS, TIDE, level_as_sea
from worldbake_pipeline.grids.flow_routing import border
from worldbake_pipeline.recipe.landscape import LandscapeSettings

HIGHEST_SUMMIT = 9_000.0  # metres, on the Earth
# No real ground has a median slope above this, which is 68°. It is judged in files of at least MIN_SAMPLES.
STEEPEST, MIN_SAMPLES = 2.5, 32 * 32
# The sea lies between these heights above the WGS 84 ellipsoid, in metres.
GEOID = (-107.0, 86.0)
# Level water may be the sea if it covers this share of the map, and lies along this share of its border.
SEA_AREA, SEA_BORDER = 0.1, 0.2
PROBE_SIDE = 256
SET_UNIT = (
    "Set height_unit to m, dm, cm, ft or us-ft; or, if they are shades, set height_range to [black, white] in metres"
)


def refuse_doubts(file: Elevation) -> None:
    """Raise if the file's header leaves its units in doubt."""
    if file.doubts:
        raise InputError(file.doubts[0])


def _median_slope(heights: Array, cell_size: float) -> float:
    stride = max(heights.shape) // PROBE_SIDE + 1
    here, east, south = (part[::stride, ::stride] for part in (heights[:-1, :-1], heights[:-1, 1:], heights[1:, :-1]))
    slopes = np.hypot(east - here, south - here) / cell_size
    return float(np.median(slopes[slopes > 0])) if (slopes > 0).mean() > 0.1 else 0.0


def _unit_doubts(file: Elevation, low: float, high: float) -> Iterator[str]:
    if not file.guessed_metres:
        return
    if high > HIGHEST_SUMMIT and on_earth(file.georeference):
        yield f"it gives no unit, and its heights reach {high:,.0f}, which is above any summit in metres. {SET_UNIT}"
    if file.georeference and abs(low) < 0.05 and abs(high - 1) < 0.05:
        yield f"it gives no unit, and its heights run from 0 to 1. {SET_UNIT}"
    if not file.spacing and -2 <= low < high <= 2:
        yield f"its values run from {low:.3g} to {high:.3g}, which suits neither 0 to 1 nor metres. {SET_UNIT}"


def _shade_doubts(file: Elevation, settings: LandscapeSettings, low: float, high: float) -> Iterator[str]:
    if file.white is None or settings.height_range or settings.relief:
        return
    advice = "Set height_range to the metres at black and at white, or height_unit=m if the stored numbers are metres"
    if file.georeference and file.georeference.crs:
        yield f"it is a real place, but its heights are shades, which have no scale. {advice}"
    if file.white_sample == 65_535 and low < high and (brightest := high / file.white * 65_535) <= HIGHEST_SUMMIT:
        yield f"the picture is nearly black: its brightest shade is {brightest:,.0f} of 65,535. {advice}"


def _slope_doubts(
    file: Elevation, settings: LandscapeSettings, heights: Array, spacing: float, has_scale: bool
) -> Iterator[str]:
    advice = "Set spacing to the metres between its samples"
    if settings.encoding and not has_scale:
        yield f"it has no cell size, since it is not named as a web map's tile, such as 12-2140-1450.png. {advice}"
    if file.white is not None or math.prod(file.grid.shape) < MIN_SAMPLES:
        return
    if (slope := _median_slope(heights, spacing)) > STEEPEST:
        steep = f"half of its ground would be steeper than {math.degrees(math.atan(slope)):.0f}°"
        if not has_scale:
            yield f"it has heights but no cell size, and with cells of 1 m {steep}. {advice}"
        if file.georeference and file.guessed_metres and not settings.spacing:
            yield f"it gives no unit, and with heights in metres {steep}. {SET_UNIT}"


def _datum_doubts(file: Elevation, settings: LandscapeSettings, heights: Array, spacing: float) -> Iterator[str]:
    """Wide level water that is the lowest ground, and is not at 0 m, is a lake or a sea above an ellipsoid."""
    is_settled = settings.sea is False or settings.water or settings.sea_height is not None
    if is_settled or not file.georeference or not on_earth(file.georeference):
        return
    level = float(np.quantile(heights[::4, ::4], SEA_AREA / 2))
    if abs(level) <= TIDE or not GEOID[0] <= level <= GEOID[1] or (level > 0 and file.above_sea):
        return
    is_level, edge = level_as_sea(heights, spacing), border(heights.shape)
    if (is_level & (np.abs(heights) <= FLATNESS))[edge].mean() >= SEA_BORDER / 4:  # it shows a sea at 0 m as well
        return
    water = is_level & (np.abs(heights - level) < TIDE)
    is_wide = SEA_AREA <= water.mean() < 1 - SEA_AREA and water[edge].mean() >= SEA_BORDER
    if is_wide and (heights < level - TIDE).mean() < 0.01:
        top = math.ceil(float(np.quantile(heights[water], 0.99)) * 1000 - 0.1) / 1000
        yield (
            f"{percent(water.mean())} of the map is level water at {level:.4g} m that reaches the edge. If it is the "
            f"sea, and the datum is an ellipsoid, set sea_height={top:g}. If it is a lake or a plain, set "
            "landscape.sea=false"
        )


def _refuse(file: Elevation, *doubts: Iterator[str]) -> None:
    for doubt in (doubt for group in doubts for doubt in group):
        raise InputError(f"{file.path}: {doubt}.")


def refuse_impossible_heights(file: Elevation, heights: Array) -> None:
    """Raise if heights that were taken for metres are too high for that."""
    if (high := float(heights.max())) > HIGHEST_SUMMIT and file.georeference:
        _refuse(file, _unit_doubts(file, float(heights.min()), high))


def refuse_ambiguous_ground(
    file: Elevation, settings: LandscapeSettings, heights: Array, high: float, cell_size: float, step: int
) -> None:
    """Raise if a bake would have to guess. `heights` is [z, x] on blocks of `step`² cells, and `high` the summit."""
    # A recipe may stretch or squeeze a file on purpose, so the file's own scale counts where it has one.
    low, spacing = float(heights.min()), file.extent[0] / heights.shape[1] if file.spacing else cell_size * step
    _refuse(
        file,
        _unit_doubts(file, low, high),
        _shade_doubts(file, settings, low, high),
        _slope_doubts(file, settings, heights, spacing, bool(file.spacing) or cell_size != 1),
        _datum_doubts(file, settings, heights, spacing),
    )
