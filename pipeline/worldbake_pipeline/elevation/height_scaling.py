"""Converting a raster's stored samples to metres: nodata, relative heights, units and quantization."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.elevation.assumptions import Assumptions
from worldbake_pipeline.elevation.nodata_detection import (
    ABOVE,
    BELOW,
    CLIFF,
    CLIFF_PER_METRE,
    HIGHEST_CLIFF,
    NodataDetector,
)
from worldbake_pipeline.elevation.projections import has_vertical_datum, map_unit, vertical_unit
from worldbake_pipeline.elevation.raster import SCAN_SIDE, Elevation, Raster
from worldbake_pipeline.elevation.zero_margins import ZeroMargins
from worldbake_pipeline.grids.resample import blur
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.recipe.read_options import UNITS, ReadOptions, parse_unit

# No mapped planet has ground outside this range, so such values are undeclared nodata.
LOWEST, HIGHEST = -12_000.0, 100_000.0
# Erosion and resampling in a terrain editor push floats this far past 0 and 1.
OVERSHOOT = 0.25
# Rounds of smoothing for an 8-bit image, and passes of blur in each. Every pass widens the margin read by a cell.
SMOOTHING_ROUNDS, PASSES = 12, 2
# An image with fewer shades than this was drawn with flat areas on purpose.
MIN_TERRACES = 8

Samples = Callable[[Window], Array]


def _samples(raster: Raster, nodata: float | None, window: Window) -> Array:
    """The stored values as a new float32 [z, x] array, with NaN for `nodata` and for int16's two lowest values."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.array(raster.samples(window), np.float32, order="C")
        if nodata is not None:
            values[values == np.float32(nodata)] = np.nan
    if raster.white == 32_767:
        values[values <= -32_767] = np.nan
    return values


def is_relative(raster: Raster, options: ReadOptions) -> bool:
    """Whether samples are fractions of white. Floats are if all lie in about [0, 1], as terrain editors save them."""
    if options.height_range or options.height_unit or raster.relative is not None:
        return bool(options.height_range or (raster.relative and not options.height_unit))
    for tile in raster.grid.tiles(SCAN_SIDE):
        values = _samples(raster, options.nodata, tile)
        beyond = values[((values < -OVERSHOOT) & (values > LOWEST)) | ((values > 1 + OVERSHOOT) & (values < HIGHEST))]
        if not np.isin(beyond, BELOW).all():
            return False
    return True


def _quantization_step(path: Path, raster: Raster, samples: Samples) -> float:
    """The step between the levels of an 8-bit image, even one saved with 16 bits. 0 for any other raster."""
    if not raster.relative or raster.white != 65_535:
        return float(raster.white == 255 or (bool(raster.relative) and raster.white < 255))
    # In a RAW file, multiples of 256 may as well be small numbers in the other byte order.
    steps, shades = [257] if path.suffix.lower() in (".raw", ".r16") else [257, 256], set[float]()
    for tile in (Window(0, 0, 64, 64).clipped(raster.grid), *raster.grid.tiles(SCAN_SIDE)):
        counts = np.bincount(np.nan_to_num(samples(tile)).astype(np.uint16).ravel())
        shades.update(np.flatnonzero(counts).tolist())
        if not (steps := [step for step in steps if not any(shade % step for shade in shades)]):
            return 0.0
    return float(steps[0]) if len(shades) >= MIN_TERRACES else 0.0


def _dequantize(samples: Samples, grid: Window, step: float, window: Window) -> Array:
    """Smooth out terraces, within half a step of the stored levels. Black is kept, since it is often the sea."""
    around = window.grown(SMOOTHING_ROUNDS * PASSES).clipped(grid)
    smooth = levels = samples(around)
    slack = np.where(levels > 0, np.float32(step / 2), np.float32(0))
    lowest, highest = levels - slack, levels + slack
    for _ in range(SMOOTHING_ROUNDS):
        blurred = blur(smooth, PASSES)
        smooth = np.where(np.isnan(blurred), smooth, blurred.clip(lowest, highest))
    return np.ascontiguousarray(smooth[window.within(around)])


