"""Units and cell sizes from a CRS, through PROJ and GDAL, so any projection, unit and planet works."""

import math
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from worldbake_pipeline.base.documents import decode
from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.elevation.formats.sidecars import find_sidecar
from worldbake_pipeline.grids.georeference import Georeference
from worldbake_pipeline.grids.window import Window

DEGREES, WEB_MERCATOR = "EPSG:4326", "EPSG:3857"
MERCATOR_EXTENT = math.pi * 6_378_137
# A projection that distorts lengths by less than this, as UTM does, keeps its nominal cell size.
SCALE_TOLERANCE = 0.02
EARTH_RADII = (6.3e6, 6.4e6)
MAX_PRJ_BYTES = 1 << 16


def parse_crs(crs: str) -> Any:
    import rasterio  # takes a fifth of a second, and most bakes never need it

    with rasterio.Env():
        return rasterio.crs.CRS.from_user_input(crs)


def read_prj(path: Path) -> tuple[str | None, str | None]:
    """The CRS in the .prj file beside `path`, and the height unit that ESRI's older form gives. Either may be None."""
    import rasterio

    if not (prj := find_sidecar(path, ".prj")):
        return None, None
    with prj.open("rb") as file:
        text = decode(file.read(MAX_PRJ_BYTES)).strip()
    # GDAL reads the older form only next to a grid, so write a grid of one cell.
    with tempfile.TemporaryDirectory() as folder, rasterio.Env():
        Path(folder, "a.prj").write_text(text, "utf-8")
        Path(folder, "a.asc").write_text("ncols 1\nnrows 1\nxllcorner 1\nyllcorner 1\ncellsize 1\n0\n")
        with rasterio.open(Path(folder, "a.asc"), driver="AAIGrid") as grid:
            crs = grid.crs
        try:
            code = re.fullmatch(r"(?i)epsg:(\d{1,6})", text)  # as people write one by hand
            crs = rasterio.crs.CRS.from_epsg(code[1]) if code else rasterio.crs.CRS.from_wkt(text)  # which is lossless
        except ValueError:
            crs = crs if crs and (crs.is_geographic or crs.is_projected) else None
    unit = re.search(r"(?im)^zunits\s+(?!no\b)(\w+)", text)
    return crs.to_wkt() if crs else None, unit[1] if unit else None


def vertical_unit(crs: str) -> tuple[str, float] | None:
    """The name of the unit of a CRS's vertical axis, and the metres in it. None if it has no such axis."""
    whole = parse_crs(crs).to_dict(projjson=True)
    for part in whole.get("components", [whole]):
        for axis in part.get("source_crs", part).get("coordinate_system", {}).get("axis", ()):
            if axis["direction"] == "up":
                unit = axis["unit"]  # PROJ abbreviates only the metre to its name
                return (unit, 1.0) if isinstance(unit, str) else (unit["name"], unit["conversion_factor"])
    return None


def map_unit(crs: str) -> float:
    """Metres in a unit of a CRS's coordinates, and 1 if they are angles."""
    system = parse_crs(crs)
    try:
        return 1.0 if system.is_geographic else system.units_factor[1]
    except ValueError:
        return 1.0


def has_vertical_datum(crs: str) -> bool:
    """Whether a CRS says that heights are above the sea."""
    return "VERT_CS[" in parse_crs(crs).to_wkt()


def circumference(crs: str | None) -> float | None:
    """The span after which a CRS's eastings repeat, for degrees and Web Mercator. None for any other."""
    if crs and parse_crs(crs).is_geographic:
        return 360.0
    return 2 * MERCATOR_EXTENT if crs and parse_crs(crs) == parse_crs(WEB_MERCATOR) else None


def ellipsoid(crs: str) -> tuple[float, float] | None:
    """The equatorial and polar radii, in metres."""
    found = re.search(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",\s*([\d.e+]+),\s*([\d.e+]+)', parse_crs(crs).to_wkt())
    if not found:
        return None
    radius, inverse_flattening = float(found[1]), float(found[2])
    return radius, radius * (1 - 1 / inverse_flattening) if inverse_flattening else radius


def on_earth(place: Georeference | None) -> bool:
    radii = ellipsoid(place.crs) if place and place.crs else None
    return radii is None or EARTH_RADII[0] < radii[0] < EARTH_RADII[1]


def _ground_cell_size(crs: str, x: float, y: float, across: float, down: float) -> tuple[float, float] | None:
    """The width and depth in metres, on the ground, of the cell centred at (x, y). None if PROJ cannot transform it."""
    from rasterio import Env, warp
    from rasterio._err import CPLE_BaseError

    if not (radii := ellipsoid(crs)):
        return None
    xs, ys = [x - across / 2, x + across / 2, x, x], [y, y, y - down / 2, y + down / 2]
    try:
        with Env():
            space = parse_crs(f"+proj=geocent +a={radii[0]!r} +b={radii[1]!r} +units=m")
            west, east, south, north = np.array(warp.transform(parse_crs(crs), space, xs, ys, [0.0] * 4)).T
    except (CPLE_BaseError, ValueError):
        return None
    sides = math.dist(west, east), math.dist(south, north)
    return sides if all(0 < side < math.inf for side in sides) else None


def cell_metres(path: Path, place: Georeference, grid: Window) -> tuple[float, float]:
    """Metres between samples, east and south, on the ground at the middle of a grid. With no CRS, units are metres."""
    west, south, east, north = place.bounds
    # Rounded, since bounds of seven digits leave rounding noise in a cell's size.
    across, down = (float(f"{side:.10g}") for side in ((east - west) / grid.width, (north - south) / grid.depth))
    if not place.crs:
        return across, down
    true = _ground_cell_size(place.crs, (west + east) / 2, (south + north) / 2, across, down)
    if parse_crs(place.crs).is_geographic:
        if true is None:
            raise InputError(
                f"{path}: its CRS is in degrees, but its middle is at latitude {(south + north) / 2:g}; set spacing"
            )
        return true
    nominal = across * map_unit(place.crs), down * map_unit(place.crs)
    if true is None or all(abs(one / other - 1) < SCALE_TOLERANCE for one, other in zip(true, nominal, strict=True)):
        return nominal
    stretch = true[0] / nominal[0]
    is_conformal = abs(true[1] / nominal[1] / stretch - 1) < SCALE_TOLERANCE / 2
    return (true[0], nominal[1] * stretch) if is_conformal else true