def _declared_unit(raster: Raster) -> str | None:
    crs = raster.georeference and raster.georeference.crs
    return raster.unit or (axis[0] if crs and (axis := vertical_unit(crs)) else None)


def _unit_doubt(raster: Raster) -> str | None:
    """Why heights with no known unit cannot simply be taken for metres, if there is a reason."""
    if declared := _declared_unit(raster):
        return f"its heights are in {declared!r:.40}, which is no known unit. Set height_unit"
    if raster.georeference and (crs := raster.georeference.crs) and 0.3 < map_unit(crs) < 0.31:
        return "its map is in feet, and its heights could be in feet or metres. Set height_unit to us-ft, ft or m"
    if raster.white == 255 and raster.scaling == (1, 0):
        return (
            "its samples have 8 bits and no unit, so they may be shades. "
            "Set height_range to the metres at black and at white, or height_unit=m if they are metres"
        )
    return None


def to_metres(
    path: Path,
    raster: Raster,
    options: ReadOptions,
    white: float,
    spacing: tuple[float, float] | None,
    assumed: Assumptions,
    smooth: bool,
) -> Elevation:
    """The heights of a north-up raster. `white` is the metres of white."""
    samples: Samples = functools.partial(_samples, raster, options.nodata)
    cliff, top = min(CLIFF + CLIFF_PER_METRE * max(spacing or (0,)), HIGHEST_CLIFF), None
    doubts, guessed, crs = raster.doubts, False, raster.georeference and raster.georeference.crs
    if is_relative(raster, options):
        offset, top = options.height_range or (0.0, white)
        factor, step = (top - offset) / raster.white, _quantization_step(path, raster, samples)
        suspects: tuple[float, ...] = () if raster.relative else BELOW
        cliff = min(cliff / factor, HIGHEST_CLIFF)
        assumed.add(f"Heights are shades, from {offset:g} m at black to {top:g} m at white (height_range).")
    else:
        if unit := options.height_unit or parse_unit(_declared_unit(raster) or ""):
            assumed.add(f"Heights are in {unit}, as {'height_unit' if options.height_unit else 'the file'} says.")
        else:
            assumed.add("Heights are taken for metres, as the file gives no unit (height_unit).")
            doubts += (f"{path}: {doubt}.",) if (doubt := _unit_doubt(raster)) else ()
        factor, offset = (number * UNITS[unit or "m"] for number in raster.scaling)
        guessed, step = not unit, 0.0
        suspects, cliff = (*BELOW, *ABOVE), cliff / (abs(factor) or 1)
    samples = NodataDetector(samples, raster.grid, suspects, cliff, assumed).read
    if raster.georeference and top is None and not offset:
        # Coarse samples of a real coast can differ by a cliff, but seldom by their own width.
        wall = max(cliff, max(spacing or (0,)) / (abs(factor) or 1))
        samples = ZeroMargins(samples, raster.grid, wall, assumed, 0 in (raster.nodata, options.nodata)).read
        samples = NodataDetector(samples, raster.grid, (0.0,), cliff, assumed).read
    if options.sea_height:
        offset -= options.sea_height
        assumed.add(f"The sea is at {options.sea_height:g} m in the file, and at 0 m in the world (sea_height).")
    if step and smooth:
        assumed.add("The image has only 256 shades, so its terraces are smoothed.")
        samples = functools.partial(_dequantize, samples, raster.grid, step)

    def read(window: Window) -> Array:
        heights = samples(window)
        with np.errstate(over="ignore", invalid="ignore"):
            if (factor, offset) != (1, 0):
                heights = (heights.astype(np.float64) * factor + offset).astype(np.float32)
            heights[~((heights > LOWEST) & (heights <= HIGHEST))] = np.nan
        return heights

    top = None if raster.relative is False else top
    return Elevation(
        path,
        raster.grid,
        spacing,
        read,
        raster.georeference,
        terraced=bool(step),
        white=top,
        assumed=assumed,
        white_sample=raster.white,
        guessed_metres=guessed,
        above_sea=raster.above_sea or bool(crs and has_vertical_datum(crs)),
        doubts=doubts,
    )
